"""A Report as a card in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from collviz.basics.report import (
    Aside,
    Bullets,
    Code,
    Folded,
    Lead,
    Part,
    Picture,
    Printed,
    Prose,
    Report,
    Share,
    Strong,
    Table,
    Verbatim,
    present,
)
from collviz.views import markup, palette
from collviz.views.markup import Markup

_VERBATIM = (
    "white-space:pre-wrap;font-family:var(--jp-code-font-family,monospace);max-height:24em;overflow-y:auto"
)


def card(report: Report) -> Markup:
    """The first sentence of the first warning takes the headline's place at the top."""
    if not (warnings := list(filter(None, report.warnings))):
        return markup.card(_inline(report.headline), body(report.parts), tone=report.tone)
    first, *others = warnings
    title, stop, rest = first.partition(". ")
    same_kind = Prose if isinstance(first, Prose) else str
    more = (markup.paragraph("⚠ ", _inline(warning)) for warning in others)
    return markup.card(
        _inline(same_kind(title + stop.strip())),
        body([same_kind(rest)]),
        *more,
        body([Strong(report.headline), *report.parts]),
        tone="bad" if report.tone == "bad" else "warning",
    )


def body(parts: Sequence[Part]) -> Markup:
    return markup.join(map(_part, present(parts)))


def figure_of(picture: Picture) -> Any:
    """None where a picture would say less than the numbers."""
    module, _, function = picture.drawer.partition(".")
    return getattr(import_module(f"collviz.views.figures.{module}"), function)(picture.subject)


def _part(part: Part) -> Markup:
    match part:
        case Table():
            rows = (list(map(_cell, row)) for row in part.rows)
            return markup.table(part.header, rows, align=part.align)
        case Lead():
            return markup.paragraph(markup.tag("b", f"{part.title}. "), _inline(part.text))
        case Printed():
            names = (markup.tag("b", who, style="white-space:nowrap") for who, _ in part.outputs)
            texts = (_inline(Verbatim(text.rstrip())) for _, text in part.outputs)
            return markup.table([], zip(names, texts, strict=True), align="ll")
        case Bullets():
            items = (markup.tag("li", _inline(sentence)) for sentence in part.sentences)
            return markup.tag("ul", *items, style="margin:4px 0;padding-left:22px")
        case Code():
            return markup.code(part.lines, first_line=part.first_line, marked=part.marked)
        case Folded():
            # A fold within a fold is not indented, or a chain of hints would drift to the right.
            inner = (
                markup.tag("div", _part(each), style="" if isinstance(each, Folded) else "margin-left:16px")
                for each in present(part.parts)
            )
            return markup.folded(part.summary, *inner)
        case Picture():
            try:
                figure = figure_of(part)
            except ImportError as error:
                # A browser fetches matplotlib only now, and may have lost its connection.
                return body([Aside(f"The picture is missing: {error}"), *part.numbers])
            if figure is None:
                return body(part.numbers)
            return markup.join(
                [figure.markup(part.alt), body([Folded("The numbers", part.numbers)] * bool(part.numbers))]
            )
    return markup.paragraph(_inline(part), faint=isinstance(part, Aside))


def _cell(value: object) -> object:
    return markup.tag("i", value) if isinstance(value, Aside) else _inline(value)


def _inline(value: object) -> object:
    match value:
        case Prose():
            return markup.prose(value)
        case Strong():
            return markup.tag("b", value)
        case Verbatim():
            return markup.tag("div", value, style=_VERBATIM)
        case Share():
            box = "display:inline-block;height:10px;vertical-align:middle;border-radius:2px;"
            filled = markup.tag(
                "span", style=f"{box}display:block;width:{value:.1%};background:{palette.BLUE}"
            )
            track = f"{box}width:120px;margin-right:8px;background:rgba(128,128,128,.2)"
            return markup.join([markup.tag("span", filled, style=track), value])
    return value
