"""Each strategy's modelled time against the size of the message, with the measured times as points."""

from __future__ import annotations

import numpy as np
from matplotlib.lines import Line2D

from collviz.inference.curves import SIZES, TITLES, StrategyCurves
from collviz.views.figures import style
from collviz.views.figures.inference import STRATEGY_COLOURS
from collviz.views.figures.style import FONT_SIZE, LIGHT, ShownFigure

_COLOURS = STRATEGY_COLOURS | {"nccl": STRATEGY_COLOURS["ring"]}
_MARKERS = {"nccl": "s", "symmetric": "D", "one_shot": "o", "two_shot": "^", "user_buffers": "v"}


def figure(curves: StrategyCurves) -> ShownFigure:
    sizes, points = np.geomspace(SIZES[0], SIZES[-1], 90).round(), curves.points
    lines = {name: curves.seconds(name, sizes) for name in curves.strategies}
    drawing = style.new_figure(8.4, 4.0)
    axes = style.new_axes(drawing, (0.085, 0.125, 0.74, 0.85))
    style.set_axis(axes, "x", "size", sizes[0] / 1.4, sizes[-1], most=10)
    lowest, highest = min(map(np.min, lines.values())), max(map(np.max, lines.values()))
    style.set_axis(axes, "y", "time", style.decades(lowest, highest)[0], 1.3 * highest)
    axes.set_xlabel("size of the message")
    for name, line in lines.items():
        axes.plot(sizes, line, color=_COLOURS[name], linewidth=1.6)
    for name, size, measured, _ in points:
        axes.plot(
            size,
            measured,
            _MARKERS[name],
            color=_COLOURS[name],
            markeredgecolor=LIGHT.text,
            markeredgewidth=0.6,
        )
    key = [Line2D([], [], color=LIGHT.text, linewidth=1.6, label="modelled")]
    key += [Line2D([], [], color=LIGHT.text, linestyle="", marker="o", label="measured")] * bool(points)
    axes.legend(handles=key, loc="upper left", frameon=False, fontsize=FONT_SIZE, labelcolor=LIGHT.text)
    style.EndLabels(axes, len(lines)).place(
        (TITLES[name], line[-1], _COLOURS[name]) for name, line in lines.items()
    )
    return drawing
