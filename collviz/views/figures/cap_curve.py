"""Step time against the bucket cap, with its landmarks and any measured points."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from collviz.basics.units import format_time
from collviz.training.ddp.curve import Tuning
from collviz.training.ddp.packing import DEFAULT_CAP_MB, format_cap
from collviz.training.ddp.trials import Trial
from collviz.views import palette
from collviz.views.figures import style

_MARKS = {
    "best": ("*", 13, palette.GREEN),
    "default": ("s", 7, palette.VERMILION),
    "square-root rule": ("^", 7.5, palette.PINK),
    "100 MiB": ("D", 5.5, palette.ORANGE),
}


class CapCurve:
    """The landmarks are named in a column on the right, since on the curve they often lie together."""

    def __init__(
        self, figure: style.ShownFigure, box: tuple[float, float, float, float], theme: style.Theme
    ) -> None:
        self._axes = axes = style.new_axes(figure, box, theme, title="Step time against the cap, modelled")
        axes.set(xscale="log", xlabel="bucket_cap_mb")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_locator(FixedLocator([10.0**power for power in range(-3, 9)]))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda cap, _: format_cap(cap)))
        shade = theme.wash(palette.GREEN, 0.14)
        self._near = PolyCollection(
            [], transform=axes.get_xaxis_transform(), color=shade, linewidth=0, zorder=0.6
        )
        axes.add_collection(self._near, autolim=False)
        # It takes the place of the landmarks' names.
        look: dict[str, Any] = {"transform": axes.transAxes, "va": "top", "weight": "bold", "wrap": True}
        self._refusal = style.write(axes, 1.03, 0.98, "", theme.ink(palette.VERMILION), **look)
        self._curve = axes.plot([], [], color=theme.curve(0), linewidth=2)[0]
        self._floor = axes.axhline(0, color=theme.faint, linewidth=0.9, linestyle=(0, (4, 3)))
        self._floor_label = style.write(
            axes,
            0.01,
            0,
            "without DDP",
            theme.faint,
            transform=axes.get_yaxis_transform(),
            va="bottom",
            fontsize=8,
        )
        self._cursor = axes.axvline(1, color=theme.text, linewidth=0.9, visible=False)
        self._spreads = LineCollection([], colors=theme.text, linewidths=1, zorder=4)
        axes.add_collection(self._spreads, autolim=False)
        ring = {
            "marker": "o",
            "markersize": 5,
            "linestyle": "",
            "color": theme.text,
            "markerfacecolor": theme.background,
        }
        self._measured = axes.plot([], [], zorder=5, **ring)[0]  # type: ignore[arg-type]
        self._measured_default = axes.plot([], [], zorder=5, **ring | {"marker": "s"})[0]  # type: ignore[arg-type]
        self._points, self._texts = {}, {}
        self._advice: list[Artist] = [self._near]
        beside = {"transform": axes.transAxes, "clip_on": False}
        for row, (name, (marker, size, colour)) in enumerate(_MARKS.items()):
            look = {
                "marker": marker,
                "markersize": size,
                "color": colour,
                "markeredgecolor": theme.background,
            }
            self._points[name] = axes.plot([], [], zorder=7 - row / 2, markeredgewidth=0.6, **look)[0]  # type: ignore[arg-type]
            self._advice += axes.plot([1.04], [0.96 - 0.19 * row], **look, **beside)  # type: ignore[arg-type]
            # The default, with its small first bucket, can beat every cap that is given.
            title = "best explicit cap" if name == "best" else name
            label = style.write(
                axes, 1.065, 0.96 - 0.19 * row, title, theme.ink(colour), va="center", weight="bold", **beside
            )
            self._texts[name] = style.write(
                axes, 1.065, 0.88 - 0.19 * row, "", theme.text, va="center", fontsize=8, **beside
            )
            self._advice += [label, self._points[name], self._texts[name]]
        self._advice += axes.plot([1.04], [0.18], marker="s", markersize=9, color=shade, **beside)  # type: ignore[arg-type]
        self._advice.append(
            style.write(
                axes,
                1.065,
                0.18,
                "caps within 2% of the best",
                theme.faint,
                va="center",
                fontsize=8,
                **beside,
            )
        )
        self._key: list[Artist] = [
            axes.plot([1.04], [0.06], **ring, **beside)[0],  # type: ignore[arg-type]
            style.write(
                axes,
                1.065,
                0.1,
                "measured, with quartiles\n(square: the default)",
                theme.text,
                va="top",
                fontsize=8,
                **beside,
            ),
        ]
        self.artists: list[Artist] = [
            self._refusal,
            self._curve,
            self._floor,
            self._floor_label,
            self._cursor,
        ]
        self.artists += [self._spreads, self._measured, self._measured_default, *self._key]
        self.artists += self._advice

    def show(self, tuning: Tuning, trials: Sequence[Trial]) -> None:
        caps, seconds = zip(*tuning.curve, strict=True)
        compute, best = tuning.best_seconds * tuning.efficiency, tuning.best_seconds
        marks = {name: (cap, tuning.seconds(cap)) for name, cap in tuning.landmarks().items()}
        # Tiny caps can be a hundred times slower, which would flatten everything of interest.
        highest = max(
            min(max(seconds), 3 * best), *(time for _, time in marks.values()), *(t.high for t in trials)
        )
        self._axes.set_xlim(caps[0] / 1.3, caps[-1] * 1.3)
        style.set_axis(
            self._axes, "y", "time", *_steady(min([compute, *(t.low for t in trials)]), highest), log=False
        )
        self._curve.set_data(caps, seconds)
        self._floor.set_ydata([compute] * 2)
        self._floor_label.set_y(compute + 0.015 * self._axes.viewLim.height)
        edges = [(low / 1.08, high * 1.08) for low, high in tuning.near_ranges]
        self._near.set_verts([[(low, 0), (low, 1), (high, 1), (high, 0)] for low, high in edges])
        self._refusal.set(text=tuning.headline, visible=bool(tuning.obstacle))
        for artist in self._advice:
            artist.set_visible(not tuning.obstacle)
        for name, (cap, time) in marks.items():
            self._points[name].set_data([_place(cap)], [time])
            shown = f"{format_cap(cap)}: " * (name in ("best", "square-root rule"))
            self._texts[name].set_text(
                f"{shown}{format_time(time)}{f', {time / best - 1:+.1%}' * (name != 'best')}"
            )
        for line, is_default in [(self._measured, False), (self._measured_default, True)]:
            chosen = [trial for trial in trials if (trial.cap_mb is None) == is_default]
            line.set_data([_place(trial.cap_mb) for trial in chosen], [trial.seconds for trial in chosen])
        self._spreads.set_segments([[(_place(t.cap_mb), t.low), (_place(t.cap_mb), t.high)] for t in trials])
        for artist in self._key:
            artist.set_visible(bool(trials))

    def point_at(self, cap_mb: float | None) -> None:
        low, high = self._axes.get_xlim()
        self._cursor.set(xdata=[min(max(_place(cap_mb), low * 1.05), high / 1.05)] * 2, visible=True)


def _place(cap_mb: float | None) -> float:
    return DEFAULT_CAP_MB if cap_mb is None else cap_mb


def _steady(low: float, high: float) -> tuple[float, float]:
    """Round limits that hold both, and stay the same through small changes."""
    unit = style.round_up(max(high - low, 0.02 * high) / 4)
    return max(math.floor(low / unit - 0.1), 0) * unit, math.ceil(high / unit + 0.1) * unit


def curve_figure(tuning: Tuning) -> style.ShownFigure:
    figure = style.new_figure(8.4, 3.1)
    curve = CapCurve(figure, (0.09, 0.16, 0.65, 0.72), style.LIGHT)
    curve.show(tuning, tuning.trials if tuning.trial_setting == tuning.setting else ())
    return figure
