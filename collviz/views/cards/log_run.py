"""One run of a log."""

from collviz.measurements.logs.run import LogRun
from collviz.views.cards import logs
from collviz.views.markup import Markup


def html(run: LogRun) -> Markup:
    return logs.html([run])
