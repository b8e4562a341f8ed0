"""An Estimate: the time and its parts, for each size."""

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count
from collviz.costs.estimates import Estimate
from collviz.views import markup
from collviz.views.cards.judgement import judged_card
from collviz.views.markup import Markup

_ROWS_SHOWN = 40


def html(estimate: Estimate) -> Markup:
    everything = estimate.rows()
    rows = [
        (
            name,
            format_size(size),
            markup.tag("b", format_time(seconds)),
            format_bandwidth(busbw),
            *map(format_time, parts),
        )
        for name, (_, size, seconds, busbw, *parts) in zip(
            estimate.labels(), everything[:_ROWS_SHOWN], strict=False
        )
    ]
    method = "a closed form" if estimate.exact else "an approximate closed form"
    cut = (
        f" The first {len(rows)} of {len(everything):,} sizes are shown."
        if len(everything) > len(rows)
        else ""
    )
    return judged_card(
        estimate,
        f"{estimate.collective.name} on {count(estimate.ranks, 'rank')}",
        markup.table(
            ["algorithm", "size", "modelled time", "busbw", "latency", "transfer", "reduction"], rows
        ),
        markup.paragraph(f"Modelled by {method} for {estimate.setting}.{cut}", faint=True),
    )
