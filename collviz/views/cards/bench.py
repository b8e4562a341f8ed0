"""A Benchmark: its curves, with the table folded below."""

from collviz.basics.wording import count
from collviz.runtime.benchmarks.bench import Benchmark
from collviz.views import markup
from collviz.views.figures.bench import figure
from collviz.views.markup import Markup


def html(result: Benchmark) -> Markup:
    table = markup.table(*result.table())
    several_sizes = len({row.bytes for row in result.rows}) > 1
    alt = "Time and bus bandwidth against size, for each algorithm. The table below has the numbers."
    return markup.card(
        f"{count(result.rows[0].ranks, 'rank')}, {result.dtype}, {result.kind}",
        markup.paragraph(
            f"{result.warning or 'Every result was verified.'} {result.setting}.", faint=result.correct
        ),
        *([figure(result).markup(alt), markup.folded("The numbers", table)] if several_sizes else [table]),
        tone="plain" if result.correct else "bad",
    )
