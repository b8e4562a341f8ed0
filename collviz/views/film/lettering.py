"""Outlines of text from Pango, and of mathematics from Typst, set once and kept.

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

FONT = "DejaVu Sans"
_CAPITAL_HEIGHT = 0.73
# Pango places letters on whole pixels, so they are set large and scaled down.
_SET_AT = 384
_RULE_THICKNESS = 0.045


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
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            manimpango.register_font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", name)))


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
