"""An Algorithm: its idea, cost and source code."""

from collviz.schedule.algorithm import Algorithm
from collviz.views import markup
from collviz.views.markup import Markup


def html(algorithm: Algorithm) -> Markup:
    parts = []
    if about := algorithm.about:
        rows = [("Cost", about.cost.summary), ("Restrictions", about.restrictions), ("Source", about.source)]
        parts += [markup.paragraph(about.idea), markup.table([], rows, align="ll")]
    parts.append(markup.code(algorithm.source.lines))
    return markup.card(algorithm, *parts, tone="note")
