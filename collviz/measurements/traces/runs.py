"""A trace's collectives as measured runs, for `fit`."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from statistics import median

from collviz.basics.errors import InputError
from collviz.measurements.logs.run import LogRun, Row
from collviz.measurements.traces.calls import SYNCHRONISING
from collviz.measurements.traces.collectives import needed
from collviz.measurements.traces.job import TracedJob

_MEASURED_ON = "The times come from a trace, so they were taken while the job computed."


def as_runs(job: TracedJob) -> list[LogRun]:
    """A run for each collective and size of group. Waiting for late ranks is taken out, as far as is known."""
    times: dict[tuple[str, int, int | None], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    nodes = {None: None} | {
        members: _nodes(job, members)
        for members in {each.members for trace in job.traces.values() for each in trace.operations}
        if members
    }
    unsure = set()
    for trace in job.traces.values():
        for each in trace.operations:
            if each.collective in SYNCHRONISING and each.collective != "barrier" and each.size and each.ranks:
                key = each.collective, each.ranks, nodes[each.members]
                times[key][each.size].append(needed(each))
                if each.waiting is None or len(job.traces) < each.ranks:
                    unsure.add(key)
    if not times:
        raise InputError(
            "There is nothing to fit: the trace has no collective whose size and number of ranks are known. "
            "Record with record_shapes=True. `collviz diagnose` says what else is missing."
        )
    doubt = (
        "Some ranks' traces are missing, so these times may include waiting, and the network may be faster."
    )
    return [
        LogRun(
            tuple(Row(size, median(seconds)) for size, seconds in sorted(rows.items())),
            *key,
            tool="gloo trace" if job.backend == "gloo" else "nccl trace",
            source=Path(job.first.source).name,
            device=job.first.device,
            notes=(_MEASURED_ON,),
            problems=(doubt,) * (key in unsure),
        )
        for key, rows in times.items()
    ]


def _nodes(job: TracedJob, members: tuple[int, ...]) -> int | None:
    hosts = {job.traces[rank].host if rank in job.traces else None for rank in members}
    return None if None in hosts else len(hosts)
