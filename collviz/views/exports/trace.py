"""Timelines in Chrome's trace format, which https://ui.perfetto.dev opens."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from collviz.basics.files import replacing
from collviz.schedule.timeline import Timeline
from collviz.views.exports.job import Job

Event = dict[str, Any]


def write_trace(job: Job) -> list[Path]:
    with replacing(job.path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"displayTimeUnit": "ns", "traceEvents": [')
        separator = "\n"
        for process, (name, timeline) in enumerate(
            zip(job.subject.names, job.subject.timelines, strict=True), 1
        ):
            for event in _events(timeline, name):
                file.write(separator + json.dumps({"pid": process, **event}))
                separator = ",\n"
        file.write("\n]}\n")
    return [job.path]


def _nanoseconds(seconds: np.ndarray) -> list[int]:
    """Perfetto rounds a start and a duration separately, and drops a slice that then overlaps its neighbour."""
    return [round(time * 1e9) for time in seconds.tolist()]


def _slice(name: str, category: str, track: int, start: int, end: int, **details: Any) -> Event:
    times = {"ts": start / 1000, "dur": (end - start) / 1000}
    return {"ph": "X", "name": name, "cat": category, "tid": track, **times, "args": details}


def _track(track: int, name: str, order: int) -> Iterator[Event]:
    yield {"ph": "M", "name": "thread_name", "tid": track, "args": {"name": name}}
    yield {"ph": "M", "name": "thread_sort_index", "tid": track, "args": {"sort_index": order}}


def _events(timeline: Timeline, name: str) -> Iterator[Event]:
    """A track for the critical path, one for each rank's steps, and as many under it as its sends need."""
    schedule, ranks = timeline.schedule, timeline.schedule.ranks
    yield {
        "ph": "M",
        "name": "process_name",
        "args": {"name": f"{name} ({timeline.kind}; {timeline.setting})"},
    }
    yield from _track(1, "critical path", 0)
    for rank in range(ranks):
        yield from _track(2 + rank, f"rank {rank}", 1 + rank * (ranks + 1))
    steps = zip(
        schedule.steps.rank.tolist(),
        _nanoseconds(timeline.step_start),
        _nanoseconds(timeline.step_end),
        strict=True,
    )
    for step, (rank, start, end) in enumerate(steps):
        yield _slice(schedule.label(step) or "step", "step", 2 + rank, start, end)

    critical, critical_until = set(timeline.critical_path), 0
    starts, ends = _nanoseconds(timeline.message_start), _nanoseconds(timeline.message_end)
    # Slices on one track must not overlap. For each rank: when each of its tracks of sends is next free.
    free: dict[int, list[int]] = defaultdict(list)
    for row in timeline.message_start.argsort(kind="stable").tolist():
        send, _, src, dst, length = (int(column[row]) for column in schedule.messages)
        start, end = starts[row], ends[row]
        lane = next((i for i, time in enumerate(free[src]) if time <= start), len(free[src]))
        track = 2 + ranks * (lane + 1) + src
        if lane == len(free[src]):
            free[src].append(end)
            yield from _track(track, f"rank {src} sends", 2 + src * (ranks + 1) + min(lane, ranks - 1))
        free[src][lane] = end
        details = {"src": src, "dst": dst, "bytes": length * timeline.itemsize}
        piece = schedule.describe(schedule.spans(send))
        yield _slice(f"{piece} to rank {dst}", "message", track, start, end, **details)
        if row in critical:
            # Of two messages under way at once, the second holds things up only after the first has arrived.
            start, critical_until = max(start, critical_until), max(end, critical_until)
            yield _slice(f"rank {src} to rank {dst}", "critical", 1, start, critical_until, **details)
