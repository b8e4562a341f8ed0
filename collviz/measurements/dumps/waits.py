"""The wait graph: ranks wait in operations, and operations wait for ranks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from collviz.measurements.dumps.job import Job, Meeting
from collviz.measurements.dumps.peers import possible_members
from collviz.measurements.dumps.records import Amount, Call, State

Node = int | Meeting
# Timers are not exact.
_OF_A_TIMEOUT = 0.95
# A rank can finish these before the others have begun.
_ROOTED = {"broadcast", "scatter", "reduce", "gather"}


def camps(meeting: Meeting) -> list[list[Call]]:
    """Its calls, by what they ask for, the most common first. All agree if there is only one camp."""
    found: dict[tuple[str, Amount | None], list[Call]] = defaultdict(list)
    sized = all(call.amount for call in meeting.calls.values())
    for call in meeting.calls.values():
        found["" if call.is_message else call.operation, call.amount if sized else None].append(call)
    return sorted(found.values(), key=len, reverse=True)


class Waits:
    """`edges` lead from each rank to the operations that hold it up, and from those to the ranks they need."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.edges: dict[Node, set[Node]] = defaultdict(set)
        self.heads: dict[int, Call] = {}  # the first call that holds each rank up
        self.absent: dict[Meeting, set[int]] = {}
        self.late: dict[Meeting, set[int]] = {}
        self.unseen: dict[Meeting, set[int]] = {}  # ranks that it may be waiting for, for all the dumps say
        self.guessed: dict[int, Meeting] = {}  # ranks taken to be members, as no other could be
        self.mismatches = _first_mismatches(job)
        self._find_unseen_members()
        for meeting in job.meetings:
            self._find_absent(meeting)
        self.stale = _stale(job, self.absent)
        self._drop_stale()
        fatal = [meeting for meeting in self.mismatches if not _survived(job, meeting)]
        # What follows a mismatch says nothing more.
        ends = {rank: call.record for meeting in fatal for rank, call in meeting.calls.items()}
        for meeting in dict.fromkeys(
            [*fatal, *self.absent, *self.late, *filter(self._is_stuck, job.meetings)]
        ):
            needed = self.absent.get(meeting, set()) | self.late.get(meeting, set())
            for rank, call in meeting.calls.items():
                held = meeting in fatal or (rank not in needed and (needed or call.unfinished))
                if held and call.record <= ends.get(rank, call.record):
                    self._hold(call, meeting)
                    self.edges[meeting] |= needed
        self._queue(fatal)
        self._doubt(fatal)

    def _hold(self, call: Call, meeting: Meeting) -> None:
        self.edges[call.rank].add(meeting)
        if call.record <= self.heads.setdefault(call.rank, call).record:
            self.heads[call.rank] = call

    def _find_unseen_members(self) -> None:
        job = self._job
        for group in job.groups.values():
            if not group.meetings or (meeting := group.meetings[max(group.meetings)]).completed:
                continue
            if job.is_last(meeting) and not job.absent(meeting):
                ranks, surely = possible_members(job, meeting)
                silent = {rank for rank in ranks - job.missing if not job.dumps[rank].counters}
                ahead = any(_went_on(job, rank, meeting) for rank in ranks - job.missing)
                unfinished = all(call.unfinished for call in meeting.calls.values())
                only_one = len(ranks) == 1 and not ranks & job.missing
                if only_one and (silent or (surely and (ahead or unfinished))):
                    group.members |= ranks
                    self.guessed |= dict.fromkeys(ranks, meeting)
                if (ranks or (surely and not job.ranks_known)) and not job.absent(meeting):
                    self.unseen[meeting] = ranks

    def _find_absent(self, meeting: Meeting) -> None:
        if absent := self._job.absent(meeting):
            self.absent[meeting] = absent
        calls = meeting.calls.values()
        if (
            meeting.first.is_message
            or not meeting.first.timeout
            or meeting.completed
            or meeting in self.mismatches
        ):
            return
        times = [call.created for call in calls]
        deadline = min(times) + meeting.first.timeout * _OF_A_TIMEOUT
        if min(times) and max(times) > deadline and not _survived(self._job, meeting):
            self.late[meeting] = {call.rank for call in calls if call.created > deadline}

    def _drop_stale(self) -> None:
        for meeting, absent in list(self.absent.items()):
            if absent & self.stale and all(call.unfinished for call in meeting.calls.values()):
                self.unseen[meeting] = absent & self.stale
            absent -= self.stale
            if not absent:
                del self.absent[meeting]

    def _is_stuck(self, meeting: Meeting) -> bool:
        unfinished = [call.unfinished for call in meeting.calls.values()]
        if meeting.first.backend != "gloo":
            return any(unfinished)
        # gloo retires an entry a moment after the call returns.
        return all(unfinished) and self._job.is_last(meeting)

    def _queue(self, fatal: list[Meeting]) -> None:
        """A GPU works in order, so a rank that has issued an operation may still be held up before it."""
        meeting_of = self._job.meeting_of
        for meeting in {meeting_of[call] for call in self.heads.values()}.difference(fatal):
            calls = meeting.calls.values()
            started = any(call.state == State.STARTED for call in calls) and not meeting.first.is_message
            for call in calls:
                if call.state == State.SCHEDULED and call.rank in self.heads:
                    if self.heads[call.rank] is not call:
                        self.edges[meeting].add(call.rank)
                    elif started and meeting not in self.absent:
                        self.late.setdefault(meeting, set()).add(call.rank)
                        self.edges[meeting].add(call.rank)
                        self.edges[call.rank].clear()
        for rank, call in list(self.heads.items()):
            if not self.edges[rank]:
                del self.heads[rank]
            # One that only lies in the queue adds nothing to the one at its head.
            self.edges[rank] = {
                each for each in self.edges[rank] if each in self.absent or each is meeting_of[call]
            }

    def _doubt(self, fatal: list[Meeting]) -> None:
        """Where nothing else explains a wait, a rank that the dumps do not show may."""
        job = self._job
        awaited = {rank for node, ranks in self.edges.items() if isinstance(node, Meeting) for rank in ranks}
        for meeting in self.unseen:
            for rank in filter(awaited.__contains__, meeting.calls.keys() - self.heads.keys()):
                self._hold(meeting.calls[rank], meeting)
        for meeting in {job.meeting_of[call] for call in self.heads.values()}.difference(fatal):
            missing = meeting.members & job.missing
            if self.edges[meeting]:
                # They too would have to wait here, which is enough to explain their silence elsewhere.
                for rank in missing:
                    self.edges[rank].add(meeting)
            elif missing and not meeting.completed:
                self.unseen[meeting] = missing | self.unseen.get(meeting, set())
                self.edges[meeting] |= missing

    def ends(self) -> Iterator[set[Node]]:
        """Where the waiting ends: each is a rank or an operation that waits for nothing, or a circle."""
        forward = {node: others for node, others in self.edges.items() if others}
        backward: dict[Node, set[Node]] = defaultdict(set)
        for node, others in forward.items():
            for other in others:
                backward[other].add(node)
        singles = backward.keys() - forward.keys()
        yield from ({node} for node in singles)
        left = forward.keys() - reach(backward, singles)
        while left:
            further = left
            while further:
                node = next(iter(further))
                ahead, behind = reach(forward, [node]), reach(backward, [node])
                further = ahead - behind
            yield ahead
            left -= behind


