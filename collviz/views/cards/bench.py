"""A Benchmark: its curves, with the table folded below."""

from collviz.runtime.bench import Benchmark
from collviz.schedule.wording import count, join
from collviz.views import markup
from collviz.views.figures.bench import figure
from collviz.views.markup import Markup


def html(result: Benchmark) -> Markup:
    wrong = list(dict.fromkeys(row.algorithm for row in result.rows if row.wrong))
    verdict = f"Wrong results from {join(wrong)}." if wrong else "Every result was verified."
    table = markup.table(*result.table())
    several_sizes = len({row.bytes for row in result.rows}) > 1
    alt = "Time and bus bandwidth against size, for each algorithm. The table below has the numbers."
    return markup.card(
        f"{count(result.rows[0].ranks, 'rank')}, {result.dtype}, {result.kind}",
        markup.paragraph(f"{result.setting}. {verdict}", faint=not wrong),
        *([figure(result).markup(alt), markup.folded("The numbers", table)] if several_sizes else [table]),
        tone="bad" if wrong else "plain",
    )
