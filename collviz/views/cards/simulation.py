"""A Simulation: its time, its busiest links and its critical path."""

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count
from collviz.simulator.simulation import Simulation
from collviz.views import markup, palette
from collviz.views.cards.judgement import judged_card
from collviz.views.markup import Markup

_LINKS_SHOWN, _HOPS_SHOWN = 5, 16


def html(result: Simulation) -> Markup:
    schedule = result.schedule
    case = f"{format_size(result.size)} on {count(schedule.ranks, 'rank')}"
    return judged_card(
        result,
        f"{schedule.name}: {format_time(result.seconds)}, modelled",
        markup.paragraph(
            f"{case}, in {count(len(result.message_end), 'message')}; busbw {format_bandwidth(result.busbw)}."
        ),
        markup.paragraph(f"Simulated on {result.setting}.", faint=True),
        *([_links(result), _critical_path(result)] if result.link_loads else []),
    )


def _links(result: Simulation) -> Markup:
    rows = [
        (load.name, f"{load.messages:,}", format_size(load.bytes), _bar(load.utilisation))
        for load in result.link_loads[:_LINKS_SHOWN]
    ]
    header = [
        f"busiest of {count(len(result.link_loads), 'link')}",
        "messages",
        "carried",
        "share of capacity used",
    ]
    return markup.table(header, rows, align="lrrl")


def _bar(share: float) -> Markup:
    box = "display:inline-block;height:10px;vertical-align:middle;border-radius:2px;"
    filled = markup.tag("span", style=f"{box}display:block;width:{share:.1%};background:{palette.BLUE}")
    track = markup.tag(
        "span", filled, style=f"{box}width:120px;margin-right:8px;background:rgba(128,128,128,.2)"
    )
    return markup.join([track, f"{share:.0%}"])


def _critical_path(result: Simulation) -> Markup:
    path, messages = result.critical_path, result.schedule.messages
    rows = [
        (
            f"{messages.src[m]} → {messages.dst[m]}",
            format_size(messages.length[m] * result.itemsize),
            format_time(result.message_start[m]),
            format_time(result.message_end[m] - result.message_start[m]),
        )
        for m in path[:_HOPS_SHOWN]
    ]
    rest = (
        [markup.paragraph(f"and {len(path) - len(rows):,} more", faint=True)] if len(path) > len(rows) else []
    )
    return markup.folded(
        f"The critical path: {count(len(path), 'message')}, each of which held up the next",
        markup.table(["ranks", "size", "starts at", "takes"], rows),
        *rest,
    )
