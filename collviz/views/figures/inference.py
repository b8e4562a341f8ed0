"""An inference estimate: bars for decode and prefill under each strategy, above the map of the winner.

The bars carry their own figures and the map's axis is fixed, so that moving a slider never redraws an axis.
"""

from __future__ import annotations

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.text import Text

from collviz.basics.units import format_size, format_time
from collviz.inference.estimates import NO_ROOM, InferenceEstimate
from collviz.inference.phases import PARTS, Phase, title
from collviz.inference.winners import MAP_TOKENS
from collviz.views import palette
from collviz.views.figures import style
from collviz.views.figures.style import FONT_SIZE, ShownFigure, Theme

INCHES = (8.6, 4.8)
STRATEGY_COLOURS = {
    "ring": palette.BLUE,
    "one_shot": palette.ORANGE,
    "two_shot": palette.GREEN,
    "user_buffers": palette.PINK,
    "nvls": palette.SKY,
    "symmetric": palette.COLOURS[6],
    "tree": palette.COLOURS[7],
    "library": palette.BLUE,
}
_LEFT, _MOST_STRATEGIES, _MOST_ROWS = 0.135, 7, 5
# The longest bar takes this share of its panel, which leaves room for its time.
_LONGEST = 0.8
_SMALL = FONT_SIZE - 1.5


def _box(left: float, right: float, middle: float, height: float) -> list[tuple[float, float]]:
    top, bottom = middle - height / 2, middle + height / 2
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _part_colours(theme: Theme) -> list[str]:
    """In the order of PARTS, and then the all-to-all. They differ in lightness as well as in hue."""
    pale, paler = palette.mix(palette.SKY, palette.WHITE, 0.35), theme.wash(palette.GREY, 0.45)
    return [palette.BLUE, pale, paler, palette.GREY, palette.VERMILION, palette.ORANGE]


class _Panel:
    """Axes with one collection of boxes, and a pool of texts that each picture takes from."""

    def __init__(self, axes: Axes, theme: Theme, texts: int) -> None:
        self.axes, self.theme = axes, theme
        axes.grid(False)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        self.boxes = PolyCollection([], edgecolors=theme.background, linewidths=0.6)
        axes.add_collection(self.boxes, autolim=False)
        self._texts = [style.write(axes, 0, 0, "", theme.text, va="center") for _ in range(texts)]
        self.artists: list[Artist] = [self.boxes, *self._texts]

    def clear(self) -> None:
        for text in self._texts:
            text.set_visible(False)

    def say(self, x: float, y: float, words: str, **look: Any) -> Text:
        text = next(text for text in self._texts if not text.get_visible())
        plain = {"ha": "left", "color": self.theme.text, "fontsize": FONT_SIZE, "weight": "normal"}
        text.set(x=x, y=y, text=words, visible=True, **plain | look)
        return text


class _Bars(_Panel):
    def __init__(self, axes: Axes, theme: Theme, *, named: bool) -> None:
        super().__init__(axes, theme, 3 * _MOST_STRATEGIES)
        axes.set(xlim=(0, 1), ylim=(1, 0), xticks=[])
        axes.spines["bottom"].set_visible(False)
        self._named = named

    def show(self, phase: Phase) -> None:
        self.clear()
        pitch, boxes = 1 / max(len(phase.strategies), 5), []
        scale = _LONGEST / max((times.seconds for times in phase.times.values()), default=1)
        for row, name in enumerate(phase.strategies):
            y, times = (row + 0.5) * pitch, phase.times.get(name)
            if self._named:
                self.say(-0.025, y, title(name), ha="right")
            if times is None:
                self.say(0, y, fill(phase.unavailable[name], 54), color=self.theme.faint, fontsize=_SMALL)
                continue
            edges = np.cumsum([0, *(getattr(times, part) for part in phase.parts)]) * scale
            boxes += [_box(edges[i], edges[i + 1], y, 0.7 * pitch) for i in range(len(phase.parts))]
            weight = "bold" if name == phase.best else "normal"
            self.say(edges[-1] + 0.012, y, format_time(times.seconds), weight=weight)
            if edges[-1] - edges[-2] > 0.085:
                share, ink = (times.alltoall, "black") if times.alltoall else (times.allreduce, "white")
                words = f"{share / times.seconds:.0%}"
                self.say(edges[-2:].mean(), y, words, ha="center", color=ink, fontsize=_SMALL)
        self.boxes.set_verts(boxes)

    def refuse(self, heading: str, words: str) -> None:
        """In place of the bars."""
        self.clear()
        self.boxes.set_verts([])
        self.say(
            0, 0.25, heading, color=self.theme.ink(palette.VERMILION), weight="bold", fontsize=FONT_SIZE + 3
        )
        self.say(0, 0.55, words)


