"""From a few ranks to a great many in one move, with figures that keep up."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import format_time
from collviz.views.film.charts import dot
from collviz.views.film.motion import STAGE, between, eased, faded
from collviz.views.film.shots import Drawing
from collviz.views.storyboard.shapes import Box, Label, Shape, rank_colour

_MIDDLE = (STAGE[0] + 210, STAGE[1] + STAGE[3] / 2)
_RADIUS, _WAVES, _SPACING = 160, 32, 5.2
_MOST = 4096
_LEFT, _ROOM = STAGE[0] + 480, 460


def crowd(
    counts: Sequence[int],
    figures: Callable[[int], Mapping[str, float]],
    *,
    unit: Callable[[float], str] = format_time,
    colours: Sequence[str] = ("bad", "accent", "good"),
) -> Drawing:
    """A circle of ranks that grows through `counts`, beside a bar for each of `figures(count)`."""
    if len(counts) < 2 or list(counts) != sorted(counts) or not 1 <= counts[0] <= counts[-1] <= _MOST:
        raise InputError(f"A crowd grows through two or more rising counts, from 1 to {_MOST:,} ranks.")
    tables = [figures(count) for count in counts]
    if not 1 <= len(tables[0]) <= len(colours):
        raise InputError(
            f"A crowd needs a colour for each figure, and has {len(colours)} for {len(tables[0])}."
        )
    pitch = min(STAGE[3] / len(tables[0]), 125)

    def draw(share: float) -> list[Shape]:
        reached = eased(share) * (len(counts) - 1)
        index = min(int(reached), len(counts) - 2)
        # The dots and bars move smoothly, but every number shown is that of one of the counts.
        part, nearest = reached - index, round(reached)
        shapes = _ranks(counts[index], counts[index + 1], part)
        shapes += [
            Label(_MIDDLE[0], _MIDDLE[1] - 14, f"{counts[nearest]:,}", 52, bold=True),
            Label(_MIDDLE[0], _MIDDLE[1] + 36, "GPUs", 26, "faint"),
        ]
        now = {name: between(tables[index][name], tables[index + 1][name], part) for name in tables[0]}
        for place, (name, colour) in enumerate(zip(now, colours, strict=False)):
            y = _MIDDLE[1] + (place - len(now) / 2) * pitch + 30
            shapes += [
                Label(_LEFT, y, name, 26, colour, "left", True),
                Label(_LEFT + _ROOM, y, unit(tables[nearest][name]), 28, "ink", "right", True),
                Box(_LEFT, y + 24, max(_ROOM * now[name] / (max(now.values()) or 1), 2), 44, colour),
            ]
        return shapes

    return draw


def _ranks(few: int, many: int, share: float) -> list[Shape]:
    """New ranks grow between the old. When the circle is full it folds, so that each can still be seen."""
    count, length = few * (many / few) ** share, 2 * math.pi * _RADIUS
    depth = min(math.sqrt(max((count * _SPACING) ** 2 - length**2, 0)) / (4 * _WAVES), 40)
    turns, radii = np.arange(many) / many, np.full(many, min(max(0.3 * length / count, 2.3), 28.0))
    old = np.arange(few) * many // few
    turns[old] += (np.arange(few) / few - turns[old]) * (1 - share)
    radii[np.setdiff1d(range(many), old)] *= share
    distance = _RADIUS + depth * (4 * np.abs((turns * _WAVES + 0.75) % 1 - 0.5) - 1)
    xs = _MIDDLE[0] + distance * np.sin(2 * np.pi * turns)
    ys = _MIDDLE[1] - distance * np.cos(2 * np.pi * turns)
    wire = Box(_MIDDLE[0] - _RADIUS, _MIDDLE[1] - _RADIUS, 2 * _RADIUS, 2 * _RADIUS, "", "wire", 2.5, _RADIUS)
    dots = np.column_stack([xs, ys, radii, turns])[radii > 0].tolist()
    return faded([wire], 1 - eased(depth, 0, 4)) + [
        dot((x, y), rank_colour(int(4 * turn + 0.5) % 4), radius) for x, y, radius, turn in dots
    ]
