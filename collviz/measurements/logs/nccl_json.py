"""The report that nccl-tests writes with -J."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from collviz.basics.units import whole_number
from collviz.hardware.cluster import MAX_RANKS
from collviz.measurements.logs.lines import byte_count, decimal
from collviz.measurements.logs.nccl_rows import NcclRow, parse_row
from collviz.measurements.logs.nccl_runs import Device, Draft, describe
from collviz.measurements.logs.run import LogRun


def read(data: dict[str, Any]) -> list[LogRun]:
    """One run for each type, reduction and root. A result's number stands in for a line's."""
    arguments = [str(argument) for argument in data.get("args") or [""]]
    program = arguments[0].rpartition("/")[2]
    job = Draft(program=program if "_perf" in program else None, unit=1e-6, heading="#wrong")
    job.devices = _devices(data.get("config", {}), " ".join(arguments))
    tables: dict[tuple[Any, ...], list[NcclRow]] = {}
    for index, result in enumerate(data["results"], 1):
        timings = [timing for key in ("out_of_place", "in_place") if (timing := result.get(key))]
        if any("cpu_time" in timing for timing in timings):
            job.heading = "cputime #wrong"
        cells = [str(result.get(key)) for key in ("size", "count", "type", "redop")]
        cells += [str(result.get("root", -1)), *(cell for timing in timings for cell in _cells(timing))]
        if row := parse_row(index, " ".join(cells), has_root=True):
            tables.setdefault((row.type, row.redop, row.root), []).append(row)
        else:
            job.problems.append(f"result {index}: left out, as it has no size or no time.")
    if decimal(str((data.get("out_of_bounds") or {}).get("count"))):
        job.problems.append("the benchmark says that its results were wrong.")
    runs: list[LogRun] = []
    for rows in list(tables.values()) or [[]]:
        run = describe(replace(job, rows=rows, problems=[] if runs else job.problems))
        problems = tuple(re.sub("^line", "result", problem) for problem in run.problems)
        runs.append(replace(run, rows=tuple(row._replace(line=None) for row in run.rows), problems=problems))
    return runs


def _cells(timing: dict[str, Any]) -> list[str]:
    """The four cells that the text log has for this."""
    values = [timing.get("time", timing.get("cpu_time")), *map(timing.get, ("alg_bw", "bus_bw", "nwrong"))]
    return ["N/A" if value is None else str(value) for value in values]


def _devices(config: dict[str, Any], command: str) -> dict[int, Device]:
    """The report lists only the first GPU of each process, which drives -t threads of -g GPUs."""
    each = 1
    for key, flag in [("nthreads", "t"), ("ngpus", "g")]:
        given = re.search(rf" (?:-{flag} ?|--{key}[ =])(\d+)", command)
        each *= byte_count(str(config.get(key, given and given[1]))) or 1
    listed = config.get("devices", [])
    # Entries that share a process are one for each GPU already.
    firsts = list(
        {(entry["hostname"], entry.get("pid", at)): entry for at, entry in enumerate(listed)}.values()
    )
    whole_number(len(firsts) * each, "The number of ranks", least=0, most=MAX_RANKS)
    devices = [
        Device(str(entry.get("group")), None, str(entry["hostname"]), str(entry.get("device_info", "")))
        for entry in firsts
    ]
    return dict(enumerate(device for device in devices for _ in range(each)))
