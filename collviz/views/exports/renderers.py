"""The two ways to draw a video's frames."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.views.exports.quality import Quality
from collviz.views.storyboard.shapes import Shape

RENDERERS = {"manim": "manim", "pyav": "PyAV, from matplotlib's frames"}
INSTALL_MANIM = (
    "Install it with `conda install -c conda-forge manim && pip install typst`; or install Pango and Cairo "
    "(Debian: `apt install build-essential pkg-config libpango1.0-dev`), then `pip install 'manim[typst]'`."
)

Painter = Callable[[list[Shape]], np.ndarray]


def require(*modules: str, purpose: str) -> None:
    """`modules` are manim and its companions."""
    for module in modules:
        try:
            import_module(module)
        except (ImportError, OSError) as error:
            absent = isinstance(error, ModuleNotFoundError) and error.name == module
            cause = "is not installed" if absent else f"does not load ({error})"
            raise InputError(f"{purpose} needs {module}, which {cause}. {INSTALL_MANIM}") from None


def choose_renderer(asked: str | None, suffix: str) -> str:
    """Unless one is asked for: manim for MP4 if it loads, and otherwise pyav."""
    if asked not in (None, "auto", *RENDERERS):
        raise unknown_name("renderer", asked, ["auto", *RENDERERS])
    if asked == "pyav" or (asked != "manim" and suffix.lower() != ".mp4"):
        return "pyav"
    try:
        require("manim", purpose="The manim renderer")
    except InputError:
        if asked == "manim":
            raise
        return "pyav"
    return "manim"


def painter(renderer: str, quality: Quality, theme: str) -> Painter:
    """A function from the shapes of a slide to rows of RGB or RGBA bytes."""
    if renderer == "manim":
        from collviz.views.film.canvas import Canvas

        return Canvas(quality.width, quality.height, theme)

    from collviz.views.stills.pages import HEIGHT, WIDTH
    from collviz.views.stills.paint import pixels
    from collviz.views.storyboard.shapes import Page

    # Not every height has a width of exactly 16:9, so the page is drawn a little large and trimmed.
    scale = quality.height / HEIGHT
    width, height = WIDTH + 3 / scale, HEIGHT + 0.01
    return lambda shapes: pixels(Page(width, height, shapes), theme, scale=scale)[:, : quality.width]
