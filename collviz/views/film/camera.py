"""A camera that moves in on one part of the stage, while the rest dims."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from collviz.basics.errors import InputError
from collviz.views.film.motion import STAGE, around, between, eased, edges, faded
from collviz.views.stills.pages import WIDTH
from collviz.views.storyboard.shapes import Label, Rect, Shape, moved

# A rectangle, the shapes in one, or a function that gives one for each moment of a movement.
Focus = Rect | Sequence[Shape] | Callable[[float], Rect]

_DIMMED = 0.22
_PADDING = 14
_TOP, _BOTTOM = STAGE[1], STAGE[1] + STAGE[3]


class Framing(NamedTuple):
    """The stage is enlarged by `zoom`, then shifted. Only what touches `spot` is fully lit."""

    x: float = 0
    y: float = 0
    zoom: float = 1
    spot: Rect | None = None

    def light(self, shape: Shape) -> float:
        if not self.spot:
            return 1
        (left, top, right, bottom), (x, y, width, height) = edges(shape), self.spot
        gap = max(left - x - width, x - right, top - y - height, y - bottom)
        return between(1, _DIMMED, eased(gap, 0, 4))


def _rectangle(focus: Sequence[Any]) -> Rect:
    if all(isinstance(part, Shape) for part in focus):
        return around(focus)
    if len(focus) != 4 or not all(isinstance(part, Real) for part in focus):
        raise InputError("A focus is a list of shapes, or a rectangle: x, y, width and height.")
    return focus[0], focus[1], focus[2], focus[3]


def framing(focus: Focus | None, most: float, share: float) -> Framing:
    """As close to the focus as fits, up to `most` times, and never looking past the edge of the stage."""
    if not focus:
        return Framing()
    spot = _rectangle(focus(share) if callable(focus) else focus)
    x, y, width, height = spot
    zoom = max(min(most, STAGE[2] / (width + 2 * _PADDING), STAGE[3] / (height + 2 * _PADDING)), 1)

    def shift(middle: float, start: float, end: float) -> float:
        return min(max((start + end) / 2 - middle * zoom, end * (1 - zoom)), start * (1 - zoom))

    return Framing(shift(x + width / 2, 0, WIDTH), shift(y + height / 2, _TOP, _BOTTOM), zoom, spot)


def filmed(shapes: list[Shape], old: Framing, new: Framing, share: float = 1) -> list[Shape]:
    """What the camera sees on its way from one framing to another."""
    if not (old.spot or new.spot):
        return shapes
    x, y, zoom = (between(a, b, share) for a, b in zip(old[:3], new[:3], strict=True))
    seen: list[Shape] = []
    for shape, enlarged in zip(shapes, moved(shapes, x, y, zoom), strict=True):
        light = between(old.light(shape), new.light(shape), share)
        left, top, right, bottom = edges(enlarged)
        if isinstance(shape, Label) and zoom > 1:  # text fades before an edge would cut it
            light *= eased(min(left - 8, WIDTH - 8 - right, top - _TOP + 4, _BOTTOM + 6 - bottom), 0, 8)
        if right > 0 and left < WIDTH and bottom > _TOP - 8 and top < _BOTTOM + 8:
            seen += faded([enlarged], light)
    return seen
