"""A row for each rank, with time running from left to right.

Where there is room, the vector is drawn again after every step. Otherwise it is drawn once, beside a diagram
of all the messages; and if even those are too many, beside the messages of the current step.
"""

from __future__ import annotations

from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import MAX_DETAILED_RANKS, Arrangement, Card, Frame, Route, route_key
from collviz.views.storyboard.placing import MARGIN, furnished
from collviz.views.storyboard.routing import park
from collviz.views.storyboard.shapes import Box, Label, Line, rank_colour, text_width

_TOP = 26
_NARROWEST_STEP = 11
_MOST_WIRES = 2500
_CLEAR_STRIPE = 2


def rows(cast: Cast, width: float, height: float) -> Arrangement:
    pitch = min((height - _TOP - 4) / cast.ranks, 150)
    tall = pitch * (0.8 if pitch > 40 else 0.9) if pitch >= 11.5 else pitch
    tops = [_TOP + rank * pitch for rank in range(cast.ranks)]
    left = 84 if width > 600 else 40
    room, steps = width - left - MARGIN, max(len(cast.moves), 1)
    wide = min(room / (steps + 1 + 0.62 * steps), 200)
    snapshot = frame(cast, wide, tall, titled=False)
    roomiest = frame(cast, room * 0.8 - 12, tall, titled=False)
    detailed = cast.ranks <= MAX_DETAILED_RANKS

    def is_legible(inside: Frame) -> bool:
        """The vector's history gives way to its numbers."""
        return inside.stripes != "shaded" and bool(inside.digits or not roomiest.digits)

    if detailed and is_legible(snapshot) and wide >= max(cast.cells * 12, 36):
        arrangement = furnished("rows", width, height, [snapshot], [])
        arrangement.stride = (room - wide) / steps
        for state, name in enumerate(["start", *cast.step_names]):
            x = left + state * arrangement.stride
            arrangement.cards += [Card(rank, x, top, 0, state) for rank, top in enumerate(tops)]
            fits = text_width(name, 13) < arrangement.stride - 4
            arrangement.scenery.append(
                Label(x + wide / 2, 12, name if fits else name.split()[-1], 13, "faint")
            )
        _join(arrangement, cast, tops, left + wide + 3, left + arrangement.stride - 3)
    else:
        wires = sum(map(len, cast.moves))
        diagram = room * (0.62 if cast.cells <= 4 else 0.44 if steps > 8 else 0.32)
        live = frame(cast, room - diagram - 12, tall, titled=False)
        cramped = detailed and not (is_legible(live) and _has_clear_stripes(live, cast))
        over_time = room * 0.44 / steps >= _NARROWEST_STEP and wires <= _MOST_WIRES
        over_time &= not (cramped and roomiest.stripes != "shaded")
        if not over_time:
            diagram, live = room * 0.2, roomiest
        arrangement = furnished(
            "rows", width, height, [live], [Card(r, left, y, 0) for r, y in enumerate(tops)]
        )
        arrangement.packet, arrangement.stride = (0, 0), diagram / steps * over_time
        start = width - MARGIN - diagram
        _headings(arrangement, cast, left, start, diagram)
        for top in tops if pitch >= 10 else []:
            arrangement.scenery.append(
                Line([(start - 10, top + tall / 2), (start + diagram, top + tall / 2)], "slot", 1)
            )
        _join(arrangement, cast, tops, start, start + (arrangement.stride or diagram))
    _name_ranks(arrangement, tops, left, tall, pitch)
    return arrangement


def _has_clear_stripes(inside: Frame, cast: Cast) -> bool:
    return inside.stripes != "across" or inside.width / cast.cells / cast.ranks >= _CLEAR_STRIPE


def _join(arrangement: Arrangement, cast: Cast, tops: list[float], start: float, stop: float) -> None:
    tall = arrangement.frames[0].height
    arrangement.weight = min(max(min(tall / 14, (stop - start) / 10), 0.7), 2.2)
    for src, dst in sorted(cast.pairs):
        lean = tall * 0.14 * (1 if dst > src else -1) * bool(arrangement.packet[0])
        points = [(start, tops[src] + tall / 2 + lean), (stop, tops[dst] + tall / 2 - lean)]
        arrangement.routes[route_key(0, src, dst)] = Route(points, None)
    if cast.waits:
        park(arrangement, cast)


def _every(pitch: float, least: float) -> int:
    """Label every this many places, so that labels are `least` apart."""
    return next(n for n in (1, 2, 4, 8, 16, 32, 64, 128, 256) if n * pitch >= least or n == 256)


def _headings(arrangement: Arrangement, cast: Cast, left: float, start: float, diagram: float) -> None:
    scenery, inside = arrangement.scenery, arrangement.frames[0]
    cells = [rect for rect in inside.cells if rect]
    if cast.cells > 1 and inside.foot < 10:
        every = _every(inside.width / cast.cells, 24 if cast.cells <= 100 else 32)
        for cell, (x, _, wide, _) in list(enumerate(cells[: cast.chunks]))[::every]:
            name = f"chunk {cell}" if wide > 62 or (cell == 0 and wide * every > 90) else str(cell)
            scenery.append(Label(left + x + wide / 2, 13, name, 12, "faint"))
    if cast.cells > cast.chunks:
        scenery.append(Label(left + inside.width - 4, 13, "scratch", 12, "faint", "right"))
    if not arrangement.stride:
        scenery += [Label(start, 13, "from", 12, "faint", "left")] * (diagram >= 56)
        scenery.append(Label(start + diagram, 13, "to", 12, "faint", "right"))
        return
    every = _every(arrangement.stride, 20)
    for step, name in list(enumerate(cast.step_names))[every - 1 :: every]:
        text = name if text_width(name, 12) < arrangement.stride else name.split()[-1]
        scenery.append(Label(start + (step + 0.5) * arrangement.stride, 13, text, 12, "faint"))


def _name_ranks(arrangement: Arrangement, tops: list[float], left: float, tall: float, pitch: float) -> None:
    detailed = len(tops) <= MAX_DETAILED_RANKS
    size = min(max(pitch * 0.55, 12), 15)
    for rank, top in list(enumerate(tops))[:: _every(pitch, 13)]:
        name = f"rank {rank}" if left > 60 else str(rank)
        arrangement.scenery.append(
            Label(left - (14 if detailed else 6), top + tall / 2, name, size, "ink", "right", detailed)
        )
        if detailed:
            arrangement.scenery.append(Box(left - 9, top + 1, 5, tall - 2, rank_colour(rank), radius=2))
