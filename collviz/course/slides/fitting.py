"""How much room blocks take, and cutting slides so that nothing overflows. Lengths are in points."""

from __future__ import annotations

import io
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from matplotlib.font_manager import FontProperties, findfont
from PIL import Image as Pixels
from PIL import ImageFont

from collviz.basics.wording import join
from collviz.course.slides.content import Block, Grid, Image, Listing, Run, Runs, Slide, Text, words_of
from collviz.course.slides.template import BODY, INDENT

_, _, WIDTH, HEIGHT = BODY
GAP, PADDING, CELL_PADDING = 12, 10, (8, 4)
LINE = 1.2
SMALL = 14
# Arial is measured with DejaVu Sans, which matplotlib brings. Its small letters are about an eighth narrower.
_NARROWER, _MONOSPACE = 0.9, 0.605
_LEAST_PICTURE = 0.8 * HEIGHT
_MOST_FOR_A_RESULT = 3  # slides
_BASES = re.compile(r"\b(?:measured|emulated|modelled)\b", re.IGNORECASE)
_TIME = re.compile(r"\d ?(?:[nµm]?s|[GM]B/s)\b")


class Sizes(NamedTuple):
    text: int
    code: int
    table: int


SIZES = [Sizes(26, 22, 22), Sizes(24, 20, 20), Sizes(22, 18, 18), Sizes(20, 16, 16), Sizes(18, 14, 14)]


@cache
def _advance(character: str, bold: bool) -> float:
    if ord(character) >= 0x2E80:
        return 1.1
    return _font(bold).getlength(character) / 100 * (1 if character.isupper() else _NARROWER - 0.04 * bold)


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont(FontProperties(["DejaVu Sans"], weight=700 if bold else 400)), 100)


def _word_widths(runs: Runs, size: float) -> list[float]:
    """Each with the space after it."""
    widths = [0.0]
    for run in runs:
        for character in run.text:
            widths[-1] += size * (_MONOSPACE if run.code else _advance(character, run.bold))
            widths += [0.0] * (character in " \n")
    return widths


def line_count(runs: Runs, size: float, width: float) -> int:
    lines, used = 1 + sum(run.text.count("\n") for run in runs), 0.0
    for word in _word_widths(runs, size):
        if used and used + word > width + 0.25 * size:
            lines, used = lines + 1, 0
        used += word
        while used > width + 0.25 * size:
            lines, used = lines + 1, used - width
    return lines


def text_size(text: Text, sizes: Sizes) -> int:
    return max(SMALL, sizes.text - 8) if text.small else sizes.text


def wrapped(listing: Listing, size: float) -> list[str]:
    room = int((WIDTH - 2 * PADDING) / (size * _MONOSPACE))
    return [
        piece
        for line in listing.lines
        for piece in textwrap.wrap(line, room, subsequent_indent="  ↪ ", break_on_hyphens=False) or [""]
    ]


def _column_limits(grid: Grid, size: float) -> tuple[list[float], list[float]]:
    """The width of each column's longest word, and of its longest cell."""
    least, most = [0.0] * len(grid.align), [0.0] * len(grid.align)
    for row in styled_rows(grid):
        for column, cell in enumerate(row):
            words, edge = _word_widths(cell, size), 2 * CELL_PADDING[0] + 4
            least[column] = max(least[column], min(max(words) + edge, WIDTH / 2))
            most[column] = max(most[column], sum(words) + edge)
    return least, most


def styled_rows(grid: Grid) -> list[list[Runs]]:
    """With a bold header, and a cell for every column."""
    rows = [(row + [[]] * len(grid.align))[: len(grid.align)] for row in grid.rows]
    if grid.has_header:
        rows[0] = [[run._replace(bold=True) for run in cell] for cell in rows[0]]
    return rows


def table_shape(grid: Grid, size: float) -> tuple[list[float], list[float]]:
    """The widths of the columns and the heights of the rows."""
    least, most = _column_limits(grid, size)
    if sum(most) <= WIDTH:
        widths = [width * min(WIDTH / sum(most), 1.3) for width in most]
    elif sum(least) >= WIDTH:
        widths = [width * WIDTH / sum(least) for width in least]
    else:
        share = (WIDTH - sum(least)) / (sum(most) - sum(least))
        widths = [low + share * (high - low) for low, high in zip(least, most, strict=True)]
    across, down = (2 * padding for padding in CELL_PADDING)
    lines = (
        max(line_count(cell, size, width - across) for cell, width in zip(row, widths, strict=True))
        for row in styled_rows(grid)
    )
    return widths, [count * size * LINE + down for count in lines]


def picture_shape(picture: Image, room: float) -> tuple[float, float]:
    width, height = Pixels.open(io.BytesIO(picture.data)).size
    scale = min(min(WIDTH, picture.width) / width, min(room, picture.height) / height)
    return width * scale, height * scale


def height_of(block: Block, sizes: Sizes) -> float:
    """The least that it needs."""
    match block:
        case Text():
            size, indent = text_size(block, sizes), INDENT * (block.depth + 1) * bool(block.marker)
            return line_count(block.runs, size, WIDTH - indent) * size * LINE
        case Listing():
            return len(wrapped(block, sizes.code)) * sizes.code * LINE + 2 * PADDING
        case Grid():
            return sum(table_shape(block, sizes.table)[1])
    return picture_shape(block, _LEAST_PICTURE)[1] + 2 * GAP * block.formula


