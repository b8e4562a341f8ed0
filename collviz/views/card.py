"""A Report as a card in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from collviz.basics.report import (
    Aside,
    Bullets,
    Code,
    Folded,
    Part,
    Picture,
    Prose,
    Report,
    Share,
    Strong,
    Table,
    Verbatim,
)
from collviz.views import markup, palette
from collviz.views.markup import Markup

_VERBATIM = (
    "white-space:pre-wrap;font-family:var(--jp-code-font-family,monospace);max-height:24em;overflow-y:auto"
)


def card(report: Report) -> Markup:
    """The first warning takes the headline's place at the top."""
    if not (warnings := list(filter(None, report.warnings))):
        return markup.card(report.headline, body(report.parts), tone=report.tone)
    first, *rest = warnings
    sign = "" if report.tone == "bad" else "⚠ "
    parts = [*(f"⚠ {warning}" for warning in rest), Strong(report.headline), *report.parts]
    return markup.card(sign + first, body(parts), tone="bad" if report.tone == "bad" else "note")


def body(parts: Sequence[Part]) -> Markup:
    return markup.join(map(_part, filter(None, parts)))


def _part(part: Part) -> Markup:
    match part:
        case Table():
            rows = ([_inline(cell) for cell in row] for row in part.rows)
            return markup.table(part.header, rows, align=part.align)
        case Bullets():
            items = (markup.tag("li", _inline(sentence)) for sentence in part.sentences)
            return markup.tag("ul", *items, style="margin:4px 0;padding-left:22px")
        case Code():
            return markup.code(part.lines, first_line=part.first_line, marked=part.marked)
        case Folded():
            return markup.folded(part.summary, body(part.parts))
        case Picture():
            module, _, function = part.drawer.partition(".")
            # A drawer returns None where a picture would say less than the numbers.
            figure = getattr(import_module(f"collviz.views.figures.{module}"), function)(part.subject)
            if figure is None:
                return body(part.numbers)
            return markup.join(
                [figure.markup(part.alt), body([Folded("The numbers", part.numbers)] * bool(part.numbers))]
            )
    return markup.paragraph(_inline(part), faint=isinstance(part, Aside))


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
