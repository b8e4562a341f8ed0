"""The three shapes that every picture is made of, and the colours that their names stand for.

Lengths are in pixels of a stage about 960 wide, with y growing downwards. A colour is a key of a theme.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from collviz.basics.errors import unknown_name
from collviz.views import palette

Rect = tuple[float, float, float, float]  # x, y, width, height
Point = tuple[float, float]

SHADES = 8
# On a colour of this luminance, black and white text have the same contrast.
_EVEN_CONTRAST = 0.179
# The width of a character over its size, on the safe side for DejaVu Sans, the widest font in use.
CHARACTER_WIDTH = 0.62


@dataclass(slots=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str = ""
    stroke: str = ""
    weight: float = 0
    radius: float = 0
    dashed: bool = False
    fade: float = 0  # 0 is opaque and 1 invisible


@dataclass(slots=True)
class Label:
    """One line of plain text, never markup. `y` is the middle of its capitals."""

    x: float
    y: float
    text: str
    size: float
    fill: str = "ink"
    align: Literal["left", "center", "right"] = "center"
    bold: bool = False
    fade: float = 0


@dataclass(slots=True)
class Line:
    """Straight segments through `points`; with `fill`, a closed polygon."""

    points: list[Point]
    stroke: str = ""
    weight: float = 0
    dashed: bool = False
    fill: str = ""
    fade: float = 0


Shape = Box | Label | Line


class Page(NamedTuple):
    width: float
    height: float
    shapes: list[Shape]


def moved(shapes: list[Shape], x: float, y: float, scale: float = 1) -> list[Shape]:
    """The shapes scaled about the origin, then shifted."""

    def move(shape: Shape) -> Shape:
        if isinstance(shape, Line):
            points = [(x + a * scale, y + b * scale) for a, b in shape.points]
            return replace(shape, points=points, weight=shape.weight * scale)
        left, top = x + shape.x * scale, y + shape.y * scale
        if isinstance(shape, Label):
            return replace(shape, x=left, y=top, size=shape.size * scale)
        width, height, weight, radius = (
            length * scale for length in (shape.width, shape.height, shape.weight, shape.radius)
        )
        return replace(shape, x=left, y=top, width=width, height=height, weight=weight, radius=radius)

    return [move(shape) for shape in shapes]


def text_width(text: str, size: float) -> float:
    return len(text) * size * CHARACTER_WIDTH


def shortened(text: str, size: float, width: float) -> str:
    """`text` on one line, ending in … if it would not fit."""
    text, room = " ".join(text.split()), max(int(width / (size * CHARACTER_WIDTH)), 1)
    return text if len(text) <= room else text[: room - 1] + "…"


def rank_colour(rank: int) -> str:
    """The name of a rank's colour. Text on it takes the same name after 'on-'."""
    return f"rank{rank % len(palette.COLOURS_16)}"


def _luminance(colour: str) -> float:
    red, green, blue = ((channel / 255) ** 2.2 for channel in palette.channels(colour))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _theme(**colours: str) -> dict[str, str]:
    for rank, colour in enumerate(palette.COLOURS_16):
        colours[f"rank{rank}"] = colour
        colours[f"on-rank{rank}"] = "#000000" if _luminance(colour) > _EVEN_CONTRAST else "#ffffff"
    for level in range(SHADES + 1):
        colours[f"shade{level}"] = palette.mix(
            colours["slot"], colours["accent"], 0.14 + 0.86 * level / SHADES
        )
    return colours


THEMES = {
    "light": _theme(
        paper="#ffffff",
        panel="#f1f4f8",
        card="#fcfdfe",
        slot="#e8ecf2",
        edge="#c3cbd7",
        wire="#d3d9e3",
        faint="#5d6878",
        arrow="#364152",
        ink="#18202c",
        accent=palette.BLUE,
        good="#00805d",
        bad="#c93c00",
    ),
    "dark": _theme(
        paper="#14171c",
        panel="#1b2028",
        card="#222832",
        slot="#323a47",
        edge="#4b5666",
        wire="#444e5d",
        faint="#a0abbb",
        arrow="#cdd5e1",
        ink="#eef2f7",
        accent=palette.SKY,
        good="#3fd0a0",
        bad="#ff8552",
    ),
}


def theme_named(name: str) -> dict[str, str]:
    if not isinstance(name, str) or name not in THEMES:
        raise unknown_name("theme", name, THEMES)
    return THEMES[name]
