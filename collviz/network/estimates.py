"""`estimate`: closed forms, for any number of sizes at once and for millions of ranks."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Unpack

import numpy as np

from collviz.algorithms.lookup import NAMES, AlgorithmLike, catalogue, get_algorithm
from collviz.display import Displayed
from collviz.network.cluster import Cluster
from collviz.network.forms import FORMS
from collviz.network.hardware_forms import HARDWARE_FORMS, IN_SWITCH, require_hardware
from collviz.network.presets import NetworkLike, NetworkOptions, place
from collviz.network.simulation import on_cluster
from collviz.network.traced_forms import traced_form
from collviz.network.traffic import Form, Shape, pick
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES, Collective
from collviz.schedule.errors import InputError, Unsupported, unknown_name
from collviz.schedule.units import Quantity, format_size, format_time, parse_size
from collviz.schedule.wording import count

# A name that stands for the best algorithm, and its collective.
_BEST = {"auto": "allreduce"} | {name + end: name for name in COLLECTIVES for end in ("", "/auto")}
_SEGMENTS = (1, 4, 16, 64, 256, 1024)
_LIBRARY = "the fitted library"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(Displayed):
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
            for name, size, seconds, *_ in self.rows()
        ]
        return "\n".join(lines) + f"{' ' if len(lines) == 1 else chr(10)}(modelled; {self.setting})"

    __repr__ = __str__


def estimate(
    algorithm: AlgorithmLike = "auto",
    *,
    size: Quantity | Iterable[Quantity],
    ranks: int | None = None,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> Estimate:
    """The modelled time from a closed form, for one size or many.

    `algorithm` is any algorithm, or "allreduce/multi_ring" (a ring for each NIC), "allreduce/sharp" or
    "allreduce/nvls" (the switches add). A collective's name, such as "allreduce", gives the fastest algorithm
    at each size, leaving out those two; on a fit it gives the measured library's time. "auto" is "allreduce".
    `options` are those of `get_network`.
    """
    collective = collective_of(algorithm)
    cluster, ranks = place(network, ranks, options)
    sizes = _sizes(size)
    terms, names, exact = model(algorithm, cluster, ranks, sizes.ravel())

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
    )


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
    else:
        bound = on_cluster(get_algorithm(algorithm), cluster)
        form = _form(bound, shape) if _is_hashable(bound) else _form.__wrapped__(bound, shape)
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
    """Like `model`, for the fastest at each size among those that are defined for this many ranks."""
    results = []
    for algorithm in algorithms:
        with suppress(Unsupported):
            results.append(model(algorithm, cluster, ranks, sizes))
    terms, names, exact = map(np.array, zip(*results, strict=True))
    terms, winners = pick(terms, np.argmin)
    return terms, names[winners], bool(exact[winners].all())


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
    if algorithm.about and algorithm.name in FORMS:
        return FORMS[algorithm.name](shape, **algorithm.settings)
    return traced_form(algorithm, shape)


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
