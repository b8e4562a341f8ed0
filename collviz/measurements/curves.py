"""Turns users' runs into clean curves to fit, and says what had to be assumed or left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from collviz.algorithms.lookup import NAMES
from collviz.basics.errors import InputError
from collviz.basics.units import format_size
from collviz.basics.wording import count, join
from collviz.measurements.logs.reading import with_ranks_per_node
from collviz.measurements.logs.run import ROUND_TRIPS, STREAMS, LogRun, bus_factor
from collviz.schedule.collectives import CLASSIC_COLLECTIVES

LibraryName = Literal["nccl", "mpi"]
LIBRARIES = ("nccl", "mpi")
MODELLED = (*CLASSIC_COLLECTIVES, "sendrecv", *ROUND_TRIPS, *STREAMS)
FORCEABLE = ("ring", "tree")
MAX_CURVES = 40
_USUAL_GPUS_PER_NODE = 8
_LONGEST_SECONDS = 1e6


class Job(NamedTuple):
    collective: str
    size: Any
    ranks: Any
    nodes: Any
    algorithm: str | None = None  # one of FORCEABLE, if the library had no choice
    nodes_per_domain: int = 1

    @property
    def domains(self) -> Any:
        """What the fabric joins: nodes, or racks of them on one NVLink. NCCL treats either as one node."""
        return -(-self.nodes // self.nodes_per_domain)


@dataclass(frozen=True, eq=False)
class Curve:
    """Measured seconds at rising sizes, for one collective on one layout. `suspect` marks likely faults."""

    collective: str
    ranks: int
    nodes: int
    algorithm: str | None
    source: str
    sizes: np.ndarray
    seconds: np.ndarray
    suspect: np.ndarray
    nodes_per_domain: int = 1

    @property
    def job(self) -> Job:
        return Job(self.collective, self.sizes, self.ranks, self.nodes, self.algorithm, self.nodes_per_domain)

    @property
    def domains(self) -> int:
        return int(self.job.domains)

    @property
    def unit(self) -> str:
        """What to call a domain."""
        return "rack" if self.nodes_per_domain > 1 else "node"

    @property
    def width(self) -> int:
        """Ranks per node."""
        return -(-self.ranks // self.nodes)

    @property
    def busbw(self) -> np.ndarray:
        return bus_factor(self.collective, self.ranks) * self.sizes / self.seconds

    @property
    def label(self) -> str:
        return LogRun((), self.collective, self.ranks, self.nodes, algorithm=self.algorithm).label

    @property
    def proven_rate(self) -> float:
        """The bytes per second that must have left a domain, whatever the algorithm."""
        if self.domains == 1:
            return 0.0
        share = 1.0 if self.collective == "allreduce" else bus_factor(self.collective, self.domains)
        share *= self.ranks / self.domains if self.collective == "alltoall" else 1
        return float(share * (self.sizes / self.seconds).max())

    @property
    def collapsed(self) -> np.ndarray:
        """Marks a tail that never regains half the best busbw. No link explains that: it could go in pieces."""
        return np.maximum.accumulate(self.busbw[::-1])[::-1] < self.busbw.max() / 2

    def span(self, at: np.ndarray) -> str:
        """The sizes of a stretch of points, in words."""
        return " to ".join(dict.fromkeys(format_size(self.sizes[i]) for i in (at[0], at[-1])))


def median_error(modelled: np.ndarray, measured: np.ndarray) -> float:
    """The median over sizes of |modelled / measured − 1|."""
    return float(np.median(np.abs(modelled / measured - 1)))


def stretches(marks: np.ndarray) -> list[np.ndarray]:
    """The indices of each unbroken stretch of marks."""
    at = np.flatnonzero(marks)
    return np.split(at, np.flatnonzero(np.diff(at) > 1) + 1) if len(at) else []


def usable_runs(
    runs: Sequence[LogRun], library: LibraryName, per_node: int | None
) -> tuple[list[LogRun], list[str]]:
    """The runs that can be fitted, with their collectives and counts filled in; and notes on the others."""
    if not runs:
        raise InputError("There is nothing to fit. Give at least one log, or rows of (bytes, seconds).")
    kept, notes = [], []
    for run in runs:
        if reason := _obstacle(run, library):
            notes.append(f"Left out {run.label}{f' in {run.source}' if run.source else ''}: {reason}.")
        else:
            kept.append(run)
    if not kept:
        raise InputError(" ".join(["There is nothing to fit.", *notes[:5]]))
    widths = {run.ranks // run.nodes for run in kept if run.ranks and run.nodes}
    return [_filled_in(run, library, per_node, widths) for run in kept], notes


def _obstacle(run: LogRun, library: LibraryName) -> str | None:
    if run.ranks == 1:
        return "one rank sends nothing. If you started more, the benchmark was built without MPI"
    if run.collective not in (None, *MODELLED):
        return "there is no model of this test"
    if library == "nccl" and run.tool in ("osu", "imb") and run.collective in (*ROUND_TRIPS, *STREAMS):
        return "it measures MPI, and the other logs measure NCCL. Fit it by itself"
    if any("CPU's cost" in problem for problem in run.problems):
        return "its times are those of launching, not of communicating"
    if not _timed(run).any():
        return "it has no row with a size and a time above zero"
    return None


def _timed(run: LogRun) -> np.ndarray:
    """An empty vector is never sent, so its time says nothing about the links."""
    return (run.sizes > 0) & (run.seconds > 1e-12) & (run.seconds < _LONGEST_SECONDS)


def _filled_in(run: LogRun, library: LibraryName, per_node: int | None, widths: set[int]) -> LogRun:
    if run.collective is None:
        guess = "allgather" if run.tool == "nccl-tests" else "allreduce"
        run = run.noting(f"Assumed to be {guess}; give the collective if it is not.", collective=guess)
    if run.collective in (*ROUND_TRIPS, *STREAMS) and not run.nodes:
        return run.noting("Assumed to run between two nodes; give nodes 1 if it did not.", ranks=2, nodes=2)
    if per_node:
        run = with_ranks_per_node(run, per_node, "as in the hardware named")
    elif len(widths) == 1:
        run = with_ranks_per_node(run, min(widths), "as in the other runs")
    elif library == "nccl" and run.ranks:
        run = with_ranks_per_node(
            run, _USUAL_GPUS_PER_NODE, "which is assumed; give the nodes if it is wrong"
        )
    if run.ranks and not run.nodes and run.tool not in ("osu", "imb"):
        run = run.noting("Assumed to run on one machine; give the nodes if it did not.", nodes=1)
    if missing := [name for name in ("ranks", "nodes") if not getattr(run, name)]:
        options = join([f"--{name}" for name in missing])
        raise InputError(
            f"{run.source or 'The log'} does not say how many {join(missing)} it ran on. "
            f"Give {options} (in Python, {join([f'{name}=' for name in missing])})."
        )
    return run


def built_in(run: LogRun) -> str | None:
    """The name of the built-in algorithm that `collviz bench` timed in this run."""
    name = f"{run.collective}/{run.algorithm}"
    return name if run.tool != "nccl-tests" and name in NAMES else None


def curves_of(runs: Sequence[LogRun], library: LibraryName) -> list[Curve]:
    """Repeats are merged by their median. Of several algorithms, a library would take the fastest."""
    groups: dict[tuple[str, int, int, str | None], list[LogRun]] = {}
    for run in runs:
        forced = run.algorithm if library == "nccl" and run.algorithm in FORCEABLE else None
        groups.setdefault((run.collective or "", run.nodes or 1, run.ranks or 1, forced), []).append(run)
    if len(groups) > MAX_CURVES:
        raise InputError(
            f"These logs hold {count(len(groups), 'layout')} and collectives, and a fit takes at most "
            f"{MAX_CURVES}. Pick one collective, or fewer logs."
        )
    curves = []
    for (collective, nodes, ranks, forced), members in sorted(groups.items(), key=lambda item: item[0][:3]):
        sizes, seconds = merged(members)
        source = ", ".join(dict.fromkeys(filter(None, (run.source for run in members))))
        curves.append(Curve(collective, ranks, nodes, forced, source, sizes, seconds, _out_of_order(seconds)))
    return curves


def merged(runs: Sequence[LogRun]) -> tuple[np.ndarray, np.ndarray]:
    """At most two points for each doubling of the size, so that linear steps do not outvote the rest."""
    bins: dict[int, dict[str | None, list[tuple[float, float]]]] = {}
    for run in runs:
        timed = _timed(run)
        for size, seconds in zip(run.sizes[timed].tolist(), run.seconds[timed].tolist(), strict=True):
            bins.setdefault(round(2 * np.log2(size)), {}).setdefault(run.algorithm, []).append(
                (size, seconds)
            )
    points = []
    for _, by_algorithm in sorted(bins.items()):
        medians = [np.median(rows, axis=0) for rows in by_algorithm.values()]
        points.append(min(medians, key=lambda point: point[1]))
    sizes, seconds = np.array(points).T
    return sizes.round(), seconds


def _out_of_order(seconds: np.ndarray) -> np.ndarray:
    """Points much slower than longer vectors. No link explains that: the vector could have been padded."""
    suspect = np.zeros(len(seconds), bool)
    for at in range(len(seconds) - 1):
        quickest = np.sort(seconds[at + 1 :])[:2]
        suspect[at] = seconds[at] > 1.5 * quickest[0] and seconds[at] > 1.2 * quickest[-1]
    return suspect


def with_slow_points(curve: Curve, modelled: np.ndarray) -> Curve:
    """Also suspects points that take twice the model's time, unless that is most of the curve or its tail."""
    slow = (curve.seconds > 2 * modelled) & ~curve.collapsed
    if slow[-3:].all():
        slow[stretches(slow)[-1]] = False
    suspect = curve.suspect | slow
    return replace(curve, suspect=suspect) if suspect.mean() < 0.5 else curve
