"""From a Kineto file to a RankTrace: ties each kernel to its launch, and each collective to its size."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.hardware.cluster import MAX_RANKS
from collviz.measurements.traces import stream
from collviz.measurements.traces.calls import SYNCHRONISING, UNKNOWN, Call, members_in, whole
from collviz.measurements.traces.intervals import Intervals
from collviz.measurements.traces.rank_trace import Gradient, Operation, RankTrace, Step, Work
from collviz.measurements.traces.sifting import MAX_STEPS, Described, Sifted


def read_trace(path: Path, advance: stream.Advance = lambda _: None) -> RankTrace:
    header = stream.header(path)
    sifted = Sifted(
        has_gpu=bool(header.get("deviceProperties")) and "nccl" in str(header.get("distributedInfo"))
    )
    sifted.sift(stream.events(path, advance), path)
    info = header.get("distributedInfo")
    if info is None and any(sifted.described.values()):
        info = stream.late_rank(path)
    return _Assembly(sifted).trace(path, header, _mapping(info))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[dict[str, Any]]:
    return list(map(_mapping, value)) if isinstance(value, list) else []


class _Assembly:
    def __init__(self, sifted: Sifted) -> None:
        self.sifted, self.words = sifted, list(map(str, sifted.words))
        kernels, operators = sifted.take("kernel", 5), sifted.take("operator", 5)
        self.on_gpu = bool(kernels.size or sifted.described["kernel"])
        # The threads on which gloo works copy and add, and that is part of communicating.
        gloo_threads = {each.lane for each in sifted.described["gloo"] if each.call.collective != "sendrecv"}
        self.compute = kernels if self.on_gpu else operators[:, ~np.isin(operators[4], list(gloo_threads))]
        if not (self.on_gpu or self.compute.size):
            self.compute = operators
        self.shown = sifted.described["kernel"] or sifted.described["gloo"]
        self.origin = float(
            self.compute[0, 0] if self.compute.size else self.shown[0].start if self.shown else 0
        )
        launches = sifted.take("launch", 3)
        self.launches = launches[:, np.argsort(launches[0], kind="stable")]

    def seconds(self, microseconds: Any) -> Any:
        return (microseconds - self.origin) / 1e6

    def trace(self, path: Path, header: dict[str, Any], info: dict[str, Any]) -> RankTrace:
        if not (self.compute.size or self.shown):
            raise InputError(
                f"{path} has no kernels and no operators. It is empty, or it is not from PyTorch's profiler."
            )
        sifted, rank = self.sifted, whole(info.get("rank"), 0, MAX_RANKS)
        world_size = whole(info.get("world_size"), 1, MAX_RANKS)
        backend = "nccl" if sifted.described["kernel"] else "gloo" if self.shown else ""
        groups = _groups(info, rank, world_size, backend)
        operations, unseen = self.operations(groups or [tuple(range(world_size or 0))])
        devices = _mappings(header.get("deviceProperties"))
        began, elements = sifted.take("product", 2)
        order = np.argsort(began)
        gradients = bucketed if (bucketed := sifted.take("bucketed", 4)).size else sifted.take("gradient", 4)
        trace = RankTrace(
            source=str(path),
            origin=self.origin / 1e6,
            rank=rank,
            world_size=world_size,
            backend=backend,
            host=str(header["host_name"])[:100] if header.get("host_name") else None,
            device=str(devices[0].get("name", ""))[:100] if devices and self.on_gpu else None,
            on_gpu=self.on_gpu,
            groups=groups,
            words=self.words,
            compute=self.work(self.compute),
            copies=self.work(sifted.take("copy", 5)),
            operations=operations,
            steps=[],
            phases={
                phase: Intervals(*self.seconds(sifted.take(phase, 2)))
                for phase in ("forward", "backward", "optimiser")
            },
            gradients=sorted(
                Gradient(self.seconds(issued), int(count), int(size), self.words[int(dtype)])
                for issued, count, size, dtype in gradients.T.tolist()
            ),
            products=(self.seconds(began[order]), elements[order]),
            unseen=unseen,
        )
        trace.steps = self.steps(trace)
        return trace

    def launch_of(self, launch: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """When, and on which thread, the host launched each. Where that is missing, its own start stands in."""
        numbers, times, threads = self.launches
        if not len(numbers):
            return start, np.full(len(start), -1)
        places = np.minimum(np.searchsorted(numbers, launch), len(numbers) - 1)
        found = numbers[places] == launch
        return np.where(found, times[places], start), np.where(found, threads[places], -1)

    def work(self, columns: np.ndarray) -> Work:
        start, end, launch, name, lane = columns
        launch[:] = self.launch_of(launch, start)[0]
        # In place, since these columns are most of the memory that a large trace takes.
        columns[:3] -= self.origin
        columns[:3] /= 1e6
        return Work(start, end, launch, name, lane)

    def operations(self, groups: list[tuple[int, ...]]) -> tuple[list[Operation], int]:
        """In the order in which they were issued; and how many of those issued have no kernel."""
        described = self.sifted.described
        asked: dict[int, list[Described]] = defaultdict(list)
        for span in sorted(described["nccl"] + described["c10d"], key=lambda span: span.start):
            asked[span.lane].append(span)
        issued, threads = self.launch_of(
            *np.array([(e.launch, e.start) for e in self.shown]).reshape(-1, 2).T
        )
        kind, found = "stream" if described["kernel"] else "gloo", []
        if kind == "gloo":
            issued = _queued(self.shown, described["c10d"])
        # Threads are numbered by the system, which means nothing to a reader.
        numbers = {lane: n for n, lane in enumerate(sorted({each.lane for each in self.shown}), 1)}
        lanes = {
            lane: f"gloo {n}" if kind == "gloo" else f"stream {self.words[lane]}"
            for lane, n in numbers.items()
        }
        for each, time, thread in zip(self.shown, issued.tolist(), threads.tolist(), strict=True):
            call = each.call if each.call.ranks else _as_asked(each.call, asked.get(thread, []), time)
            possible = [call.members] if call.members else [g for g in groups if call.ranks in (None, len(g))]
            members = possible[0] or None if len(possible) == 1 else None
            ranks, size = call.ranks or (len(members) if members else None), call.size
            if call.is_block:
                size = size * ranks if size and ranks else None
            start, end, time = map(self.seconds, (each.start, each.end, time))
            found.append(
                Operation(
                    call.collective, start, end, time, lanes[each.lane], size, ranks, members, call.group
                )
            )
        calls = [s for s in described["nccl"] if not s.call.ranks and s.call.collective in SYNCHRONISING]
        unseen = max(len(calls) - len(described["kernel"]), 0)
        return sorted(found, key=lambda operation: operation.issued), unseen

    def steps(self, trace: RankTrace) -> list[Step]:
        """The profiler's steps, or else those from one end of an optimiser's step to the next."""
        marks = sorted((*map(self.seconds, times), number) for number, times in self.sifted.steps.items())
        if not marks:
            ends = trace.phases["optimiser"].ends[:MAX_STEPS].tolist()
            starts = [min([*trace.compute.issued.min(initial=np.inf, keepdims=True), *ends[:1]]), *ends]
            marks = list(zip(starts, ends, range(len(ends)), strict=False))
        if not marks:
            return []
        issued = [start for start, _, _ in marks]
        edges = trace.reached([*issued, marks[-1][1]]).tolist()
        steps = list(map(Step, [number for _, _, number in marks], edges, edges[1:], issued))
        # The profiler opens a step when the last is closed, and it may hold nothing.
        worked = trace.busy.within(edges[:-1], edges[1:]) > 0
        return [step for step, kept in zip(steps, worked, strict=True) if kept]


def _as_asked(call: Call, spans: list[Described], launched: float) -> Call:
    """The most that any of the spans round a kernel's launch says."""
    place = bisect_right(spans, launched, key=lambda span: span.start)
    around = [span.call for span in spans[max(place - 3, 0) : place] if span.end >= launched]
    known = [each for each in reversed(around) if each.collective != UNKNOWN]
    return max([*known, call], key=lambda each: (bool(each.group), bool(each.ranks)))


def _queued(spans: list[Described], calls: list[Described]) -> np.ndarray:
    """When each of gloo's collectives was called for. Its span begins only once a thread is free to run it."""
    times = np.array([span.start for span in spans])
    queued = np.flatnonzero([span.call.collective != "sendrecv" for span in spans])
    if len(queued) == len(calls):
        queued = queued[np.argsort(times[queued], kind="stable")]
        times[queued] = np.minimum(times[queued], sorted(call.start for call in calls))
    return times


def _groups(
    info: dict[str, Any], rank: int | None, world_size: int | None, backend: str
) -> list[tuple[int, ...]]:
    """The largest comes first. An old trace lists none."""
    everyone = tuple(range(world_size or 0))
    found = set()
    for group in _mappings(info.get("pg_config")):
        members = members_in(str(group.get("ranks", ""))) or everyone
        if rank in members and len(members) > 1 and backend in str(group.get("backend_config", backend)):
            found.add(members)
    return sorted(found, key=lambda members: (-len(members), members))
