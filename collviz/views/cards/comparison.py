"""One model on several networks."""

from collviz.training.comparison import Comparison
from collviz.views import markup
from collviz.views.cards.profile import notes


def html(comparison: Comparison) -> markup.Markup:
    return markup.card(comparison.title, table(comparison), notes(comparison.notes), tone="note")


def table(comparison: Comparison) -> markup.Markup:
    settings = markup.table([], [(one.network, one.tuning.setting) for one in comparison], align="ll")
    return markup.join(
        [
            markup.table(comparison.HEADER, comparison.rows()),
            markup.folded(
                "What the columns mean, and the topologies assumed",
                markup.paragraph(comparison.legend, faint=True),
                settings,
            ),
        ]
    )
