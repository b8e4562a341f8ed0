"""An inference estimate: bars for decode and prefill under each strategy, above the map of the winner.

The bars carry their own figures and the map's axis is fixed, so that moving a slider never redraws an axis.
"""

from __future__ import annotations

from textwrap import fill, shorten
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from collviz.basics.units import format_size, format_time
from collviz.inference.estimates import InferenceEstimate
from collviz.inference.experts import ExpertLayer
from collviz.inference.findings import NO_ROOM
from collviz.inference.phases import PARTS, Phase, title
from collviz.inference.winners import MAP_TOKENS
from collviz.views import palette
from collviz.views.figures import style
from collviz.views.figures.style import FONT_SIZE, ShownFigure, Theme

INCHES = (8.6, 4.55)
STRATEGY_COLOURS = {
    "ring": palette.BLUE,
    "one_shot": palette.ORANGE,
    "two_shot": palette.GREEN,
    "user_buffers": palette.PINK,
    "nvls": palette.SKY,
    "symmetric": palette.COLOURS[7],
    "tree": palette.COLOURS_16[10],
    "library": palette.BLUE,
}
_LEFT, _MOST_STRATEGIES, _MOST_ROWS = 0.145, 7, 5
# The longest bar takes this share of its panel, which leaves room for its time.
_LONGEST = 0.78
_SMALL = FONT_SIZE - 1.5


def _box(left: float, right: float, middle: float, height: float) -> list[tuple[float, float]]:
    top, bottom = middle - height / 2, middle + height / 2
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _part_colours(theme: Theme) -> list[str]:
    """In the order of PARTS, and then the all-to-all. They differ in lightness as well as in hue."""
    pale, paler = palette.mix(palette.SKY, palette.WHITE, 0.35), theme.wash(palette.GREY, 0.45)
    return [palette.BLUE, pale, paler, palette.GREY, palette.VERMILION, palette.ORANGE]


