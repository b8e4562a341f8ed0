"""Any moment of a step across ranks, as shapes. player/chart.js draws the same."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

from collviz.basics.units import format_size, format_time
from collviz.basics.wording import join
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Shape, shortened, text_width
from collviz.views.storyboard.step.memory import levels_at, peak
from collviz.views.storyboard.step.model import NANOSECOND, Lane, StepBoard

# In pixels: spans closer than the first are drawn as one, and those wider than the second are ruled apart.
_TOUCHING, _RULED = 1.5, 5


@dataclass(slots=True)
class _Run:
    """Neighbours that are drawn as one box, which is paler the less of it they fill."""

    first: int
    last: int
    longest: int
    busy: int


def step_picture(board: StepBoard, seconds: float, *, veiled: bool = False) -> list[Shape]:
    """The lanes and memory with a playhead at `seconds`, on a stage as large as `board.plans[0]`."""
    plan, at = board.plans[0], min(round(seconds / NANOSECOND), board.end)
    x, right = _x(board, at), _x(board, board.end)
    shapes = [*_backdrop(board), *_holdings(board, at), *plan.overlay]
    if at < board.end:
        shapes += [Box(x, a, right - x + 1, b - a, "paper", fade=0.4) for a, b in plan.playhead if veiled]
        shapes += [Line([(x, above), (x, below)], "ink", 1.5) for above, below in plan.playhead]
    return shapes


def step_caption(board: StepBoard, seconds: float) -> str:
    """What the rank in focus is doing."""
    at, name = round(seconds / NANOSECOND), board.ranks[board.focus]
    if at >= board.end:
        return f"The step takes {board.subtitle}."
    work: list[str] = []
    other: list[str] = []
    for lane in board.lanes:
        place = bisect_right(lane.ends, at)
        if lane.rank == board.focus and place < len(lane.ends) and lane.starts[place] <= at:
            deed, batch = board.deeds[lane.deeds[place]], lane.batches[place]
            if deed.computes:
                work.append(deed.phrase + f" on micro-batch {batch}" * (batch >= 0))
            elif deed.fill:
                other.append(deed.phrase)
    if work:
        doing = f"runs {join(work[:2])}" + (f", beside {join(other[:2])}" if other else "")
    else:
        doing = f"computes nothing during {join(other[:2])}" if other else board.idle
    return f"{name[:1].upper()}{name[1:]} {doing}."


def _x(board: StepBoard, at: float) -> float:
    left, _, across, _ = board.plans[0].plot
    return left + across * at / board.end


@lru_cache(maxsize=1)
def _backdrop(board: StepBoard) -> list[Shape]:
    """All that is the same at every moment. A video asks for it with each frame."""
    plan = board.plans[0]
    shapes = [*plan.scenery, *_axis(board)]
    for lane, (_, y, _, height) in zip(board.lanes, plan.lanes, strict=True):
        for run in _runs(board, lane):
            shapes += _run(board, lane, run, y, height)
    return [*shapes, *_feeds(board), *_areas(board)]


def _axis(board: StepBoard) -> Iterator[Shape]:
    plan = board.plans[0]
    _, top, across, _ = plan.plot
    bottom, least = plan.bands[-1][1] + plan.bands[-1][3], max(board.end * 70 / across, 1)
    power = 10 ** math.floor(math.log10(least))
    every = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    for tick in range(0, board.end + 1, every):
        x = _x(board, tick)
        yield Line([(x, bottom + 1), (x, bottom + 5)], "edge", 1)
        yield Label(x, bottom + 14, format_time(tick * NANOSECOND), 11, "faint")
    free = 0.0
    for moment, text in board.marks:
        if 0 <= moment <= board.end and (x := _x(board, moment)) >= free:
            yield Line([(x, top - 12), (x, bottom)], "faint", 1, dashed=True)
            yield Label(x + 4, top - 7, shortened(text, 10, 120), 10, "faint", "left")
            free = x + 8 + min(text_width(text, 10), 120)


def _runs(board: StepBoard, lane: Lane) -> list[_Run]:
    pixel, runs = board.end / board.plans[0].plot[2], list[_Run]()
    starts, ends = lane.starts, lane.ends
    looks = [(board.deeds[deed].fill, batch) for deed, batch in zip(lane.deeds, lane.batches, strict=True)]
    for place, (start, end) in enumerate(zip(starts, ends, strict=True)):
        run = runs[-1] if runs else None
        if run and (
            end - starts[run.first] < _TOUCHING * pixel
            or (looks[place] == looks[run.longest] and start - ends[run.last] < _TOUCHING * pixel)
        ):
            run.last, run.busy = place, run.busy + end - start
            if end - start > ends[run.longest] - starts[run.longest]:
                run.longest = place
        else:
            runs.append(_Run(place, place, place, end - start))
    return runs


def _run(board: StepBoard, lane: Lane, run: _Run, y: float, height: float) -> Iterator[Shape]:
    deed, batch = board.deeds[lane.deeds[run.longest]], lane.batches[run.longest]
    start, end = lane.starts[run.first], lane.ends[run.last]
    left, width = _x(board, start), _x(board, end) - _x(board, start)
    if deed.fill:
        fade = 0.7 * max(1 - run.busy / max(end - start, 1), 0)
        yield Box(left, y, max(width - 0.8 * (width > 3), 0.8), height, deed.fill, fade=fade)
    size = min(height * 0.7, 12)
    ink = f"on-{deed.fill}" if deed.fill.startswith("rank") else "paper" if deed.fill == "arrow" else "faint"
    number = f"{deed.name[0].upper()}{batch}" if batch >= 0 and deed.computes else ""
    texts = []
    for place in range(run.first, run.last + 1) if width > _RULED else ():
        x = _x(board, lane.starts[place])
        room, label = _x(board, lane.ends[place]) - x, board.deeds[lane.deeds[place]].label
        if place > run.first and room > _RULED and not (number and board.feeds and room < 8 * _RULED):
            yield Line([(x - 0.4, y), (x - 0.4, y + height)], "paper", 0.8, fade=0.6)
        if label != deed.name and (text := _fitted(f"{number} {label}".strip(), size, room)):
            texts.append((x + room / 2, text))
    if deed.name != "compute" and 2 * len(texts) < max(run.last - run.first, 1):
        # Every micro-batch gets the room of the longest number, so that all are written or none.
        digits = text_width("0" * board.digits, size) + 3
        choices = [(number, digits + size), (number[1:], digits)] if number else []
        choices = choices or [(deed.name, text_width(deed.name, size))]
        texts = [(left + width / 2, text) for text, needed in choices if needed < width][:1]
    if size >= 7:
        yield from (Label(x, y + height / 2, text, size, ink) for x, text in texts)


def _fitted(text: str, size: float, room: float) -> str:
    """Whole, or cut short where there is room for a good part of it."""
    return shortened(text, size, room - 4) if room > min(text_width(text, size) + 4, 110) else ""


def _feeds(board: StepBoard) -> Iterator[Shape]:
    rects = board.plans[0].lanes
    for feed in board.feeds * (len(board.feeds) <= 400):
        (_, above, _, tall), (_, below, _, high) = rects[feed.source], rects[feed.target]
        down = below > above
        points = [
            (_x(board, feed.sent), above + tall * down),
            (_x(board, feed.taken), below + high * (not down)),
        ]
        yield Line(points, "arrow", 0.8, fade=0.55)


def _areas(board: StepBoard) -> Iterator[Shape]:
    """Where a pixel holds several changes, it shows the fullest and then the last."""
    if not (memory := board.memory) or not (rect := board.plans[0].memory):
        return
    (left, top, across, height), usage = rect, memory.usage[board.focus]
    columns: list[tuple[float, list[int]]] = []
    edges = [bisect_left(usage.times, board.end * column / across) for column in range(int(across) + 1)]
    for first, last in pairwise([*edges, len(usage.times)]):
        if last > first:
            stacks = [list(accumulate(levels_at(usage, place))) for place in range(first, last)]
            x = _x(board, usage.times[first])
            columns.append((x, max(stacks, key=lambda stack: stack[-1])))
            columns += [(_x(board, usage.times[last - 1]), stacks[-1])] * (len(stacks) > 1)
    for kind in reversed(range(len(memory.kinds))):
        points: list[Point] = [(left, top + height)]
        for x, stack in columns:
            if (y := top + height * (1 - stack[kind] / memory.top)) != points[-1][1]:
                points += [(x, points[-1][1]), (x, y)]
        yield Line(
            [*points, (left + across, points[-1][1]), (left + across, top + height)], fill=memory.fills[kind]
        )
    words = f"Memory of {board.ranks[board.focus]}: at most {format_size(peak(usage))}"
    yield Label(left, top - 10, words, 12, "ink", "left", True)


def _holdings(board: StepBoard, at: int) -> Iterator[Shape]:
    plan = board.plans[0]
    if not (memory := board.memory) or not plan.memory:
        return
    now = [levels_at(usage, bisect_right(usage.times, at) - 1) for usage in memory.usage]
    for levels, (x, y, width, height) in zip(now, plan.gauges, strict=False):
        for fill, level in zip(memory.fills, levels, strict=True):
            yield Box(x, y, width * level / memory.top, height, fill)
            x += width * level / memory.top
    yield Label(*plan.key, f"now {format_size(sum(now[board.focus]))}", 12, "ink", "left", True)
    for point, level in zip(plan.keys, now[board.focus], strict=True):
        yield Label(*point, format_size(level), 10.5, "faint", "right")
    for piece in memory.pieces:
        if piece.start <= at < piece.end:
            x, y, width, height = plan.strips[piece.strip]
            each, tall = width / memory.layers, max(height * piece.share / 1000, 2)
            yield Box(x + piece.layer * each, y + height - tall, each * 0.86, tall, memory.fills[piece.kind])
