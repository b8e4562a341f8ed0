"""`estimate`: closed forms, for any number of sizes at once and for millions of ranks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Unpack

import numpy as np

from collviz.algorithms.judging import gravest, is_built_in, judge_each, lengths_of
from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part, Report, Reported, Strong, Table
from collviz.basics.units import Quantity, format_bandwidth, format_size, format_time, itemsize, parse_size
from collviz.basics.wording import count, join
from collviz.costs.libraries.choosing import Fitted
from collviz.costs.libraries.library import Library
from collviz.costs.libraries.textbook import Fastest, Textbook, collective_of, leaves_choice_open
from collviz.costs.libraries.textbook import comparable as comparable
from collviz.costs.libraries.textbook import is_closed_form_only as is_closed_form_only
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import NetworkLike, NetworkOptions, place
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import Collective
from collviz.schedule.judgement import Judged, Judgement
from collviz.simulator.simulation import on_cluster

_ROWS_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(Judged, Reported):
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

    def report(self) -> Report:
        method = "closed form" if self.exact else "approximate closed form"
        parts = {"latency": self.latency, "transfer": self.transfer, "reduction": self.reduction}
        case = {"algorithm": self.algorithm, "ranks": self.ranks, "nodes": self.cluster.nodes_for(self.ranks)}
        figures = {"seconds": self.seconds, "busbw": self.busbw, **case, "bytes": self.size}
        figures = _plain(figures) | {"kind": self.kind, "method": method, "topology": self.setting}
        table, on = self._table(), count(self.ranks, "rank")
        body: list[Part]
        if np.ndim(self.size):
            headline = f"{self.collective.name} on {on}, modelled"
            cut = f"The first {len(table.rows)} of {np.size(self.size):,} sizes are shown."
            body = [table, np.size(self.size) > len(table.rows) and Aside(cut)]
        else:
            _, size, time, busbw, *times = table.rows[0]
            headline = f"{self.algorithm}, {size} on {on}: {time}, modelled"
            shares = ", ".join(f"{name} {time}" for name, time in zip(parts, times, strict=True))
            body = [f"Of which: {shares}. Bus bandwidth: {busbw}."]
        basis = Aside(f"Modelled by {'a' if self.exact else 'an'} {method} for {self.setting}.")
        return self.judged(Report(headline, [*body, basis], figures=figures | {"parts": _plain(parts)}))

    def _table(self) -> Table:
        columns = (
            self.algorithm,
            self.size,
            self.seconds,
            self.busbw,
            self.latency,
            self.transfer,
            self.reduction,
        )
        shown = (column.ravel()[:_ROWS_SHOWN].tolist() for column in np.broadcast_arrays(*columns))
        rows = [
            (
                name + (" (not checked)" if verdict is None else "" if verdict.correct else " (wrong)"),
                format_size(size),
                Strong(format_time(seconds)),
                format_bandwidth(busbw),
                *map(format_time, parts),
            )
            for verdict, name, size, seconds, busbw, *parts in zip(self.judgements, *shown, strict=False)
        ]
        return Table(
            ["algorithm", "size", "modelled time", "busbw", "latency", "transfer", "reduction"], rows
        )


def _plain(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in figures.items()}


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
    library = library_for(algorithm, width)
    terms = library.times(collective.name, sizes.ravel(), cluster, ranks)
    names = library.title if set(terms.choices) <= {library.title} else np.array(terms.choices)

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
        exact=terms.exact,
        unproved=own,
        itemsize=width,
        left_out=terms.left_out,
    )


def unproved(algorithm: AlgorithmLike, cluster: Cluster) -> Algorithm | None:
    """The algorithm as it is timed on this cluster, unless it is built in."""
    if isinstance(algorithm, str) or is_built_in(algorithm):
        return None
    return on_cluster(algorithm, cluster)


def library_for(algorithm: AlgorithmLike, width: int = 4) -> Library:
    return Fitted(Fastest()) if leaves_choice_open(algorithm) else Textbook(algorithm, width)


def model(algorithm: AlgorithmLike, cluster: Cluster, ranks: int, sizes: np.ndarray) -> tuple[np.ndarray]:
    return (np.array(library_for(algorithm).times(collective_of(algorithm).name, sizes, cluster, ranks)[:3]),)


def _sizes(size: Any) -> np.ndarray:
    if isinstance(size, np.ndarray) and size.dtype.kind in "iuf":
        if not np.all((size >= 0) & (size < 2**62)):
            raise InputError("Sizes must be from 0 to 2^62 bytes.")
        return size.astype(float)
    if isinstance(size, str) or not isinstance(size, Iterable):
        return np.array(float(parse_size(size)))
    return np.array([parse_size(one) for one in size], float)
