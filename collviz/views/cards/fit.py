"""A Fit: residuals, parameters, health, and what the logs leave open."""

from collections.abc import Sequence

from collviz.basics.wording import count
from collviz.measurements.fitting import Fit, wording
from collviz.views import markup
from collviz.views.figures.measurements import fit_figure
from collviz.views.markup import Markup, Tone


def html(fit: Fit) -> Markup:
    verdicts, sections = wording.verdicts(fit), wording.sections(fit)
    title, parts = f"Fit to {count(len(fit.curves), 'measured run')}", []
    if verdicts:
        title, reasons = verdicts[0]
        parts += [_bullets(reasons), *_titled(verdicts[1:])]
    if figure := fit_figure(fit):
        parts.append(figure.markup("Measured and modelled time against size, and their ratio"))
        parts.append(markup.table(wording.RESIDUAL_HEADING, wording.residual_rows(fit)))
        parts.append(markup.paragraph(wording.CORRECTION, faint=True))
    parts.append(markup.table(wording.PARAMETER_HEADING, wording.parameter_rows(fit), align="lrrl"))
    tone: Tone = "good" if fit.health and fit.health.status == "healthy" else "note"
    return markup.card(title, *parts, *_titled(sections), tone="bad" if fit.warnings else tone)


def _titled(sections: Sequence[tuple[str, Sequence[str]]]) -> list[Markup]:
    return [
        markup.join([markup.paragraph(markup.tag("b", title)), _bullets(text)]) for title, text in sections
    ]


def _bullets(sentences: Sequence[str]) -> Markup:
    return markup.tag(
        "ul", *(markup.tag("li", text) for text in sentences), style="margin:4px 0;padding-left:22px"
    )
