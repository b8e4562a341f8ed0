"""A library's choice of algorithm, with its reason."""

from collviz.algorithms.selection import Choice
from collviz.views import markup


def html(choice: Choice) -> markup.Markup:
    return markup.card(choice.headline, markup.paragraph(choice.reason), tone="note")
