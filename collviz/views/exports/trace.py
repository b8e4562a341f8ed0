"""Timelines in Chrome's trace format, which https://ui.perfetto.dev opens."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from collviz.basics.files import replacing
from collviz.schedule.job_timeline import JobTimeline
from collviz.schedule.timeline import Timeline
from collviz.views.exports.job import Job
from collviz.views.storyboard.step.memory import levels_at, memory_of
from collviz.views.storyboard.subject import Subject

Event = dict[str, Any]
_OF_A_CALL = ("collective", "bytes", "ranks", "group")


def write_trace(job: Job) -> list[Path]:
    with replacing(job.path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"displayTimeUnit": "ns", "traceEvents": [')
        separator = "\n"
        for event in _job_events(job.subject.job.checked()) if job.subject.job else _race_events(job.subject):
            file.write(separator + json.dumps(event))
            separator = ",\n"
        file.write("\n]}\n")
    return [job.path]


def _race_events(subject: Subject) -> Iterator[Event]:
    for process, (name, timeline) in enumerate(zip(subject.names, subject.timelines, strict=True), 1):
        yield from ({"pid": process, **event} for event in _events(timeline, name))


def _job_events(timeline: JobTimeline) -> Iterator[Event]:
    """A process for each rank, with a track for each stream and a counter of its memory."""
    processes = {rank: process for process, rank in enumerate(timeline.ranks, 1)}
    for rank, process in processes.items():
        name = f"{timeline.name(rank)} ({timeline.kind}; {timeline.title})"
        yield {"pid": process, "ph": "M", "name": "process_name", "args": {"name": name}}
    # Slices on one track must not overlap. For each stream: when each of its tracks is next free.
    free: dict[tuple[int, str], dict[int, int]] = {span[:2]: {} for span in timeline.spans}
    order, tracks = {stream: place for place, stream in enumerate(free)}, count(len(processes) + 1)
    for span in sorted(timeline.spans, key=lambda span: span.start):
        process, own = processes[span.rank], free[span[:2]]
        start, end = round(span.start * 1e9), round(span.end * 1e9)
        track = next((track for track, time in own.items() if time <= start), 0) or next(tracks)
        if track not in own:
            yield from ({"pid": process, **event} for event in _track(track, span.stream, order[span[:2]]))
        own[track] = end
        details = {"micro_batch": span.micro_batch} | dict(zip(_OF_A_CALL, span.call or (), strict=False))
        name = f"{span.call.collective if span.call else span.kind}{': ' * bool(span.label)}{span.label}"
        known: dict[str, Any] = {key: value for key, value in details.items() if value not in (None, "")}
        yield {"pid": process, **_slice(name, span.kind, track, start, end, **known)}
    if memory := memory_of(timeline, round(timeline.seconds * 1e9)):
        for process, usage in enumerate(memory.usage, 1):
            for place, time in enumerate(usage.times):
                levels = dict(zip(memory.kinds, levels_at(usage, place), strict=True))
                yield {"pid": process, "ph": "C", "name": "bytes", "ts": time / 1000, "args": levels}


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
