"""A library that runs one algorithm, built in or a user's, or whichever built-in one is the fastest."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from collviz.algorithms.judging import Version, is_built_in, lengths_of
from collviz.algorithms.lookup import NAMES, AlgorithmLike, get_algorithm
from collviz.basics.errors import Unsupported, unknown_name
from collviz.costs.forms import FORMS
from collviz.costs.hardware_forms import HARDWARE_FORMS, require_switch
from collviz.costs.libraries.library import Library, Times
from collviz.costs.methods import stand_ins
from collviz.costs.traced_forms import MAX_RANKS, traced_form
from collviz.costs.traffic import Form, Shape, pick
from collviz.hardware.cluster import Cluster
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES, Collective
from collviz.schedule.record import TooLarge
from collviz.schedule.wires import wire_named
from collviz.simulator.simulation import CLOSED_FORM_ONLY, on_cluster

# A name that leaves the choice of algorithm open, and its collective.
_OPEN = {"auto": "allreduce"} | {name + end: name for name in COLLECTIVES for end in ("", "/auto")}
_SEGMENTS = (1, 4, 16, 64, 256, 1024)
# A vector this long divides by many likely numbers of pieces.
_ELEMENTS_PER_RANK = 720_720 * 64


@dataclass(frozen=True)
class Textbook(Library):
    """One algorithm's closed form. `itemsize` matters only to lossy messages, and to a choice of method by length."""

    algorithm: AlgorithmLike
    itemsize: int = 4

    @property
    def title(self) -> str:
        return str(self.algorithm)

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        if (own := collective_of(self.algorithm).name) != collective:
            raise Unsupported(f"{self.algorithm} performs {own}, not {collective}.")
        algorithm = self.algorithm
        if not is_closed_form_only(algorithm):
            algorithm = on_cluster(get_algorithm(algorithm), cluster)
        if (fixed := own_size(algorithm, ranks, self.itemsize)) is not None:
            sizes = np.full(len(sizes), float(fixed))
        terms, exact = np.zeros((3, len(sizes))), True
        for form, where, travelling in self._forms(algorithm, sizes, cluster, ranks):
            require_switch(self.title, form, cluster)
            terms[:, where] = form.terms(cluster, sizes[where], travelling)
            exact &= form.exact and travelling == 1
        return Times(terms[0], terms[1], terms[2], [self.title] * len(sizes), exact)

    def _forms(
        self, algorithm: AlgorithmLike, sizes: np.ndarray, cluster: Cluster, ranks: int
    ) -> list[tuple[Form, np.ndarray | slice, float]]:
        """Each closed form, the sizes that it stands for, and the share of the bytes that it must count."""
        shape, everywhere = Shape.of(cluster, ranks), slice(None)
        if isinstance(algorithm, str):
            return [(_form(algorithm, shape), everywhere, 1.0)]
        if ranks == 1 or _has_formula(algorithm, cluster):
            form = (_form if _is_hashable(algorithm) else _form.__wrapped__)(algorithm, shape)
            return [(form, everywhere, self._travelling(algorithm))]
        lengths = np.array(recorded_lengths(algorithm, ranks, sizes, self.itemsize))
        version, longest_first = Version.of(algorithm), sorted(set(lengths.tolist()), reverse=True)
        return [(traced_form(version, shape, n, self.itemsize), lengths == n, 1.0) for n in longest_first]

    def _travelling(self, algorithm: Algorithm) -> float:
        """A long message's bytes on the wire over its bytes in memory."""
        if not (wire := algorithm.settings.get("wire")) or algorithm.collective.is_barrier:
            return 1.0
        if algorithm.about and algorithm.about.in_switch:
            raise Unsupported(
                f"How a switch would round the sums of {algorithm} is not modelled. Leave out `wire`."
            )
        return float(wire_named(wire).bytes(_ELEMENTS_PER_RANK) / _ELEMENTS_PER_RANK / self.itemsize)


def own_size(algorithm: AlgorithmLike, ranks: int, itemsize: int) -> int | None:
    """The bytes of a barrier's token, or of an alltoallv that has its counts. None for what needs a size."""
    collective, settings = collective_of(algorithm), {} if isinstance(algorithm, str) else algorithm.settings
    return None if collective.needs_size(settings) else collective.fitted(ranks, 0, settings)[1] * itemsize


def _has_formula(algorithm: Algorithm, cluster: Cluster) -> bool:
    if not is_built_in(algorithm):
        return False
    # These formulas take the algorithm's nodes to be the cluster's.
    own_nodes = algorithm.settings.get("ranks_per_node", cluster.ranks_per_domain) == cluster.ranks_per_domain
    return algorithm.name in FORMS or (algorithm.name in HARDWARE_FORMS and own_nodes)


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
        if not results:
            raise TooLarge(f"No {collective} has a formula, and {ranks:,} ranks are too many to record.")
        terms, indices = pick(np.array([result[:3] for result in results]), np.argmin)
        winners = [results[index] for index in indices.tolist()]
        names, exact = [each.choices[0] for each in winners], all(each.exact for each in winners)
        return Times(terms[0], terms[1], terms[2], names, exact, tuple(dict.fromkeys(left_out)))


def contenders(collective: str, cluster: Cluster, ranks: int) -> list[AlgorithmLike]:
    """The algorithms that may be the fastest here. Pipelines enter with several numbers of segments."""
    one_node = cluster.domains_for(ranks) == 1
    entries: list[AlgorithmLike] = []
    for name in comparable(collective, cluster):
        if is_closed_form_only(name):
            entries += [name] * (not one_node)
            continue
        algorithm = get_algorithm(name)
        if "ranks_per_node" in algorithm.settings and (one_node or cluster.ranks_per_domain == 1):
            continue
        if algorithm.about and algorithm.about.peer_memory and not one_node:
            continue
        if "segments" in algorithm.settings:
            entries += [algorithm.options(segments=segments) for segments in _SEGMENTS]
        else:
            entries.append(algorithm)
    return entries


def comparable(collective: str, cluster: Cluster | None = None) -> list[AlgorithmLike]:
    """The names of the algorithms for a collective, less those whose idea has no use on the cluster.

    The fabric's switches never add here, since NCCL too leaves that off unless asked.
    """
    names = [name for name in dict.fromkeys([*NAMES, *HARDWARE_FORMS]) if name.startswith(f"{collective}/")]
    width = cluster.ranks_per_domain if cluster else 2
    useful = {
        "multi_ring": width > 1 and (not cluster or cluster.nics_per_domain > 1),
        "multi_tree": width > 1,
        "sharp": False,
        # These are for tori. Through switches they only draw level with the ring and Rabenseifner's.
        "bidirectional_ring": not cluster,
        "swing": not cluster,
    } | dict.fromkeys(["nvls", "nvls_tree"], bool(cluster and width > 1 and cluster.inside.in_switch))
    return [name for name in names if useful.get(name.partition("/")[2], True)]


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
    if algorithm.name in FORMS:
        return FORMS[algorithm.name](shape, **_without(algorithm, "wire"))
    return HARDWARE_FORMS[algorithm.name](shape, **_without(algorithm, "wire", "ranks_per_node"))


def _without(algorithm: Algorithm, *names: str) -> dict[str, Any]:
    return {name: value for name, value in algorithm.settings.items() if name not in names}


def _is_hashable(algorithm: Algorithm) -> bool:
    """An option may be a list."""
    try:
        hash(algorithm)
    except TypeError:
        return False
    return True
