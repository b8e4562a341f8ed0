"""Where the cards of a few ranks stand on the stage, and the curves that join them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from collviz.views.film.motion import STAGE, between
from collviz.views.storyboard.shapes import Box, Label, Point, Rect, Shape

_CARD_HEIGHT = 104
_SAMPLES = 16


def centre(rect: Rect) -> Point:
    return rect[0] + rect[2] / 2, rect[1] + rect[3] / 2


def circle(ranks: int) -> list[Rect]:
    """Clockwise from the top."""
    (x, y), width = centre(STAGE), 240 if ranks <= 4 else 210
    angles = [2 * math.pi * rank / ranks for rank in range(ranks)]
    lowest = max(-math.cos(angle) for angle in angles)
    rise = (STAGE[3] - _CARD_HEIGHT - 12) / (1 + lowest)
    top = y - rise * (1 + lowest) / 2 - _CARD_HEIGHT / 2
    return [
        (x + 320 * math.sin(angle) - width / 2, top + rise * (1 - math.cos(angle)), width, _CARD_HEIGHT)
        for angle in angles
    ]


def two_rows(ranks: int) -> list[Rect]:
    """The first half of the ranks, over the second."""
    across, (x, y) = math.ceil(ranks / 2), centre(STAGE)
    width, pitch = {1: (260, 0), 2: (260, 480), 3: (232, 312), 4: (208, 250)}[across]
    return [
        (
            x + (rank % across - (across - 1) / 2) * pitch - width / 2,
            y + (rank // across - 0.5) * 190 - _CARD_HEIGHT / 2,
            width,
            _CARD_HEIGHT,
        )
        for rank in range(ranks)
    ]


def node_frames() -> list[Shape]:
    """A frame round each of two rows."""
    (left, _, width, _), middle = STAGE, centre(STAGE)[1]
    shapes: list[Shape] = []
    for node, (top, name) in enumerate([(middle - 204, middle - 180), (middle + 30, middle + 180)]):
        shapes += [
            Box(left, top, width, 174, "panel", radius=16),
            Label(left + 18, name, f"node {node}", 20, "faint", "left"),
        ]
    return shapes


def along(start: Point, bend: Point, end: Point, share: float) -> Point:
    """On the curve from `start` to `end`, whose middle is pushed aside by `bend`."""
    bulge = 4 * share * (1 - share)
    return between(start[0], end[0], share) + bend[0] * bulge, between(start[1], end[1], share) + bend[
        1
    ] * bulge


def link(cards: Sequence[Rect], src: int, dst: int, *, ring: bool) -> tuple[Point, list[Point]]:
    """The bend of the way between two cards, and its points outside them. Opposite ways keep apart."""
    start, end = centre(cards[src]), centre(cards[dst])
    length = math.dist(start, end)
    left = ((end[1] - start[1]) / length, (start[0] - end[0]) / length)
    bow = 62 if ring and dst == (src + 1) % len(cards) else 16
    bend = (left[0] * bow, left[1] * bow)
    # A way that would pass through other cards in its row goes round them, away from the other row.
    if any(y == start[1] == end[1] and (x - start[0]) * (x - end[0]) < 0 for x, y in map(centre, cards)):
        bend = (0, math.copysign(96 + 7 * left[1], start[1] - centre(STAGE)[1]))

    def outside(point: Point) -> bool:
        return not any(
            x - 5 < point[0] < x + width + 5 and y - 5 < point[1] < y + height + 5
            for x, y, width, height in (cards[src], cards[dst])
        )

    shares = [k / 400 for k in range(401) if outside(along(start, bend, end, k / 400))]
    spread = (between(shares[0], shares[-1], k / _SAMPLES) for k in range(_SAMPLES + 1))
    return bend, [along(start, bend, end, share) for share in spread]
