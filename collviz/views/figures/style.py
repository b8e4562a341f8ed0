"""The look of every matplotlib figure: themes, axes in everyday units, and labels on the curves."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Callable, Iterable
from html import escape
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, replacing
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.views import palette
from collviz.views.markup import Markup

Unit = Literal["size", "time", "bandwidth", "count"]

DPI = 144  # one and a half device pixels to each CSS pixel
FONT_SIZE = 9
_CSS_DPI = 96
_FORMATS: dict[Unit, Callable[[float], str]] = {
    "size": format_size,
    "time": format_time,
    "bandwidth": format_bandwidth,
    "count": lambda number: f"{number:,.10g}",
}
_FOLLOW_THEME = (
    "<style>:is([data-jp-theme-light=false],.vscode-dark) .collviz-chart,"
    "[data-jp-theme-light=true] .collviz-dark-chart{filter:invert(.933) hue-rotate(180deg)}</style>"
)
# Yellow is left out: a thin yellow line cannot be seen on white.
_CURVE_COLOURS = [colour for colour in palette.COLOURS_16 if colour != palette.YELLOW]


class Theme(NamedTuple):
    background: str
    text: str
    faint: str
    grid: str

    def curve(self, index: int) -> str:
        colour = _CURVE_COLOURS[index % len(_CURVE_COLOURS)]
        return palette.mix(colour, palette.WHITE, 0.2) if self is DARK else colour

    def ink(self, colour: str) -> str:
        """A curve's colour with enough contrast for text."""
        return palette.mix(colour, self.text, 0.3)

    def wash(self, colour: str, strength: float = 0.3) -> str:
        """A curve's colour, pale enough for an area with text on it."""
        return palette.mix(self.background, colour, strength)


# The backgrounds are JupyterLab's.
LIGHT = Theme("#ffffff", "#1c2128", "#5f6b7a", "#e6e9ed")
DARK = Theme("#111111", "#e8eaed", "#a3acb9", "#2c3036")


class ShownFigure(Figure):
    """A Figure that a notebook displays without pyplot."""

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=DPI)
        return buffer.getvalue()

    @property
    def css_width(self) -> int:
        return round(self.get_figwidth() * _CSS_DPI)

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        return self.png(), {"width": self.css_width}

    def markup(self, alt: str) -> Markup:
        """An image for a card."""
        return chart_image(
            self.png(), self.css_width, alt, dark=same_color(self.get_facecolor(), DARK.background)
        )

    def save(self, path: PathLike) -> None:
        """Write a PNG, SVG or PDF file."""
        if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"Cannot write {path}: a figure's name must end in .png, .svg or .pdf.")
        with replacing(path) as draft:
            self.savefig(draft, dpi=2 * _CSS_DPI)


def chart_image(png: bytes, width: int, alt: str, *, dark: bool) -> Markup:
    """In the other theme, the page turns the picture's lightness over and keeps its hues."""
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    style = f"width:{width}px;max-width:100%;border-radius:4px;display:block;margin:8px 0"
    kind = "collviz-dark-chart" if dark else "collviz-chart"
    return Markup(f'<img src="{source}" class="{kind}" alt="{escape(alt)}" style="{style}">{_FOLLOW_THEME}')


def new_figure(width: float, height: float, theme: Theme = LIGHT) -> ShownFigure:
    """Sizes are in inches. A notebook has room for a width of about 8.6."""
    figure = ShownFigure((width, height), dpi=DPI, facecolor=theme.background)
    figure.set_layout_engine("none")
    FigureCanvasAgg(figure)
    return figure


