"""What a log boils down to: runs, each a table of sizes and measured times."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, overload

import numpy as np

from collviz.basics.display import Displayed
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count
from collviz.schedule.collectives import COLLECTIVES

# Tests between two ranks, under their tools' own names. A stream keeps many messages in flight at once.
ROUND_TRIPS = ("latency", "pingpong")
STREAMS = ("bw",)
KNOWN_TESTS = (*COLLECTIVES, "gather", "scatter", "sendrecv", *ROUND_TRIPS, *STREAMS)
_SPELLINGS = {name.replace("_", ""): name for name in KNOWN_TESTS} | {
    "bcast": "broadcast",
    "reducescatterblock": "reduce_scatter",
    "bandwidth": "bw",
}
# For these, MPI benchmarks print the size of one rank's block.
SIZED_BY_BLOCK = ("allgather", "alltoall", "gather", "scatter")


def standard_name(test: str) -> str:
    """'allreduce' for `all_reduce_perf`, `AllReduce` and so on. Unknown tests keep their names."""
    bare = re.sub(r"_perf\w*$", "", test.strip().lower())
    return _SPELLINGS.get(re.sub(r"[\W_]", "", bare), bare)


def bus_factor(test: str, ranks: int) -> float:
    """busbw / algbw, as nccl-tests defines it. Between two ranks they are the same."""
    return COLLECTIVES[test].bus_factor(ranks) if test in COLLECTIVES else 1.0


def wrong_results(place: str, rows: int) -> str:
    return f"{place}: the results were wrong in {count(rows, 'row')} (#wrong)."


class Row(NamedTuple):
    bytes: int
    seconds: float
    line: int | None = None


@dataclass(frozen=True, repr=False)
class LogRun(Displayed):
    """One collective, measured at several sizes on one set of ranks. What is unknown is None.

    `notes` says what was inferred, and `problems` names each line that could not be used.
    """

    _card = "log_run"

    rows: tuple[Row, ...]
    collective: str | None = None
    ranks: int | None = None
    nodes: int | None = None
    tool: str = "table"
    source: str = ""
    device: str | None = None
    algorithm: str | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    # The range of busbw / algbw, where nothing else tells the ranks. What it tells depends on the collective.
    _bus_ratio: tuple[float, float] | None = None

    @property
    def sizes(self) -> np.ndarray:
        """Bytes of the whole vector, even where the tool printed the size of one rank's block."""
        by_block = self.tool in ("osu", "imb") and self.collective in SIZED_BY_BLOCK
        return np.array([row.bytes for row in self.rows], float) * ((self.ranks or 1) if by_block else 1)

    @property
    def seconds(self) -> np.ndarray:
        """The measured time at each size."""
        return np.array([row.seconds for row in self.rows])

    @property
    def busbw(self) -> np.ndarray | None:
        """Bus bandwidth in bytes per second, as nccl-tests defines it, if the run says enough to tell."""
        if not self.ranks or self.collective not in (*COLLECTIVES, "sendrecv", *ROUND_TRIPS, *STREAMS):
            return None
        return (
            bus_factor(str(self.collective), self.ranks)
            * self.sizes
            / np.where(self.seconds > 1e-15, self.seconds, np.inf)
        )

    @property
    def label(self) -> str:
        """'allreduce, 8 ranks on 2 nodes'."""
        what = (self.collective or "unknown collective") + (f"/{self.algorithm}" if self.algorithm else "")
        counts = [count(n, noun) for n, noun in [(self.ranks, "rank"), (self.nodes, "node")] if n]
        return ", ".join(filter(None, [what, " on ".join(counts)]))

    @property
    def summary(self) -> str:
        sizes, timed = self.sizes, self.seconds[self.sizes > 0]
        text = (
            f"{count(len(sizes), 'measured row')}, {format_size(sizes.min())} to {format_size(sizes.max())}"
        )
        if len(timed):
            text += f"; shortest time {format_time(timed.min())}"
        if (busbw := self.busbw) is not None and busbw.any():
            text += f"; peak busbw {format_bandwidth(busbw.max())}"
        return f"{text}."

    def noting(self, note: str, **changes: Any) -> LogRun:
        """A copy with some fields changed, and a note that says why."""
        return replace(self, notes=(*self.notes, note), **changes)

    def __repr__(self) -> str:
        return f"<LogRun: {self.label}, {count(len(self.rows), 'row')}>"

    def __str__(self) -> str:
        remarks = [*self.notes, *(f"Warning: {problem}" for problem in self.problems)]
        return "\n  ".join([f"{self.label}: {self.summary}", *remarks])


@dataclass(frozen=True, repr=False)
class Logs(Displayed, Sequence[LogRun]):
    """The runs of a log, in order. Use it as a list."""

    _card = "logs"

    runs: tuple[LogRun, ...]

    @overload
    def __getitem__(self, index: int) -> LogRun: ...
    @overload
    def __getitem__(self, index: slice) -> Logs: ...
    def __getitem__(self, index: int | slice) -> LogRun | Logs:
        return Logs(self.runs[index]) if isinstance(index, slice) else self.runs[index]

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[LogRun]:
        return iter(self.runs)

    def __repr__(self) -> str:
        return f"Logs({list(self.runs)})"

    def __str__(self) -> str:
        return "\n".join(map(str, self.runs))
