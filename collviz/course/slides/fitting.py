"""How much room blocks take, and cutting slides so that nothing overflows. Lengths are in points."""

from __future__ import annotations

import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fontTools.agl import toUnicode
from matplotlib import get_data_path
from PIL import Image as Pixels

from collviz.course.slides.content import Block, Grid, Image, Listing, Runs, Slide, Text, word_count, words_of
from collviz.course.slides.points import is_paragraph
from collviz.course.slides.template import BODY, INDENT

_, _, WIDTH, HEIGHT = BODY
GAP, PADDING, CELL_PADDING = 14, 10, (8, 4)
LINE = 1.2
SMALL = 14
_MONOSPACE = 0.605
_LEAST_PICTURE = 0.8 * HEIGHT
_MOST_WORDS = 65
_MOST_FOR_A_RESULT = 2  # slides


class Sizes(NamedTuple):
    text: int
    code: int
    table: int


SIZES = [Sizes(28, 24, 24), Sizes(26, 22, 22), Sizes(24, 20, 20), Sizes(22, 18, 18), Sizes(20, 16, 16)]
_EASY, _TIGHT = SIZES[-2:]


@cache
def _advances(bold: bool) -> dict[str, float]:
    """Arial has the widths of Helvetica, which matplotlib brings."""
    metrics = Path(get_data_path(), "fonts", "pdfcorefonts", f"Helvetica{'-Bold' * bold}.afm")
    widths = re.findall(r"WX (\d+) ; N (\w+)", metrics.read_text("latin-1"))
    return {toUnicode(name): int(width) / 1000 for width, name in widths} | {"\u00a0": 0.28, "\u202f": 0.28}


def _word_widths(runs: Runs, size: float) -> list[float]:
    """Each with the space after it."""
    widths = [0.0]
    for run in runs:
        for character in run.text:
            widths[-1] += size * (_MONOSPACE if run.code else _advances(run.bold).get(character, 1))
            widths += [0.0] * (character in " \n")
    return widths


def line_count(runs: Runs, size: float, width: float) -> int:
    lines, used = 1 + sum(run.text.count("\n") for run in runs), 0.0
    for word in _word_widths(runs, size):
        if used and used + word > width:
            lines, used = lines + 1, 0
        used += word
        while used > width:
            lines, used = lines + 1, used - width
    return lines


def text_size(text: Text, sizes: Sizes) -> int:
    return max(16, sizes.text - 8) if text.small else sizes.text


def wrapped(listing: Listing, size: float) -> list[str]:
    room = int((WIDTH - 2 * PADDING) / (size * _MONOSPACE))
    return [
        piece
        for line in listing.lines
        for piece in textwrap.wrap(line, room, subsequent_indent="  ↪ ", break_on_hyphens=False) or [""]
    ]


def _column_limits(grid: Grid, size: float) -> tuple[list[float], list[float]]:
    """The width of each column's longest word, and of its longest cell. "240 MiB" counts as one word."""
    least, most = [0.0] * len(grid.align), [0.0] * len(grid.align)
    for number, row in enumerate(styled_rows(grid)):
        for column, cell in enumerate(row):
            words, edge = _word_widths(cell, size), 2 * CELL_PADDING[0] + size / 3
            unbroken = sum(words) if len(words) == 2 and number else max(words)
            least[column] = max(least[column], min(unbroken + edge, WIDTH / 2))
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
        widths = [width * min(WIDTH / sum(most), 1.4) for width in most]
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
    return picture_shape(block, _LEAST_PICTURE)[1]


def total_height(blocks: Sequence[Block], sizes: Sizes) -> float:
    return sum(height_of(block, sizes) + GAP for block in blocks) - GAP


def sizes_for(blocks: Sequence[Block]) -> Sizes:
    """The largest at which all fits, and no line of code or word in a table is broken."""

    def largest(kind: type) -> int:
        some = [block for block in blocks if isinstance(block, kind)]
        return next((s.code for s in SIZES if not any(_breaks(block, s.code) for block in some)), SMALL)

    code, table = largest(Listing), largest(Grid)
    beside_picture = any(isinstance(block, Image) and not block.formula for block in blocks)
    tried = [Sizes(s.text, min(s.code, code), min(s.table, table)) for s in SIZES[3 * beside_picture :]]
    return next((sizes for sizes in tried if total_height(blocks, sizes) <= HEIGHT), tried[-1])