def _on_experts(layer: ExpertLayer) -> str:
    """For the room that a single bar leaves."""
    lines = [f"A layer touches about {layer.touched:,.0f} experts."]
    if layer.dispatch:
        lines += [
            f"The busiest GPU has {layer.busiest_visits / layer.visits:,.1f}× the average visits.",
            f"Dispatch takes {format_time(layer.dispatch)}, and combine {format_time(layer.combine)}.",
        ]
    return "\n".join(lines)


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
        super().__init__(axes, theme, 4 * _MOST_STRATEGIES + 1)
        axes.set(xlim=(0, 1), ylim=(1, 0), xticks=[])
        axes.spines["bottom"].set_visible(False)
        self._named = named
        self._whisker = LineCollection([], colors=theme.text, linewidths=1.2, zorder=3)
        axes.add_collection(self._whisker, autolim=False)
        self.artists.append(self._whisker)

    def clear(self) -> None:
        super().clear()
        self._whisker.set_segments([])

    def show(self, phase: Phase, band: tuple[float, float] | None = None) -> None:
        """The engine's fastest strategy carries the `band`. Those that the engine would not use are pale."""
        self.clear()
        pitch, boxes, colours = 1 / max(len(phase.strategies), 5), [], []
        scale = _LONGEST / max([*(times.seconds for times in phase.times.values()), *(band or ())], default=1)
        for row, name in enumerate(phase.strategies):
            y, times = (row + 0.5) * pitch, phase.times.get(name)
            if self._named:
                self.say(-0.025, y, title(name), ha="right")
            if times is None:
                self.say(
                    0,
                    y,
                    fill(phase.unavailable[name], 58),
                    color=self.theme.faint,
                    fontsize=_SMALL - 0.5,
                    linespacing=0.95,
                )
                continue
            edges = np.cumsum([0, *(getattr(times, part) for part in phase.parts)]) * scale
            boxes += [_box(edges[i], edges[i + 1], y, 0.72 * pitch) for i in range(len(phase.parts))]
            unused, end = phase.unused.get(name), edges[-1]
            colours += [
                self.theme.wash(c, 0.3) if unused else c
                for c in _part_colours(self.theme)[: len(phase.parts)]
            ]
            if band and name == phase.best:
                low, end = band[0] * scale, band[1] * scale
                caps = [[(x, y - 0.22 * pitch), (x, y + 0.22 * pitch)] for x in (low, end)]
                self._whisker.set_segments([[(low, y), (end, y)], *caps])
            elif not unused and (width := end - edges[-2]) > 0.085:
                ink = "black" if times.alltoall else "white"
                self.say(end - width / 2, y, f"{width / end:.0%}", ha="center", color=ink, fontsize=_SMALL)
            words, look = format_time(times.seconds), {"weight": "bold" if name == phase.best else "normal"}
            if unused:
                look = {"color": self.theme.faint}
                # The reason goes where there is room: over a long bar, or after a short one.
                self.say(0.012 if end > 0.42 else end + 0.19, y, unused, fontsize=_SMALL)
            self.say(end + 0.012, y, words, **look)
        if len(phase.strategies) == 1 and phase.experts:
            self.say(0, 0.52, _on_experts(phase.experts), color=self.theme.faint, linespacing=1.5)
        self.boxes.set_verts(boxes)
        self.boxes.set_facecolor(colours)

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
            axes(_LEFT, 0.575, 0.41, 0.36, "Decode: each token (modelled)"), theme, named=True
        )
        self._prefill = _Bars(
            axes(0.58, 0.575, 0.41, 0.36, "Prefill: the first token (modelled)"), theme, named=False
        )
        self._map = _Map(axes(_LEFT, 0.105, 0.84, 0.33, "The engine's fastest strategy (modelled)"), theme)
        colours = _part_colours(theme)[: len(titles)]
        look: dict[str, Any] = {"frameon": False, "fontsize": FONT_SIZE - 0.5, "labelcolor": theme.text}
        look |= {
            "ncols": 7,
            "columnspacing": 1.3,
            "handlelength": 1.1,
            "handletextpad": 0.5,
            "borderaxespad": 0,
            "borderpad": 0,
        }
        parts = [
            Patch(color=colour, label=name) for colour, name in zip(colours, titles.values(), strict=True)
        ]
        band = Line2D([], [], color=theme.text, linewidth=1.2, label="likely range")
        figure.legend(handles=[*parts, band], loc="upper left", bbox_to_anchor=(_LEFT, 0.565), **look)
        figure.legend(handles=self._map.markers, loc="lower right", bbox_to_anchor=(0.985, 0.453), **look)
        self.artists = [
            artist for panel in (self._decode, self._prefill, self._map) for artist in panel.artists
        ]

    def show(self, estimate: InferenceEstimate) -> None:
        if (memory := estimate.memory) and not memory.fits:
            needed, capacity = format_size(memory.needed), format_size(memory.capacity)
            held = f"With its weights, KV cache and room to work,\neach GPU would need {needed}, and has {capacity}."
            self._decode.refuse("Does not fit in memory", held)
            self._prefill.refuse("", fill(NO_ROOM, 50))
        else:
            self._decode.show(estimate.decode, estimate.band)
            self._prefill.show(estimate.prefill)
        self._map.show(estimate)
        # The picture fills the screen, so the first warning cannot wait for the words below it.
        warnings = [warning for warning in estimate.warnings if warning not in estimate.model.notes]
        if warnings and not estimate.hindrance:
            first = shorten(warnings[0].split(". ")[0].rstrip(".") + ".", 125, placeholder=" …")
            self._decode.say(
                0, 1.185, first, color=self._decode.theme.ink(palette.VERMILION), fontsize=_SMALL
            )


def figure(estimate: InferenceEstimate) -> ShownFigure:
    drawing = style.new_figure(*INCHES)
    InferenceChart(drawing, style.LIGHT, estimate.decode.parts).show(estimate)
    return drawing
