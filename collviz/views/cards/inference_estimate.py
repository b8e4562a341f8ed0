"""An inference estimate: its picture, what it comes to, and the tables behind it."""

from collviz.inference import report
from collviz.inference.estimates import InferenceEstimate
from collviz.views import markup
from collviz.views.figures.inference import ALT, figure
from collviz.views.markup import Markup


def html(estimate: InferenceEstimate) -> Markup:
    tables: list[Markup] = []
    for phase in () if estimate.obstacle else (estimate.decode, estimate.prefill):
        tables += [
            markup.paragraph(markup.tag("b", report.phase_heading(estimate, phase))),
            markup.table(report.STRATEGY_HEADER, report.strategy_rows(estimate, phase)),
            markup.paragraph(" ".join(report.reasons(phase)), faint=True),
        ]
    degrees = markup.table(report.DEGREE_HEADER, report.degree_rows(estimate))
    return markup.card(
        report.headline(estimate),
        warnings(estimate),
        figure(estimate).markup(ALT),
        findings(estimate),
        markup.folded("The numbers", *tables, markup.paragraph(report.COLUMNS_NOTE, faint=True))
        if tables
        else "",
        markup.folded("By tensor-parallel degree, with the fastest strategies", degrees),
        tone="plain" if estimate.memory and estimate.memory.fits else "bad",
    )


def warnings(estimate: InferenceEstimate) -> Markup:
    return markup.join(markup.paragraph(markup.tag("b", text)) for text in report.warnings(estimate))


def findings(estimate: InferenceEstimate) -> Markup:
    """The words under the picture, here and in the explorer."""
    notes = [*map(str, filter(None, [estimate.crossover])), *report.footnotes(estimate)]
    return markup.join(
        [
            markup.paragraph(report.verdict(estimate)),
            markup.paragraph(report.memory_text(estimate)),
            markup.paragraph(" ".join(notes), faint=True),
        ]
    )
