"""From a Kineto file to a RankTrace: ties each kernel to its launch, and each collective to its size."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.hardware.cluster import MAX_RANKS
from collviz.measurements.traces import stream
from collviz.measurements.traces.calls import SYNCHRONISING, UNKNOWN, Call, members_in, whole
from collviz.measurements.traces.intervals import Intervals
from collviz.measurements.traces.rank_trace import Gradient, Operation, RankTrace, Step, Work
from collviz.measurements.traces.sifting import MAX_STEPS, Sifted


def read_trace(path: Path, advance: stream.Advance = lambda _: None) -> RankTrace:
    header = stream.header(path)
    sifted = Sifted(
        has_gpu=bool(header.get("deviceProperties")) and "nccl" in str(header.get("distributedInfo"))
    )
    sifted.sift(stream.events(path, advance), path)
    if sifted.collectives and "distributedInfo" not in header:
        header = stream.header(path, to_the_end=True)
    return _Assembly(sifted).trace(path, header, _mapping(header.get("distributedInfo")))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[dict[str, Any]]:
    return list(map(_mapping, value)) if isinstance(value, list) else []


class _Assembly:
    def __init__(self, sifted: Sifted) -> None:
        self.sifted, self.words = sifted, list(map(str, sifted.words))
        kernels, operators = sifted.take("kernel", 5), sifted.take("operator", 5)
        nccl, gloo, self.asked, self.called = (
            sifted.take(t, 5) for t in ("communication", "gloo", "nccl", "c10d")
        )
        self.calls, self.on_gpu = list(sifted.calls), bool(kernels.size or nccl.size)
        self.shown, self.backend = (nccl, "nccl") if nccl.size else (gloo, "gloo" * bool(gloo.size))
        # The threads on which gloo works copy and add, and that is part of communicating.
        own = ~np.isin(operators[4], gloo[4][~self.is_one_of(gloo[3], "sendrecv")])
        self.compute = kernels if self.on_gpu else operators[:, own] if own.any() else operators
        self.origin = float([*self.compute[0, :1], *self.shown[0, :1], 0][0])
        launches = sifted.take("launch", 3)
        self.launches = launches[:, np.argsort(launches[0], kind="stable")]

    def seconds(self, microseconds: Any) -> Any:
        return (microseconds - self.origin) / 1e6

    def trace(self, path: Path, header: dict[str, Any], info: dict[str, Any]) -> RankTrace:
        if not (self.compute.size or self.shown.size):
            raise InputError(
                f"{path} has no kernels and no operators. It is empty, or it is not from PyTorch's profiler."
            )
        sifted, rank = self.sifted, whole(info.get("rank"), 0, MAX_RANKS)
        world_size = whole(info.get("world_size"), 1, MAX_RANKS)
        groups = _groups(info, rank, world_size, self.backend)
        operations = self.operations(groups or [tuple(range(world_size or 0))])
        devices = _mappings(header.get("deviceProperties"))
        began, elements = sifted.take("product", 2)
        order = np.argsort(began)
        gradients = bucketed if (bucketed := sifted.take("bucketed", 4)).size else sifted.take("gradient", 4)
        trace = RankTrace(
            source=str(path),
            origin=self.origin / 1e6,
            rank=rank,
            world_size=world_size,
            backend=self.backend,
            host=str(header["host_name"])[:100] if header.get("host_name") else None,
            device=str(devices[0].get("name") or "")[:100] if devices and self.on_gpu else None,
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
            unseen=self.unseen(),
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

    def operations(self, groups: list[tuple[int, ...]]) -> list[Operation]:
        """In the order in which they were issued."""
        start, end, launch, calls, lanes = self.shown
        if self.backend == "nccl":
            issued, threads = self.launch_of(launch, start)
            calls = self.as_asked(calls.astype(int), issued, threads)
        else:
            issued = self.queued(start, calls)
        # Threads are numbered by the system, which means nothing to a reader.
        names = {
            lane: f"gloo {number}" if self.backend == "gloo" else f"stream {self.words[int(lane)]}"
            for number, lane in enumerate(np.unique(lanes), 1)
        }
        whole_calls = {call: _completed(self.calls[int(call)], groups) for call in np.unique(calls)}
        start, end, issued = map(self.seconds, (start, end, issued))
        found = []
        for at in np.argsort(issued, kind="stable"):
            collective, size, _, ranks, members, group = whole_calls[calls[at]]
            began, ended, asked = start.item(at), end.item(at), issued.item(at)
            found.append(
                Operation(collective, began, ended, asked, names[lanes[at]], size, ranks, members, group)
            )
        return found

    def as_asked(self, calls: np.ndarray, issued: np.ndarray, threads: np.ndarray) -> np.ndarray:
        """For each kernel that does not describe itself, the most that a span round its launch says."""
        detail = np.array(
            [(c.collective != UNKNOWN) * (1 + bool(c.ranks) + bool(c.group)) for c in self.calls]
        )
        spans = np.hstack([self.asked, self.called])
        for thread in np.unique(spans[4]):
            own = spans[:, spans[4] == thread]
            starts, ends, _, said, _ = own[:, np.argsort(own[0], kind="stable")]
            kernels = np.flatnonzero((threads == thread) & (detail[calls] < 2))
            # Up to three hold the launch: c10d's call, record_param_comms and nccl:..., which wins a tie.
            for back in (3, 2, 1):
                at = np.searchsorted(starts, issued[kernels], "right") - back
                other = said[at.clip(0)].astype(int)
                better = (
                    (at >= 0)
                    & (ends[at.clip(0)] >= issued[kernels])
                    & (detail[other] >= detail[calls[kernels]])
                )
                calls[kernels[better]] = other[better]
        return calls

    def queued(self, starts: np.ndarray, calls: np.ndarray) -> np.ndarray:
        """When each of gloo's collectives was called for. Its span begins only once a thread is free to run it."""
        times, places = starts.copy(), np.flatnonzero(~self.is_one_of(calls, "sendrecv"))
        if len(places) == self.called.shape[1]:
            places = places[np.argsort(times[places], kind="stable")]
            times[places] = np.minimum(times[places], np.sort(self.called[0]))
        return times

    def is_one_of(self, calls: np.ndarray, *collectives: str) -> np.ndarray:
        return np.isin(
            calls, [place for place, call in enumerate(self.calls) if call.collective in collectives]
        )

    def unseen(self) -> int:
        # record_param_comms, which names the group, would count each a second time.
        plain = np.isin(self.asked[3], [place for place, call in enumerate(self.calls) if not call.ranks])
        asked = int((plain & self.is_one_of(self.asked[3], *SYNCHRONISING)).sum())
        return max(asked - self.shown.shape[1] * (self.backend == "nccl"), 0)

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


def _completed(call: Call, groups: list[tuple[int, ...]]) -> Call:
    """With its group, if only one of the rank's groups would fit, and the size of the whole vector."""
    possible = [call.members] if call.members else [g for g in groups if call.ranks in (None, len(g))]
    members = possible[0] or None if len(possible) == 1 else None
    ranks, size = call.ranks or (len(members) if members else None), call.size
    if call.is_block:
        size = size * ranks if size and ranks else None
    return Call(call.collective, size, False, ranks, members, call.group)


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