def total_height(blocks: Sequence[Block], sizes: Sizes) -> float:
    return sum(height_of(block, sizes) + GAP for block in blocks) - GAP


def sizes_for(blocks: Sequence[Block]) -> Sizes:
    """The largest at which all fits, and no line of code or word in a table is broken."""

    def whole(block: Block, sizes: Sizes) -> bool:
        if isinstance(block, Listing):
            return len(wrapped(block, sizes.code)) == len(block.lines)
        return not isinstance(block, Grid) or sum(_column_limits(block, sizes.table)[0]) <= WIDTH

    beside_picture = any(isinstance(block, Image) and not block.formula for block in blocks)
    for sizes in SIZES[3 * beside_picture :]:
        code = next(
            (s.code for s in SIZES if all(whole(b, s) for b in blocks if isinstance(b, Listing))), SMALL
        )
        table = next(
            (s.table for s in SIZES if all(whole(b, s) for b in blocks if isinstance(b, Grid))), SMALL
        )
        sizes = Sizes(sizes.text, min(sizes.code, code), min(sizes.table, table))
        if total_height(blocks, sizes) <= HEIGHT:
            break
    return sizes


def paged(slide: Slide) -> list[Slide]:
    """As many slides as it takes. The end of a very long result goes to the notes."""
    text_only = all(isinstance(block, Text) for block in slide.blocks)
    if total_height(slide.blocks, SIZES[-1 - text_only]) <= HEIGHT and not any(map(_too_wide, slide.blocks)):
        return [slide]
    pages: list[list[Block]] = [[]]
    notes = slide.notes
    for block in (piece for whole in slide.blocks for piece in _pieces(whole)):
        if pages[-1] and total_height([*pages[-1], block], SIZES[-1 - text_only]) > HEIGHT:
            # A sentence that leads up to a table or a formula goes with it.
            lead = pages[-1][-1:] if isinstance(pages[-1][-1], Text) and not isinstance(block, Text) else []
            moves = lead and len(pages[-1]) > 1 and total_height([*lead, block], SIZES[-1]) <= HEIGHT
            pages.append([pages[-1].pop()] if moves and not slide.is_result else [])
        pages[-1].append(block)
    shown = pages[:_MOST_FOR_A_RESULT] if slide.is_result else pages
    if slide.is_result and len(shown) > 1 and all(isinstance(b, Text) and b.small for b in shown[-1]):
        shown = shown[:-1]
    rest = [words_of(block) for page in pages[len(shown) :] for block in page]
    made = [
        replace(
            slide,
            blocks=page,
            notes=notes if not n or not slide.is_result else [],
            footer=_basis(slide, page),
        )
        for n, page in enumerate(shown)
    ]
    for later in made[1:]:
        later.title = [*slide.title, Run(" (continued)")]
    if rest:
        made[-1].notes = [*made[-1].notes, "The rest of this result:", *rest]
        made[-1].footer = f"{made[-1].footer} There is more in the notes.".strip()
    return made


def _basis(slide: Slide, page: list[Block]) -> str:
    """A time that is parted from its label gets it back."""
    here = " ".join(map(words_of, page))
    bases = sorted({word.lower() for word in _BASES.findall(" ".join(map(words_of, slide.blocks)))})
    timed = _TIME.search(here) or not all(isinstance(block, Text) for block in page)
    lost = slide.is_result and bases and timed and not _BASES.search(here)
    return f"The times in this result are {join(bases)}." if lost else ""


def _too_wide(block: Block) -> bool:
    return isinstance(block, Grid) and len(block.align) > 2 and sum(_column_limits(block, SMALL)[0]) > WIDTH


def _pieces(block: Block) -> Iterator[Block]:
    """Halves, until each fits a slide."""
    wide = _too_wide(block)
    if isinstance(block, Image) or (not wide and height_of(block, SIZES[-1]) <= HEIGHT):
        yield block
        return
    halves: list[Block]
    if isinstance(block, Listing):
        lines = wrapped(block, SMALL)
        halves = [replace(block, lines=half) for half in _halves(lines)]
    elif isinstance(block, Text):
        words = [
            run._replace(text=word) for run in block.runs for word in re.findall(r"\S{1,60} ?|\s", run.text)
        ]
        halves = [replace(block, runs=half) for half in _halves(words)]
    elif wide:
        halves = [
            replace(
                block,
                rows=[[row[n] for n in (0, *half)] for row in styled_rows(block)],
                align="".join(block.align[n] for n in (0, *half)),
            )
            for half in _halves(list(range(1, len(block.align))))
        ]
    elif len(block.rows) > 1 + block.has_header:
        head, body = block.rows[: block.has_header], block.rows[block.has_header :]
        halves = [replace(block, rows=head + half) for half in _halves(body)]
    else:
        halves = [Text(cell) for row in block.rows for cell in row]
    for half in halves:
        yield from _pieces(half)


def _halves(items: list) -> list[list]:
    middle = math.ceil(len(items) / 2)
    return [items[:middle], items[middle:]]
