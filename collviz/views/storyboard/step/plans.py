"""Where the lanes, the memory and the strips of layers go, with all that neither time nor zoom changes."""

from __future__ import annotations

from itertools import groupby

from collviz.basics.units import format_size
from collviz.views.storyboard.shapes import Box, Label, Line, Rect, Shape, shortened, text_width
from collviz.views.storyboard.step.memory import peak
from collviz.views.storyboard.step.model import Deed, Lane, Memory, Plan

WIDTH, NARROW, HEIGHT = 960, 440, 440
_AXIS, _LINE, _STRIP = 24, 19, 22
_TALLEST, _THINNEST = 52, 5
# A lane that only communicates, against one that computes; and the gap between ranks.
_SIDE, _GAP = 0.45, 0.16
_TEXT, _KEY = 12, 11


def plan(
    width: float,
    most: float,
    names: list[str],
    busy: list[float],
    lanes: list[Lane],
    deeds: list[Deed],
    memory: Memory | None,
    capacity: float | None,
) -> Plan:
    wide, several = width > NARROW, len(names) > 1
    streams = not several or (wide and len(names) < len(lanes) <= most * (0.028 if memory else 0.055))
    left = (
        8
        + max(56, several * min(max(text_width(name, _TEXT) for name in names), 100))
        + 66 * streams * several
    )
    left = max(left, 88)
    across = width - left - (156 if wide and memory else 66 if wide else 8)
    scenery, top = _legend(deeds, left if wide else 4, left + across)
    strips = len(memory.strips) if memory else 0
    below = _AXIS + (strips * _STRIP + 18) * bool(strips)
    chart = 0 if not memory else 0.25 * most if several else min(0.4 * most, most - top - below - 125)
    chart = max(chart, _KEY * len(memory.kinds)) if memory else 0
    rects = _stacked(
        lanes, deeds, (left, top + 14, across, most - top - 14 - below - chart - 24 * bool(memory))
    )
    bands: list[Rect] = []
    for _, group in groupby(zip(lanes, rects, strict=True), lambda pair: pair[0].rank):
        own = [rect for _, rect in group]
        bands.append((0, own[0][1], width, own[-1][1] + own[-1][3] - own[0][1]))
    for lane, (x, y, _, height) in zip(lanes, rects, strict=True):
        scenery.append(Box(x, y, across, height, "panel"))
        if streams and height >= 6:
            size = min(_TEXT - several, height + 3)
            name = shortened(lane.name, size * 0.9, 66 if several else left - 10)
            scenery.append(Label(left - 6, y + height / 2, name, size, "faint", "right"))
    right, named = left + across, -99.0
    for name, share, (_, y, _, height) in zip(names, busy, bands, strict=True):
        if (middle := y + height / 2) - named >= _TEXT:
            named = middle
            scenery += [Label(8, middle, shortened(name, _TEXT, 101), _TEXT, "ink", "left", True)] * several
            scenery += [Label(right + 48, middle, f"{share:.0%}", _TEXT, align="right")] * wide
    scenery += [Label(right + 6, top + 4, "computes", 11, "faint", "left")] * wide
    bottom = bands[-1][1] + bands[-1][3]
    drawn = Plan(
        width, bottom + _AXIS, scenery, [], (left, top + 14, across, bottom - top - 14), rects, bands
    )
    drawn.playhead.append((top + 9, bottom + 4))
    if memory:
        _add_memory(drawn, memory, capacity, chart, wide and several)
    return drawn


def _legend(deeds: list[Deed], left: float, right: float) -> tuple[list[Shape], float]:
    fills: dict[str, dict[str, None]] = {}
    for deed in sorted((deed for deed in deeds if deed.fill), key=lambda deed: not deed.computes):
        fills.setdefault(shortened(deed.name, 1, 14), {})[deed.fill] = None
    shapes: list[Shape] = []
    x, y = left, 9.0
    for name, colours in list(fills.items())[:16]:
        room = 12 * len(colours) + 16 + text_width(name, _TEXT * 0.92)
        if x + room > right + 12:
            x, y = left, y + _LINE
        shapes += [Box(x + 12 * i, y - 5.5, 11, 11, fill, radius=2) for i, fill in enumerate(colours)]
        shapes.append(Label(x + 12 * len(colours) + 3, y, name, _TEXT, align="left"))
        x += room
    return shapes, y + 7


