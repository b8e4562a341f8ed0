"""An executed lesson as one self-contained page. Formulas become MathML, which browsers draw unaided."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

_WIDGET = "application/vnd.jupyter.widget-view+json"
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LESSON_LINK = re.compile(r"\[([^]]+)\]\((\w+)\.ipynb\)")
_ALREADY_RUN = (
    '<p class="absent">This copy of the course has already been run, with every exercise solved. Players, '
    "predictions and hints work here. To change the code or move a slider, use the notebooks.</p>"
)
_MARKDOWN = MarkdownIt("commonmark").enable("table")
_MARKDOWN.use(
    dollarmath_plugin,
    double_inline=True,
    renderer=lambda formula, how: convert(formula, display="block" if how["display_mode"] else "inline"),
)


class Entry(NamedTuple):
    name: str
    title: str
    file: str


def lesson_page(cells: Sequence[Any], entry: Entry, contents: Sequence[Entry]) -> str:
    addresses = {other.name: other.file for other in contents}
    body = "\n".join(_prose(c.source, addresses) if c.cell_type == "markdown" else _code(c) for c in cells)
    if entry == contents[0]:
        body = _ALREADY_RUN + body
    links = "".join(
        f'<a href="{other.file}"{" aria-current=page" * (other == entry)}>{escape(other.title)}</a>'
        for other in contents
    )
    light, dark = (
        HtmlFormatter(style=name).get_token_style_defs(".highlight") for name in ("xcode", "github-dark")
    )
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    style += f"@media not (prefers-color-scheme:dark){{{''.join(light)}}}"
    style += f"@media (prefers-color-scheme:dark){{{''.join(dark)}}}"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><link rel="icon" href="data:,">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(entry.title)} · collviz</title><style>{style}</style></head>\n"
        f'<body><nav aria-label="Lessons"><b>collviz</b>{links}</nav>\n<main>{body}</main></body></html>\n'
    )


def _prose(text: str, addresses: dict[str, str]) -> str:
    linked = _LESSON_LINK.sub(lambda m: f"[{m[1]}]({addresses[m[2]]})" if m[2] in addresses else m[1], text)
    return f'<div class="prose">{_MARKDOWN.render(linked)}</div>'


def _code(cell: Any) -> str:
    # The call that shows a question says nothing to a reader who cannot run it.
    asks = re.fullmatch(r'lesson\.predict\("\w+"\)', cell.source)
    source = "" if asks else highlight(cell.source, PythonLexer(), HtmlFormatter())
    return f'{source}<div class="output">{"".join(map(_output, cell.outputs))}</div>'


def _output(output: Any) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        return data["text/html"]
    if "image/png" in data:
        return f'<img alt="{escape(data.get("text/plain", ""))}" src="data:image/png;base64,{data["image/png"]}">'
    if _WIDGET in data:
        return '<p class="absent">This control needs the notebook.</p>'
    return f'<pre class="text">{escape(_COLOUR_CODE.sub("", output.get("text") or data.get("text/plain", "")))}</pre>'
