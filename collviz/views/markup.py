"""HTML for results in notebooks. Text is escaped unless it is already `Markup`.

Styles are inline, so that they survive untrusted notebooks and static pages. Colours are JupyterLab's own
where there are any, and translucent otherwise, so both themes work.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from html import escape

from collviz.basics.report import MARKS, Tone

_ACCENTS = {"good": "#009E73", "bad": "#D55E00", "warning": "#E69F00", "note": "#0072B2", "plain": "#8892a0"}
_RULE = "1px solid rgba(128,128,128,.3)"
_MONO = "font-family:var(--jp-code-font-family,ui-monospace,monospace);font-size:13px"
_INLINE = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*")


class Markup(str):
    """A string that is already HTML."""


def join(parts: Iterable[object]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else escape(str(part)) for part in parts))


def tag(name: str, *children: object, style: str = "") -> Markup:
    attribute = f' style="{escape(style)}"' if style else ""
    return Markup(f"<{name}{attribute}>{join(children)}</{name}>")


def prose(text: str) -> Markup:
    """Text in which `backticks` mark code and **stars** mark emphasis."""
    parts = _INLINE.split(text)
    pieces: list[object] = [parts[0]]
    for code, bold, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        style = f"{_MONO};background:rgba(128,128,128,.14);padding:1px 4px;border-radius:3px"
        pieces += [tag("code", code, style=style) if code else tag("b", bold), rest]
    return join(pieces)


def paragraph(*children: object, faint: bool = False) -> Markup:
    return tag("div", *children, style="margin:6px 0" + (";opacity:.75;font-size:13px" if faint else ""))


def code(lines: Sequence[str], *, first_line: int | None = None, marked: int | None = None) -> Markup:
    """A block of code, numbered from `first_line` if given, with line `marked` picked out."""
    rows = []
    for number, line in enumerate(lines, first_line or 1):
        gutter = f"{'▶' if number == marked else ' '}{number:>3}  " if first_line else ""
        mark = "background:rgba(213,94,0,.18);font-weight:600" if number == marked else ""
        rows.append(
            tag("div", tag("span", gutter, style="opacity:.6"), line or " ", style=f"padding:0 10px;{mark}")
        )
    style = f"{_MONO};white-space:pre;overflow-x:auto;margin:8px 0;padding:6px 0;line-height:1.45"
    return tag("div", *rows, style=f"{style};background:rgba(128,128,128,.09);border-radius:4px")


def table(header: Sequence[object], rows: Iterable[Sequence[object]], *, align: str = "") -> Markup:
    """`align` has an l or r for each column; by default the first is left and the rest are right."""

    def row(cells: Sequence[object], name: str) -> Markup:
        sides = [
            "left" if side == "l" else "right;white-space:nowrap"
            for side in align or "l".ljust(len(cells), "r")
        ]
        style = f"padding:4px 9px;border-bottom:{_RULE};vertical-align:top;max-width:none;text-align:"
        drawn = (tag(name, cell, style=style + side) for cell, side in zip(cells, sides, strict=True))
        return tag("tr", *drawn, style="background:none")

    head = tag("thead", row(header, "th")) if header else ""
    body = tag("tbody", *(row(cells, "td") for cells in rows))
    style = "border-collapse:collapse;margin:6px 0;font-size:13.5px;table-layout:auto;color:inherit"
    return tag("div", tag("table", head, body, style=style), style="overflow-x:auto")


def folded(summary: str, *children: object) -> Markup:
    return tag("details", tag("summary", summary, style="cursor:pointer"), *children, style="margin:6px 0")


def card(title: object, *children: object, tone: Tone = "plain") -> Markup:
    accent = _ACCENTS[tone]
    mark = tag("span", MARKS[tone], style=f"color:{accent}")
    heading = tag("div", mark, title, style="font-weight:600;font-size:15px") if title else ""
    style = (
        f"border-left:4px solid {accent};background:{accent}12;border-radius:4px;padding:10px 14px;margin:4px 0;"
        "max-width:920px;box-sizing:border-box;line-height:1.5;font-size:14px;overflow-wrap:break-word;"
        "font-family:var(--jp-content-font-family,system-ui,sans-serif)"
    )
    # The classes keep MathJax from reading two dollar signs in a user's text as a formula.
    opening = f'<div class="collviz-card tex2jax_ignore mathjax_ignore" style="{style}">'
    return Markup(f"{opening}{join([heading, *children])}</div>")
