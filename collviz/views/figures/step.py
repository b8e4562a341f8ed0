"""A step across ranks, as a still for a card."""

from __future__ import annotations

import sys
from typing import NamedTuple

from collviz.basics.errors import InputError
from collviz.schedule.job_timeline import JobTimeline
from collviz.training.parallel.estimates import TrainingEstimate
from collviz.views import markup
from collviz.views.markup import Markup
from collviz.views.player.still import inline_picture
from collviz.views.stills.step import step_picture
from collviz.views.storyboard.shapes import Page
from collviz.views.storyboard.step.assembly import assemble_step

_SPANS, _HEIGHT, _CSS_WIDTH = 6000, 380, 860


class StepFigure(NamedTuple):
    page: Page
    caption: str

    def markup(self, alt: str) -> Markup:
        # A browser's Python would spend many seconds loading matplotlib.
        if sys.platform == "emscripten":
            image = Markup(inline_picture(self.page, None))
        else:
            from collviz.views.figures.style import chart_image
            from collviz.views.stills.paint import encoded

            image = chart_image(encoded(self.page, None, "png", scale=1.5), _CSS_WIDTH, alt, dark=False)
        return markup.join([image, markup.paragraph(markup.prose(self.caption), faint=True)])


def step_figure(timeline: JobTimeline, caption: str = "") -> StepFigure | None:
    """None if it is too large to draw."""
    try:
        board = assemble_step(timeline, _HEIGHT)
    except InputError:
        return None
    page = Page(board.plans[0].width, board.plans[0].height, step_picture(board, board.telling))
    return StepFigure(page, f"{caption} `cv.animate` plays it.".strip())


def estimate_figure(estimate: TrainingEstimate) -> StepFigure | None:
    sketch = estimate.sketch(_SPANS)
    return step_figure(sketch, " ".join(sketch.notes))
