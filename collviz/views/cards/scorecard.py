"""Scorecards as one table, with the lower bounds in its last row."""

from collviz.algorithms.scorecard import FOOTNOTE, HEADER, LEGEND, Scorecard, Scorecards
from collviz.views import markup


def html(result: Scorecard | Scorecards) -> markup.Markup:
    cards = Scorecards([result]) if isinstance(result, Scorecard) else result
    *rows, bound = cards.rows()
    table = markup.table(HEADER, [*rows, [markup.tag("i", cell) for cell in bound]])
    legend = markup.folded("What the columns mean", markup.paragraph(LEGEND, faint=True))
    warning = [markup.paragraph(markup.tag("b", cards.warning))] if cards.warning else []
    footnote = markup.paragraph(FOOTNOTE, faint=True)
    return markup.card(cards.title, *warning, table, footnote, legend, tone="bad" if warning else "note")
