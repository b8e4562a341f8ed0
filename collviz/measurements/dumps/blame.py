"""From the ends of the wait graph to findings. A rank is a culprit only if the evidence singles it out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from collviz.measurements.dumps.job import Job, Meeting
from collviz.measurements.dumps.peers import Peers
from collviz.measurements.dumps.records import Call, State
from collviz.measurements.dumps.waits import Node, Waits, camps

Kind = Literal[
    "operation mismatch",
    "size mismatch",
    "type mismatch",
    "missing",
    "extra",
    "late",
    "order",
    "deadlock",
    "no dump",
    "unfinished",
]
# Why a finding names no culprit, or why it is less than sure of one.
Doubt = Literal["", "tie", "outnumbered", "many", "peers", "habit", "even", "message", "retired", "unseen"]


@dataclass
class Cause:
    """It has `culprits` or, if the dumps cannot decide, `suspects`. `odd` is the call that should not be."""

    kind: Kind
    meeting: Meeting
    culprits: set[int] = field(default_factory=set)
    suspects: set[int] = field(default_factory=set)
    doubt: Doubt = ""
    odd: Call | None = None
    usual: Call | None = None


def causes(job: Job, waits: Waits) -> list[Cause]:
    peers = Peers(job)
    found = [_mismatch(meeting, peers) for meeting in waits.mismatches]
    idle, stalled, circles = set(), [], []
    for end in waits.ends():
        node = next(iter(end))
        if len(end) > 1:
            circles.append(end)
        elif isinstance(node, int):
            idle.add(node)
        elif node not in waits.mismatches:
            stalled.append(node)
    idle -= {rank for cause in found for rank in cause.culprits | cause.suspects}
    found += _absences(job, waits, peers, idle)
    for circle in circles:
        found += _circle(job, waits, peers, circle)
    culprits = {rank for cause in found for rank in cause.culprits}
    for meeting in stalled:
        if culprits & waits.unseen.get(meeting, set()):
            continue
        stuck = {rank for rank, call in meeting.calls.items() if call.unfinished}
        if meeting in waits.unseen:
            found.append(
                Cause("unfinished", meeting, set(), waits.unseen[meeting] | meeting.members, "unseen")
            )
        else:
            found.append(Cause("unfinished", meeting, suspects=stuck if meeting.completed else set()))
    return sorted(
        found, key=lambda cause: (not cause.culprits, min(cause.culprits | cause.suspects, default=0))
    )


def _mismatch(meeting: Meeting, peers: Peers) -> Cause:
    sides = camps(meeting)
    kind: Kind = "type mismatch"
    if len({side[0].operation for side in sides}) > 1 and not meeting.first.is_message:
        kind = "operation mismatch"
    elif len({side[0].amount and side[0].amount.elements for side in sides}) > 1:
        kind = "size mismatch"
    doubt: Doubt = ""
    if 2 * len(sides[0]) <= len(meeting.calls):
        witnesses, doubt = peers.parallel(meeting), "peers"
        if not witnesses:
            witnesses, doubt = _from_its_line(meeting), "habit"
        others = Counter((call.operation, call.amount) for call in witnesses)
        backed = [side for side in sides if others[side[0].operation, side[0].amount]]
        if len(backed) != 1 or len(others) != 1 or meeting.first.is_message:
            return Cause(kind, meeting, suspects=set(meeting.calls), doubt="tie")
        sides.sort(key=lambda side: side is not backed[0])
    odd = [call for side in sides[1:] for call in side]
    return Cause(kind, meeting, {call.rank for call in odd}, doubt=doubt, odd=odd[0], usual=sides[0][0])


def _from_its_line(meeting: Meeting) -> list[Call]:
    """If all made one call from one line, and it has been made again and again: those earlier calls."""
    call = meeting.first
    line = call.site, call.operation
    if not call.site or any((other.site, other.operation) != line for other in meeting.calls.values()):
        return []
    earlier = (each.first for number, each in meeting.group.meetings.items() if number < call.number)
    found = [other for other in earlier if (other.site, other.operation) == line]
    return found * (len(found) > 1)


def _absences(job: Job, waits: Waits, peers: Peers, idle: set[int]) -> Iterator[Cause]:
    """`idle` ranks are waited for, and wait for nothing. Each is told of once, where it should have been next."""
    awaited: dict[int, list[Meeting]] = defaultdict(list)
    for node, needed in waits.edges.items():
        if isinstance(node, Meeting):
            for rank in idle & needed:
                awaited[rank].append(node)
    first: dict[Meeting, set[int]] = defaultdict(set)
    for rank, meetings in awaited.items():
        # A rank's own order is not in its dump, so take that of the ranks that wait.
        heads = [m for m in meetings if any(waits.heads.get(r) is call for r, call in m.calls.items())]
        calls = job.dumps[rank].calls if rank in job.dumps else []
        due = [m for m in heads if calls and m.first.record == calls[-1].record + 1]
        missed = [m for m in meetings if rank in waits.late.get(m, ())]
        likeliest = (
            missed or sorted(due, key=lambda m: (m.first.is_message, len(m.members)))[:1] or heads or meetings
        )
        first[min(likeliest, key=lambda m: (m.first.is_message, m.first.created))].add(rank)
    for meeting, ranks in first.items():
        if ranks & job.missing:
            yield _no_dump(meeting, ranks & job.missing)
        if late := ranks & waits.late.get(meeting, set()):
            few = 2 * len(late) <= len(meeting.calls)
            yield (
                Cause("late", meeting, late)
                if few
                else Cause("late", meeting, set(), set(meeting.calls), "many")
            )
        if absent := ranks - late - job.missing:
            witnesses = {rank for gone in absent for each in awaited[gone] for rank in each.calls}
            yield _absence(job, waits, peers, meeting, absent, len(witnesses))


def _no_dump(meeting: Meeting, missing: set[int]) -> Cause:
    """The call of a rank that is alone has nothing to be compared with."""
    return Cause("no dump", meeting, suspects=missing | set(meeting.calls if len(meeting.calls) == 1 else ()))


def _absence(job: Job, waits: Waits, peers: Peers, meeting: Meeting, absent: set[int], present: int) -> Cause:
    cause = Cause("missing", meeting, absent, usual=meeting.first)
    parallel = [call for call in peers.parallel(meeting) if call.operation == meeting.first.operation]
    if present + len(parallel) <= len(absent):
        # As many ranks left it out as issued it, so it may be the call that is wrong.
        habit = peers.is_habit(min(absent), meeting)
        if present == len(absent) and habit:
            cause.doubt = "even"
        elif (
            present == len(absent)
            or habit
            or job.missing & meeting.members
            or waits.absent[meeting] != absent
        ):
            doubt: Doubt = "tie" if present == len(absent) else "outnumbered"
            return Cause("missing", meeting, set(), absent | set(meeting.calls), doubt, usual=meeting.first)
        else:
            return Cause("extra", meeting, set(meeting.calls), doubt="outnumbered", odd=meeting.first)
    if any(_messages_before(job, call) for rank in absent for call in _earlier(job, rank, meeting)):
        # gloo records no messages, so an idle rank may be waiting for one: from another, or from one that left it out.
        cause.doubt = "message"
        short = {
            rank
            for rank, call in meeting.calls.items()
            for earlier in _earlier(job, rank, meeting)
            if _messages_before(job, call) < _messages_before(job, earlier)
        }
        if short or len(waits.absent[meeting]) > 1:
            cause.culprits, cause.suspects = set(), absent | short
    elif absent & waits.guessed.keys():
        cause.doubt = "unseen"
    elif (
        after := meeting.group.meetings.get(meeting.first.number + 1)
    ) and after.first.state == State.RETIRED:
        cause.doubt = "retired"
    return cause


def _earlier(job: Job, rank: int, meeting: Meeting) -> list[Call]:
    """The last time that the rank made the same call on gloo, if it has."""
    awaited = meeting.first
    calls = (
        each.calls.get(rank) for number, each in meeting.group.meetings.items() if number < awaited.number
    )
    same = (call for call in calls if call and call.backend == "gloo" and call.site == awaited.site)
    alike = [call for call in same if (call.operation, call.amount) == (awaited.operation, awaited.amount)]
    return sorted(alike, key=lambda call: call.number)[-1:]


def _messages_before(job: Job, call: Call) -> int:
    """gloo's `op_id` counts a group's messages too."""
    previous = job.meeting_of[call].group.meetings.get(call.number - 1)
    if previous and call.rank in previous.calls:
        return call.op_id - previous.calls[call.rank].op_id - 1
    return call.op_id - 1 if call.number == 1 else 0


def _circle(job: Job, waits: Waits, peers: Peers, circle: set[Node]) -> Iterator[Cause]:
    """Ranks that wait for one another. One is to blame if it did something else where its peers agree."""
    ranks = {node for node in circle if isinstance(node, int)}
    meetings = sorted((node for node in circle if isinstance(node, Meeting)), key=lambda m: m.first.created)
    strays: dict[int, tuple[Call, Call]] = {}
    upheld = set()
    for meeting in meetings:
        waiting = [call for rank, call in meeting.calls.items() if waits.heads.get(rank) is call][:1]
        for call in waiting:
            for rank in waits.heads.keys() & waits.edges[meeting]:
                if fork := peers.strayed(call, waits.heads[rank]):
                    strays.setdefault(fork[0].rank, fork)
                    upheld.add(fork[1].rank)
    found: dict[tuple[Meeting, Meeting], Cause] = {}
    for rank in sorted(strays.keys() - upheld):
        odd, usual = strays[rank]
        key = job.meeting_of[odd], job.meeting_of[usual]
        doubt: Doubt = "unseen" if rank in waits.guessed else "peers"
        found.setdefault(key, Cause("order", key[1], doubt=doubt, odd=odd, usual=usual)).culprits.add(rank)
    if not found and (missing := ranks & job.missing):
        yield _no_dump(next(each for each in meetings if waits.edges[each] & missing), missing)
        return
    yield from found.values() or [Cause("deadlock", meetings[0], suspects=ranks, doubt="tie")]
