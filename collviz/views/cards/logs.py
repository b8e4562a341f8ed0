from collviz.measurements.logs.run import Logs
from collviz.views.card import card
from collviz.views.markup import Markup


def html(logs: Logs) -> Markup:
    return card(logs.report())
