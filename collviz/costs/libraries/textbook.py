"""A library that runs one algorithm, built in or a user's, or whichever built-in one is the fastest."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from collviz.algorithms.judging import Version, is_built_in, lengths_of
from collviz.algorithms.lookup import NAMES, AlgorithmLike, catalogue, get_algorithm
from collviz.basics.errors import Unsupported, unknown_name
from collviz.costs.forms import FORMS
from collviz.costs.hardware_forms import HARDWARE_FORMS, IN_SWITCH, require_hardware
from collviz.costs.libraries.library import Library, Times
from collviz.costs.methods import stand_ins
from collviz.costs.traced_forms import MAX_RANKS, traced_form
from collviz.costs.traffic import Form, Shape, pick
from collviz.hardware.cluster import Cluster
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES, Collective
from collviz.schedule.record import TooLarge
from collviz.simulator.simulation import CLOSED_FORM_ONLY, on_cluster

# A name that leaves the choice of algorithm open, and its collective.
_OPEN = {"auto": "allreduce"} | {name + end: name for name in COLLECTIVES for end in ("", "/auto")}
_SEGMENTS = (1, 4, 16, 64, 256, 1024)
# A vector this long divides by many likely numbers of pieces.
_ELEMENTS_PER_RANK = 720_720 * 64


@dataclass(frozen=True)
class Textbook(Library):
    """One algorithm's closed form. `itemsize` matters only if it chooses its method by the vector's length."""

    algorithm: AlgorithmLike
    itemsize: int = 4

    @property
    def title(self) -> str:
        return str(self.algorithm)

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        if (own := collective_of(self.algorithm).name) != collective:
            raise Unsupported(f"{self.algorithm} performs {own}, not {collective}.")
        terms, exact = np.zeros((3, len(sizes))), True
        for form, where in self._forms(sizes, cluster, ranks):
            terms[:, where] = form.terms(cluster, sizes[where])
            exact &= form.exact
        return Times(terms[0], terms[1], terms[2], [self.title] * len(sizes), exact)

    def _forms(
        self, sizes: np.ndarray, cluster: Cluster, ranks: int
    ) -> list[tuple[Form, np.ndarray | slice]]:
        """Each closed form, and the sizes that it stands for."""
        shape, everywhere = Shape.of(cluster, ranks), slice(None)
        if isinstance(self.algorithm, str) and self.algorithm in HARDWARE_FORMS:
            require_hardware(self.algorithm, cluster)
            return [(_form(self.algorithm, shape), everywhere)]
        algorithm = on_cluster(get_algorithm(self.algorithm), cluster)
        if ranks == 1 or (algorithm.name in FORMS and is_built_in(algorithm)):
            return [((_form if _is_hashable(algorithm) else _form.__wrapped__)(algorithm, shape), everywhere)]
        lengths = np.array(recorded_lengths(algorithm, ranks, sizes, self.itemsize))
        version, longest_first = Version.of(algorithm), sorted(set(lengths.tolist()), reverse=True)
        return [(traced_form(version, shape, length), lengths == length) for length in longest_first]


def recorded_lengths(algorithm: Algorithm, ranks: int, sizes: np.ndarray, itemsize: int = 4) -> list[int]:
    """For each size, the length of the recording that its time comes from."""
    lengths, long = lengths_of(algorithm, ranks, sizes, itemsize), ranks * _ELEMENTS_PER_RANK
    if ranks > MAX_RANKS:
        return [long] * len(lengths)
    return list(map(stand_ins(Version.of(algorithm), ranks, lengths, long).__getitem__, lengths))


@dataclass(frozen=True)
class Fastest(Library):
    """At each size, the fastest built-in algorithm among those that have a time on this many ranks."""

    title = "the fastest textbook algorithm"

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        results, left_out = [], []
        for algorithm in contenders(collective, cluster, ranks):
            try:
                with suppress(Unsupported):
                    results.append(Textbook(algorithm).times(collective, sizes, cluster, ranks))
            except TooLarge:
                left_out.append(get_algorithm(algorithm).name)
        terms, indices = pick(np.array([result[:3] for result in results]), np.argmin)
        winners = [results[index] for index in indices.tolist()]
        names, exact = [each.choices[0] for each in winners], all(each.exact for each in winners)
        return Times(terms[0], terms[1], terms[2], names, exact, tuple(dict.fromkeys(left_out)))


def contenders(collective: str, cluster: Cluster, ranks: int) -> list[AlgorithmLike]:
    """The algorithms that may be the fastest here. Pipelines enter with several numbers of segments."""
    one_node = cluster.domains_for(ranks) == 1
    entries: list[AlgorithmLike] = []
    for algorithm in catalogue(collective):
        if "segments" in algorithm.settings:
            entries += [algorithm.options(segments=segments) for segments in _SEGMENTS]
        elif "ranks_per_node" in algorithm.settings:
            entries += [algorithm] * (not one_node and cluster.ranks_per_domain > 1)
        elif one_node or not (algorithm.about and algorithm.about.peer_memory):
            entries.append(algorithm)
    rings = f"{collective}/multi_ring"
    return entries + [rings] * (
        rings in HARDWARE_FORMS and not one_node and Shape.of(cluster, ranks).ports > 1
    )


def comparable(collective: str) -> list[AlgorithmLike]:
    """The names of the built-in algorithms for a collective, and of its ring for each NIC."""
    return [
        name
        for name in [*NAMES, *HARDWARE_FORMS]
        if name.startswith(f"{collective}/") and name not in IN_SWITCH
    ]


def leaves_choice_open(algorithm: object) -> bool:
    """Whether this is a collective's name or "auto", and so names no algorithm."""
    return isinstance(algorithm, str) and algorithm in _OPEN


def is_closed_form_only(algorithm: object) -> bool:
    return isinstance(algorithm, str) and algorithm in CLOSED_FORM_ONLY


def collective_of(algorithm: AlgorithmLike) -> Collective:
    if not isinstance(algorithm, str):
        return get_algorithm(algorithm).collective
    if algorithm not in NAMES and not is_closed_form_only(algorithm):
        raise unknown_name("algorithm", algorithm, [*NAMES, *HARDWARE_FORMS, *COLLECTIVES])
    return COLLECTIVES[_OPEN.get(algorithm) or algorithm.partition("/")[0]]


@lru_cache(maxsize=8192)
def _form(algorithm: Algorithm | str, shape: Shape) -> Form:
    if shape.ranks == 1:
        return Form.of(exact=True)
    if isinstance(algorithm, str):
        return HARDWARE_FORMS[algorithm](shape)
    return FORMS[algorithm.name](shape, **algorithm.settings)


def _is_hashable(algorithm: Algorithm) -> bool:
    """An option may be a list."""
    try:
        hash(algorithm)
    except TypeError:
        return False
    return True
