"""Writes slides as a PowerPoint file."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from copy import deepcopy
from itertools import groupby
from pathlib import Path
from typing import Any

from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.util import Pt
from pygments.lexers import PythonLexer
from pygments.token import Comment, Keyword, Name, String

from collviz.course.slides import fitting
from collviz.course.slides.content import (
    Drawing,
    Grid,
    Image,
    Listing,
    Movie,
    Run,
    Runs,
    Slide,
    Text,
    plain,
    words_of,
)
from collviz.course.slides.fitting import CELL_PADDING, GAP, LINE, PADDING, SMALL, Sizes, line_count
from collviz.course.slides.native import add_drawing, storable
from collviz.course.slides.template import (
    BODY,
    CAPTION,
    CODE_FONT,
    FOOTER,
    INDENT,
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
    about.title = storable(plain(slides[0].title))[:255]
    about.last_modified_by, about.comments = "collviz", ""
    for slide in fitting.fitted(slides):
        _add_slide(deck, slide)
    deck.save(path)
    return len(deck.slides)


def _layout_name(content: Slide) -> str:
    if isinstance(content.exhibit, Drawing):
        return "Drawing and Caption"
    usual = "Title and Content" if any(isinstance(b, Text) for b in content.blocks) else "Title Only"
    return {"cover": "Title Slide", "question": "Question"}.get(content.kind, usual)


def _add_slide(deck: Any, content: Slide) -> None:
    layout = deck.slide_layouts.get_by_name(_layout_name(content))
    slide = deck.slides.add_slide(layout)
    (_, _, width, height), usual = TITLES.get(layout.name, TITLES[""])
    runs, size = _fitted(content.title, range(usual, _SMALLEST_TITLE - 1, -2), width, height, bold=True)
    _write(slide.shapes.title.text_frame.paragraphs[0], runs, None if size == usual else size)
    body: Any = next((shape for shape in slide.placeholders if shape.placeholder_format.idx), None)
    if isinstance(content.exhibit, Drawing):
        _drawing(slide, body, content.exhibit)
    elif isinstance(content.exhibit, Movie):
        _movie(slide, content.exhibit)
    elif content.blocks and content.kind == "cover":
        body.text = "\n".join(map(words_of, content.blocks))
    elif content.blocks:
        _stack(slide, body, content)
    elif body is not None:
        body.element.getparent().remove(body.element)
    if content.footer:
        place(footer := _text_box(slide, 0), FOOTER)
        _write(footer.text_frame.paragraphs[0], [Run(content.footer)], SMALL, "faint")
    if content.kind != "cover":
        _number(slide, layout)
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
            # A bold term stands out in colour too.
            shade = "accent" if colour == "ink" and run.bold and not runs[-1].bold else colour
            if shade != "ink":
                font._element.append(element(fill_xml(shade)))
            if run.code:
                font.name = CODE_FONT
            if run.shift:
                font._element.set("baseline", "30000" if run.shift > 0 else "-25000")


def _stack(slide: Any, body: Any, content: Slide) -> None:
    """From the top down. The first text goes into the placeholder, and pictures take the room that is left."""
    left, top, width, height = BODY
    blocks, sizes = content.blocks, fitting.sizes_for(content.blocks)
    spare = height - fitting.total_height(blocks, sizes)
    heights = [fitting.height_of(block, sizes) for block in blocks]
    for number, block in enumerate(blocks):
        if isinstance(block, Image) and not block.formula:
            grown = fitting.picture_shape(block, heights[number] + spare)[1]
            heights[number], spare = grown, spare - (grown - heights[number])
    gap = GAP + min(spare / len(blocks) / 2, 12)
    spare -= (gap - GAP) * (len(blocks) - 1)
    if all(isinstance(block, Text) for block in blocks):
        if content.kind != "whole" and spare > height / 2:
            body.text_frame.margin_top = Pt(spare / 3)
        _paragraphs(body.text_frame, blocks, sizes, gap)
        return
    top += spare / 3
    for is_text, group in groupby(zip(blocks, heights, strict=True), lambda pair: isinstance(pair[0], Text)):
        pairs = list(group)
        for some in [pairs] if is_text else [[pair] for pair in pairs]:
            tall = sum(each + gap for _, each in some) - gap
            rect, block = (left, top, width, tall), some[0][0]
            if isinstance(block, Text):
                shape, body = body or _text_box(slide, 0), None
                place(shape, rect)
                _paragraphs(shape.text_frame, [text for text, _ in some], sizes, gap)
            elif isinstance(block, Listing):
                _listing(slide, block, sizes.code, rect)
            elif isinstance(block, Grid):
                _table(slide, block, sizes.table, top)
            else:
                _picture(slide, block, rect)
            top += tall + gap


def _text_box(slide: Any, margin: float) -> Any:
    shape = slide.shapes.add_textbox(0, 0, 0, 0)
    frame = shape.text_frame
    frame.word_wrap, frame.auto_size = True, 0
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Pt(margin)
    return shape


def _paragraphs(frame: Any, texts: Sequence[Any], sizes: Sizes, gap: float) -> None:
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
    if listing.python:
        shape.fill.solid()
        shape.fill.fore_color.theme_color = MSO_THEME_COLOR.BACKGROUND_2
    else:
        shape.line.color.theme_color = MSO_THEME_COLOR.TEXT_2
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
    rect = map(Pt, (BODY[0] + (BODY[2] - sum(widths)) / 2, top, sum(widths), sum(heights)))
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
    add_drawing(slide, drawing, (20, 74, 920, top - 80))


def _movie(slide: Any, movie: Movie) -> None:
    left, top, width, height = BODY
    rect = (left + (width - height * 16 / 9) / 2, top, height * 16 / 9, height)
    shape = slide.shapes.add_movie(str(movie.path), *map(Pt, rect), io.BytesIO(movie.poster), "video/mp4")
    _describe(shape, movie.alt)


def _number(slide: Any, layout: Any) -> None:
    """python-pptx does not copy this placeholder from the layout."""
    (copy,) = map(deepcopy, layout.element.xpath('.//p:sp[.//p:ph[@type="sldNum"]]'))
    copy.nvSpPr.cNvPr.id = slide.shapes.element.max_shape_id + 1
    slide.shapes.element.append(copy)
