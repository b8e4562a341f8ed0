"""The traces of one job: read, checked to belong together, and matched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from time import monotonic

from collviz.basics.errors import InputError
from collviz.basics.progress_bar import progress_bar
from collviz.basics.wording import count
from collviz.measurements.traces import stream
from collviz.measurements.traces.matching import Matching, match
from collviz.measurements.traces.rank_trace import RankTrace
from collviz.measurements.traces.reading import read_trace

_QUIET_BYTES = 2 * 10**6
_REDRAW_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class TracedJob:
    traces: dict[int, RankTrace]  # in the order of the ranks
    matching: Matching
    recordings: int = 1  # among the files. A profiler's schedule that repeats writes one each time round.

    @property
    def first(self) -> RankTrace:
        return next(iter(self.traces.values()))

    @property
    def world_size(self) -> int | None:
        return self.first.world_size

    @property
    def on_gpu(self) -> bool:
        return any(trace.on_gpu for trace in self.traces.values())

    @property
    def backend(self) -> str:
        """NCCL, RCCL or gloo. It is empty if nothing was sent."""
        if "nccl" in (used := {trace.backend for trace in self.traces.values()}):
            return (
                "RCCL" if any(word in (self.first.device or "") for word in ("AMD", "Instinct")) else "NCCL"
            )
        return "gloo" * ("gloo" in used)

    @cached_property
    def steps(self) -> dict[int, float]:
        """The seconds of each step that every rank recorded, by its number."""
        each = [{s.number: s.end - s.start for s in trace.steps} for trace in self.traces.values()]
        return {n: median(own[n] for own in each) for n in sorted(set(each[0]).intersection(*each))}

    @property
    def seconds(self) -> float:
        return median(self.steps.values() or [t.whole.end - t.whole.start for t in self.traces.values()])

    @property
    def setting(self) -> str:
        read, world = len(self.traces), self.world_size
        ranks = count(read, "rank") if world in (None, read) else f"{read:,} of {world:,} ranks"
        device = self.first.device or ("GPUs" if self.on_gpu else "CPUs")
        return f"{ranks} on {device}" + f", with {self.backend}" * bool(self.backend)


def read_job(files: Sequence[Path], *, progress: bool = True) -> TracedJob:
    sizes = [file.stat().st_size for file in files]
    for file, size in zip(files, sizes, strict=True):
        if size > stream.MAX_BYTES:
            raise stream.too_large(file)
    read: list[RankTrace] = []
    before, drawn = 0, 0.0
    with progress_bar(sum(sizes) // 10**6, shown=progress and sum(sizes) > _QUIET_BYTES) as draw:

        def advance(done: int) -> None:
            nonlocal drawn
            if monotonic() - drawn > _REDRAW_SECONDS:
                draw((before + done) // 10**6, f"MB, reading {file.name}")
                drawn = monotonic()

        for file, size in zip(files, sizes, strict=True):
            read.append(read_trace(file, advance))
            before += size
    recordings = _recordings(read)
    traces: dict[int, RankTrace] = {}
    for trace in max(reversed(recordings), key=len):
        _add(traces, trace, alone=len(files) == 1)
    traces = dict(sorted(traces.items()))
    return TracedJob(traces, match(traces), len(recordings))


def _recordings(read: list[RankTrace]) -> list[list[RankTrace]]:
    """If a rank has several files, those that begin with one step belong together. The earliest come first."""
    if len({trace.rank for trace in read}) == len(read) or not all(trace.steps for trace in read):
        return [read]
    found: dict[int, list[RankTrace]] = {}
    for trace in sorted(read, key=lambda trace: trace.steps[0].number):
        found.setdefault(trace.steps[0].number, []).append(trace)
    return list(found.values())


def _add(traces: dict[int, RankTrace], new: RankTrace, *, alone: bool) -> None:
    if new.rank is None and not alone:
        raise InputError(
            f"{new.source} does not say which rank it is from. Start the profiler after init_process_group, or "
            "give this file alone."
        )
    if same := traces.get(rank := new.rank or 0):
        raise InputError(
            f"{same.source} and {new.source} are both from rank {rank}. Give one file for each rank, all from "
            "the same steps of one job."
        )
    if (other := next(iter(traces.values()), new)).world_size != new.world_size:
        raise InputError(
            f"{other.source} is from a job of {other.world_size} ranks, and {new.source} from one of "
            f"{new.world_size}. Give the files of one job."
        )
    traces[rank] = new
