"""An executed lesson as one self-contained page. Formulas become MathML, which browsers draw unaided."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from collviz.course.pages import write_page
from collviz.course.site.spoilers import Spoils, spoilers

_WIDGET = "application/vnd.jupyter.widget-view+json"
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LESSON_LINK = re.compile(r"\[([^]]+)\]\((\w+)\.ipynb\)")
_FOLDS = {
    "prediction": "What happens, and why. Answer the question above to unfold it",
    "exercise": "The result with the exercise solved. It may give the solution away",
}
_MARKDOWN = MarkdownIt("commonmark").enable("table")
_MARKDOWN.use(
    dollarmath_plugin,
    double_inline=True,
    renderer=lambda formula, how: convert(formula, display="block" if how["display_mode"] else "inline"),
)


class Entry(NamedTuple):
    name: str
    title: str
    question: str

    @property
    def file(self) -> str:
        return f"{self.name}.html"


def lesson_body(cells: Sequence[Any]) -> str:
    parts, predicted = [""], False
    for cell, spoils in zip(cells, spoilers(cells), strict=True):
        if cell.cell_type != "markdown":
            parts.append(_code(cell, spoils))
        elif predicted:
            # The prose below a result tells what happened, so it shares the fold as far as its first heading.
            told, *rest = re.split(r"(?m)^(?=#{1,3} )", cell.source, maxsplit=1)
            parts[-1] = f"{parts[-1].removesuffix('</details>')}{_prose(told)}</details>"
            parts += map(_prose, rest)
        else:
            parts.append(_prose(cell.source))
        predicted = spoils == "prediction" and bool(cell.outputs)
    return "\n".join(parts)


def write_site_page(path: Path, title: str, body: str) -> None:
    """The navigation is left empty, and links to other lessons lead nowhere, until `link_pages`."""
    light, dark = (
        HtmlFormatter(style=name).get_token_style_defs(".highlight") for name in ("xcode", "github-dark")
    )
    style, script = (
        files(__package__).joinpath(f"page.{end}").read_text(encoding="utf-8") for end in ("css", "js")
    )
    style += f"@media not (prefers-color-scheme:dark){{{''.join(light)}}}"
    style += f"@media (prefers-color-scheme:dark){{{''.join(dark)}}}"
    content = f'<nav aria-label="Lessons"></nav>\n<main>{body}</main><script type="module">{script}</script>'
    write_page(path, f"{title} · collviz", style, content)


def _prose(text: str) -> str:
    linked = _LESSON_LINK.sub(r'<a data-lesson="\2">\1</a>', text)
    return f'<div class="prose">{_MARKDOWN.render(linked)}</div>'


def _code(cell: Any, spoils: Spoils) -> str:
    # The call that shows a question says nothing to a reader who cannot run it.
    asks = re.fullmatch(r'lesson\.predict\("\w+"\)', cell.source)
    source = "" if asks else highlight(cell.source, PythonLexer(), HtmlFormatter())
    hints = "".join(_output(each) for each in cell.outputs if each.get("metadata", {}).get("hints"))
    shown = "".join(_output(each) for each in cell.outputs if not each.get("metadata", {}).get("hints"))
    if spoils and shown:
        fold = f'<details class="output spoils-{spoils}"><summary>{_FOLDS[spoils]}</summary>{shown}</details>'
        return source + hints + fold
    return (
        f'{source}<div class="output{" question" * ("lesson.predict(" in cell.source)}">{hints}{shown}</div>'
    )


def _output(output: Any) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        return data["text/html"]
    if "image/png" in data:
        return f'<img alt="{escape(data.get("text/plain", ""))}" src="data:image/png;base64,{data["image/png"]}">'
    if _WIDGET in data:
        return '<p class="absent">This control needs the notebook.</p>'
    return f'<pre class="text">{escape(_COLOUR_CODE.sub("", output.get("text") or data.get("text/plain", "")))}</pre>'
