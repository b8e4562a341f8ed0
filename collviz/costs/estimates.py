"""`estimate`: asks a Library for the time at any number of sizes, and reports its answer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Unpack

import numpy as np

from collviz.algorithms.judging import gravest, is_built_in, judge_each, lengths_of
from collviz.algorithms.lookup import AlgorithmLike
from collviz.algorithms.selection import mpich_choice
from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part, Report, Reported, Strong, Table
from collviz.basics.units import Quantity, format_bandwidth, format_size, format_time, itemsize, parse_size
from collviz.basics.wording import count, join
from collviz.costs.libraries.choosing import Fitted, LibraryLike, evened_out, get_library, library_for
from collviz.costs.libraries.library import Library
from collviz.costs.libraries.mpi import Mpi
from collviz.costs.libraries.nccl import Explanation, Nccl
from collviz.costs.libraries.textbook import Textbook, collective_of, leaves_choice_open, own_size
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import NetworkLike, NetworkOptions, place
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import Collective
from collviz.schedule.judgement import Judged, Judgement
from collviz.schedule.wires import require_roundable
from collviz.simulator.idle_nics import idle_nics
from collviz.simulator.simulation import nccl_differs, on_cluster

_ROWS_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(Judged, Reported):
    """Modelled seconds, split into three parts. Each is a number, or an array if several sizes were given."""

    collective: Collective
    ranks: int
    cluster: Cluster
    library: Library
    size: Any
    # What the library chose: a pair such as ("Ring", "LL128") for NCCL, else a name. A list for several sizes.
    choice: Any
    # The same as text. Where a library chooses at several sizes, an array.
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
        worst = gravest(checked)
        return replace(worst, caveat=caveat or worst.caveat)

    @property
    def cautions(self) -> tuple[str, ...]:
        missing = f"Left out, with no formula and too large to record: {join(self.left_out)}."
        fitted = self.cluster.fit.warnings if self.cluster.fit else ()
        doubts = (
            self._nccl.explain(self.collective.name, 0, self.cluster, self.ranks).warnings
            if self._nccl
            else ()
        )
        uneven = evened_out(self.collective.name, self.cluster, self.ranks) if self._is_fitted else ()
        return (*fitted, *doubts, *uneven, *[missing] * bool(self.left_out))

    @property
    def notes(self) -> list[str]:
        """That a textbook algorithm leaves NICs idle, and that NCCL's time differs."""
        if self._nccl or self._is_fitted:
            return []
        named = self.library.title if isinstance(self.library, Textbook) else ""
        return idle_nics(named, self.cluster, self.ranks) + nccl_differs(self.collective.name, self.cluster)

    @property
    def _is_fitted(self) -> bool:
        return isinstance(self.algorithm, str) and self.algorithm == Fitted.title

    @property
    def _nccl(self) -> Nccl | None:
        return self.library if isinstance(self.library, Nccl) else None

    def report(self) -> Report:
        report = self._several_sizes() if np.ndim(self.size) else self._one_size()
        form = "closed form" if self.exact else "approximate closed form"
        by = "" if self._nccl else f" by {'a' if self.exact else 'an'} {form}"
        figures = {
            **_plain(seconds=self.seconds, choice=self.choice, algorithm=self.algorithm, busbw=self.busbw),
            **_plain(ranks=self.ranks, nodes=self.cluster.nodes_for(self.ranks), bytes=self.size),
            "parts": _plain(latency=self.latency, transfer=self.transfer, reduction=self.reduction),
            "kind": self.kind,
            "method": "model of NCCL" if self._nccl else form,
            "topology": self.setting,
        }
        parts = [*report.parts, *self.notes, Aside(f"Modelled{by} for {self.setting}.")]
        return self.judged(Report(report.headline, parts, figures={**report.figures, **figures}))

    def _one_size(self) -> Report:
        _, size, time, busbw, *parts = (table := self._table()).rows[0]
        shares = ", ".join(f"{name} {part}" for name, part in zip(table.header[4:], parts, strict=True))
        split, case = f"Of which: {shares}. Bus bandwidth: {busbw}.", f"{size} on {count(self.ranks, 'rank')}"
        if self._nccl:
            explained = self._nccl.explain(self.collective.name, self.size, self.cluster, self.ranks).report()
            headline = (
                f"{self._nccl.title} runs {self.collective.name} as {self.choice}, {case}: {time}, modelled"
            )
            reasons = [part for part in explained.parts if not isinstance(part, Aside)]
            return Report(headline, [split, *reasons], figures=explained.figures)
        why = ""
        if isinstance(self.library, Mpi):
            why = str(
                mpich_choice(self.collective.name, ranks=self.ranks, size=self.size, dtype=self.library.dtype)
            )
        return Report(f"{self.algorithm}, {case}: {time}, modelled", [split, why])

    def _several_sizes(self) -> Report:
        table, chooser = self._table(), f" by {self.library.title}" * isinstance(self.library, Nccl | Mpi)
        parts: list[Part] = [table]
        if self._nccl and table.rows:
            sizes = self.size.ravel()[:_ROWS_SHOWN]
            explained = [
                self._nccl.explain(self.collective.name, size, self.cluster, self.ranks) for size in sizes
            ]
            rows = [(*row[:4], *_nccl_cells(each)) for row, each in zip(table.rows, explained, strict=True)]
            header = (*table.header[:4], "NCCL's own estimate", "clearly faster")
            hint = "NCCL takes the pair with the least estimate of its own. Ask for one size to see all the pairs."
            parts = [Table(header, rows), hint]
        if np.size(self.size) > len(table.rows):
            parts.append(Aside(f"The first {len(table.rows)} of {np.size(self.size):,} sizes are shown."))
        return Report(f"{self.collective.name}{chooser} on {count(self.ranks, 'rank')}, modelled", parts)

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
        header = ["algorithm", "size", "modelled time", "busbw", "latency", "transfer", "reduction"]
        # NCCL's kernels add while they copy.
        kept = slice(-1 if self._nccl else None)
        return Table(header[kept], [row[kept] for row in rows])


