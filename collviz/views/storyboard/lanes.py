"""Timelines as lanes: a bar for each message in its sender's lane, with the critical path drawn over them."""

from __future__ import annotations

import math

import numpy as np

from collviz.basics.units import format_time
from collviz.schedule.timeline import Timeline
from collviz.views.storyboard import lateness
from collviz.views.storyboard.model import Lanes
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Rect, Shape, shortened, text_width

# Phases take the quieter colours, so that the critical path stands out.
_PHASE_COLOURS = ("rank4", "rank1", "rank8", "rank3", "rank13", "rank15")
_AXIS = 22
_KEY = 22
_MOST_LANES = 128
_PIXELS_PER_BAR = 3


def phase_colours(timelines: list[Timeline]) -> dict[str, str]:
    """A colour for each label of a step that sends."""
    labels = [
        schedule.labels[label]
        for schedule in (timeline.schedule for timeline in timelines)
        for label in np.unique(schedule.steps.label[schedule.ops.step[schedule.messages.send]])
    ]
    return {label: _PHASE_COLOURS[i % len(_PHASE_COLOURS)] for i, label in enumerate(dict.fromkeys(labels))}


def timeline_lanes(timeline: Timeline, width: float, height: float) -> Lanes:
    left, ranks = (64 if width > 600 else 34), timeline.schedule.ranks
    plot = (left, _KEY, width - left - 28, height - _KEY - _AXIS)
    colours, pitch = phase_colours([timeline]), plot[3] / ranks
    shapes = _axis(plot, timeline.seconds) + _bars(timeline, plot, timeline.seconds, colours)
    shapes += _critical_path(timeline, plot) + _key(colours, left, width, critical=True)
    shapes += lateness.waiting(timeline, plot)
    every = 2 ** max(math.ceil(math.log2(12 / pitch)), 0)
    for rank in range(0, ranks, every):
        name = f"rank {rank}" if left > 40 and ranks <= 1000 else str(rank)
        shapes.append(Label(left - 6, plot[1] + (rank + 0.5) * pitch, name, 11.5, "faint", "right"))
    return Lanes(width, height, shapes, plot, timeline.seconds)


def race_lanes(timelines: list[Timeline], names: list[str], width: float, height: float) -> Lanes:
    """A band of lanes for each entrant, on one axis."""
    seconds, colours = max(timeline.seconds for timeline in timelines), phase_colours(timelines)
    left = min(max(text_width(name, 13) for name in names) + 14, width * 0.3)
    plot = (left, _KEY, width - left - 28, height - _KEY - _AXIS)
    shapes, pitch = (
        _axis(plot, seconds) + _key(colours, left, width, critical=False),
        plot[3] / len(timelines),
    )
    for place, (timeline, name) in enumerate(zip(timelines, names, strict=True)):
        top, finish = plot[1] + place * pitch + 3, left + plot[2] * timeline.seconds / (seconds or 1)
        shapes += _bars(timeline, (left, top, plot[2], pitch - 6), seconds, colours)
        ink = "ink" if timeline.correct else "bad"
        shapes.append(Line([(finish, top - 1), (finish, top + pitch - 5)], ink, 2))
        shapes.append(Label(left - 8, top + pitch / 2 - 3, shortened(name, 13, left - 10), 13, ink, "right"))
    return Lanes(width, height, shapes, plot, seconds, preview=0)


def _axis(plot: Rect, seconds: float) -> list[Shape]:
    left, top, width, height = plot
    if seconds <= 0:
        return []
    rough = seconds / max(width // 90, 2)
    tick = next(t for m in (1, 2, 5, 10) if (t := m * 10 ** math.floor(math.log10(rough))) >= rough)
    shapes: list[Shape] = []
    for index in range(int(seconds / tick + 1e-9) + 1):
        x = left + width * index * tick / seconds
        shapes.append(Line([(x, top), (x, top + height + 4)], "wire", 1))
        shapes.append(Label(x, top + height + 13, format_time(index * tick), 11.5, "faint"))
    return shapes


def _bars(timeline: Timeline, plot: Rect, seconds: float, colours: dict[str, str]) -> list[Shape]:
    """Bars that overlap, or that are too thin to tell apart, become one."""
    left, top, width, height = plot
    schedule, scale = timeline.schedule, width / (seconds or 1)
    lanes = min(schedule.ranks, _MOST_LANES, max(int(height / 1.5), 1))
    pitch, lane_of = height / lanes, schedule.messages.src.astype(np.int64) * lanes // schedule.ranks
    labels = schedule.steps.label[schedule.ops.step[schedule.messages.send]]
    starts, ends = (
        np.round(t * scale * 2).astype(np.int64) for t in (timeline.message_start, timeline.message_end)
    )
    sizes = (lanes, len(schedule.labels), int(width * 2) + 3, int(width * 2) + 3)
    distinct = np.unique(np.ravel_multi_index((lane_of, labels, starts, ends), sizes, mode="clip"))
    bars: list[list[int]] = []
    for bar in np.column_stack(np.unravel_index(distinct, sizes)).tolist():
        thin = bar[3] - bar[2] < 2 * _PIXELS_PER_BAR
        if bars and bars[-1][:2] == bar[:2] and bar[2] < bars[-1][3] + 2 * thin:
            bars[-1][3] = max(bars[-1][3], bar[3])
        else:
            bars.append(bar)
    gap = pitch * 0.18 if pitch >= 4 else 0
    return [
        Box(
            left + start / 2,
            top + lane * pitch + gap / 2,
            max((end - start) / 2 - 1, 1),
            pitch - gap,
            colours[schedule.labels[label]],
        )
        for lane, label, start, end in bars
    ]


def _critical_path(timeline: Timeline, plot: Rect) -> list[Shape]:
    left, top, width, height = plot
    scale, pitch = width / (timeline.seconds or 1), height / timeline.schedule.ranks
    points: list[Point] = []
    for message in timeline.critical_path:
        y = top + (int(timeline.schedule.messages.src[message]) + 0.5) * pitch
        points += [
            (left + float(t[message]) * scale, y) for t in (timeline.message_start, timeline.message_end)
        ]
    return [Line(points, "ink", 2)] if points else []


def _key(colours: dict[str, str], left: float, width: float, *, critical: bool) -> list[Shape]:
    shapes: list[Shape] = []
    if critical:
        shapes += [
            Line([(left, 9), (left + 16, 9)], "ink", 2),
            Label(left + 21, 9, "critical path", 12, "faint", "left"),
        ]
        left += 112
    for label, colour in colours.items():
        name = shortened(label or "sending", 12, 150)
        if left + 16 + text_width(name, 12) > width:
            break
        shapes += [Box(left, 4, 11, 11, colour, radius=2), Label(left + 16, 9, name, 12, "faint", "left")]
        left += text_width(name, 12) + 26
    return shapes
