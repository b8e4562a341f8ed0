"""What a log boils down to: runs, each a table of sizes and measured times."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, overload

import numpy as np

from collviz.basics.report import Aside, Folded, Part, Picture, Report, Reported, Strong, Table
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count
from collviz.measurements.logs.tuning_log import TuningLog
from collviz.schedule.collectives import CLASSIC_COLLECTIVES

# Tests between two ranks, under their tools' own names. A stream keeps many messages in flight at once.
ROUND_TRIPS = ("latency", "pingpong")
STREAMS = ("bw",)
KNOWN_TESTS = (*CLASSIC_COLLECTIVES, "gather", "scatter", "sendrecv", *ROUND_TRIPS, *STREAMS)
_SPELLINGS = {name.replace("_", ""): name for name in KNOWN_TESTS} | {
    "bcast": "broadcast",
    "reducescatterblock": "reduce_scatter",
    "bandwidth": "bw",
}
# For these, MPI benchmarks print the size of one rank's block.
SIZED_BY_BLOCK = ("allgather", "alltoall", "gather", "scatter")
_RUNS_SHOWN, _ROWS_SHOWN, _PROBLEMS_SHOWN = 40, 300, 20


def standard_name(test: str) -> str:
    """'allreduce' for `all_reduce_perf`, `AllReduce` and so on. Unknown tests keep their names."""
    bare = re.sub(r"_perf\w*$", "", test.strip().lower())
    return _SPELLINGS.get(re.sub(r"[\W_]", "", bare), bare)


def bus_factor(test: str, ranks: int) -> float:
    """busbw / algbw, as nccl-tests defines it. Between two ranks they are the same."""
    return CLASSIC_COLLECTIVES[test].bus_factor(ranks) if test in CLASSIC_COLLECTIVES else 1.0


def wrong_results(place: str, rows: int) -> str:
    return f"{place}: the results were wrong in {count(rows, 'row')} (#wrong)."


class Row(NamedTuple):
    bytes: int
    seconds: float
    line: int | None = None


@dataclass(frozen=True, repr=False)
class LogRun(Reported):
    """One collective, measured at several sizes on one set of ranks. What is unknown is None.

    `notes` says what was inferred, and `problems` names each line that could not be used.
    """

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
        if not self.ranks or self.collective not in (
            *CLASSIC_COLLECTIVES,
            "sendrecv",
            *ROUND_TRIPS,
            *STREAMS,
        ):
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

    def is_in(self, log: TuningLog) -> bool:
        return self.source == log.source and (self.rows[0].line or 0) in log.lines

    def noting(self, note: str, **changes: Any) -> LogRun:
        """A copy with some fields changed, and a note that says why."""
        return replace(self, notes=(*self.notes, note), **changes)

    def __repr__(self) -> str:
        return f"<LogRun: {self.label}, {count(len(self.rows), 'row')}>"

    @property
    def origin(self) -> str:
        """The label, and where the run comes from."""
        return f"{self.label} ({', '.join(filter(None, [self.tool, self.device, self.source]))})"

    def table(self) -> Table:
        rates = [""] * len(self.rows) if self.busbw is None else map(format_bandwidth, self.busbw)
        rows = zip(self.rows, rates, strict=True)
        cells = [(format_size(row.bytes), format_time(row.seconds), rate) for row, rate in rows]
        return Table(("size", "measured time", "busbw"), cells, "rrr")

    def report(self) -> Report:
        """The figures are what `read_logs` reads back."""
        keys = ("collective", "ranks", "nodes", "tool", "device", "algorithm", "notes", "problems")
        rows = [{"bytes": row.bytes, "seconds": float(f"{row.seconds:.12g}")} for row in self.rows]
        return replace(
            Logs((self,)).report(), figures={key: getattr(self, key) for key in keys} | {"rows": rows}
        )


@dataclass(frozen=True, repr=False)
class Logs(Reported, Sequence[LogRun]):
    """The runs of a log, in order. Use it as a list. `tuning` has what any TUNING lines say, which is not measured."""

    runs: tuple[LogRun, ...]
    tuning: tuple[TuningLog, ...] = ()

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
        tuning = f", with {count(len(self.tuning), 'TUNING log')}" * bool(self.tuning)
        return f"Logs({list(self.runs)}{tuning})"

    def report(self) -> Report:
        if len(self.tuning) == 1 and not self.runs:
            return self.tuning[0].report()
        several = len(self) != 1
        parts: list[Part] = [
            Picture("measurements.runs_figure", self, "Measured time and bus bandwidth against size")
        ]
        for run in self.runs[:_RUNS_SHOWN]:
            table = run.table()
            summary = "The rows" if len(table.rows) <= _ROWS_SHOWN else f"The first {_ROWS_SHOWN} rows"
            rows = Folded(summary, [table._replace(rows=table.rows[:_ROWS_SHOWN])])
            parts += [several and Strong(run.label), run.summary, *map(Aside, run.notes), rows]
        parts.append(len(self) > _RUNS_SHOWN and Aside(f"The first {_RUNS_SHOWN} runs are listed."))
        problems = [f"{run.label}: " * several + problem for run in self for problem in run.problems]
        for tuning in (each.report() for each in self.tuning[:_RUNS_SHOWN]):
            parts += [Strong(tuning.headline), *tuning.parts]
            problems += tuning.warnings
        if (more := len(problems) - _PROBLEMS_SHOWN) > 0:
            problems[_PROBLEMS_SHOWN:] = [f"There are {more:,} more, in each run's .problems."]
        return Report(
            count(len(self), "measured run") if several else self[0].label, parts, problems, tone="note"
        )
