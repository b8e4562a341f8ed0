"""The wait graph in a notebook's card."""

from __future__ import annotations

from typing import NamedTuple

from collviz.measurements.dumps.result import DumpDiagnosis
from collviz.views.figures.style import chart_image
from collviz.views.markup import Markup
from collviz.views.stills import paint
from collviz.views.stills.waits import wait_page
from collviz.views.storyboard.shapes import Page

_CSS_WIDTH = 880


class _Painted(NamedTuple):
    page: Page

    def markup(self, alt: str) -> Markup:
        return chart_image(paint.encoded(self.page, "light", "png", scale=1.6), _CSS_WIDTH, alt, dark=False)


def wait_figure(diagnosis: DumpDiagnosis) -> _Painted:
    return _Painted(wait_page(diagnosis))
