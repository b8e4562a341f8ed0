"""Scorecards as one table, with the lower bounds in its last row."""

from collviz.algorithms.scorecard import FOOTNOTE, HEADER, LEGEND, Scorecard, Scorecards
from collviz.views import markup


def html(result: Scorecard | Scorecards) -> markup.Markup:
    cards = Scorecards([result]) if isinstance(result, Scorecard) else result
    *rows, bound = cards.rows()
    table = markup.table(HEADER, [*rows, [markup.tag("i", cell) for cell in bound]])
    legend = markup.folded("What the columns mean", markup.paragraph(LEGEND, faint=True))
    return markup.card(cards.title, table, markup.paragraph(FOOTNOTE, faint=True), legend, tone="note")
