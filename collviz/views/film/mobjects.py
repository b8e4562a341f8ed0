"""Shapes as manim's mobjects, for the `manim` command. Nothing here knows an algorithm."""

from __future__ import annotations

import manim
import numpy as np

from collviz.views.film.lettering import formula_outline, text_outline
from collviz.views.film.shots import Formula
from collviz.views.stills.pages import HEIGHT, WIDTH
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Shape, theme_named

# manim's frame is 8 units high, with its origin in the middle and y upwards. Strokes are in hundredths.
_FRAME_HEIGHT = 8
UNIT = _FRAME_HEIGHT / HEIGHT
_THIRDS = np.linspace(0, 1, 4)[:, None]
_CORNER_HANDLE = 0.448


class Mobjects:
    """Converts picture after picture, rebuilding only the shapes that changed."""

    def __init__(self, theme: str) -> None:
        self.colours = {name: manim.ManimColor(colour) for name, colour in theme_named(theme).items()}
        self._previous: dict[tuple[object, ...], list[manim.VMobject]] = {}

    def of(self, shapes: list[Shape]) -> list[manim.VMobject]:
        keys = [_key(shape) for shape in shapes]
        self._previous = {
            key: self._previous.get(key) or self._build(shape)
            for key, shape in zip(keys, shapes, strict=True)
        }
        return [mobject for key in keys for mobject in self._previous[key]]

    def _build(self, shape: Shape) -> list[manim.VMobject]:
        if shape.fade >= 1:
            return []
        if isinstance(shape, Label):
            return [self._mobject(label_points(shape), shape, fill=shape.fill)]
        if isinstance(shape, Line) and len(shape.points) < 2:
            return []
        outline, weight = _outline(shape), shape.weight * bool(shape.stroke)
        if not shape.dashed:
            return [self._mobject(outline, shape, shape.fill, shape.stroke, weight)]
        dashes = _dashes(outline.reshape(-1, 4, 2), 2 * weight + 1, weight + 2)
        return [
            self._mobject(outline, shape, shape.fill),
            self._mobject(dashes, shape, "", shape.stroke, weight),
        ]

    def _mobject(
        self, points: np.ndarray, shape: Shape, fill: str, stroke: str = "", weight: float = 0
    ) -> manim.VMobject:
        mobject = manim.VMobject(
            fill_color=self.colours[fill or "ink"],
            fill_opacity=(1 - shape.fade) * bool(fill),
            stroke_color=self.colours[stroke or "ink"],
            stroke_opacity=1 - shape.fade,
            stroke_width=weight * UNIT * 100,
            joint_type=manim.LineJointType.ROUND,
        )
        centred = (points - (WIDTH / 2, HEIGHT / 2)) * (UNIT, -UNIT)
        return mobject.set_points(np.column_stack([centred, np.zeros(len(points))]))


def label_points(label: Label) -> np.ndarray:
    """The outline of a label's letters, on the page."""
    points, width = (
        formula_outline(label.text)
        if isinstance(label, Formula)
        else text_outline(label.text, bold=label.bold)
    )
    left = label.x - width * label.size * {"left": 0, "center": 0.5, "right": 1}[label.align]
    return points[:, :2] * (label.size, -label.size) + (left, label.y)


def _key(shape: Shape) -> tuple[object, ...]:
    values = (getattr(shape, name) for name in shape.__dataclass_fields__)
    return type(shape), *(tuple(map(tuple, value)) if isinstance(value, list) else value for value in values)


def _segments(corners: list[Point]) -> np.ndarray:
    """Straight lines through the corners, as cubic curves."""
    points = np.array(corners, float)
    return (points[:-1, None] * (1 - _THIRDS) + points[1:, None] * _THIRDS).reshape(-1, 2)


def _outline(shape: Box | Line) -> np.ndarray:
    if isinstance(shape, Line):
        return _segments(shape.points + shape.points[:1] * bool(shape.fill))
    left, top, right, bottom = shape.x, shape.y, shape.x + shape.width, shape.y + shape.height
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    radius = min(shape.radius, shape.width / 2, shape.height / 2)
    if radius <= 0:
        return _segments([*corners, corners[0]])
    onward = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]) * radius
    back = -np.roll(onward, 1, axis=0)
    arcs = corners[:, None] + np.stack([back, back * _CORNER_HANDLE, onward * _CORNER_HANDLE, onward], axis=1)
    sides = arcs[:, 3:] * (1 - _THIRDS) + np.roll(arcs, -1, axis=0)[:, :1] * _THIRDS
    return np.concatenate([arcs, sides], axis=1).reshape(-1, 2)


def _dashes(curves: np.ndarray, dash: float, gap: float) -> np.ndarray:
    corners = np.vstack([curves[:1, 0], curves[:, 3]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()])
    starts = np.arange(0, along[-1], dash + gap)
    ends = [
        np.column_stack([np.interp(at, along, axis) for axis in corners.T]) for at in (starts, starts + dash)
    ]
    return (ends[0][:, None] * (1 - _THIRDS) + ends[1][:, None] * _THIRDS).reshape(-1, 2)
