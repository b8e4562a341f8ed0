"""One model on several networks."""

from collviz.training.ddp.comparison import Comparison
from collviz.views import markup
from collviz.views.cards.profile import notes, warnings


def html(comparison: Comparison) -> markup.Markup:
    card = markup.card(comparison.title, table(comparison), notes(comparison.remarks), tone="note")
    return markup.join([warnings(comparison.warnings), card])


def table(comparison: Comparison) -> markup.Markup:
    settings = markup.table([], comparison.settings(), align="ll")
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
