"""One DDP step on its two lanes."""

from collviz.training.ddp.overlap import Step
from collviz.views import markup
from collviz.views.figures.bucket_lanes import step_figure


def html(step: Step) -> markup.Markup:
    return markup.card(step.title, step_figure(step).markup(str(step)), tone="note")
