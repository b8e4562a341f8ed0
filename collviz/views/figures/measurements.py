"""Measured runs as points, and models of them as lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from collviz.basics.wording import count
from collviz.measurements.logs.run import LogRun, bus_factor
from collviz.views import palette
from collviz.views.figures import style
from collviz.views.figures.style import LIGHT, ShownFigure

if TYPE_CHECKING:
    from collviz.measurements.curves import Curve
    from collviz.measurements.fitting import Fit, Forecast

MAX_CURVES = 8
# With fewer sizes than this, a table says more than a picture.
_ENOUGH_FOR_A_CURVE = 6
_MARKERS = "osD^vP<>"
_FAULT: dict[str, Any] = {"marker": "x", "markersize": 6, "markeredgewidth": 1.6, "linestyle": "none"}
_EXPECTED: dict[str, Any] = {"linestyle": "--", "linewidth": 1.0}
_LIMIT: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2}


def runs_figure(runs: Sequence[LogRun]) -> ShownFigure | None:
    """Time and busbw against size, or None if no row has a size and a time."""
    runs = [run for run in runs if ((run.sizes > 0) & (run.seconds > 0)).any()][:MAX_CURVES]
    if not runs:
        return None
    figure, time, bus = _panels("Measured time", "Measured busbw")
    for index, (run, name) in enumerate(zip(runs, _short_names(runs), strict=True)):
        order = np.argsort(run.sizes, kind="stable")
        shown = order[(run.sizes[order] > 0) & (run.seconds[order] > 0)]
        look = {**_points(index), "linestyle": "-", "linewidth": 0.8}
        time.plot(run.sizes[shown], run.seconds[shown], label=name, **look)
        if (busbw := run.busbw) is not None:
            bus.plot(run.sizes[shown], busbw[shown], **look)
    _finish(time, bus, legend=len(runs) > 1)
    if not bus.lines:
        text = "busbw needs the collective\nand the number of ranks"
        style.write(bus, 0.5, 0.5, text, LIGHT.faint, ha="center", va="center", transform=bus.transAxes)
        bus.set_yticks([])
    return figure


def fit_figure(fit: Fit) -> ShownFigure | None:
    """Each fitted run beside the model, and its ratio to the named hardware's times or else to the model's."""
    shown = fit.residuals[:MAX_CURVES]
    if not shown:
        return None
    compared = {comparison.curve: comparison for comparison in fit.comparisons}
    judged = any(curve in compared for curve, _ in shown)
    figure, time, ratio = _panels(
        "Time: measured (points), modelled (lines)",
        "Measured time ÷ expected time" if judged else "Residuals: measured ÷ modelled",
    )
    names, any_marked = _short_names([curve for curve, _ in shown]), False
    for index, ((curve, modelled), name) in enumerate(zip(shown, names, strict=True)):
        colour, comparison = LIGHT.curve(index), compared.get(curve)
        marked = comparison.slow if comparison else curve.suspect
        any_marked |= bool(marked.any())
        time.plot(curve.sizes, modelled, color=colour, linewidth=1.4)
        drawn = [(time, curve.seconds)]
        if comparison:
            time.plot(curve.sizes, comparison.expected, color=colour, **_EXPECTED)
            ratio.plot(curve.sizes, comparison.tolerated, color=colour, **_LIMIT)
            drawn.append((ratio, comparison.ratios))
        elif not judged:
            drawn.append((ratio, curve.seconds / modelled))
        for axes, values in drawn:
            label = name if axes is time else None
            axes.plot(curve.sizes[~marked], values[~marked], label=label, **_points(index))
            axes.plot(curve.sizes[marked], values[marked], color=colour, **_FAULT)
    if any_marked:
        time.plot([], [], color=LIGHT.text, label="too slow" if judged else "suspected fault", **_FAULT)
    low, high = min(ratio.dataLim.y0 / 1.1, 0.48), max(ratio.dataLim.y1 * 1.15, 2.1)
    if judged:
        time.plot([], [], color=LIGHT.text, label="expected", **_EXPECTED)
        ratio.plot([], [], color=LIGHT.text, label="limit of healthy", **_LIMIT)
        ratio.legend(loc="best", frameon=False, fontsize=style.FONT_SIZE, labelcolor=LIGHT.text)
    _finish(time, None, legend=True)
    style.set_axis(ratio, "x", "size", *time.get_xlim(), most=5)
    style.set_axis(ratio, "y", "count", low, high)
    ratio.axhline(1, color=LIGHT.faint, linewidth=1)
    return figure


def forecast_figure(forecast: Forecast) -> ShownFigure | None:
    """The prediction in its band, with the measurements on top if there are any."""
    if len(set(forecast.sizes.tolist())) < _ENOUGH_FOR_A_CURVE:
        return None
    figure, time, bus = _panels("Time", "Bus bandwidth")
    order = np.argsort(forecast.sizes)
    order = order[forecast.sizes[order] > 0]
    sizes, colour = forecast.sizes[order].astype(float), LIGHT.curve(0)
    moved = bus_factor(forecast.collective, forecast.ranks) * sizes
    for axes, power, scale in [(time, 1, 1.0), (bus, -1, moved)]:
        middle, *edges = (scale * t[order] ** power for t in (forecast.seconds, forecast.low, forecast.high))
        axes.plot(sizes, middle, color=colour, linewidth=1.8, label="modelled")
        axes.fill_between(sizes, *edges, color=colour, alpha=0.18, linewidth=0, label="error band")
        if forecast.measured is not None:
            look: dict[str, Any] = _points(0) | {"color": palette.VERMILION}
            axes.plot(sizes, scale * forecast.measured[order] ** power, label="measured", **look)
    _finish(time, bus, legend=True)
    return figure


def _panels(left: str, right: str) -> tuple[ShownFigure, Axes, Axes]:
    figure = style.new_figure(8.4, 3.3)
    pair = [
        style.new_axes(figure, (x, 0.14, 0.39, 0.75), title=title)
        for x, title in [(0.075, left), (0.58, right)]
    ]
    for axes in pair:
        axes.set_xlabel("size of the vector")
    return figure, pair[0], pair[1]


def _points(index: int) -> dict[str, Any]:
    return {"color": LIGHT.curve(index), "marker": _MARKERS[index], "markersize": 3.6, "linestyle": "none"}


def _finish(time: Axes, bus: Axes | None, *, legend: bool) -> None:
    """Sets the limits from what has been drawn."""
    (left, bottom), (right, top) = time.dataLim.get_points()
    style.set_axis(time, "x", "size", left / 1.6, right * 1.6, most=5)
    style.set_axis(time, "y", "time", bottom / 1.5, top * 1.5)
    if bus is not None:
        style.set_axis(bus, "x", "size", left / 1.6, right * 1.6, most=5)
        style.set_axis(bus, "y", "bandwidth", 0, max(bus.dataLim.y1, 1) * 1.08, log=False)
    if legend:
        # The curves meet at their right-hand ends, and time always leaves the top left corner free.
        box = time.legend(loc="upper left", frameon=False, fontsize=style.FONT_SIZE, labelcolor=LIGHT.text)
        for text in box.get_texts():
            text.set_parse_math(False)


def _short_names(runs: Sequence[LogRun | Curve]) -> list[str]:
    """What tells the runs apart."""
    facts = [
        [run.collective or "unknown", run.algorithm or "", count(run.nodes, "node") if run.nodes else ""]
        for run in runs
    ]
    varying = [column for column in range(3) if len({row[column] for row in facts}) > 1]
    names = [", ".join(filter(None, (row[column] for column in varying))) for row in facts]
    if len(set(names)) < len(names) or not varying:
        names = [run.label for run in runs]
    if len(set(names)) < len(names):
        names = [run.source or f"run {number}" for number, run in enumerate(runs, 1)]
    return [name.lstrip("_")[:44] for name in names]
