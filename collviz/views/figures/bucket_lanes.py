"""Gradients packed into buckets, and a DDP step on its two lanes. A bucket has the same colour in both."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array

from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count
from collviz.training.ddp.overlap import Step
from collviz.training.ddp.packing import Buckets
from collviz.training.profiles.profile import Profile
from collviz.views import palette
from collviz.views.figures import style

_COLOURS = 4
_LABELS = 12
_FONT = 8
# Blocks narrower than this many pixels are drawn without a gap, which would hide them.
_GAP_FROM = 4


class Blocks:
    """A row of rectangles. The widest get a label, if one fits."""

    def __init__(
        self, axes: Axes, bottom: float, top: float, theme: style.Theme, *, labels: int = _LABELS, **look: Any
    ) -> None:
        self._axes, self._heights = axes, np.array([bottom, top, top, bottom])
        self._shapes = PolyCollection([], **{"linewidths": 0, **look})
        axes.add_collection(self._shapes, autolim=False)
        self.texts = [
            style.write(
                axes, 0, (bottom + top) / 2, "", theme.text, ha="center", va="center_baseline", fontsize=_FONT
            )
            for _ in range(labels)
        ]
        self.artists: list[Artist] = [self._shapes, *self.texts]

    def show(self, spans: Any, colours: Any, labels: Iterable[Sequence[str]] = ()) -> None:
        """`spans` has a start and an end for each block, and `labels` has texts for each, the longest first."""
        spans = np.array(spans, float).reshape(-1, 2)
        scale = self._axes.bbox.width / self._axes.viewLim.width
        pixels = (spans[:, 1] - spans[:, 0]) * scale
        edges = spans[:, [0, 0, 1, 1]] - np.outer(pixels >= _GAP_FROM, [0, 0, 1, 1]) / scale
        self._shapes.set_verts(np.stack(np.broadcast_arrays(edges, self._heights), axis=-1))  # type: ignore[arg-type]
        self._shapes.set_facecolor(colours)
        room = pixels / (0.6 * _FONT * style.DPI / 72) - 0.7
        fitting = [
            (-letters, centre, text)
            for letters, centre, texts in zip(room, spans.mean(axis=1), labels, strict=False)
            if (text := next((text for text in texts if len(text) <= letters), None))
        ]
        for label in self.texts:
            label.set_visible(False)
        for label, (_, centre, text) in zip(self.texts, sorted(fitting), strict=False):
            label.set(x=centre, text=text, visible=True)


def bucket_colours(theme: style.Theme, numbers: Any, strength: float) -> np.ndarray:
    shades = to_rgba_array([theme.wash(theme.curve(index), strength) for index in range(_COLOURS)])
    return shades[np.asarray(numbers, int) % _COLOURS]


def _rows(axes: Axes, names: list[str], theme: style.Theme) -> None:
    axes.set_ylim(-0.05, 2)
    axes.set_yticks([1.5, 0.5], names, color=theme.text)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(False)


def _limit(seconds: float) -> float:
    """A little more, in steps of a quarter, so that the axis stays the same through small changes."""
    return float(1.25 ** np.ceil(np.log(seconds * 1.005) / np.log(1.25)))


def _short_names(name: str) -> list[str]:
    stem = name.removesuffix(".weight")
    words = (name if stem.isdigit() else stem).split(".")
    endings = [
        ".".join(words[first:]) for first in range(len(words)) if not (first and words[first].isdigit())
    ]
    return [ending for ending in endings if ending != "weight"]


class Packing:
    """Every gradient as wide as its bytes, over the bucket that it goes into."""

    TITLE = "Gradients packed into buckets, in launch order"

    def __init__(
        self, figure: style.ShownFigure, box: tuple[float, float, float, float], theme: style.Theme
    ) -> None:
        self._axes = axes = style.new_axes(figure, box, theme, title=self.TITLE)
        _rows(axes, ["gradients", "buckets"], theme)
        self._theme, self._tensors = theme, Blocks(axes, 1.03, 1.97, theme, labels=4)
        self._buckets = Blocks(axes, 0.03, 0.97, theme)
        self._total = style.write(axes, 1, 1.14, "", theme.faint, transform=axes.transAxes, ha="right")
        self.artists = [*self._tensors.artists, *self._buckets.artists, self._total]

    def show(self, profile: Profile, layout: Sequence[Sequence[int]]) -> None:
        tensors = [profile.parameters[place] for members in layout for place in members]
        edges, counts = np.cumsum([0, *(p.bytes for p in tensors)]), list(map(len, layout))
        style.set_axis(self._axes, "x", "size", 0, profile.bytes, log=False)
        colours = bucket_colours(self._theme, np.repeat(range(len(layout)), counts), 0.25)
        names = [_short_names(p.name) if p.bytes > profile.bytes / 12 else [] for p in tensors]
        self._tensors.show(np.c_[edges[:-1], edges[1:]], colours, names)
        ends = edges[np.cumsum([0, *counts])]
        sizes = [[format_size(size)] for size in np.diff(ends)]
        self._buckets.show(
            np.c_[ends[:-1], ends[1:]], bucket_colours(self._theme, range(len(layout)), 0.6), sizes
        )
        self._total.set_text(f"{count(len(tensors), 'tensor')} in {count(len(layout), 'bucket')}")


class Lanes:
    """The device above the network, with the time that the device only waits hatched."""

    def __init__(
        self,
        figure: style.ShownFigure,
        box: tuple[float, float, float, float],
        theme: style.Theme,
        title: str = "One step, modelled",
    ) -> None:
        self._axes = axes = style.new_axes(figure, box, theme, title=title)
        _rows(axes, ["compute", "network"], theme)
        self._theme = theme
        self._other, self._backward = (
            Blocks(axes, 1.08, 1.92, theme, labels=3),
            Blocks(axes, 1.08, 1.92, theme, labels=0),
        )
        hatch = theme.wash(palette.VERMILION, 0.55)
        self._waits = Blocks(axes, 1.08, 1.92, theme, labels=1, hatch="/////", edgecolors=hatch, zorder=0.9)
        self._network = Blocks(axes, 0.08, 0.92, theme, labels=0)
        centred = {"ha": "center", "va": "center_baseline", "fontsize": _FONT}
        self._words = [style.write(axes, 0, 1.5, "backward", theme.text, **centred)]
        self._words.append(style.write(axes, 0, 0.5, "allreduces ", theme.faint, **centred | {"ha": "right"}))
        for word in (self._words[0], *self._waits.texts):
            word.set_bbox(
                {"boxstyle": "round,pad=0.2", "color": theme.background, "alpha": 0.85, "linewidth": 0}
            )
        self._total = style.write(axes, 1, 1.14, "", theme.text, transform=axes.transAxes, ha="right")
        self._end = axes.axvline(0, color=theme.text, linewidth=0.9)
        rows = self._other, self._backward, self._waits, self._network
        self.artists = [
            *(artist for row in rows for artist in row.artists),
            *self._words,
            self._total,
            self._end,
        ]

    def show(self, step: Step, longest: float) -> None:
        theme, limit = self._theme, _limit(longest)
        style.set_axis(self._axes, "x", "time", 0, limit, log=False)
        update = step.seconds - step.optimiser
        gaps = np.reshape([step.backward_end, *np.ravel(step.waits), update], (-1, 2))
        first = ["earlier batches, then forward", "earlier batches"] if step.accumulation > 1 else ["forward"]
        labels = [first, *[["copy back", "copy"]] * len(gaps), ["optimiser", "Adam"]]
        others = [(0, step.backward_start), *gaps, (update, step.seconds)]
        self._other.show(others, theme.wash(palette.GREY, 0.3), labels)
        # Neighbouring layers of one bucket make one block, as they do on the network.
        owners = np.array([layer.bucket for layer in step.layers])
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        edges = [*(step.layers[first].start for first in firsts), step.backward_end]
        self._backward.show(np.c_[edges[:-1], edges[1:]], bucket_colours(theme, owners[firsts], 0.25))
        # Hatching is slow, so one hatched block lies under the copies that interrupt the wait.
        waiting = [(step.waits[0][0], step.waits[-1][1])] if step.waits else []
        self._waits.show(waiting, theme.wash(palette.VERMILION, 0.12), [["exposed"]])
        spans = [(bucket.start, bucket.end) for bucket in step.buckets]
        self._network.show(spans, bucket_colours(theme, range(len(spans)), 0.6))
        backward, allreduces = self._words
        backward.set(
            x=(step.backward_start + step.backward_end) / 2,
            visible=step.backward_end - step.backward_start > 0.08 * limit,
        )
        allreduces.set(x=spans[0][0], visible=spans[0][0] > 0.1 * limit)
        self._end.set_xdata([step.seconds] * 2)
        self._total.set_text(
            f"{format_time(step.seconds)} = {format_time(step.compute)} computing + "
            f"{format_time(step.exposed)} exposed (hatched) + {format_time(step.overhead)} overhead"
        )


def packing_figure(buckets: Buckets) -> style.ShownFigure:
    figure = style.new_figure(8.4, 1.35)
    Packing(figure, (0.09, 0.22, 0.87, 0.52), style.LIGHT).show(buckets.profile, buckets.layout)
    return figure


def step_figure(step: Step) -> style.ShownFigure:
    figure = style.new_figure(8.4, 1.45)
    Lanes(figure, (0.09, 0.2, 0.87, 0.55), style.LIGHT).show(step, step.seconds)
    return figure


def readiness_figure(profile: Profile) -> style.ShownFigure:
    """Bytes that are ready, through backward. Whatever rises at the very end cannot be hidden."""
    figure, theme = style.new_figure(8.4, 2.3), style.LIGHT
    axes = style.new_axes(figure, (0.1, 0.22, 0.86, 0.62), title=f"Gradients that are ready, {profile.kind}")
    used = [p for p in profile.parameters if p.ready is not None]
    times, sizes = (
        np.array([0, *(p.ready for p in used), profile.backward]),
        np.cumsum([0, *(p.bytes for p in used), 0]),
    )
    axes.fill_between(times, sizes, step="post", color=theme.wash(palette.BLUE, 0.15), linewidth=0)
    axes.step(times, sizes, where="post", color=palette.BLUE, linewidth=1.6)
    style.set_axis(axes, "x", "time", 0, profile.backward * 1.01, log=False)
    style.set_axis(axes, "y", "size", 0, sizes[-1] * 1.08 or 1, log=False, most=5)
    axes.set_xlabel("time since backward began")
    return figure
