"""`estimate`: closed forms, for any number of sizes at once and for millions of ranks."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Unpack

import numpy as np

from collviz.algorithms.judging import Version, gravest, is_built_in, judge_each, lengths_of
from collviz.algorithms.lookup import NAMES, AlgorithmLike, catalogue, get_algorithm
from collviz.basics.display import Displayed
from collviz.basics.errors import InputError, Unsupported, unknown_name
from collviz.basics.units import Quantity, format_size, format_time, itemsize, parse_size
from collviz.basics.wording import count, join
from collviz.costs.forms import FORMS
from collviz.costs.hardware_forms import HARDWARE_FORMS, IN_SWITCH, require_hardware
from collviz.costs.traced_forms import depends_on_length, traced_form
from collviz.costs.traffic import Form, Shape, pick
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import NetworkLike, NetworkOptions, place
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES, Collective
from collviz.schedule.judgement import Judged, Judgement
from collviz.schedule.record import TooLarge
from collviz.simulator.simulation import on_cluster

# A name that stands for the best algorithm, and its collective.
_BEST = {"auto": "allreduce"} | {name + end: name for name in COLLECTIVES for end in ("", "/auto")}
_SEGMENTS = (1, 4, 16, 64, 256, 1024)
_MOST_TRACED = 32
_LIBRARY = "the fitted library"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(Judged, Displayed):
    """Modelled seconds, split into three parts. Each is a number, or an array if several sizes were given."""

    collective: Collective
    ranks: int
    cluster: Cluster
    size: Any
    # The name of the algorithm. Where the best was asked for at several sizes, an array of names.
    algorithm: Any
    latency: Any  # with the overhead of posting messages
    transfer: Any
    reduction: Any
    # Whether this equals the simulator when the vector divides evenly. Otherwise it is an approximation.
    exact: bool
    # An algorithm that is not built in, to be checked when the verdict is first asked for.
    unproved: Algorithm | None = None
    itemsize: int = 4
    # Contenders for the best that have no formula, and are too large to record.
    left_out: tuple[str, ...] = ()

    kind: ClassVar[str] = "modelled"
    _card = "estimate"

    @property
    def seconds(self) -> Any:
        return self.latency + self.transfer + self.reduction

    @property
    def busbw(self) -> Any:
        """Bus bandwidth in bytes per second, as nccl-tests defines it."""
        moved = self.collective.bus_factor(self.ranks) * self.size
        return moved / np.where(self.seconds > 0, self.seconds, np.inf)[()]

    @property
    def setting(self) -> str:
        return self.cluster.describe(self.ranks)

    @cached_property
    def judgements(self) -> list[Judgement | None]:
        """For each size; None if it was passed over, as happens among many."""
        if self.unproved is None:
            return [Judgement("")] * np.size(self.size)
        lengths = lengths_of(self.unproved, self.ranks, self.size, self.itemsize)
        return list(map(judge_each(self.unproved, self.ranks, lengths).get, lengths))

    @cached_property
    def judgement(self) -> Judgement:
        checked = [each for each in self.judgements if each]
        caveat = ""
        if len(checked) < len(self.judgements):
            caveat = f"{self.unproved} was checked at only {len(checked):,} of these {len(self.judgements):,} sizes."
        return replace(gravest(checked), caveat=caveat)

    @property
    def cautions(self) -> tuple[str, ...]:
        missing = f"Left out, with no formula and too large to record: {join(self.left_out)}."
        return (self.cluster.fit.warnings if self.cluster.fit else ()) + (missing,) * bool(self.left_out)

    def labels(self) -> list[str]:
        """The algorithm at each size, marked where it is wrong or was passed over."""
        return [
            f"{name}{' (not checked)' if judgement is None else '' if judgement.correct else ' (wrong)'}"
            for (name, *_), judgement in zip(self.rows(), self.judgements, strict=True)
        ]

    def rows(self) -> list[tuple[Any, ...]]:
        """Algorithm, size, seconds, busbw, latency, transfer and reduction, for each size."""
        columns = (
            self.algorithm,
            self.size,
            self.seconds,
            self.busbw,
            self.latency,
            self.transfer,
            self.reduction,
        )
        return list(zip(*(column.ravel().tolist() for column in np.broadcast_arrays(*columns)), strict=True))

    def __str__(self) -> str:
        lines = [
            f"{name}, {format_size(size)} on {count(self.ranks, 'rank')}: {format_time(seconds)}"
            for name, (_, size, seconds, *_) in zip(self.labels(), self.rows(), strict=True)
        ]
        return self.warned((" " if len(lines) == 1 else "\n").join([*lines, f"(modelled; {self.setting})"]))

    __repr__ = __str__


def estimate(
    algorithm: AlgorithmLike = "auto",
    *,
    size: Quantity | Iterable[Quantity],
    ranks: int | None = None,
    network: NetworkLike = None,
    dtype: Any = "float32",
    **options: Unpack[NetworkOptions],
) -> Estimate:
    """The modelled time from a closed form, for one size or many.

    `algorithm` is any algorithm, or "allreduce/multi_ring" (a ring for each NIC), "allreduce/sharp" or
    "allreduce/nvls" (the switches add). A collective's name, such as "allreduce", gives the fastest algorithm
    at each size, leaving out those two; on a fit it gives the measured library's time. "auto" is "allreduce".
    `options` are those of `get_network`. Your own algorithm is checked at these sizes, in elements of `dtype`:
    if it is wrong at any, the result's `correct` is false, and `problem` says why.
    """
    collective = collective_of(algorithm)
    cluster, ranks = place(network, ranks, options)
    sizes = _sizes(size)
    width, own = itemsize(dtype), unproved(algorithm, cluster)
    terms, names, exact = model(algorithm, cluster, ranks, sizes.ravel())
    if own and ranks > 1 and depends_on_length(Version.of(own), ranks):
        terms = _traced_by_length(own, cluster, ranks, sizes.ravel(), width)

    def shaped(values: np.ndarray) -> Any:
        return values.reshape(sizes.shape) if sizes.ndim else values.item()

    return Estimate(
        collective=collective,
        ranks=ranks,
        cluster=cluster,
        size=shaped(sizes) if sizes.ndim else int(sizes),
        algorithm=names if isinstance(names, str) else shaped(names),
        latency=shaped(terms[0]),
        transfer=shaped(terms[1]),
        reduction=shaped(terms[2]),
        exact=exact,
        unproved=own,
        itemsize=width,
        left_out=() if isinstance(names, str) else _left_out(collective.name, cluster, ranks),
    )


def unproved(algorithm: AlgorithmLike, cluster: Cluster) -> Algorithm | None:
    """The algorithm as it is timed on this cluster, unless it is built in."""
    if isinstance(algorithm, str) or is_built_in(algorithm):
        return None
    return on_cluster(algorithm, cluster)


def is_closed_form_only(algorithm: object) -> bool:
    return isinstance(algorithm, str) and (algorithm in _BEST or algorithm in HARDWARE_FORMS)


def collective_of(algorithm: AlgorithmLike) -> Collective:
    if not isinstance(algorithm, str):
        return get_algorithm(algorithm).collective
    if algorithm not in NAMES and not is_closed_form_only(algorithm):
        raise unknown_name("algorithm", algorithm, [*NAMES, *HARDWARE_FORMS, *COLLECTIVES])
    return COLLECTIVES[_BEST.get(algorithm) or algorithm.partition("/")[0]]


def model(
    algorithm: AlgorithmLike, cluster: Cluster, ranks: int, sizes: np.ndarray
) -> tuple[np.ndarray, str | np.ndarray, bool]:
    """Rows of latency, transfer and reduction for checked arguments; the algorithm's name; and exactness."""
    if isinstance(algorithm, str) and algorithm in _BEST:
        return _library(_BEST[algorithm], cluster, ranks, sizes) or fastest(
            contenders(_BEST[algorithm], cluster, ranks), cluster, ranks, sizes
        )
    shape = Shape.of(cluster, ranks)
    if isinstance(algorithm, str) and algorithm in HARDWARE_FORMS:
        require_hardware(algorithm, cluster)
        form = _form(algorithm, shape)
    elif (bound := on_cluster(get_algorithm(algorithm), cluster)).name in FORMS and is_built_in(bound):
        form = _form(bound, shape) if _is_hashable(bound) else _form.__wrapped__(bound, shape)
    else:
        form = traced_form(Version.of(bound), shape) if ranks > 1 else Form.of(exact=True)
    return form.terms(cluster, sizes), str(algorithm), form.exact


