"""Where a traced job's time went, as a bar for each rank."""

from __future__ import annotations

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from collviz.basics.units import format_time
from collviz.measurements.traces.breakdown import Breakdown
from collviz.measurements.traces.result import TraceDiagnosis
from collviz.views import palette
from collviz.views.figures.style import (
    FONT_SIZE,
    LIGHT,
    ShownFigure,
    Theme,
    new_axes,
    new_figure,
    set_axis,
    write,
)

_LABELLED_RANKS = 16


def _parts(rank: Breakdown) -> list[float]:
    """Seconds in a mean step, in the order of the legend."""
    rows = [
        (
            r.compute - r.overlapped,
            r.overlapped,
            r.exposed - (r.waiting or 0),
            r.waiting or 0,
            r.copies,
            r.idle,
        )
        for r in rank.steps or [rank]
    ]
    return list(np.mean(rows, axis=0))


def breakdown_figure(diagnosis: TraceDiagnosis, theme: Theme = LIGHT) -> ShownFigure:
    ranks = diagnosis.ranks
    told_apart = any(rank.waiting is not None for rank in ranks)
    looks = [
        ("compute", palette.BLUE, "", palette.WHITE),
        ("compute, hiding communication", palette.SKY, "", LIGHT.text),
        ("exposed transfer" if told_apart else "exposed communication", palette.ORANGE, "", LIGHT.text),
        ("waiting for a late rank", theme.wash(palette.VERMILION, 0.22), "////", theme.text),
        ("copies", palette.GREEN, "", palette.WHITE),
        ("idle", theme.wash(palette.GREY, 0.25), "", theme.text),
    ]
    seconds = np.array([_parts(rank) for rank in ranks])
    lefts, totals = np.cumsum(seconds, axis=1) - seconds, seconds.sum(axis=1)
    longest, few = max(totals.max(), 1e-9), len(ranks) <= _LABELLED_RANKS
    bars = min(max(0.27 * len(ranks), 0.38 * min(len(ranks), 4)), 3.6)
    height = bars + 0.9
    figure = new_figure(8.6, height, theme)
    axes = new_axes(figure, (0.085, 0.5 / height, 0.8, bars / height), theme)
    rows, legend = np.arange(len(ranks)), []
    for (name, colour, hatch, ink), widths, left in zip(looks, seconds.T, lefts.T, strict=True):
        if widths.max() < 0.002 * longest:
            continue
        style = {"facecolor": colour, "hatch": hatch, "edgecolor": palette.VERMILION, "linewidth": 0}
        axes.barh(rows, widths, 0.74 if few else 1.0, left, **style)  # type: ignore[arg-type]
        legend.append(Patch(label=name, **style))  # type: ignore[arg-type]
        for row in rows[widths > 0.075 * longest] if few else ():
            plate = {"facecolor": colour, "linewidth": 0, "boxstyle": "round,pad=0.18"}
            middle, text = left[row] + widths[row] / 2, format_time(widths[row])
            write(axes, middle, row, text, ink, ha="center", va="center", fontsize=FONT_SIZE - 1, bbox=plate)
    for row, rank in enumerate(ranks):
        if rank.rank in diagnosis.stragglers:
            colour, label = theme.ink(palette.VERMILION), "◀ straggler" if few else f"◀ rank {rank.rank}"
            write(axes, totals[row] + longest / 120, row, label, colour, va="center", weight="bold")
    ticks = (
        rows if few else [int(t) for t in MaxNLocator(8, integer=True).tick_values(0, rows[-1]) if t in rows]
    )
    axes.set_yticks(ticks, [f"rank {ranks[row].rank}" for row in ticks], color=theme.text)
    axes.set_ylim(len(ranks) - 0.45, -0.55)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    axes.spines["left"].set_visible(False)
    set_axis(axes, "x", "time", 0, longest * 1.005, log=False, most=9)
    axes.set_xlabel(
        f"measured time in {'a mean step' if ranks[0].steps else 'the whole trace'}, summed by kind"
    )
    axes.legend(
        handles=legend,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=len(legend),
        frameon=False,
        fontsize=FONT_SIZE - 0.5,
        labelcolor=theme.text,
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=1.2,
        borderpad=0,
    )
    return figure
