"""A picture whose parts slide along straight lines. player/flipbook.js draws the same as `picture`."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from collviz.views.storyboard.shapes import Shape, moved

# A Flipbook plays from 0 to 1. This moment never comes.
FOREVER = 2.0


class Sprite(NamedTuple):
    """Shapes that are shown from `start` until `end`, shifted along a `path` of (moment, x, y)."""

    shapes: list[Shape]
    path: tuple[tuple[float, float, float], ...] = ((0, 0, 0),)
    start: float = 0
    end: float = FOREVER

    def shift(self, at: float) -> tuple[float, float]:
        for (before, x, y), (after, next_x, next_y) in pairwise(self.path):
            if at < after:
                share = (at - before) / (after - before) if at > before else 0
                return x + (next_x - x) * share, y + (next_y - y) * share
        return self.path[-1][1:]


@dataclass
class Sheet:
    width: float
    height: float
    sprites: list[Sprite]  # from the back to the front

    def picture(self, at: float) -> list[Shape]:
        shown = (sprite for sprite in self.sprites if sprite.start <= at < sprite.end)
        return [shape for sprite in shown for shape in moved(sprite.shapes, *sprite.shift(at))]


class Act(NamedTuple):
    """It lasts from the end of the one before, up to and including `end`."""

    name: str
    end: float
    caption: str


@dataclass(repr=False, eq=False)
class Flipbook:
    title: str
    subtitle: str
    note: str
    seconds: float  # that it takes to play
    telling: float  # the moment for a still
    acts: list[Act]
    sheets: list[Sheet]  # wide, then narrow
    warning: str = ""

    def act(self, at: float) -> Act:
        return next((act for act in self.acts if at <= act.end), self.acts[-1])

    def spans(self) -> list[tuple[Act, float, float]]:
        """Each act, with the first and last moments at which it is on."""
        starts = [0, *(act.end + 1e-9 for act in self.acts)]
        return [(act, start, act.end) for act, start in zip(self.acts, starts, strict=False)]
