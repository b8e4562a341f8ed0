"""Outlines of text from FreeType or Pango, and of mathematics from Typst, set once and kept.

An outline is manim's Bézier points for a size of 1, with y upwards, starting at x = 0 and with the middle of
its capitals at y = 0.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import manim
import manimpango  # type: ignore[import-untyped]
import matplotlib
import numpy as np
from matplotlib.font_manager import FontProperties, get_font
from matplotlib.path import Path as Curves
from matplotlib.textpath import text_to_path

FONT = "DejaVu Sans"
_CAPITAL_HEIGHT = 0.73
# Pango places letters on whole pixels, so they are set large and scaled down.
_SET_AT = 384
_RULE_THICKNESS = 0.045
_QUADRATIC_AS_CUBIC = np.array([[3, 0, 0], [1, 2, 0], [0, 2, 1], [0, 0, 3]]) / 3
# Latin, Greek, Cyrillic and symbols, whose letters stand one after another whatever their neighbours.
_PLAIN = re.compile("[ -\u02ff\u0370-\u0482\u1d00-\u1dbf\u2010-\u20bf\u2100-\u2bff]*")


class Outline(NamedTuple):
    points: np.ndarray
    width: float


@contextmanager
def _workshop() -> Iterator[None]:
    """Keeps manim's working files out of the user's folder, and stops Pango from wrapping at the frame's edge."""
    config = manim.config
    with tempfile.TemporaryDirectory(prefix="collviz-") as folder:
        settings = {"text_dir": folder, "tex_dir": folder, "pixel_width": 100_000, "verbosity": "ERROR"}
        before = {name: getattr(config, name) for name in settings}
        try:
            for name, value in settings.items():
                setattr(config, name, value)
            yield
        finally:
            for name, value in before.items():
                setattr(config, name, value)


@cache
def _register_font() -> None:
    """The layouts are made for DejaVu Sans, which matplotlib carries to every machine."""
    if FONT not in manimpango.list_fonts():
        for bold in (False, True):
            manimpango.register_font(_font_file(bold))


def _font_file(bold: bool) -> str:
    return str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVuSans{'-Bold' * bold}.ttf"))


def _from_the_font(text: str, bold: bool) -> Outline:
    """Far quicker than Pango, but with no other font to fall back on."""
    font = FontProperties(fname=_font_file(bold), size=text_to_path.FONT_SCALE)
    # Only ink is measured, so a bar at each end keeps the spaces.
    marked, bar = (text_to_path.get_text_width_height_descent(f"|{t}|", font, False)[0] for t in (text, ""))
    curves, start, at = [], (0, 0), (0, 0)
    points, codes = text_to_path.get_text_path(font, text)
    steps = iter(zip(map(tuple, points), codes, strict=True))
    for point, code in steps:
        if code == Curves.MOVETO:
            start = at = point
        elif code == Curves.CURVE3:
            end = next(steps)[0]
            curves.append((at, point, end))
            at = end
        else:
            end = start if code == Curves.CLOSEPOLY else point
            curves.append((at, at, end))
            at = end
    cubic = (_QUADRATIC_AS_CUBIC @ np.array(curves, float).reshape(-1, 3, 2)).reshape(-1, 2)
    flat = cubic / text_to_path.FONT_SCALE - (0, _CAPITAL_HEIGHT / 2)
    return Outline(np.column_stack([flat, np.zeros(len(flat))]), (marked - bar) / text_to_path.FONT_SCALE)


def _between_bars(text: str, bold: bool) -> tuple[np.ndarray, float]:
    """manim trims and centres text, so a bar at each end keeps its baseline and its spaces.

    Returns the points, measured from the middle of the first bar, and the distance between the bars.
    """
    _register_font()
    with _workshop():
        # Text, unlike MarkupText, escapes whatever it is given.
        line = manim.Text(
            f"|{text}|",
            font=FONT,
            font_size=_SET_AT,
            weight=manim.BOLD if bold else manim.NORMAL,
            warn_missing_font=False,
            use_svg_cache=False,
        )
    first, *glyphs, last = sorted(line.family_members_with_points(), key=lambda glyph: glyph.get_x())
    points = np.concatenate([np.zeros((0, 3)), *(glyph.points for glyph in glyphs)])
    return points - first.get_center(), last.get_x() - first.get_x()


@cache
def _gauge(bold: bool) -> tuple[float, float, float]:
    """As Pango sets them: the advance of a bar, the middle of a capital, and the size of the font."""
    heights = _between_bars("H", bold)[0][:, 1]
    return _between_bars("", bold)[1], (heights.min() + heights.max()) / 2, np.ptp(heights) / _CAPITAL_HEIGHT


@lru_cache(maxsize=4096)
def _piece(text: str, bold: bool) -> Outline:
    if _PLAIN.fullmatch(text) and all(get_font(_font_file(bold)).get_char_index(ord(c)) for c in text):
        return _from_the_font(text, bold)
    (points, span), (bar, middle, size) = _between_bars(text, bold), _gauge(bold)
    return Outline((points - (bar / 2, middle, 0)) / size, (span - bar) / size)


def text_outline(text: str, *, bold: bool) -> Outline:
    """Digits are set one by one, so that a running clock needs no new typesetting."""
    text = "".join(character if character.isprintable() else " " for character in text)
    parts, width = [np.zeros((0, 3))], 0.0
    for piece in (_piece(part, bold) for part in re.split("([0-9])", text) if part):
        parts.append(piece.points + np.array([width, 0, 0]))
        width += piece.width
    return Outline(np.concatenate(parts), width)


@lru_cache(maxsize=256)
def formula_outline(source: str) -> Outline:
    with _workshop():
        gauge, *marks = manim.MathTypst(f"upright(H) {source}").family_members_with_points()
    size = gauge.height / _CAPITAL_HEIGHT
    # The bar of a fraction comes as a stroke, and outlines are only filled.
    solid = [
        mark
        if mark.get_fill_opacity()
        else manim.Rectangle(width=mark.width, height=size * _RULE_THICKNESS).move_to(mark)
        for mark in marks
    ]
    points = np.concatenate([mark.points for mark in solid])
    points = (points - (points[:, 0].min(), gauge.get_y(), 0)) / size
    return Outline(points, points[:, 0].max())
