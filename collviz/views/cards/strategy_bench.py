"""Timed strategies: their curves, what each copies and moves, and the numbers."""

from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count
from collviz.inference.bench import StrategyBench
from collviz.inference.strategies import TRAFFIC_HEADER
from collviz.views import markup
from collviz.views.figures.strategy_bench import figure
from collviz.views.markup import Markup


def html(bench: StrategyBench) -> Markup:
    by_tokens = bench.by_tokens()
    *smaller, largest = by_tokens.values()
    times = markup.table(
        ["tokens", "message", *bench.strategies],
        [
            [f"{tokens:,}", format_size(row[0].bytes), *(format_time(timing.seconds) for timing in row)]
            for tokens, row in by_tokens.items()
        ],
    )
    counts = markup.table(
        ["strategy", *TRAFFIC_HEADER, "same bits"],
        [[t.strategy, *t.traffic.cells(), "yes" if t.same_bits else "no"] for t in largest],
    )
    alt = "Each strategy's time against the size of the message. The folded table has the numbers."
    message = f"{count(largest[0].tokens, 'token')} ({format_size(largest[0].bytes)})"
    return markup.card(
        f"Product, allreduce, residual add and norm, {bench.kind}",
        markup.paragraph(
            f"{bench.setting}; rows of {bench.hidden:,} {bench.dtype} numbers. Every result was checked.",
            " The ranks take turns to run, so each also waits for the others' work." * bench.crowded,
            faint=True,
        ),
        figure(bench).markup(alt) if smaller else times,
        markup.paragraph(f"What the busiest rank does for {message}:"),
        counts,
        markup.folded("The times", times) if smaller else "",
    )
