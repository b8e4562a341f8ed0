"""A Run: what each process ended with, and how long it took."""

from typing import Any

import numpy as np

from collviz.basics.units import format_size, format_time
from collviz.runtime.rank.arrays import to_numpy
from collviz.runtime.world.run import Run
from collviz.schedule.repair import explain
from collviz.views import markup
from collviz.views.markup import Markup

_RANKS_SHOWN, _VALUES_SHOWN = 8, 6


def html(run: Run) -> Markup:
    schedule, timeline = run.schedule, run.timeline
    what = f"{format_size(timeline.size)} of {run.dtype}" + f", {run.op}" * schedule.collective.reduces
    began = run.inputs is not None
    rows = [
        [rank, run.pids[rank], *([_values(run.inputs[rank])] if run.inputs else []), _values(output)]
        for rank, output in enumerate(run.outputs[:_RANKS_SHOWN])
    ]
    header = ["rank", "process id", *["began with"] * began, "ended with"]
    parts = [
        markup.paragraph(f"{what}; {timeline.setting}.", faint=True),
        markup.table(header, rows, align="rrl" + "l" * began),
    ]
    if schedule.ranks > len(rows):
        parts.append(markup.paragraph(f"and {schedule.ranks - len(rows)} more, in .outputs", faint=True))
    if run.overruns:
        parts.append(markup.paragraph(run.lateness))
    if run.wrong:
        problem = explain(schedule)[0]
        parts.insert(0, markup.paragraph(markup.tag("b", f"{problem.title}. "), problem.what))
    title = f"{schedule.name}: {format_time(run.seconds)}, {timeline.kind}"
    return markup.card(title, *parts, tone="bad" if run.wrong else "plain")


def _values(array: Any) -> Markup:
    if array is None:
        return Markup("nothing")
    flat = array.reshape(-1)
    shown = to_numpy(flat[:_VALUES_SHOWN])
    words = [f"{value:.6g}" if isinstance(value, np.floating) else str(value) for value in shown]
    text = ", ".join(words + ["…"] * (len(flat) > len(shown)))
    return markup.tag("span", f"[{text}]", style="font-family:var(--jp-code-font-family,monospace)")
