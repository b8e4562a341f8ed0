"""The incast model: each scheme's queue, and what it costs."""

from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count
from collviz.simulator.incast import SCHEMES, Incast
from collviz.views import markup
from collviz.views.figures.incast import queue_figure
from collviz.views.markup import Markup


def html(result: Incast) -> Markup:
    port = result.port
    rows = [
        (
            SCHEMES[scheme],
            markup.tag("b", format_size(o.dropped)) if o.dropped >= 1 else "nothing",
            f"{o.blocked:.0%}",
            f"{o.utilisation:.0%}",
            format_time(o.delay),
        )
        for scheme, o in result.outcomes.items()
    ]
    note = (
        f"A pause takes {format_time(port.round_trip)} to be felt, in which the queue grows by "
        f"{format_size(port.needed_headroom)}; the headroom is {format_size(port.headroom)}. Credits need none. "
        "Traffic is a fluid here and nothing is sent again, so this shows why each mechanism exists and predicts "
        "no real switch."
    )
    return markup.card(
        f"{count(port.senders, 'sender')} into one {port.rate * 8 / 1e9:.4g} Gb/s port: a teaching model",
        queue_figure(result).markup("The length of the port's queue over time, under each of four schemes"),
        markup.table(["scheme", "dropped", "senders' links stopped", "port busy", "wait in the queue"], rows),
        markup.paragraph(note, faint=True),
    )
