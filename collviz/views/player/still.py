"""The one picture that stands for a player where it cannot run."""

from __future__ import annotations

import base64
import io
import sys
from html import escape

from collviz.views.stills import pages
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race, Story
from collviz.views.storyboard.shapes import Box, Label, Page, Shape, theme_named
from collviz.views.storyboard.step.model import StepBoard
from collviz.views.storyboard.view import View

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_LARGEST_SVG = 40_000


def still(story: Story, view: View) -> Page:
    """The step at which the player opens, or the first if it opens at the start."""
    if isinstance(story, StepBoard | Flipbook):
        return pages.slide(story, story.telling, view)
    if isinstance(story, Race) or view.clock:
        return pages.slide(story, pages.duration(story, view), view)
    return pages.slide(story, view.opening_step(story) or min(story.last, int(view.step is None)), view)


def inline_picture(page: Page, theme: str | None) -> str:
    """A crowded picture is far smaller as pixels than as shapes."""
    svg = inline_svg(page, theme)
    if len(svg) <= _LARGEST_SVG or sys.platform == "emscripten":
        return svg
    from PIL import Image

    from collviz.views.stills.paint import pixels

    Image.fromarray(pixels(page, theme, scale=0.75)).save(webp := io.BytesIO(), "webp", quality=40)
    source = f"data:image/webp;base64,{base64.b64encode(webp.getvalue()).decode()}"
    return f'<img src="{source}" alt="A still of the player" style="max-height:85vh;width:100%;object-fit:contain">'


def inline_svg(page: Page, theme: str | None) -> str:
    """Without matplotlib, which takes a browser's Python many seconds to load."""
    colours = theme_named(theme or "light") | {"": "none"}
    style = f"background:{colours['paper']};font-family:DejaVu Sans,sans-serif;max-height:85vh;width:100%"
    shapes = "".join(_element(shape, colours) for shape in page.shapes)
    return f'<svg viewBox="0 0 {page.width} {page.height}" role="img" style="{style}">{shapes}</svg>'


def _element(shape: Shape, colours: dict[str, str]) -> str:
    look = f'fill="{colours[shape.fill]}"' + f' opacity="{1 - shape.fade:.2f}"' * bool(shape.fade)
    if isinstance(shape, Label):
        look += f' font-size="{shape.size:.3g}" text-anchor="{_ANCHORS[shape.align]}"'
        look += ' font-weight="bold"' * shape.bold
        return f'<text x="{shape.x:.4g}" y="{shape.y:.4g}" dy=".365em" {look}>{escape(shape.text)}</text>'
    if shape.stroke:
        look += f' stroke="{colours[shape.stroke]}" stroke-width="{shape.weight:.2g}"'
        look += ' stroke-dasharray="4 3"' * shape.dashed
    if isinstance(shape, Box):
        place = f'x="{shape.x:.4g}" y="{shape.y:.4g}" width="{shape.width:.4g}" height="{shape.height:.4g}"'
        look += f' rx="{shape.radius:.3g}"' * bool(shape.radius)
        return f"<rect {place} {look}/>"
    points = " ".join(f"{x:.4g},{y:.4g}" for x, y in shape.points)
    return f'<{"polygon" if shape.fill else "polyline"} points="{points}" {look}/>'
