"""What a slide can show, as plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from collviz.views.storyboard.shapes import Rect, Shape

# The type of a cell's output that holds pickled blocks.
MIME = "application/vnd.collviz.slides"


class Run(NamedTuple):
    """Text, never markup. `shift` is 1 for a superscript and -1 for a subscript."""

    text: str
    bold: bool = False
    italic: bool = False
    code: bool = False
    shift: int = 0


Runs = list[Run]


@dataclass
class Text:
    """A paragraph. `marker` is a bullet, a number or a letter, and `colour` is a key of the light theme.

    On a full slide an "extra" goes to the notes, and then a "gist". A "label" is on every slide of its result.
    """

    runs: Runs
    marker: str = ""
    colour: str = "ink"
    small: bool = False
    depth: int = 0
    role: Literal["main", "gist", "extra", "label"] = "main"


@dataclass
class Listing:
    lines: list[str]
    python: bool = False


@dataclass
class Grid:
    """`align` has an l or r for each column."""

    rows: list[list[Runs]]
    align: str
    has_header: bool = True


@dataclass
class Image:
    """`width` and `height` are the most points that it should take. A formula's never shrinks to make room."""

    data: bytes
    alt: str
    width: float
    height: float
    formula: bool = False


@dataclass
class Drawing:
    """One moment of a player. `bounds` is the same for all its moments, so that nothing jumps between slides."""

    title: str
    shapes: list[Shape]
    caption: str
    small_print: str
    notes: str = ""
    wrong: bool = False
    bounds: Rect = (0, 0, 1, 1)


@dataclass
class Movie:
    path: Path
    poster: bytes
    alt: str


class Task(NamedTuple):
    """An exercise. `notes` has its hints and solution."""

    title: str
    notes: list[str]


class Remark(NamedTuple):
    """For the speaker's notes alone."""

    text: str


Block = Text | Listing | Grid | Image


@dataclass
class Slide:
    """Blocks that do not fit go on to further slides. A drawing or a movie has a slide to itself.

    A "whole", such as an exercise, stays on one slide if it possibly can.
    """

    title: Runs
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    kind: Literal["cover", "question", "prose", "result", "whole"] = "prose"
    exhibit: Drawing | Movie | None = None
    footer: str = ""
    new_subject: bool = False  # so it does not join the slide before


def plain(runs: Runs) -> str:
    """With ^ and _ before what is raised and lowered."""

    def written(run: Run) -> str:
        text = f"({run.text})" if run.shift and not run.text.isalnum() else run.text
        return ["", "^", "_"][run.shift] + text

    return "".join(map(written, runs))


def words_of(block: Block) -> str:
    match block:
        case Text():
            return f"{block.marker} {plain(block.runs)}".strip()
        case Listing():
            return "\n".join(block.lines)
        case Grid():
            return "\n".join(" | ".join(map(plain, row)) for row in block.rows)
    return block.alt


def word_count(blocks: Iterable[Block]) -> int:
    """Of the prose alone."""
    return sum(len(plain(block.runs).split()) for block in blocks if isinstance(block, Text))