def comparable(collective: str) -> list[AlgorithmLike]:
    """The names of the built-in algorithms for a collective, and of its ring for each NIC."""
    return [
        name
        for name in [*NAMES, *HARDWARE_FORMS]
        if name.startswith(f"{collective}/") and name not in IN_SWITCH
    ]


def contenders(collective: str, cluster: Cluster, ranks: int) -> list[AlgorithmLike]:
    """The algorithms that may be the fastest here. Pipelines enter with several numbers of segments."""
    one_node = cluster.nodes_for(ranks) == 1
    entries: list[AlgorithmLike] = []
    for algorithm in catalogue(collective):
        if "segments" in algorithm.settings:
            entries += [algorithm.options(segments=segments) for segments in _SEGMENTS]
        elif "ranks_per_node" in algorithm.settings:
            entries += [algorithm] * (not one_node and cluster.ranks_per_node > 1)
        elif one_node or not (algorithm.about and algorithm.about.peer_memory):
            entries.append(algorithm)
    rings = f"{collective}/multi_ring"
    return entries + [rings] * (
        rings in HARDWARE_FORMS and not one_node and Shape.of(cluster, ranks).ports > 1
    )


def fastest(
    algorithms: Iterable[AlgorithmLike], cluster: Cluster, ranks: int, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Like `model`, for the fastest at each size among those that have a time on this many ranks."""
    results = []
    for algorithm in algorithms:
        with suppress(Unsupported, TooLarge):
            results.append(model(algorithm, cluster, ranks, sizes))
    terms, names, exact = map(np.array, zip(*results, strict=True))
    terms, winners = pick(terms, np.argmin)
    return terms, names[winners], bool(exact[winners].all())


def _left_out(collective: str, cluster: Cluster, ranks: int) -> tuple[str, ...]:
    names = []
    for algorithm in contenders(collective, cluster, ranks):
        if isinstance(algorithm, Algorithm) and algorithm.name not in FORMS:
            try:
                model(algorithm, cluster, ranks, np.zeros(1))
            except TooLarge:
                names.append(algorithm.name)
            except Unsupported:
                pass
    return tuple(dict.fromkeys(names))


def _traced_by_length(
    algorithm: Algorithm, cluster: Cluster, ranks: int, sizes: np.ndarray, width: int
) -> np.ndarray:
    """Each size from a recording of its own. Many sizes share one for each doubling."""
    traced = sizes if len(set(sizes)) <= _MOST_TRACED else 2 ** np.ceil(np.log2(np.maximum(sizes, 1)))
    lengths = np.array(lengths_of(algorithm, ranks, traced, width))
    version, shape, terms = Version.of(algorithm), Shape.of(cluster, ranks), np.zeros((3, len(sizes)))
    for length in set(lengths.tolist()):
        form = traced_form(version, shape, length)
        terms[:, lengths == length] = form.terms(cluster, sizes[lengths == length])
    return terms


def _library(
    collective: str, cluster: Cluster, ranks: int, sizes: np.ndarray
) -> tuple[np.ndarray, str, bool] | None:
    """The time of the library that a fit measured, if it has one for this collective."""
    if cluster.fit is None or ranks == 1:
        return None
    try:
        seconds = np.asarray(
            cluster.fit.seconds(collective, np.append(sizes, 0), ranks, cluster.nodes_for(ranks))
        )
    except InputError:
        return None
    latency = np.minimum(seconds[:-1], seconds[-1])
    return np.array([latency, seconds[:-1] - latency, np.zeros(len(sizes))]), _LIBRARY, False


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


def _sizes(size: Any) -> np.ndarray:
    if isinstance(size, np.ndarray) and size.dtype.kind in "iuf":
        if not np.all((size >= 0) & (size < 2**62)):
            raise InputError("Sizes must be from 0 to 2^62 bytes.")
        return size.astype(float)
    if isinstance(size, str) or not isinstance(size, Iterable):
        return np.array(float(parse_size(size)))
    return np.array([parse_size(one) for one in size], float)
