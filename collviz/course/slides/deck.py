"""Writes slides as a PowerPoint file."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from copy import deepcopy
from itertools import groupby
from pathlib import Path
from typing import Any

from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.util import Pt
from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Name, String

from collviz.course.slides import fitting
from collviz.course.slides.content import Drawing, Grid, Image, Listing, Movie, Run, Runs, Slide, Text, plain
from collviz.course.slides.fitting import CELL_PADDING, GAP, LINE, PADDING, SMALL, Sizes, line_count
from collviz.course.slides.native import add_drawing, storable
from collviz.course.slides.template import (
    BODY,
    CAPTION,
    CODE_FONT,
    INDENT,
    LAYOUT_NAMES,
    TITLES,
    element,
    empty_deck,
    fill_xml,
    place,
)
from collviz.views.storyboard.shapes import Rect

_TOKENS = {Keyword: "accent", Name.Decorator: "accent", String: "good", Comment: "faint"}
_SMALLEST_TITLE = 20


def write_deck(slides: Sequence[Slide], path: Path) -> int:
    """Returns the number of slides."""
    deck = empty_deck()
    about = deck.core_properties
    about.title, about.last_modified_by, about.comments = (
        storable(plain(slides[0].title))[:255],
        "collviz",
        "",
    )
    for slide in slides:
        for page in fitting.paged(slide):
            _add_slide(deck, page)
    deck.save(path)
    return len(deck.slides)


def _add_slide(deck: Any, content: Slide) -> None:
    has_text = any(isinstance(block, Text) for block in content.blocks)
    name = "Title Only" if content.layout == "content" and not has_text else LAYOUT_NAMES[content.layout]
    layout = deck.slide_layouts.get_by_name(name)
    slide = deck.slides.add_slide(layout)
    (_, _, width, height), usual = TITLES[content.layout]
    runs, size = _fitted(content.title, range(usual, _SMALLEST_TITLE - 1, -2), width, height, bold=True)
    _write(slide.shapes.title.text_frame.paragraphs[0], runs, None if size == usual else size)
    body = next((shape for shape in slide.placeholders if shape.placeholder_format.idx), None)
    if isinstance(content.exhibit, Drawing):
        _drawing(slide, body, content.exhibit)
    elif isinstance(content.exhibit, Movie):
        _movie(slide, content.exhibit)
    elif content.layout == "content":
        _stack(slide, body, content)
    elif body is not None and content.blocks:
        body.text = "\n".join(plain(block.runs) for block in content.blocks if isinstance(block, Text))
    elif body is not None:
        body.element.getparent().remove(body.element)
    _footers(slide, layout, content)
    notes = [*content.notes, plain(content.title) * (runs != content.title)]
    slide.notes_slide.notes_text_frame.text = storable("\n\n".join(dict.fromkeys(filter(None, notes))))


def _fitted(runs: Runs, sizes: range, width: float, height: float, *, bold: bool = False) -> tuple[Runs, int]:
    """At the largest size that fits. If none does, the end is cut off."""

    def fits(some: Runs, size: int) -> bool:
        measured = [run._replace(bold=bold or run.bold) for run in some]
        return line_count(measured, size, width) * size * LINE <= height

    if size := next((size for size in sizes if fits(runs, size)), None):
        return runs, size
    text = plain(runs)[:1000]
    while not fits([Run(f"{text}…")], sizes[-1]):
        text = text[:-8]
    return [Run(f"{text}…")], sizes[-1]


def _write(paragraph: Any, runs: Runs, size: float | None, colour: str = "ink") -> None:
    for run in runs:
        for number, line in enumerate(storable(run.text).split("\n")):
            if number:
                paragraph.add_line_break()
            made = paragraph.add_run()
            made.text, font = line, made.font
            font.bold, font.italic, font.size = run.bold or None, run.italic or None, size and Pt(size)
            if colour != "ink":
                font._element.append(element(fill_xml(colour)))
            if run.code:
                font.name = CODE_FONT
            if run.shift:
                font._element.set("baseline", "30000" if run.shift > 0 else "-25000")


def _stack(slide: Any, body: Any, content: Slide) -> None:
    """From the top down. The first text goes into the placeholder, and pictures take the room that is left."""
    left, top, width, height = BODY
    sizes = fitting.sizes_for(content.blocks)
    spare = max(height - fitting.total_height(content.blocks, sizes), 0)
    for is_text, group in groupby(content.blocks, lambda block: isinstance(block, Text)):
        blocks: list[Any] = list(group)
        for some in [blocks] if is_text else [[block] for block in blocks]:
            tall, block = fitting.total_height(some, sizes), some[0]
            if is_text:
                shape, body = body or _text_box(slide, 0), None
                if len(some) < len(content.blocks):
                    place(shape, (left, top, width, tall))
                _paragraphs(
                    shape.text_frame,
                    some,
                    sizes,
                    GAP + min(spare / len(some) / 3, 12) * (some == content.blocks),
                )
            elif isinstance(block, Listing):
                _listing(slide, block, sizes.code, (left, top, width, tall))
            elif isinstance(block, Grid):
                _table(slide, block, sizes.table, top)
            else:
                extra = 0 if block.formula else fitting.picture_shape(block, tall + spare)[1] - tall
                tall, spare = tall + extra, spare - extra
                _picture(slide, block, (left, top, width, tall))
            top += tall + GAP


def _text_box(slide: Any, margin: float) -> Any:
    shape = slide.shapes.add_textbox(0, 0, 0, 0)
    frame = shape.text_frame
    frame.word_wrap, frame.auto_size = True, 0
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Pt(margin)
    return shape


def _paragraphs(frame: Any, texts: Sequence[Text], sizes: Sizes, gap: float) -> None:
    first: dict[int, int] = {}  # the number at which the list at each depth starts
    for number, text in enumerate(texts):
        paragraph = frame.add_paragraph() if number else frame.paragraphs[0]
        paragraph.level, paragraph.space_before = text.depth, Pt(gap * bool(number))
        settings, indent = paragraph._p.get_or_add_pPr(), INDENT * bool(text.marker)
        settings.set("marL", str(Pt(indent * (text.depth + 1))))
        settings.set("indent", str(-Pt(indent)))
        if re.fullmatch(r"(\d+|[A-Z])\.", text.marker):
            label = text.marker[:-1]
            kind, value = (
                ("arabic", int(label)) if label.isdigit() else ("alphaUc", ord(label) - ord("A") + 1)
            )
            start = first.setdefault(text.depth, min(max(value, 1), 32767))
            mark = f'<a:buAutoNum type="{kind}Period" startAt="{start}"/>'
        else:
            first.pop(text.depth, None)
            mark = '<a:buChar char="•"/>' if text.marker else "<a:buNone/>"
        settings.append(element(mark))
        _write(paragraph, text.runs, fitting.text_size(text, sizes), text.colour)


def _listing(slide: Any, listing: Listing, size: int, rect: Rect) -> None:
    shape = _text_box(slide, PADDING)
    place(shape, rect)
    shape.name = "Code" if listing.python else "Output"
    shape.fill.background()
    shape.element.spPr[-1:] = [element(fill_xml("panel"))]
    frame = shape.text_frame
    for number, line in enumerate(fitting.wrapped(listing, size)):
        paragraph = frame.add_paragraph() if number else frame.paragraphs[0]
        paragraph.line_spacing = Pt(size * LINE)
        tokens = (
            PythonLexer(ensurenl=False).get_tokens(line) if listing.python and line else [((), line or " ")]
        )
        for colour, alike in groupby(tokens, lambda token: _colour(token[0])):
            _write(paragraph, [Run("".join(text for _, text in alike), code=True)], size, colour)


def _colour(token: Any) -> str:
    return next((colour for kind, colour in _TOKENS.items() if token and token in kind), "ink")


def _table(slide: Any, grid: Grid, size: int, top: float) -> None:
    widths, heights = fitting.table_shape(grid, size)
    rect = map(Pt, (BODY[0], top, sum(widths), sum(heights)))
    table = slide.shapes.add_table(len(heights), len(widths), *rect).table
    table.first_row = grid.has_header
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    for number, (row, cells) in enumerate(zip(table.rows, fitting.styled_rows(grid), strict=True)):
        row.height, heads = Pt(heights[number]), grid.has_header and not number
        for cell, runs, side in zip(row.cells, cells, grid.align, strict=True):
            cell.margin_left = cell.margin_right = Pt(CELL_PADDING[0])
            cell.margin_top = cell.margin_bottom = Pt(CELL_PADDING[1])
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            cell._tc.tcPr.append(element(fill_xml("accent" if heads else ["panel", "paper"][number % 2])))
            paragraph = cell.text_frame.paragraphs[0]
            paragraph.alignment = PP_ALIGN.LEFT if side == "l" else PP_ALIGN.RIGHT
            _write(paragraph, runs if plain(runs) else [Run(" ")], size, "paper" if heads else "ink")


def _picture(slide: Any, picture: Image, room: Rect) -> None:
    width, height = fitting.picture_shape(picture, room[3])
    rect = (room[0] + (room[2] - width) / 2, room[1] + (room[3] - height) / 2, width, height)
    _describe(slide.shapes.add_picture(io.BytesIO(picture.data), *map(Pt, rect)), picture.alt)


def _describe(shape: Any, alt: str) -> None:
    shape.element.nvPicPr.cNvPr.set("descr", storable(alt))


def _drawing(slide: Any, body: Any, drawing: Drawing) -> None:
    left, top, width, height = CAPTION
    caption, size = _fitted([Run(drawing.caption)], range(20, 17, -2), width, 3 * 18 * LINE)
    small, _ = _fitted([Run(drawing.small_print)], range(SMALL, SMALL + 1), width, 2.1 * SMALL * LINE)
    needed = (line_count(caption, size, width) * size + line_count(small, SMALL, width) * SMALL) * LINE
    if needed > height:
        top, height = top + height - needed, needed
        place(body, (left, top, width, height))
    _write(body.text_frame.paragraphs[0], caption, size, "bad" if drawing.wrong else "ink")
    _write(body.text_frame.add_paragraph(), small, SMALL, "faint")
    add_drawing(slide, drawing, (20, 70, 920, top - 74))


def _movie(slide: Any, movie: Movie) -> None:
    left, top, width, height = BODY
    rect = (left + (width - height * 16 / 9) / 2, top, height * 16 / 9, height)
    shape = slide.shapes.add_movie(str(movie.path), *map(Pt, rect), io.BytesIO(movie.poster), "video/mp4")
    _describe(shape, movie.alt)


def _footers(slide: Any, layout: Any, content: Slide) -> None:
    """python-pptx copies neither of these placeholders from the layout."""
    wanted = {"SLIDE_NUMBER": content.layout != "title", "FOOTER": bool(content.footer)}
    for shape in layout.placeholders:
        if wanted.get(kind := shape.placeholder_format.type.name):
            copy = deepcopy(shape.element)
            copy.nvSpPr.cNvPr.id = slide.shapes.element.max_shape_id + 1
            slide.shapes.element.append(copy)
            if kind == "FOOTER":
                slide.shapes[-1].text = content.footer
