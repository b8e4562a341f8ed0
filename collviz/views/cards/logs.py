"""The runs of a log: their curves, what was inferred, and what could not be read."""

from collections.abc import Sequence

from collviz.basics.wording import count
from collviz.measurements.logs.run import LogRun
from collviz.measurements.logs.wording import ROW_HEADING, row_cells
from collviz.views import markup
from collviz.views.figures.measurements import MAX_CURVES, runs_figure
from collviz.views.markup import Markup

_MAX_RUNS, _MAX_ROWS, _MAX_PROBLEMS = 40, 300, 20


def html(runs: Sequence[LogRun]) -> Markup:
    parts = []
    if figure := runs_figure(runs):
        parts.append(figure.markup("Measured time and bus bandwidth against size"))
    if len(runs) > MAX_CURVES:
        text = f"The first {MAX_CURVES} runs are drawn, and the first {min(len(runs), _MAX_RUNS)} listed."
        parts.append(markup.paragraph(text, faint=True))
    parts += [_run(run, titled=len(runs) > 1) for run in runs[:_MAX_RUNS]]
    return markup.card(runs[0].label if len(runs) == 1 else count(len(runs), "run"), *parts, tone="note")


def _run(run: LogRun, *, titled: bool) -> Markup:
    parts = [markup.paragraph(markup.tag("b", f"{run.label}. ") if titled else "", run.summary)]
    parts += [markup.paragraph(note, faint=True) for note in run.notes]
    problems = list(run.problems[:_MAX_PROBLEMS])
    if more := len(run.problems) - len(problems):
        problems.append(f"there are {more:,} more, in the run's .problems.")
    parts += [markup.paragraph(markup.tag("b", "⚠ Warning: "), problem) for problem in problems]
    summary = "The rows" if len(run.rows) <= _MAX_ROWS else f"The first {_MAX_ROWS} rows"
    parts.append(markup.folded(summary, markup.table(ROW_HEADING, row_cells(run)[:_MAX_ROWS], align="rrr")))
    return markup.join(parts)
