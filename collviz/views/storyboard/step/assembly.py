"""From a JobTimeline to its StepBoard: lanes, colours and words."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count, printable, sentence
from collviz.schedule.job_timeline import Call, JobTimeline, Span
from collviz.views.storyboard.shapes import shortened
from collviz.views.storyboard.step.memory import memory_of, peak
from collviz.views.storyboard.step.model import NANOSECOND, Deed, Feed, Lane, StepBoard
from collviz.views.storyboard.step.plans import HEIGHT, NARROW, WIDTH, plan

MAX_SPANS, MAX_LANES = 200_000, 768
# Fills alternate from one of a rank's chunks to the next.
_WORK = {
    "forward": (("rank0", "rank4"), "the forward pass"),
    "backward": (("rank2", "rank12"), "the backward pass"),
    "weights": (("rank9", "rank14"), "the pass for the weights' gradient"),
    "optimiser": (("rank7",), "the optimiser"),
    "compute": (("rank4",), ""),
    "copy": (("rank15",), ""),
    "communication": (("rank1",), ""),
    "waiting": (("edge",), "a wait for a late rank"),
}
_COLLECTIVES = {
    "allgather": "rank1",
    "reduce_scatter": "rank5",
    "allreduce": "rank3",
    "alltoall": "rank10",
    "alltoallv": "rank10",
    "sendrecv": "arrow",
}
# As shares of the step: an overlap that is only rounding, and the shortest idleness that gets a label.
_ROUNDING, _NOTABLE = 1e-4, 0.02
_LONGEST_LABEL = 60


def assemble_step(timeline: JobTimeline, height: float = HEIGHT) -> StepBoard:
    """The picture is at most `height` high, unless its lanes would be too thin."""
    _refuse_size(timeline.checked())
    end, places = max(1, _tick(timeline.seconds)), {rank: i for i, rank in enumerate(timeline.ranks)}
    deeds = _Deeds()
    lanes, lane_of = _lanes(timeline, places, deeds, end)
    feeds = []
    for source, target in timeline.feeds:
        made, taken = timeline.spans[source], timeline.spans[target]
        feeds.append(
            Feed(lane_of[source], _tick(made.end), lane_of[target], _tick(taken.start), _batch(made))
        )
    names, memory = [_short(timeline.name(rank)) for rank in places], memory_of(timeline, end)
    busy = _label_idleness(lanes, deeds.all, end, "bubble" if feeds else "idle")
    return StepBoard(
        title=printable(timeline.title),
        subtitle=f"{format_time(timeline.seconds)}, {timeline.kind}",
        warning=printable(timeline.warning),
        note=printable(" ".join([*timeline.notes, f"{sentence(timeline.setting).rstrip('.')}."])),
        basis=timeline.kind,
        end=end,
        ranks=names,
        focus=max(places.values(), key=lambda rank: peak(memory.usage[rank])) if memory else 0,
        idle="is idle" + ": this is the pipeline's bubble" * bool(feeds),
        digits=len(str(max(0, *(max(lane.batches) for lane in lanes)))),
        deeds=deeds.all,
        lanes=lanes,
        feeds=feeds,
        marks=[(_tick(moment), _short(text)) for moment, text in sorted(timeline.marks)],
        memory=memory,
        plans=[
            plan(across, height, names, busy, lanes, deeds.all, memory, timeline.capacity)
            for across in (WIDTH, NARROW)
        ],
        calls=deeds.calls,
    )


def _refuse_size(timeline: JobTimeline) -> None:
    if len(timeline.spans) > MAX_SPANS:
        raise InputError(
            f"This timeline has {len(timeline.spans):,} spans, and a picture holds {MAX_SPANS:,}. Give it one "
            "step or fewer ranks, or export it as .json for Perfetto."
        )


def _tick(seconds: float) -> int:
    return round(seconds / NANOSECOND)


def _batch(span: Span) -> int:
    return -1 if span.micro_batch is None else int(span.micro_batch)


def _short(text: str) -> str:
    return shortened(printable(text), 1, _LONGEST_LABEL)


class _Deeds:
    """Numbers each different thing that a span does, and each different Call."""

    def __init__(self) -> None:
        self.all: list[Deed] = []
        self.calls: list[Call] = []
        self._known: dict[tuple[Any, ...], int] = {}
        self._numbers: dict[tuple[Any, ...], int] = {}

    def number(self, span: Span) -> int:
        # Hashing a Call's cluster would take longer than all the rest.
        call = span.call and (*span.call[:4], id(span.call.network), id(span.call.algorithm))
        if (key := (span.kind, span.label, span.chunk, call)) not in self._known:
            if span.call and call and call not in self._numbers:
                self._numbers[call] = len(self.calls)
                self.calls.append(span.call)
            self._known[key] = len(self.all)
            self.all.append(_deed(span, self._numbers[call] if call else -1))
        return self._known[key]


def _deed(span: Span, number: int) -> Deed:
    (fills, words), label, call = _WORK[span.kind], _short(span.label), span.call
    fill, name = fills[span.chunk % len(fills)], str(span.kind)
    if call and (span.kind == "waiting" or span.label == call.collective):
        label = ""
    if span.kind == "communication" and call:
        fill, name = _COLLECTIVES.get(call.collective, "rank9"), _short(call.collective).replace("_", "-")
        name = name.replace("sendrecv", "send").replace("alltoall", "all-to-all").replace("allv", "all")
        facts = [
            label,
            format_size(call.size) if call.size else "",
            count(call.ranks, f"{_short(call.group)} rank".strip()) if call.ranks and name != "send" else "",
        ]
        phrase = f"{'an' if name[:1] in 'aeiou' else 'a'} {name}"
        phrase += f" ({', '.join(filter(None, facts))})" * any(facts)
    elif span.kind == "waiting" and call:
        phrase = f"{words} ({_short(call.collective)})"
    elif span.kind in ("forward", "backward"):
        phrase = words + f" of {label}" * bool(label)
    else:
        phrase = words + f" ({label})" * bool(label) if words else label or name
    return Deed(
        fill, name, label or name, phrase, span.kind not in ("communication", "waiting", "copy"), number
    )


def _lanes(
    timeline: JobTimeline, places: dict[int, int], deeds: _Deeds, end: int
) -> tuple[list[Lane], list[int]]:
    """Spans that overlap on a stream get lanes of their own. Also gives the lane of each span."""
    spans = timeline.spans
    streams: dict[tuple[int, str], list[int]] = defaultdict(list)
    for index, span in enumerate(spans):
        streams[places[span.rank], span.stream].append(index)
    lanes: list[Lane] = []
    lane_of, slack = [0] * len(spans), end * _ROUNDING
    for (rank, stream), indices in sorted(streams.items(), key=lambda item: item[0][0]):
        first = len(lanes)
        for index in sorted(indices, key=lambda index: spans[index][2:4]):
            span, place = spans[index], first
            start, stop = _tick(span.start), _tick(span.end)
            while place < len(lanes) and lanes[place].ends[-1] > min(start + slack, stop):
                place += 1
            if place == MAX_LANES:
                raise InputError(
                    f"This timeline needs more than {MAX_LANES} lanes. Give it fewer ranks, or export it as "
                    ".json for Perfetto."
                )
            if place == len(lanes):
                lanes.append(Lane(rank, _short(stream) * (place == first)))
            lane, lane_of[index] = lanes[place], place
            lane.starts.append(start)
            lane.ends.append(stop)
            lane.deeds.append(deeds.number(span))
            lane.batches.append(_batch(span))
    return lanes, lane_of


def _gaps(spans: Iterable[tuple[int, int]], end: int) -> Iterator[tuple[int, int]]:
    free = 0
    for start, stop in [*sorted(spans), (end, end)]:
        if start > free:
            yield free, start
        if stop > free:
            free = stop


def _label_idleness(lanes: list[Lane], deeds: list[Deed], end: int, word: str) -> list[float]:
    """Names the long stretches in which a rank does nothing. Gives the share of the step that each computes."""
    by_rank: dict[int, list[Lane]] = defaultdict(list)
    for lane in lanes:
        by_rank[lane.rank].append(lane)
    busy, idle = [], len(deeds)
    deeds.append(Deed("", word, word, ""))
    for own in by_rank.values():
        spans = [span for lane in own for span in zip(lane.starts, lane.ends, lane.deeds, strict=True)]
        computing = ((start, stop) for start, stop, deed in spans if deeds[deed].computes)
        busy.append(1 - math.fsum(stop - start for start, stop in _gaps(computing, end)) / end)
        for start, stop in _gaps((span[:2] for span in spans), end):
            if stop - start > end * _NOTABLE:
                lane = own[0]
                place = bisect_right(lane.starts, start)
                for column, value in zip(
                    (lane.starts, lane.ends, lane.deeds, lane.batches), (start, stop, idle, -1), strict=True
                ):
                    column.insert(place, value)
    return busy