class _Map(_Panel):
    def __init__(self, axes: Axes, theme: Theme) -> None:
        super().__init__(axes, theme, _MOST_ROWS * (len(MAP_TOKENS) + 1) + 1)
        axes.set(xlim=(-0.5, len(MAP_TOKENS) - 0.5), ylim=(1, 0))
        axes.set_xticks(range(len(MAP_TOKENS)), [f"{tokens:,}" for tokens in MAP_TOKENS], fontsize=_SMALL)
        axes.set_xlabel("tokens in one pass: the batch in decode, batch × context in prefill")
        look: dict[str, Any] = {"color": theme.text, "markeredgecolor": theme.background, "clip_on": False}
        self.markers = [
            axes.plot([], [], marker, markersize=size, label=f"your {name}", zorder=4, **look)[0]
            for name, marker, size in [("decode", "o", 8), ("prefill", "^", 9)]
        ]
        self.artists += self.markers

    def show(self, estimate: InferenceEstimate) -> None:
        self.clear()
        rows, boxes, colours, last = estimate.winner_map(), [], [], len(MAP_TOKENS) - 1
        pitch = 1 / len(rows)
        for marker in self.markers:
            marker.set_data([], [])
        for index, row in enumerate(rows):
            y, chosen = (index + 0.5) * pitch, row.ranks == estimate.spread.tensor
            label = row.label.replace(", ", "\n")
            self.say(
                -0.65, y, label, ha="right", weight="bold" if chosen else "normal", fontsize=FONT_SIZE - 0.5
            )
            if row.obstacle:
                boxes.append(_box(-0.5, last + 0.5, y, pitch))
                colours.append(self.theme.wash(palette.GREY, 0.15))
                self.say(last / 2, y, row.obstacle, ha="center", color=self.theme.faint)
            for name, start, stop in row.runs():
                boxes.append(_box(start - 0.5, stop + 0.5, y, pitch))
                colours.append(self.theme.wash(STRATEGY_COLOURS[name], 0.45))
                words, size = (
                    (title(name), FONT_SIZE)
                    if stop - start > 1
                    else (fill(title(name), 7, break_long_words=False), _SMALL - 0.5)
                )
                self.say((start + stop) / 2, y - 0.06 * pitch, words, ha="center", fontsize=size)
            if chosen and not row.obstacle:
                for marker, phase in zip(self.markers, (estimate.decode, estimate.prefill), strict=True):
                    marker.set_data([min(np.log2(float(phase.tokens)), last + 0.5)], [y + 0.34 * pitch])
        self.boxes.set_verts(boxes)
        self.boxes.set_facecolor(colours)


class InferenceChart:
    """Built once on a figure of INCHES. `show` changes only its `artists`."""

    def __init__(self, figure: ShownFigure, theme: Theme, titles: dict[str, str] = PARTS) -> None:
        def axes(left: float, bottom: float, width: float, height: float, heading: str) -> Axes:
            return style.new_axes(figure, (left, bottom, width, height), theme, title=heading)

        self._decode = _Bars(
            axes(_LEFT, 0.595, 0.41, 0.34, "Decode: each token (modelled)"), theme, named=True
        )
        self._prefill = _Bars(
            axes(0.575, 0.595, 0.41, 0.34, "Prefill: the first token (modelled)"), theme, named=False
        )
        self._map = _Map(axes(_LEFT, 0.1, 0.85, 0.35, "The fastest strategy (modelled)"), theme)
        colours = _part_colours(theme)[: len(titles)]
        for bars in (self._decode, self._prefill):
            bars.boxes.set_facecolor(colours)
        look: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE - 0.5, "labelcolor": theme.text}
        look |= {"ncols": 6, "handlelength": 1.1, "handletextpad": 0.5, "borderaxespad": 0, "borderpad": 0}
        parts = [
            Patch(color=colour, label=name) for colour, name in zip(colours, titles.values(), strict=True)
        ]
        figure.legend(handles=parts, loc="upper left", bbox_to_anchor=(_LEFT, 0.58), **look)
        figure.legend(handles=self._map.markers, loc="lower right", bbox_to_anchor=(0.985, 0.468), **look)
        self.artists = [
            artist for panel in (self._decode, self._prefill, self._map) for artist in panel.artists
        ]

    def show(self, estimate: InferenceEstimate) -> None:
        if (memory := estimate.memory) and not memory.fits:
            weights, cache, capacity = map(format_size, (memory.weights, memory.kv_cache, memory.capacity))
            held = f"Each GPU would hold {weights} of weights\nand {cache} of KV cache, and has {capacity}."
            self._decode.refuse("Does not fit in memory", held)
            self._prefill.refuse("", fill(NO_ROOM, 50))
        else:
            self._decode.show(estimate.decode)
            self._prefill.show(estimate.prefill)
        self._map.show(estimate)


def figure(estimate: InferenceEstimate) -> ShownFigure:
    drawing = style.new_figure(*INCHES)
    InferenceChart(drawing, style.LIGHT, estimate.decode.parts).show(estimate)
    return drawing
