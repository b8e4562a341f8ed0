"""The queue of the incast model under each scheme, side by side."""

from collviz.simulator.incast import DURATION, SCHEMES, Incast
from collviz.views.figures import style


def queue_figure(result: Incast) -> style.ShownFigure:
    theme, port = style.LIGHT, result.port
    figure = style.new_figure(8.6, 2.7)
    limits = {"buffer full": port.buffer, "PFC pauses": port.pause_at, "Kmax": port.kmax, "Kmin": port.kmin}
    drawn = {"pfc": ["buffer full", "PFC pauses"], "pfc+ecn": list(limits)}
    for index, (scheme, outcome) in enumerate(result.outcomes.items()):
        axes = style.new_axes(figure, (0.095 + 0.205 * index, 0.17, 0.185, 0.7), title=SCHEMES[scheme])
        style.set_axis(axes, "x", "time", 0, DURATION, log=False, most=3)
        style.set_axis(axes, "y", "size", 0, port.buffer * 1.08, log=False, most=6)
        axes.set_xticks([0, DURATION / 2])
        axes.tick_params(labelleft=index == 0)
        axes.set(xlabel="modelled time", ylabel="" if index else "queue")
        colour = theme.curve(index)
        axes.fill_between(result.times, outcome.queue, color=theme.wash(colour, 0.2), linewidth=0)
        axes.plot(result.times, outcome.queue, color=colour, linewidth=0.9)
        for name in drawn.get(scheme, ["buffer full"]):
            axes.axhline(limits[name], color=theme.faint, linewidth=0.7, linestyle="--")
    labels = style.EndLabels(figure.axes[-1], len(limits))
    labels.place((name, height, theme.faint) for name, height in limits.items() if height <= port.buffer)
    return figure
