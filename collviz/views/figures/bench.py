"""A Benchmark: time and bus bandwidth against size, one curve for each algorithm."""

from __future__ import annotations

from collviz.runtime.benchmarks.bench import Benchmark
from collviz.views.figures import style
from collviz.views.figures.style import LIGHT, ShownFigure

_MARKERS = "os^Dv<>P"
_LONGEST_LABEL = 24


def figure(result: Benchmark) -> ShownFigure:
    rows = sorted((row for row in result.rows if row.bytes), key=lambda row: row.bytes) or list(result.rows)
    names = list(dict.fromkeys(row.algorithm for row in result.rows))
    one_collective = len({row.collective for row in rows}) == 1
    drawing = style.new_figure(8.4, 5.2)
    time = style.new_axes(drawing, (0.1, 0.57, 0.68, 0.36), title=f"Time of one call ({result.kind})")
    rate = style.new_axes(drawing, (0.1, 0.09, 0.68, 0.34), title="Bus bandwidth")
    sizes, seconds = [max(row.bytes, 1) for row in rows], [row.seconds for row in rows]
    style.set_axis(time, "y", "time", *style.decades(min(seconds), max(seconds)))
    top = style.round_up(1.05 * max(row.busbw for row in rows)) if rows[-1].busbw else 1
    style.set_axis(rate, "y", "bandwidth", 0, top, log=False, most=6)
    rate.set_xlabel("size of the vector")
    for axes, field in ((time, "seconds"), (rate, "busbw")):
        style.set_axis(axes, "x", "size", sizes[0] / 1.4, sizes[-1] * 1.4)
        labels = []
        for index, name in enumerate(names):
            own = [row for row in rows if row.algorithm == name]
            values, colour = [getattr(row, field) for row in own], LIGHT.curve(index)
            marker = _MARKERS[index % len(_MARKERS)]
            axes.plot([row.bytes for row in own], values, color=colour, marker=marker, markersize=4)
            label = name.removeprefix(f"{own[0].collective}/") if one_collective else name
            label = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
            labels.append((label + " (wrong)" * any(row.wrong for row in own), values[-1], colour))
        style.EndLabels(axes, len(names)).place(labels)
    return drawing
