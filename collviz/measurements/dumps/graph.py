"""The wait graph as people read it: ranks in the same plight are one party, however many they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Literal

from collviz.measurements.dumps.blame import Cause
from collviz.measurements.dumps.findings import call_named
from collviz.measurements.dumps.job import Job, Meeting
from collviz.measurements.dumps.waits import Waits

Part = Literal["culprit", "suspect", "waiting"]


@dataclass(eq=False)
class Party:
    """`depth` is how many arrows lie between it and a fault. `awaits` are the parties that it waits for."""

    ranks: list[int]
    part: Part
    depth: int
    doing: str
    group: str = ""
    line: str = ""
    awaits: list[Party] = field(default_factory=list, repr=False)


def parties(job: Job, waits: Waits, causes: list[Cause]) -> list[Party]:
    """Nearest to the fault first."""
    parts: dict[int, Part] = {rank: "suspect" for cause in causes for rank in cause.suspects}
    parts |= {rank: "culprit" for cause in causes for rank in cause.culprits}
    needs = _needs(waits, causes)
    heads = {rank: job.meeting_of[call] for rank, call in waits.heads.items()}
    heads |= {rank: meeting for meeting in waits.mismatches for rank in meeting.calls if rank not in heads}
    depths = _depths(heads, needs, set(parts))
    found: dict[Hashable, list[int]] = defaultdict(list)
    for rank in sorted(depths, key=lambda rank: (depths[rank], rank)):
        key: Hashable = rank in job.missing
        if rank in heads:
            meeting = heads[rank]
            call = meeting.calls[rank]
            key = call.operation, meeting.group.description, meeting in waits.mismatches and call.amount
            # In a circle, who is in which group is the whole point.
            key = key, meeting if rank in parts else call.site
        found[depths[rank], parts.get(rank), key].append(rank)
    made = [
        _party(job, waits, ranks, parts.get(ranks[0], "waiting"), depths[ranks[0]], heads)
        for ranks in found.values()
    ]
    party_of = {rank: party for party in made for rank in party.ranks}
    for party in made:
        meetings = {heads[rank] for rank in party.ranks if rank in heads}
        awaited = {party_of[rank] for meeting in meetings for rank in needs[meeting] if rank in party_of}
        nearer = sorted(awaited - {party}, key=lambda other: other.ranks[0])
        party.awaits = [other for other in nearer if other.depth < party.depth] or nearer
    return made


def _needs(waits: Waits, causes: list[Cause]) -> dict[Meeting, set[int]]:
    needs: dict[Meeting, set[int]] = defaultdict(set)
    for meeting, ranks in waits.edges.items():
        if isinstance(meeting, Meeting):
            needs[meeting] = {rank for rank in ranks if isinstance(rank, int)}
    for meeting in waits.mismatches:
        needs[meeting] |= next(c.culprits | c.suspects for c in causes if c.meeting is meeting)
    return needs


def _depths(heads: dict[int, Meeting], needs: dict[Meeting, set[int]], roots: set[int]) -> dict[int, int]:
    waiting: dict[Meeting, list[int]] = defaultdict(list)
    needing: dict[int, list[Meeting]] = defaultdict(list)
    for rank, meeting in heads.items():
        waiting[meeting].append(rank)
    for meeting in waiting:
        for rank in needs[meeting]:
            needing[rank].append(meeting)
    ends = [rank for meeting, ranks in waiting.items() if not needs[meeting] for rank in ranks]
    depths = dict.fromkeys([*roots, *ends, *(needing.keys() - heads.keys())], 0)
    queue = list(depths)
    for rank in queue:
        for meeting in needing[rank]:
            queue += (new := [other for other in waiting.pop(meeting, []) if other not in depths])
            depths |= dict.fromkeys(new, depths[rank] + 1)
    return dict.fromkeys(heads, 1) | depths


def _party(
    job: Job, waits: Waits, ranks: list[int], part: Part, depth: int, heads: dict[int, Meeting]
) -> Party:
    if ranks[0] not in heads:
        if ranks[0] in job.missing:
            return Party(ranks, part, depth, "no dump")
        last = job.dumps[ranks[0]].calls[-1:] if len(ranks) == 1 else []
        after = "".join(f"after {call_named(job, call)}" for call in last)
        return Party(ranks, part, depth, "waits for nothing", line=after)
    meeting = heads[ranks[0]]
    call = meeting.calls[ranks[0]]
    names = {call_named(job, heads[rank].calls[rank]) for rank in ranks}
    doing = names.pop() if len(names) == 1 else call.operation.replace("recv", "receive")
    if call.amount and meeting in waits.mismatches:
        doing += f" of {call.amount}"
    group, groups = meeting.group, {heads[rank].group for rank in ranks}
    title = group.title
    if len(groups) > 1:
        title = f"{len(groups):,} groups" + f" ({group.purpose})" * bool(group.purpose)
    line = f"{PureWindowsPath(call.site.file).name}:{call.site.line}" if call.site else ""
    return Party(ranks, part, depth, doing, title, line)