def _stacked(lanes: list[Lane], deeds: list[Deed], room: Rect) -> list[Rect]:
    left, y, across, height = room
    weights = [1 if any(deeds[deed].computes for deed in set(lane.deeds)) else _SIDE for lane in lanes]
    unit = min((height - len(lanes)) / (sum(weights) + _GAP * lanes[-1].rank), _TALLEST)
    rects, rank = [], 0
    for lane, weight in zip(lanes, weights, strict=True):
        y, rank = y + unit * _GAP * (lane.rank != rank), lane.rank
        rects.append((left, y, across, max(max(unit, _THINNEST) * weight, 2)))
        y += rects[-1][3] + 1
    return rects


def _add_memory(drawn: Plan, memory: Memory, capacity: float | None, height: float, gauges: bool) -> None:
    left, top, across, _ = drawn.plot
    y = drawn.height + 20
    drawn.memory, drawn.plot = (left, y, across, height), (left, top, across, y + height - top)
    drawn.scenery.append(Box(left, y, across, height, "panel"))
    drawn.scenery.append(Label(left - 6, y + height - 4, "0", 11, "faint", "right"))
    limit = capacity or max(map(peak, memory.usage))
    level = y + height * (1 - limit / memory.top)
    drawn.scenery.append(
        Label(left - 6, level, format_size(limit), 11, "bad" if capacity else "faint", "right")
    )
    if capacity:
        drawn.overlay.append(Line([(left, level), (left + across, level)], "bad", 1.5, dashed=True))
        drawn.scenery.append(Label(left - 6, level - 13, "GPU's limit", 11, "bad", "right"))
    if gauges:
        x, wide = left + across + 72, 78
        drawn.scenery.append(Label(x, top - 10, "memory", 11, "faint", "left"))
        for _, above, _, tall in drawn.bands:
            drawn.gauges.append((x, above + max(tall - 12, 0) / 2, wide, min(tall, 12)))
            drawn.scenery.append(Box(*drawn.gauges[-1], "slot"))
        if capacity:
            x += wide * capacity / memory.top
            drawn.overlay.append(Line([(x, top), (x, sum(drawn.bands[-1][1::2]))], "bad", 1, dashed=True))
    drawn.playhead.append((y, y + height + 2))
    drawn.height = y + height + 4
    _add_key(drawn, memory, drawn.memory)
    if memory.strips:
        _add_strips(drawn, memory)


def _add_key(drawn: Plan, memory: Memory, chart: Rect) -> None:
    """Beside the chart, in the order of its stack; or beneath it, where the picture is narrow."""
    left, top, across, height = chart
    beside, kinds = drawn.width - left - across > 100, len(memory.kinds)
    drawn.key = (left + across + 8, top - 10) if beside else (left, top + height + 12)
    each = min(height / kinds, 17)
    for place, (kind, fill) in enumerate(zip(memory.kinds, memory.fills, strict=True)):
        if beside:
            x, y = left + across + 8, top + height - each * (place + 0.5)
        else:
            x, y = left + place % 2 * 170, top + height + 28 + place // 2 * 15
        drawn.scenery.append(Box(x, y - 4.5, 9, 9, fill, radius=2))
        drawn.scenery.append(Label(x + 13, y, shortened(kind, 10.5, 74), 10.5, align="left"))
        drawn.keys.append((x + 144, y))
        drawn.height = max(drawn.height, y + 8)


def _add_strips(drawn: Plan, memory: Memory) -> None:
    left, _, across, _ = drawn.plot
    y, each = drawn.height + 6, across / memory.layers
    for name in memory.strips:
        drawn.strips.append((left, y, across, _STRIP - 4))
        drawn.scenery.append(
            Label(left - 6, y + _STRIP / 2 - 2, shortened(name, 10, left - 8), 11, "faint", "right")
        )
        drawn.scenery += [
            Box(left + layer * each, y, each * 0.86, _STRIP - 4, "slot") for layer in range(memory.layers)
        ]
        y += _STRIP
    drawn.scenery += [
        Label(left, y + 4, "layer 0", 11, "faint", "left"),
        Label(left + across / 2, y + 4, "what each layer holds now", 11, "faint"),
        Label(left + across, y + 4, f"layer {memory.layers - 1}", 11, "faint", "right"),
    ]
    drawn.height = y + 12
