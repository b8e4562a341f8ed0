"""A run of the decoder: whether its logits are the unsplit model's, and what its allreduces carried."""

from collviz.basics.units import format_size
from collviz.basics.wording import sentence
from collviz.inference.generation import Generation
from collviz.inference.strategies import TRAFFIC_HEADER
from collviz.views import markup
from collviz.views.markup import Markup


def html(run: Generation) -> Markup:
    table = markup.table(
        ["", "passes", "tokens in each", "allreduces", "size of each", "largest difference"],
        [
            [
                p.name,
                p.passes,
                p.tokens,
                p.allreduces,
                format_size(p.size) if p.allreduces else "",
                f"{p.difference:.1e}",
            ]
            for p in run.phases
        ],
    )
    notes = [f"{sentence(run.setting)}. Rounding explains differences up to {run.tolerance:.0e}."]
    traffic = [[phase.name, *phase.traffic.cells()] for phase in run.phases if phase.traffic]
    if traffic:
        notes.append(
            "All ranks have the same bits." if run.same_bits else "The ranks' logits are not identical."
        )
    if traffic and not run.ok:
        notes.append("`cv.check` finds where an algorithm goes wrong.")
    counts = markup.table(["", *TRAFFIC_HEADER], traffic)
    return markup.card(
        run.headline,
        table,
        markup.paragraph(markup.prose(" ".join(notes)), faint=True),
        markup.folded("What the busiest rank does in each allreduce", counts) if traffic else "",
        tone="good" if run.ok else "bad",
    )
