"""A Fit: residuals, parameters, health, and what the logs leave open."""

from collections.abc import Sequence

from collviz.network.fitting import Fit, wording
from collviz.schedule.wording import count
from collviz.views import markup
from collviz.views.figures.measurements import fit_figure
from collviz.views.markup import Markup, Tone

_TONES: dict[str, Tone] = {"healthy": "good", "unhealthy": "bad", "implausible": "bad"}


def html(fit: Fit) -> Markup:
    sections = wording.sections(fit)
    title, parts = f"Fit to {count(len(fit.curves), 'measured run')}", []
    if fit.health:
        title, reasons = sections.pop(0)
        parts.append(_bullets(reasons))
    if figure := fit_figure(fit):
        parts.append(figure.markup("Measured and modelled time against size, and their ratio"))
        parts.append(markup.table(wording.RESIDUAL_HEADING, wording.residual_rows(fit)))
        parts.append(markup.paragraph(wording.CORRECTION, faint=True))
    parts.append(markup.table(wording.PARAMETER_HEADING, wording.parameter_rows(fit), align="lrrl"))
    for heading, sentences in sections:
        parts += [markup.paragraph(markup.tag("b", heading)), _bullets(sentences)]
    return markup.card(title, *parts, tone=_TONES.get(fit.health.status, "note") if fit.health else "note")


def _bullets(sentences: Sequence[str]) -> Markup:
    return markup.tag(
        "ul", *(markup.tag("li", text) for text in sentences), style="margin:4px 0;padding-left:22px"
    )
