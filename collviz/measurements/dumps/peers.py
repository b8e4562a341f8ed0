"""What other ranks did at the same point of the program, as evidence of what a rank should have done.

The ranks of a job mostly run one program. Those in the same kinds of group then issue the same operation as
their nth, each in its own group of that kind.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable

from collviz.measurements.dumps.job import Group, Job, Meeting
from collviz.measurements.dumps.records import Call

_HISTORY = 16
_PIPELINE = re.compile(r"pipeline|(\b|_)pp(\b|_)", re.IGNORECASE)


class Peers:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._calls = {rank: {call.record: call for call in dump.calls} for rank, dump in job.dumps.items()}
        self._places: dict[int, dict[Group, int]] = defaultdict(dict)
        for group in sorted(job.groups.values(), key=lambda group: (len(group.name), group.name)):
            for rank in group.members:
                self._places[rank][group] = len(self._places[rank])
        roles: dict[Hashable, list[int]] = defaultdict(list)
        staged = {meeting.group.description for meeting in job.meetings if meeting.first.is_message}
        for rank in job.dumps:
            roles[self._role(rank, staged)].append(rank)
        self._alike = {rank: ranks for ranks in roles.values() for rank in ranks}
        self._votes: dict[Hashable, Counter[Hashable]] = {}

    def _role(self, rank: int, staged: set[str]) -> Hashable:
        """Its kinds of group, and its stage in any pipeline, since each stage runs a program of its own."""
        role: list[object] = []
        for group in self._places[rank]:
            role.append(group.description)
            if group.is_default:
                calls = (call for call in self._job.dumps[rank].calls if call.group_name == group.name)
                role.append(frozenset(call.peer - rank for call in calls if call.peer is not None))
            elif rank in group.order and (group.description in staged or _PIPELINE.search(group.description)):
                role.append(group.order.index(rank))
        return tuple(role)

    def _step(self, rank: int, record: int) -> Hashable:
        """A call in terms that are the same on every rank that is in step; None if the dump has none."""
        call = self._calls[rank].get(record)
        if not call or call not in self._job.meeting_of:
            return None
        return self._places[rank][self._job.meeting_of[call].group], call.operation, call.number

    def parallel(self, meeting: Meeting) -> list[Call]:
        """The calls with its place and number that ranks outside it made, in groups of their own."""
        call = meeting.first
        place = self._places[call.rank][meeting.group]
        others = (rank for rank in self._alike[call.rank] if rank not in meeting.members)
        calls = (self._calls[rank].get(call.record) for rank in others)
        return [
            other
            for other in calls
            if other in self._job.meeting_of and other.number == call.number
            if self._places[other.rank][self._job.meeting_of[other].group] == place
        ]

    def is_habit(self, rank: int, meeting: Meeting) -> bool:
        """Whether the rank has made such a call before, and its repetition on the others is nothing new."""
        awaited, meeting_of = meeting.first, self._job.meeting_of

        def is_like(call: Call | None) -> bool:
            if not call or call not in meeting_of or meeting_of[call].members != meeting.members:
                return False
            alike = (call.is_message and awaited.is_message) or call.operation == awaited.operation
            return alike and call.amount == awaited.amount

        own = [call for call in self._job.dumps[rank].calls if is_like(call)]
        before = self._calls[awaited.rank].get(awaited.record - 1)
        if before and is_like(before) and before.site == awaited.site and len(own) > 1:
            return any(is_like(self._calls[rank].get(call.record - 1)) for call in own)
        return bool(own)

    def strayed(self, one: Call, other: Call) -> tuple[Call, Call] | None:
        """Where these two calls' ranks parted ways: the call that few made there, and the one that most did."""
        ranks, alike = (one.rank, other.rank), self._alike[one.rank]
        if alike is not self._alike[other.rank]:
            return None

        def parted(record: int) -> bool:
            steps = {self._step(rank, record) for rank in ranks}
            return len(steps) == 2 and None not in steps

        fork = min(one.record, other.record)
        if not parted(fork):
            return None
        while parted(fork - 1):
            fork -= 1
        calls = [self._calls[rank][fork] for rank in ranks]
        groups = [self._job.meeting_of[call].group for call in (*calls, one, other)]
        if any(call.is_message for call in calls) or not set(groups[:2]) & set(groups[2:]):
            return None
        history = {record: self._step(one.rank, record) for record in range(fork - _HISTORY, fork)}
        known = {record: step for record, step in history.items() if step}

        def in_step(rank: int) -> bool:
            return all(self._step(rank, record) in (step, None) for record, step in known.items())

        if not in_step(other.rank):
            return None
        if (key := (alike[0], fork, tuple(known.values()))) not in self._votes:
            self._votes[key] = Counter(self._step(rank, fork) for rank in filter(in_step, alike))
        votes = {call: self._votes[key][self._step(call.rank, fork)] for call in calls}
        few, most = sorted(calls, key=votes.__getitem__)
        # With no history in common, several ranks that differ may just be another stage of a pipeline.
        shared = all(self._step(rank, fork - 1) for rank in ranks)
        return (few, most) if votes[few] < votes[most] and (shared or votes[few] == 1) else None


def possible_members(job: Job, meeting: Meeting) -> tuple[set[int], bool]:
    """gloo lists no members. These ranks might be in the group unseen; and whether one surely is."""
    group, call = meeting.group, meeting.first
    if group.stated:
        return group.members & job.missing, False
    shown = [
        job.dumps[rank].sizes[group.name] for rank in meeting.calls if group.name in job.dumps[rank].sizes
    ]
    twins = [
        other
        for other in job.groups.values()
        if not other.stated and not other.members & group.members
        if (twin := other.meetings.get(call.number))
        if (twin.first.record, twin.first.operation) == (call.record, call.operation)
    ]
    size = min(shown) if shown else max((len(twin.members) for twin in twins), default=0)
    # A twin may have lost members too, where dumps have wrapped round.
    if 1 < size <= len(group.members) and (shown or all(dump.whole for dump in job.dumps.values())):
        return set(), False
    # A rank that had used the group would have been seen, unless its dump has lost that.
    unused = call.number == min(group.meetings)
    outside = job.dumps.keys() - group.members.union(*(twin.members for twin in twins))
    hidden = {rank for rank in outside if unused or not job.dumps[rank].whole}
    return hidden | job.missing, size > len(group.members) or len(group.members) == 1
