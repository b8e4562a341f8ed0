"""A Timeline: a lane for each rank, with the critical path. It is SVG, so it needs no matplotlib."""

from html import escape
from typing import NamedTuple

from collviz.schedule.timeline import Timeline
from collviz.views.markup import Markup
from collviz.views.storyboard.lanes import timeline_lanes
from collviz.views.storyboard.shapes import THEMES, Box, Label, Page, Shape

_WIDTH = 820
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
# Text and rules take the page's colour, so that both themes work.
_OPACITIES = {"ink": 1, "faint": 0.75, "wire": 0.2}


class Drawing(NamedTuple):
    page: Page

    def markup(self, alt: str) -> Markup:
        drawn = "".join(map(_element, self.page.shapes))
        return Markup(
            f'<svg viewBox="0 0 {_WIDTH} {self.page.height}" role="img" aria-label="{escape(alt)}" '
            f'style="display:block;width:100%;max-width:{_WIDTH}px;height:auto;margin:6px 0">{drawn}</svg>'
        )


def lanes_figure(timeline: Timeline) -> Drawing:
    height = 44 + min(max(timeline.schedule.ranks * 20, 40), 208)
    return Drawing(Page(_WIDTH, height, timeline_lanes(timeline, _WIDTH, height).shapes))


def _colour(attribute: str, name: str) -> str:
    if name in _OPACITIES:
        return f'{attribute}="currentColor" opacity="{_OPACITIES[name]}"'
    return f'{attribute}="{THEMES["light"][name]}"'


def _element(shape: Shape) -> str:
    if isinstance(shape, Box):
        size = f'width="{shape.width:.1f}" height="{shape.height:.1f}"'
        return f'<rect x="{shape.x:.1f}" y="{shape.y:.1f}" {size} {_colour("fill", shape.fill)}/>'
    if isinstance(shape, Label):
        place = (
            f'x="{shape.x:.1f}" y="{shape.y + shape.size * 0.36:.1f}" text-anchor="{_ANCHORS[shape.align]}"'
        )
        return f'<text {place} font-size="{shape.size}" {_colour("fill", shape.fill)}>{escape(shape.text)}</text>'
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
    return f'<polyline points="{points}" fill="none" stroke-width="{shape.weight}" {_colour("stroke", shape.stroke)}/>'
