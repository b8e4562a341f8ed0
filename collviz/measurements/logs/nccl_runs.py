"""Works out what a run of nccl-tests ran, and on how many ranks and nodes."""

from __future__ import annotations

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from collviz.basics.wording import count
from collviz.measurements.logs import nccl_rows
from collviz.measurements.logs.lines import decimal
from collviz.measurements.logs.nccl_rows import RATIO, NcclRow
from collviz.measurements.logs.run import LogRun, Row, standard_name, wrong_results


class Device(NamedTuple):
    group: str | None
    pid: str | None
    host: str
    name: str


@dataclass
class Draft:
    """A run as far as it has been read."""

    start: int = 0
    program: str | None = None
    algorithm: str | None = None
    devices: dict[int, Device] = field(default_factory=dict)
    debug: dict[str, int] = field(default_factory=dict)
    heading: str = ""
    unit: float | None = None
    rows: list[NcclRow] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    openings: set[str] = field(default_factory=set)
    closed: bool = False
    list_is_cut: bool = False

    @property
    def members(self) -> list[Device]:
        """The listed ranks of the first group."""
        group = self.devices[min(self.devices)].group if self.devices else None
        return [device for device in self.devices.values() if device.group == group]


def describe(draft: Draft) -> LogRun:
    """The finished run. One with no rows only carries its problems."""
    unit = nccl_rows.time_unit(draft.rows, draft.unit) if draft.rows else 1e-6
    rows, problems = _sound_rows(draft, unit)
    run = LogRun(tuple(Row(row.size, row.time * unit, row.line) for row in rows), tool="nccl-tests")
    run = replace(run, algorithm=draft.algorithm, problems=problems)
    if not rows:
        ended = f"line {draft.start}: the {draft.program or 'benchmark'} run that starts here has no rows."
        return replace(run, problems=problems or ((ended,) if draft.devices or draft.heading else ()))
    if draft.program:
        run = replace(run, collective=standard_name(draft.program))
    else:
        collective, evidence = nccl_rows.infer_collective(rows, len(draft.members))
        finding = f"Inferred to be {collective}" if collective else "The log does not name its collective"
        run = run.noting(f"{finding}: {evidence}.", collective=collective)
    run = _with_counts(run, draft, rows)
    if run.ranks == 1:
        lonely = "it ran on one rank, so nothing was sent. If you started more, it was built without MPI."
        run = replace(run, problems=(*run.problems, lonely))
    return run


def _sound_rows(draft: Draft, unit: float) -> tuple[list[NcclRow], tuple[str, ...]]:
    """Holds each time against its own algbw, since a lost cell would shift another into its place."""
    rows, problems = draft.rows, list(draft.problems)
    if "cputime" in draft.heading:
        problems.append("its times are the CPU's cost of launching each call (-C 1), not the collective's.")
    elif rows:
        usual = statistics.mode(row.fields for row in rows)
        odd = {row.line: row.fields != usual for row in rows if row.size and not row.agrees(unit)}
        # Some old versions define algbw otherwise, and then most rows disagree.
        rare = len(odd) <= len(rows) / 5
        for line, lost_a_cell in odd.items():
            if lost_a_cell or rare:
                fate = "left out, as" if lost_a_cell else "kept, but"
                problems.append(f"line {line}: {fate} its size, time and algbw do not agree.")
        if not rare and not draft.heading and not any(odd.values()):
            problems.append(
                "its sizes, times and algbw do not agree. If this is another table, give it a heading."
            )
        rows = [row for row in rows if not odd.get(row.line)]
    # Before #wrong, the cell held the largest error, and rows lacked the reduction or the root.
    counted = [r for r in rows if "wrong" in draft.heading or (r.redop and r.root is not None)]
    if wrong := [r.line for r in counted if any((decimal(cell) or 0) >= 1 for cell in r.checks)]:
        problems.append(wrong_results(f"line {wrong[0]}", len(wrong)))
    return rows, tuple(sorted(problems, key=lambda text: int(re.sub(r"\D", "", text[:14]) or 0)))


def _with_counts(run: LogRun, draft: Draft, rows: Sequence[NcclRow]) -> LogRun:
    allowed, columns = nccl_rows.possible_ranks(rows, run.collective) or (None, "")
    if draft.devices:
        first = draft.devices[min(draft.devices)]
        members = draft.members
        hosts = [device.host for device in members]
        run = replace(run, device=first.name or None)
        if len(members) < len(draft.devices):
            groups = len({device.group for device in draft.devices.values()})
            note = f"The job was split into {groups} groups that ran at once; the counts are those of one."
            return run.noting(note, ranks=len(members), nodes=len(set(hosts)))
        listed = max(draft.devices) + 1
        if listed == len(members) and not draft.list_is_cut and not (allowed and allowed[0] > listed):
            run = replace(run, ranks=listed, nodes=len(set(hosts)))
            if allowed and listed not in allowed:
                doubt = f"it lists {count(listed, 'rank')}, but {columns} allows at most {allowed[-1]:,}."
                run = replace(run, problems=(*run.problems, doubt))
            return run
        if not draft.list_is_cut and (not allowed or listed in allowed):
            run = run.noting(f"The list of ranks has gaps, and ends at rank {listed - 1}.", ranks=listed)
        else:
            run = run.noting(f"The list of ranks is incomplete, and ends at rank {listed - 1}.")
            run = _with_inferred_ranks(run, allowed, columns) if allowed else run
        per_node = hosts.count(first.host)
        if run.ranks and per_node in draft.devices and run.ranks % per_node == 0:
            note = f"Nodes inferred from the {count(per_node, 'rank')} on the first host."
            run = run.noting(note, nodes=run.ranks // per_node)
        return run
    if (ranks := draft.debug.get("nranks")) and (not allowed or ranks in allowed):
        note = f"{count(ranks, 'rank')}, from NCCL's debug lines."
        return run.noting(note, ranks=ranks, nodes=draft.debug.get("nnodes"))
    if allowed and columns != RATIO:
        return _with_inferred_ranks(run, allowed, columns)
    return recounted(replace(run, _bus_ratio=nccl_rows.bus_ratio(rows)))


def recounted(run: LogRun) -> LogRun:
    """The run with the ranks that busbw / algbw shows for its collective, if nothing else shows them."""
    if run._bus_ratio is None:
        return run
    allowed = nccl_rows.ranks_at_ratio(run._bus_ratio, run.collective)
    run = replace(run, ranks=None, notes=tuple(note for note in run.notes if RATIO not in note))
    return _with_inferred_ranks(run, allowed, RATIO) if allowed else run


def _with_inferred_ranks(run: LogRun, allowed: range, columns: str) -> LogRun:
    if len(allowed) == 1:
        return run.noting(f"{count(allowed[0], 'rank')}, inferred from {columns}.", ranks=allowed[0])
    if allowed[-1] > 1.5 * allowed[0]:
        return run.noting(f"{columns} shows only that there were at least {allowed[0]:,} ranks.")
    roundest = max(allowed, key=lambda ranks: ranks & -ranks)
    note = (
        f"{columns} allows {allowed[0]:,} to {allowed[-1]:,} ranks; the roundest, {roundest:,}, is assumed."
    )
    return run.noting(note, ranks=roundest)
