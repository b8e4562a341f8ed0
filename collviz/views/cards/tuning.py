"""The tuner's verdict, its curve, the lines to paste, and real DDP if that was run."""

from collviz.training.ddp import advice
from collviz.training.ddp.curve import Tuning
from collviz.views import markup
from collviz.views.cards.profile import notes, warnings
from collviz.views.figures.cap_curve import curve_figure


def html(tuning: Tuning) -> markup.Markup:
    parts = [
        markup.paragraph(advice.findings(tuning)),
        curve_figure(tuning).markup("Modelled step time against the bucket cap"),
        markup.paragraph(advice.basis(tuning), faint=True),
    ]
    if tuning.trials:
        parts += [
            markup.paragraph(markup.tag("b", "Real DDP"), f", on {tuning.trial_setting}"),
            markup.table(advice.TRIAL_HEADER, advice.trial_rows(tuning)),
            markup.paragraph(advice.trial_verdict(tuning)),
        ]
    lines = [text for key, line in tuning.lines.items() for text in (f"# {advice.PASTE_LABELS[key]}", line)]
    details = markup.table(advice.LANDMARK_HEADER, advice.landmark_rows(tuning))
    parts.append(notes(advice.remarks(tuning)))
    if not tuning.obstacle:
        parts += [markup.code(lines), markup.folded("The marked caps in figures", details)]
    card = markup.card(advice.title(tuning), *parts, tone="bad" if tuning.obstacle else "note")
    return markup.join([warnings(tuning.warnings), card])
