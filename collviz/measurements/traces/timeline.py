"""One traced step, across ranks, for the player."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

import numpy as np

from collviz.measurements.traces.collectives import Model
from collviz.measurements.traces.job import TracedJob
from collviz.measurements.traces.rank_trace import Operation, RankTrace, Step, Work
from collviz.schedule import job_timeline
from collviz.schedule.job_timeline import Call, JobTimeline, Span

_MOST_WORK, _MOST_COLLECTIVES = 20_000, 50_000
_PHASES: tuple[job_timeline.Work, ...] = ("compute", "forward", "backward", "optimiser")


def step_timeline(job: TracedJob, number: int | None, model: Model | None) -> JobTimeline:
    """Without a number, the whole file."""
    offsets, spans, notes = job.matching.offsets, [], []
    windows = {
        rank: next((step for step in trace.steps if step.number == number), trace.whole)
        for rank, trace in job.traces.items()
    }
    origin = min(window.start + offsets[rank] for rank, window in windows.items())
    for rank, trace in job.traces.items():
        window = windows[rank]
        operations = [
            each for each in trace.operations if each.end > window.start and each.start < window.end
        ]
        if len(operations) > (most := _MOST_COLLECTIVES // len(windows)):
            window, operations = window._replace(end=operations[most].start), operations[:most]
            notes = ["The step has too many collectives to play, so only its start is shown."]
        own = [
            *_work(rank, trace, trace.compute, window, _MOST_WORK // len(windows)),
            *_work(rank, trace, trace.copies, window, _MOST_WORK // len(windows) // 4),
            *(
                span
                for each in sorted(operations, key=lambda each: each.lane)
                for span in _collective(rank, each, model)
            ),
        ]
        shift = offsets[rank] - origin
        spans += [
            span._replace(start=max(span.start, window.start) + shift, end=min(span.end, window.end) + shift)
            for span in own
            if span.end > window.start and span.start < window.end
        ]
    if len(windows) > 1:
        by = "their collectives" if job.matching.collectives else "their first steps"
        notes.append(f"The ranks' clocks are aligned by {by}.")
    spans = [span._replace(start=0.0) if span.start < 0 else span for span in spans]
    title = "A traced job" if number is None else f"Step {number} of a traced job"
    return JobTimeline(kind="measured", title=title, setting=job.setting, spans=spans, notes=notes)


def _work(rank: int, trace: RankTrace, work: Work, window: Step, most: int) -> Iterator[Span]:
    """An operator inside another is left out. Beyond `most` spans, the closest neighbours are joined."""
    inside = np.flatnonzero((work.end > window.start) & (work.start < window.end))
    lanes, counts = np.unique(work.lane[inside], return_counts=True)
    for place in np.argsort(-counts, kind="stable").tolist():
        own = inside[work.lane[inside] == lanes[place]]
        own = own[np.lexsort((-work.end[own], work.start[own]))]
        reach = np.maximum.accumulate(work.end[own])
        own = own[np.append(True, reach[1:] > reach[:-1])]
        gaps = work.start[own][1:] - work.end[own][:-1]
        widest = np.argsort(-gaps, kind="stable")[: most * counts[place] // len(inside)]
        firsts = np.append(0, np.sort(widest) + 1)
        phases = np.zeros(len(firsts), int)
        for index, phase in enumerate(_PHASES[1:], 1):
            phases[trace.phases[phase].holds(work.issued[own[firsts]])] = index
        word = trace.words[int(lanes[place])]
        stream = f"stream {word}" if trace.on_gpu else "compute"
        for first, after, phase_index in zip(firsts, [*firsts[1:], len(own)], phases, strict=True):
            label = trace.words[int(work.name[own[first]])].removeprefix("void ")
            label += f" and {after - first - 1:,} more" * bool(after - first > 1)
            kind = cast(job_timeline.Work, "copy" if work is trace.copies else _PHASES[phase_index])
            yield Span(
                rank, stream, float(work.start[own[first]]), float(work.end[own[after - 1]]), kind, label
            )


def _collective(rank: int, each: Operation, model: Model | None) -> Iterator[Span]:
    call = Call(each.collective, each.size, each.ranks, network=model and model.seen_by(each.members))
    begun = each.start + (each.waiting or 0.0)
    if each.waiting:
        yield Span(rank, each.lane, each.start, begun, "waiting", "waiting for a late rank")
    yield Span(rank, each.lane, begun, each.end, "communication", each.collective, call=call)
