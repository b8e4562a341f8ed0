"""Frames drawn straight with Cairo, as manim's camera would draw them but without a mobject for each shape."""

from __future__ import annotations

from functools import lru_cache
from math import pi

import cairo
import numpy as np
from matplotlib.colors import to_rgb

from collviz.views.film.lettering import formula_outline, text_outline
from collviz.views.film.shots import Formula
from collviz.views.stills.pages import HEIGHT, WIDTH
from collviz.views.storyboard.shapes import Box, Label, Line, Shape, theme_named

# Cairo keeps paths in 256ths of a unit, so letters are traced large.
_TRACED_AT = 1024
_INVISIBLE = 0.998
# How far a formula or an accent may reach from the middle of its line, over its size.
_REACH = 3


class Canvas:
    """Called with shapes, it returns rows of RGBA bytes."""

    def __init__(self, width: int, height: int, theme: str) -> None:
        self._width, self._height = width, height
        # Cairo stores blue first, so exchanging it with red here saves reordering every pixel.
        self._colours = {name: to_rgb(colour)[::-1] for name, colour in theme_named(theme).items()}

    def __call__(self, shapes: list[Shape]) -> np.ndarray:
        pixels = np.empty((self._height, self._width, 4), np.uint8)
        pen = cairo.Context(
            cairo.ImageSurface.create_for_data(pixels.data, cairo.FORMAT_ARGB32, self._width, self._height)
        )
        pen.set_source_rgb(*self._colours["paper"])
        pen.paint()
        pen.scale(self._width / WIDTH, self._height / HEIGHT)
        pen.set_line_join(cairo.LINE_JOIN_ROUND)
        for shape in shapes:
            if shape.fade >= _INVISIBLE:
                continue
            if isinstance(shape, Label):
                self._write(pen, shape)
            elif _trace_box(pen, shape) if isinstance(shape, Box) else _trace_line(pen, shape):
                self._paint(pen, shape)
        return pixels

    def _paint(self, pen: cairo.Context, shape: Box | Line) -> None:
        if shape.fill:
            pen.set_source_rgba(*self._colours[shape.fill], 1 - shape.fade)
            pen.fill_preserve()
        if shape.stroke and shape.weight > 0:
            pen.set_source_rgba(*self._colours[shape.stroke], 1 - shape.fade)
            pen.set_line_width(shape.weight)
            pen.set_dash([2 * shape.weight + 1, shape.weight + 2] if shape.dashed else [])
            pen.stroke()
        pen.new_path()

    def _write(self, pen: cairo.Context, label: Label) -> None:
        size = label.size
        if size < 0.05 or not label.fill or not -_REACH * size < label.y < HEIGHT + _REACH * size:
            return
        letters, width = _letters(label.text, label.bold, isinstance(label, Formula))
        left = label.x - width * size * {"left": 0, "center": 0.5, "right": 1}[label.align]
        if not -(width + 1) * size < left < WIDTH + size:
            return
        pen.save()
        pen.translate(left, label.y)
        pen.scale(size / _TRACED_AT, -size / _TRACED_AT)
        pen.append_path(letters)
        pen.restore()
        pen.set_source_rgba(*self._colours[label.fill], 1 - label.fade)
        pen.fill()


def _trace_box(pen: cairo.Context, box: Box) -> bool:
    """False if the box is off the page."""
    (left, right), (top, bottom) = sorted((box.x, box.x + box.width)), sorted((box.y, box.y + box.height))
    if min(right, bottom, WIDTH - left, HEIGHT - top) < -box.weight:
        return False
    radius = min(box.radius, box.width / 2, box.height / 2)
    if radius <= 0:
        pen.rectangle(box.x, box.y, box.width, box.height)
        return True
    pen.arc(left + radius, top + radius, radius, -pi, -pi / 2)
    pen.arc(right - radius, top + radius, radius, -pi / 2, 0)
    pen.arc(right - radius, bottom - radius, radius, 0, pi / 2)
    pen.arc(left + radius, bottom - radius, radius, pi / 2, pi)
    pen.close_path()
    return True


def _trace_line(pen: cairo.Context, line: Line) -> bool:
    if len(line.points) < 2:
        return False
    for x, y in line.points:
        pen.line_to(x, y)
    if line.fill:
        pen.close_path()
    return True


@lru_cache(maxsize=2048)
def _letters(text: str, bold: bool, formula: bool) -> tuple[cairo.Path, float]:
    points, width = formula_outline(text) if formula else text_outline(text, bold=bold)
    pen = cairo.Context(cairo.ImageSurface(cairo.FORMAT_A8, 1, 1))
    x = y = np.inf
    for first_x, first_y, *curve in (points[:, :2] * _TRACED_AT).reshape(-1, 8).tolist():
        if abs(first_x - x) + abs(first_y - y) > 0.01:
            pen.move_to(first_x, first_y)
        pen.curve_to(*curve)
        x, y = curve[-2:]
    return pen.copy_path(), width
