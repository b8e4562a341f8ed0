"""Timed strategies: each one's time against the message size, and the same as a share of the first one's."""

from __future__ import annotations

import numpy as np
from matplotlib.ticker import MaxNLocator

from collviz.inference.bench import StrategyBench
from collviz.inference.strategies import TITLES
from collviz.views.figures import style
from collviz.views.figures.inference import STRATEGY_COLOURS
from collviz.views.figures.style import LIGHT, ShownFigure

_MARKERS = "os^Dv<>P"
_COLOURS = {title: STRATEGY_COLOURS[name] for name, title in TITLES.items()}


def figure(bench: StrategyBench) -> ShownFigure:
    rows = list(bench.by_tokens().values())
    sizes, seconds = [row[0].bytes for row in rows], np.array([[t.seconds for t in row] for row in rows]).T
    names, ratios = (
        [name if len(name) < 15 else f"{name[:13]}…" for name in bench.strategies],
        seconds / seconds[0],
    )
    drawing = style.new_figure(8.4, 3.2)
    times = style.new_axes(drawing, (0.085, 0.16, 0.34, 0.72), title=f"Time ({bench.kind})")
    relative = style.new_axes(drawing, (0.51, 0.16, 0.36, 0.72), title=f"As a multiple of {names[0]}")
    style.set_axis(times, "y", "time", *style.decades(seconds.min(), seconds.max()))
    style.set_axis(relative, "y", "count", 0, style.round_up(1.05 * ratios.max()), log=False)
    relative.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    colours = [
        _COLOURS.get(name) or LIGHT.curve(len(_COLOURS) + i) for i, name in enumerate(bench.strategies)
    ]
    for axes, curves in ((times, seconds), (relative, ratios)):
        style.set_axis(axes, "x", "size", sizes[0] / 1.4, sizes[-1] * 1.4, most=6)
        axes.set_xlabel("size of the message")
        for index, (curve, colour) in enumerate(zip(curves, colours, strict=True)):
            axes.plot(sizes, curve, color=colour, marker=_MARKERS[index % len(_MARKERS)], markersize=4)
    style.EndLabels(relative, len(names)).place(zip(names, ratios[:, -1], colours, strict=True))
    return drawing
