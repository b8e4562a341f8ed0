"""A diagnosis's rows, as text."""

from __future__ import annotations

from collviz.basics.report import Aside, Table
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.measurements.traces.breakdown import Breakdown
from collviz.measurements.traces.collectives import Collective

_UNKNOWN = Aside("?")


def _time(seconds: float | None) -> str:
    return _UNKNOWN if seconds is None else format_time(seconds)


def breakdown_table(rows: list[Breakdown]) -> Table:
    header = [
        "step",
        "rank",
        "time",
        "compute",
        "overlapped",
        "exposed",
        "of it waiting",
        "copies",
        "idle",
        "overlap",
    ]
    cells = [
        [
            each.step,
            each.rank,
            *map(_time, (each.seconds, each.compute, each.overlapped, each.exposed, each.waiting)),
            *map(_time, (each.copies, each.idle)),
            "" if each.hidden is None else f"{each.hidden:.1%}",
        ]
        for each in rows
    ]
    left_out = ["step"] * (rows[0].step is None) + ["copies"] * (not rows[0].on_gpu)
    kept = [place for place, name in enumerate(header) if name not in left_out]
    return Table([header[place] for place in kept], [[row[place] for place in kept] for row in cells])


def collective_row(each: Collective) -> list[object]:
    bound = each.transfer is None
    ratio = each.expected and f"{'≤ ' * bound}{(each.transfer or each.seconds) / each.expected:.1f}×"
    return [
        each.collective,
        "" if each.collective == "barrier" else _UNKNOWN if each.size is None else format_size(each.size),
        each.ranks or _UNKNOWN,
        each.calls,
        *map(_time, (each.seconds, each.waiting, each.transfer)),
        _UNKNOWN if each.busbw is None else "≥ " * bound + format_bandwidth(each.busbw),
        _time(each.expected),
        ratio or "",
    ]