def reach(edges: Mapping[Node, set[Node]], starts: Iterable[Node]) -> set[Node]:
    found = set(starts)
    queue = list(found)
    for node in queue:
        queue += (new := edges.get(node, set()) - found)
        found |= new
    return found


def _first_mismatches(job: Job) -> list[Meeting]:
    """Those that no rank came to from an earlier one: after that, the calls are out of step anyway."""
    mismatches = [meeting for meeting in job.meetings if len(meeting.calls) > 1 and len(camps(meeting)) > 1]
    earliest: dict[int, int] = {}
    for meeting in mismatches:
        for rank, call in meeting.calls.items():
            earliest[rank] = min(call.record, earliest.get(rank, call.record))
    firsts = {m: [call.record == earliest[rank] for rank, call in m.calls.items()] for m in mismatches}
    return [m for m in mismatches if all(firsts[m])] or [m for m in mismatches if any(firsts[m])]


def _stale(job: Job, absences: dict[Meeting, set[int]]) -> set[int]:
    """Ranks without which the others seem to have gone on, which means that their dumps are just older."""
    stale = set()
    for group in job.groups.values():
        passed: dict[int, list[str]] = defaultdict(list)
        for number, meeting in sorted(group.meetings.items()):
            call, following = meeting.first, group.meetings.get(number + 1)
            if (
                meeting.completed
                and len(meeting.calls) < len(meeting.members)
                and call.operation not in _ROOTED
            ):
                stale |= {rank for rank, latest in group.latest.items() if latest < number}
            elif meeting in absences and call.state == State.RETIRED and following:
                gap = following.calls.get(call.rank, call).created - call.created
                for rank in absences[meeting] if gap < call.timeout * _OF_A_TIMEOUT else ():
                    passed[rank].append(call.operation)
        # On gloo these may have failed at once, as DDP's buckets do. A failure would not get as far as this.
        for rank, operations in passed.items():
            if len(set(operations) - _ROOTED) > 1 or len(list(groupby(operations))) > 3:
                stale.add(rank)
    return stale


def _survived(job: Job, meeting: Meeting) -> bool:
    """Whether its ranks evidently went on: it completed, or they ended the group's last collective together."""
    if meeting.first.backend != "gloo" or meeting.first.is_message:
        return all(call.state == State.COMPLETED for call in meeting.calls.values())
    last = meeting.group.meetings[max(meeting.group.meetings)]
    together = last is not meeting and last.calls.keys() >= meeting.calls.keys() and len(camps(last)) == 1
    return together and not all(call.unfinished for call in last.calls.values())


def _went_on(job: Job, rank: int, meeting: Meeting) -> bool:
    """Whether the rank has since issued something that this meeting's ranks never came to."""
    calls = job.dumps[rank].calls
    return (
        bool(calls)
        and calls[-1] in job.meeting_of
        and bool(job.absent(job.meeting_of[calls[-1]]) & meeting.members)
    )