def new_axes(
    figure: Figure, box: tuple[float, float, float, float], theme: Theme = LIGHT, *, title: str = ""
) -> Axes:
    """`box` is left, bottom, width and height, as shares of the figure. Fixed margins keep redrawing quick."""
    axes = figure.add_axes(box, facecolor=theme.background, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(theme.faint)
    axes.tick_params(colors=theme.faint, labelsize=FONT_SIZE - 0.5, length=3)
    axes.grid(color=theme.grid, linewidth=0.7)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set(color=theme.faint, fontsize=FONT_SIZE, parse_math=False)
    # A set height spares matplotlib a search for room.
    axes.set_title(
        title, y=1.0, pad=8, color=theme.text, fontsize=FONT_SIZE + 1, weight="bold", x=0, ha="left"
    )
    axes.title.set_parse_math(False)
    return axes


def write(axes: Axes, x: float, y: float, text: str, colour: str, **options: Any) -> Text:
    """Text in which a dollar sign is a dollar sign."""
    return axes.text(x, y, text, **{"color": colour, "fontsize": FONT_SIZE, "parse_math": False, **options})


def set_axis(
    axes: Axes,
    which: Literal["x", "y"],
    unit: Unit,
    low: float,
    high: float,
    *,
    log: bool = True,
    most: int = 7,
) -> None:
    """Set the limits, with at most `most` ticks that read like 1 MiB, 10 µs or 50 GB/s."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    if axis.get_scale() != (scale := "log" if log else "linear"):
        axes.set(**{f"{which}scale": scale})
    axes.set(**{f"{which}lim": (low, high)})
    if log:
        ticks = _log_ticks(unit, low, high, most)
    else:
        binary = 1024.0 ** max(0, math.floor(math.log(high, 1024))) if unit == "size" else 1.0
        locator = MaxNLocator(most - 1, steps=[1, 2, 5, 10], integer=unit == "count")
        ticks = [tick * binary for tick in locator.tick_values(low / binary, high / binary)]
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _FORMATS[unit](value) if value else "0"))


def _log_ticks(unit: Unit, low: float, high: float, most: int) -> list[float]:
    base, strides = (2.0, [1, 2, 5, 10, 20]) if unit in ("size", "count") else (10.0, [1, 2, 3, 6, 12])
    if unit == "count":
        strides = [1, 2, 3, 4, 5, 10]
    powers = range(math.ceil(math.log(low, base) - 1e-9), math.floor(math.log(high, base) + 1e-9) + 1)
    if base == 10 and len(powers) < 3:
        steps = [step * 10.0**power for power in range(powers.start - 1, powers.stop) for step in (1, 2, 5)]
        return [tick for tick in steps if low <= tick <= high]
    stride = next((s for s in strides if sum(power % s == 0 for power in powers) <= most), strides[-1])
    return [base**power for power in powers if power % stride == 0]


def decades(low: float, high: float) -> tuple[float, float]:
    """Limits for a log axis that hold both, and stay the same through small changes."""
    bottom = 10.0 ** math.floor(math.log10(low))
    return bottom, max(10.0 ** math.ceil(math.log10(high)), 10 * bottom)


def round_up(value: float) -> float:
    """A limit for a linear axis that holds `value`, and stays the same through small changes."""
    decade = 10.0 ** math.floor(math.log10(value)) if value > 0 else 1.0
    return next(step * decade for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * decade >= value * (1 - 1e-9))


class EndLabels:
    """Names at the right-hand ends of curves, in place of a legend. They move apart where curves meet."""

    def __init__(self, axes: Axes, count: int, theme: Theme = LIGHT) -> None:
        self._axes, self._theme = axes, theme
        self.texts = [
            write(axes, 1.015, 0, "", theme.text, va="center", transform=axes.transAxes) for _ in range(count)
        ]

    def place(self, labels: Iterable[tuple[str, float, str]]) -> None:
        """Each is a text, its curve's last y and its colour. Call this once the limits are set."""
        axes = self._axes
        to_axes = axes.transData + axes.transAxes.inverted()
        wanted = sorted(
            (to_axes.transform((1, y))[1], text, colour) for text, y, colour in labels if np.isfinite(y)
        )
        gap = 1.25 * FONT_SIZE / 72 * axes.figure.dpi / axes.bbox.height
        heights = spread([min(max(height, 0), 1) for height, *_ in wanted], gap)
        for label in self.texts:
            label.set_text("")
        for label, height, (_, text, colour) in zip(self.texts, heights, wanted, strict=False):
            label.set(y=height, text=text, color=self._theme.ink(colour))


def spread(positions: list[float], gap: float) -> list[float]:
    """Sorted positions from 0 to 1, moved as little as they can be to lie `gap` apart."""
    offsets = gap * np.arange(len(positions))
    runs: list[list[float]] = []
    for value in np.array(positions) - offsets:
        runs.append([value])
        while len(runs) > 1 and np.mean(runs[-2]) > np.mean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    starts = [np.mean(run) for run in runs for _ in run]
    return list(np.clip(starts, 0, 1 - offsets.max(initial=0)) + offsets)