def _nccl_cells(explanation: Explanation) -> tuple[str, str]:
    estimated = explanation.candidates[explanation.choice].estimated
    faster = f"{explanation.fastest}, {format_time(explanation.candidates[explanation.fastest].real)}"
    return "none" if estimated is None else format_time(estimated), faster if explanation.advice else ""


def _plain(**figures: Any) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in figures.items()}


def estimate(
    algorithm: AlgorithmLike = "auto",
    *,
    size: Quantity | Iterable[Quantity] | None = None,
    ranks: int | None = None,
    network: NetworkLike = None,
    dtype: Any = "float32",
    library: LibraryLike | None = None,
    nccl_algo: str | None = None,
    nccl_proto: str | None = None,
    **options: Unpack[NetworkOptions],
) -> Estimate:
    """The modelled time of an algorithm, or of what a library such as NCCL would choose, for one size or many.

    `algorithm` is any algorithm, or "allreduce/sharp" (the fabric's switches add). A collective's name, such as
    "allreduce", gives the fastest algorithm at each size; on a fit it gives the measured library's time. "auto"
    is "allreduce". A barrier needs no `size`, nor does an alltoallv that has its counts.
    With a collective's name, `library` may be "nccl", "mpi" or "textbook", and `choice` on the result is what
    it chooses. `nccl_algo` and `nccl_proto` force NCCL as NCCL_ALGO and NCCL_PROTO do.
    `options` are those of `get_network`. Your own algorithm is checked at these sizes, in elements of `dtype`:
    if it is wrong at any, the result's `correct` is false, and `problem` says why.
    """
    collective = collective_of(algorithm)
    cluster, ranks = place(network, ranks, options)
    if (fixed := own_size(algorithm, ranks, itemsize(dtype))) is not None:
        size = fixed if size is None else np.full(_sizes(size).shape, fixed)
        collective = collective.fitted(ranks, 0, getattr(algorithm, "settings", {}))[0]
    if size is None:
        raise InputError('Give the size of the vector, such as size="25MiB".')
    if getattr(algorithm, "settings", {}).get("wire"):
        require_roundable(str(algorithm), dtype)
    sizes = _sizes(size)
    model = _library(algorithm, library, nccl_algo, nccl_proto, dtype)
    times = model.times(collective.name, sizes.ravel(), cluster, ranks)
    names = model.title if set(times.choices) == {model.title} else np.array(list(map(str, times.choices)))

    def shaped(values: np.ndarray) -> Any:
        return values.reshape(sizes.shape) if sizes.ndim else values.item()

    return Estimate(
        collective=collective,
        ranks=ranks,
        cluster=cluster,
        library=model,
        choice=times.choices if sizes.ndim else times.choices[0],
        size=shaped(sizes) if sizes.ndim else int(sizes),
        algorithm=names if isinstance(names, str) else shaped(names),
        latency=shaped(times.latency),
        transfer=shaped(times.transfer),
        reduction=shaped(times.reduction),
        exact=times.exact,
        unproved=_unproved(algorithm, cluster),
        itemsize=itemsize(dtype),
        left_out=times.left_out,
    )


def _unproved(algorithm: AlgorithmLike, cluster: Cluster) -> Algorithm | None:
    """The algorithm as it is timed on this cluster, unless it is built in and exact."""
    if isinstance(algorithm, str) or (is_built_in(algorithm) and not algorithm.settings.get("wire")):
        return None
    return on_cluster(algorithm, cluster)


def _library(
    algorithm: AlgorithmLike,
    library: LibraryLike | None,
    nccl_algo: str | None,
    nccl_proto: str | None,
    dtype: Any,
) -> Library:
    forced = (nccl_algo, nccl_proto) != (None, None)
    if library is None and not forced:
        return library_for(algorithm, itemsize(dtype))
    found = get_library("nccl" if library is None else library)
    if forced and not isinstance(found, Nccl):
        raise InputError(f"NCCL_ALGO and NCCL_PROTO are NCCL's, and do not apply to {found.title}.")
    if not leaves_choice_open(algorithm):
        force = " To force NCCL, add --nccl-algo Ring (nccl_algo= in estimate)." * isinstance(found, Nccl)
        raise InputError(
            f"A library chooses the algorithm itself, so give {collective_of(algorithm).name!r} in place of "
            f"{algorithm}.{force}"
        )
    if isinstance(found, Mpi):
        return Mpi(dtype)
    return Nccl(nccl_algo, nccl_proto) if forced else found


def _sizes(size: Any) -> np.ndarray:
    if isinstance(size, np.ndarray) and size.dtype.kind in "iuf":
        if not np.all((size >= 0) & (size < 2**62)):
            raise InputError("Sizes must be from 0 to 2^62 bytes.")
        return size.astype(float)
    if isinstance(size, str) or not isinstance(size, Iterable):
        return np.array(float(parse_size(size)))
    return np.array([parse_size(one) for one in size], float)
