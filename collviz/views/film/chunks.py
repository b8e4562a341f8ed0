"""A rank's card, a chunk and a message, as `Vectors` draws them."""

from __future__ import annotations

import math

import numpy as np

from collviz.views.film.charts import dot
from collviz.views.storyboard.model import Look
from collviz.views.storyboard.shapes import Box, Label, Point, Rect, Shape, rank_colour


def beads(way: list[Point], share: float, rank: int, count: int) -> list[Shape]:
    """A message as a string of beads in its sender's colour."""
    xs, ys = np.transpose(way)
    spacing = 19 / math.dist(way[0], way[-1])
    shares = [share * (1 + spacing * (count - 1)) - spacing * bead for bead in range(count)]
    knots = np.linspace(0, 1, len(way))
    return [
        dot((float(np.interp(at, knots, xs)), float(np.interp(at, knots, ys))), rank_colour(rank), 9)
        for at in shares
        if 0 <= at <= 1
    ]


def card_shapes(rect: Rect, rank: int) -> list[Shape]:
    x, y, *_ = rect
    return [
        Box(*rect, "card", "edge", 1.5, 10),
        Box(x + 10, y + 12, 14, 14, rank_colour(rank), radius=7),
        Label(x + 30, y + 19, f"GPU {rank}", 19, align="left", bold=True),
    ]


def chunk_shapes(rect: Rect, look: Look, ranks: int, count: int) -> list[Shape]:
    """`count` numbers over a strip of the ranks that are in them, or with none a level that rises with the sum."""
    x, y, width, height = rect
    if not look.stripes:
        return [Box(*rect, "", "edge", 1.5, dashed=True)]
    inside = [rank for run in look.stripes for rank in range(run.first, run.stop)]
    if look.label:  # it was only moved, so it keeps the colour of the rank that it came from
        fill = rank_colour(inside[0])
        ink = f"on-{fill}"
    else:
        fill, ink = ("good", "paper") if look.finished else ("slot", "ink")
    shapes: list[Shape] = [Box(*rect, fill, radius=4)]
    if not count:
        level = height * len(inside) / ranks
        return shapes + [Box(x, y + height - level, width, level, "accent", radius=3)] * (fill == "slot")
    pitch = (width + 4) / count
    for place, text in enumerate(look.numbers[:count]):
        left, size = x + place * pitch, min(27, pitch / (0.72 * len(text)))
        shapes.append(Label(left + pitch / 2 - 2, y + 22, text, size, ink, bold=True))
        strip = (pitch - 4) / ranks
        shapes += [
            Box(left + r * strip, y + height - 9, strip, 9, rank_colour(r)) for r in inside if not look.label
        ]
    return shapes