def _breaks(block: Block, size: int) -> bool:
    if isinstance(block, Listing):
        # A few printed sentences are better wrapped than shrunk.
        wraps_well = not block.python and len(block.lines) <= 4 and size <= _EASY.code
        return not wraps_well and len(wrapped(block, size)) > len(block.lines)
    # The largest sizes are only for a table whose cells each stay on one line.
    return isinstance(block, Grid) and sum(_column_limits(block, size)[size > SIZES[2].table]) > WIDTH


def _fits(blocks: Sequence[Block]) -> bool:
    return total_height(blocks, sizes_for(blocks)) <= HEIGHT


def _is_easy(blocks: Sequence[Block]) -> bool:
    """Few enough words, in large enough type."""
    return word_count(blocks) <= _MOST_WORDS and total_height(blocks, _EASY) <= HEIGHT


def _has_role(block: Block, role: str) -> bool:
    return isinstance(block, Text) and block.role == role


def fitted(slides: Iterable[Slide]) -> list[Slide]:
    """Cuts the slides that hold too much, and joins those under one title that hold little."""
    made: list[Slide] = []
    was_whole = False
    for pages in map(_paged, slides):
        if was_whole and len(pages) == 1 and _can_join(last := made[-1], page := pages[0]):
            kind = last.kind if page.kind == "prose" else page.kind
            made[-1] = Slide(last.title, last.blocks + page.blocks, last.notes + page.notes, kind)
        else:
            made += pages
        was_whole = len(pages) == 1
    return made


def _can_join(first: Slide, second: Slide) -> bool:
    if first.exhibit or second.exhibit or second.new_subject or first.title != second.title:
        return False
    kinds = {first.kind, second.kind}
    return kinds in ({"prose"}, {"prose", "result"}) and _is_easy(first.blocks + second.blocks)


def _paged(slide: Slide) -> list[Slide]:
    """What is extra goes to the notes first, and so does the end of a very long result."""
    blocks, notes = list(slide.blocks), list(slide.notes)
    for role in ("extra", "gist"):
        while not _is_easy(blocks) and (spare := [n for n, b in enumerate(blocks) if _has_role(b, role)]):
            notes.insert(len(slide.notes), words_of(blocks.pop(spare[-1])))
    labels = [block for block in blocks if _has_role(block, "label")]
    if total_height(labels, _TIGHT) > HEIGHT / 3:
        labels = []
    others = [block for block in blocks if not any(block is label for label in labels)]
    # A headline stands above, and small print below.
    above = [label for label in labels if isinstance(label, Text) and not label.small]
    below = [label for label in labels if label not in above]
    has_room = _fits if slide.kind != "prose" else _is_easy
    pages: list[list[Block]] = [[]]
    for piece in (piece for block in others for piece in _pieces(block, labels)):
        page = pages[-1]
        if page and not has_room([*labels, *page, piece]):
            start = _start_of_group(page, piece)
            if not _fits([*labels, *page[start:], piece]):
                pages.append([])
            elif start:
                pages[-1:] = [page[:start], page[start:]]
        pages[-1].append(piece)
    shown = pages[:_MOST_FOR_A_RESULT] if slide.kind == "result" else pages
    made = [replace(slide, blocks=[*above, *page, *below], notes=notes) for page in shown]
    if rest := [words_of(block) for page in pages[len(shown) :] for block in page]:
        made[-1].notes, made[-1].footer = [*notes, *rest], "The rest is in the notes."
    return made


def _start_of_group(page: Sequence[Block], piece: Block) -> int:
    """A list stays together, and the sentence that leads up to a list, a table or a formula goes with it."""
    start = len(page)
    while start and _is_item(piece) and _is_item(page[start - 1]):
        start -= 1
    return start - bool(start and is_paragraph(page[start - 1]) and not is_paragraph(piece))


def _is_item(block: Block) -> bool:
    return isinstance(block, Text) and bool(block.marker)


def _pieces(block: Block, labels: Sequence[Block]) -> Iterator[Block]:
    """Halves, until each fits a slide."""
    wide = isinstance(block, Grid) and len(block.align) > 2 and _breaks(block, SMALL)
    if isinstance(block, Image) or (not wide and _fits([*labels, block])):
        yield block
        return
    halves: list[Block]
    if isinstance(block, Listing):
        halves = [replace(block, lines=half) for half in _halves(wrapped(block, SMALL))]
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
        yield from _pieces(half, labels)


def _halves(items: list) -> list[list]:
    middle = (len(items) + 1) // 2
    return [items[:middle], items[middle:]]
