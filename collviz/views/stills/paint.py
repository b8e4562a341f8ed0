"""Paints a Page with matplotlib, without touching pyplot or the user's settings."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from collviz.views.storyboard.shapes import Box, Label, Line, Page, theme_named

_POINTS_PER_INCH = 72
_CAPITAL_HEIGHT = 0.73
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "collviz",
    "pdf.fonttype": 42,
    "savefig.bbox": None,
    "savefig.transparent": False,
}


@lru_cache(maxsize=256)
def _font(size: float, bold: bool) -> FontProperties:
    return FontProperties(
        family=["DejaVu Sans", "sans-serif"], size=size, weight="bold" if bold else "normal"
    )


def _outline(shape: Box | Line) -> Path:
    if isinstance(shape, Line):
        return Path([*shape.points, shape.points[0]], closed=True) if shape.fill else Path(shape.points)
    left, top, right, bottom = shape.x, shape.y, shape.x + shape.width, shape.y + shape.height
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    radius = min(shape.radius, shape.width / 2, shape.height / 2)
    if radius <= 0:
        return Path([*corners, corners[0]], closed=True)
    points = []
    for (x, y), (dx, dy) in zip(corners, [(0, 1), (-1, 0), (0, -1), (1, 0)], strict=True):
        # A quarter circle as a cubic: in along (dx, dy), and out at a right angle to it.
        points += [(x + dx * r, y + dy * r) for r in (radius, radius * 0.448)]
        points += [(x + dy * r, y - dx * r) for r in (radius * 0.448, radius)]
    codes = [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4] * 4
    return Path([*points, points[0]], [Path.MOVETO, *codes[1:], Path.CLOSEPOLY])


class _Shapes(Artist):
    """Hands the shapes straight to the renderer: far quicker than an artist each, and no text is read as maths."""

    def __init__(self, page: Page, colours: dict[str, str]) -> None:
        super().__init__()
        self._page, self._colours = page, {name: to_rgb(colour) for name, colour in colours.items()}

    def draw(self, renderer: RendererBase) -> None:
        scale = float(np.asarray(renderer.points_to_pixels(1.0)))
        upright = Affine2D().scale(scale, -scale).translate(0, self._page.height * scale)
        for shape in self._page.shapes:
            pen = renderer.new_gc()
            if isinstance(shape, Label):
                self._write(renderer, pen, shape, scale)
            elif isinstance(shape, Box) or len(shape.points) > 1:
                pen.set_linewidth(shape.weight if shape.stroke else 0)
                pen.set_foreground((*self._colours[shape.stroke or "ink"], 1 - shape.fade), isRGBA=True)
                pen.set_snap(isinstance(shape, Box) and not shape.radius and not shape.stroke)
                if shape.dashed:
                    pen.set_dashes(0, [2 * shape.weight + 1, shape.weight + 2])
                fill = (*self._colours[shape.fill], 1 - shape.fade) if shape.fill else None
                renderer.draw_path(pen, _outline(shape), upright, fill)
            pen.restore()

    def _write(self, renderer: RendererBase, pen: Any, label: Label, scale: float) -> None:
        text = "".join(character if character.isprintable() else " " for character in label.text)
        if not text.strip():
            return
        font = _font(round(label.size, 1), label.bold)
        width = renderer.get_text_width_height_descent(text, font, False)[0]
        x = label.x * scale - width * {"left": 0, "center": 0.5, "right": 1}[label.align]
        y = (label.y + label.size * _CAPITAL_HEIGHT / 2) * scale
        pen.set_foreground((*self._colours[label.fill], 1 - label.fade), isRGBA=True)
        renderer.draw_text(pen, x, y if renderer.flipy() else self._page.height * scale - y, text, font, 0)


@contextmanager
def painting() -> Iterator[None]:
    """Save figures inside this. Characters that the font lacks become boxes, without a warning for each."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def figure(page: Page, theme: str | None = None) -> Figure:
    """One pixel of the page is one point of the figure."""
    colours = theme_named(theme or "light")
    drawn = Figure(
        (page.width / _POINTS_PER_INCH, page.height / _POINTS_PER_INCH), facecolor=colours["paper"]
    )
    drawn.add_artist(_Shapes(page, colours))
    return drawn


def encoded(page: Page, theme: str | None, kind: str, *, scale: float = 1) -> bytes:
    """The page as a 'png' or 'svg' file."""
    file, drawn = io.BytesIO(), figure(page, theme)
    metadata = {"Date": None} if kind == "svg" else None
    with painting():
        drawn.savefig(
            file,
            format=kind,
            dpi=_POINTS_PER_INCH * scale,
            facecolor=drawn.get_facecolor(),
            metadata=metadata,
        )
    return file.getvalue()


def pixels(page: Page, theme: str | None = None, *, scale: float = 1) -> np.ndarray:
    """Rows of RGB bytes. A slide is 1280 by 720 at a scale of 1.25."""
    drawn = figure(page, theme)
    drawn.set_dpi(_POINTS_PER_INCH * scale)
    canvas = FigureCanvasAgg(drawn)
    with painting():
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[:, :, :3].copy()
