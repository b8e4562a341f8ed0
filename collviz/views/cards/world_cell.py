"""The output of a `%%ranks` cell, by rank."""

from collviz.runtime.cells.cells import CellOutput
from collviz.views import markup
from collviz.views.markup import Markup

_TEXT = (
    "white-space:pre-wrap;font-family:var(--jp-code-font-family,monospace);max-height:24em;overflow-y:auto"
)


def html(output: CellOutput) -> Markup:
    rows = [
        (markup.tag("b", who, style="white-space:nowrap"), markup.tag("div", text, style=_TEXT))
        for who, text in output.groups
    ]
    table = markup.table([], rows, align="ll") if rows else ""
    if output.error:
        error = markup.paragraph(markup.tag("div", output.error, style=f"{_TEXT};font-size:13px"))
        return markup.card("The ranks did not finish", table, error, tone="bad")
    return markup.card("", table)
