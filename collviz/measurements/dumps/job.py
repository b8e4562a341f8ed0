"""All the ranks' dumps together: the groups, and which calls on different ranks are one operation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

from collviz.basics.errors import InputError
from collviz.basics.wording import numbered
from collviz.measurements.dumps.records import Call, Dump, State

_DEFAULT = "default_pg"


def ranks_named(ranks: Iterable[int], most_characters: int = 60) -> str:
    """'ranks 0 to 3', or for a list too long to read '96 ranks (0, 4, 8, …)'."""
    ordered = sorted(ranks)
    if len(words := numbered("rank", ordered)) <= most_characters:
        return words
    return f"{len(ordered):,} ranks ({', '.join(map(str, ordered[:3]))}, …)"


@dataclass(eq=False)
class Group:
    """If its members are not `stated`, they are those that were seen to use it."""

    name: str
    description: str
    members: set[int]
    stated: bool
    order: tuple[int, ...] = ()  # what the ranks within the group stand for
    latest: dict[int, int] = field(default_factory=dict)  # each rank's last collective
    meetings: dict[int, Meeting] = field(default_factory=dict)

    @property
    def is_default(self) -> bool:
        return self.description == _DEFAULT

    @property
    def title(self) -> str:
        if self.is_default:
            return "the default group"
        return f"group {self.name} ({self.purpose or ranks_named(self.members, 24).partition(' (')[0]})"

    @property
    def purpose(self) -> str:
        return "" if self.description == "undefined" else self.description


@dataclass(eq=False, slots=True)
class Meeting:
    """One collective, or a send with its receive: the calls that the dumps hold of it, by rank."""

    group: Group
    members: set[int]
    calls: dict[int, Call]

    @property
    def first(self) -> Call:
        return next(iter(self.calls.values()))

    @property
    def completed(self) -> bool:
        return any(call.state == State.COMPLETED for call in self.calls.values())


class Job:
    def __init__(self, dumps: dict[int, Dump]) -> None:
        self.dumps = dumps
        stated = {members for dump in dumps.values() for members in dump.members.values()}
        sizes = [max(members) + 1 for members in stated]
        shown = [
            size for dump in dumps.values() for name, size in dump.sizes.items() if _is_default(dump, name)
        ]
        self.ranks = max(max(dumps) + 1, *sizes, min(shown, default=0))
        self.ranks_known = bool(sizes or shown)
        self.missing = set(range(self.ranks)) - dumps.keys()
        self.groups: dict[tuple[str, str, tuple[int, ...]], Group] = {}
        self.meeting_of: dict[Call, Meeting] = {}
        messages: dict[tuple[Group, int, int], tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
        for rank, dump in dumps.items():
            groups: dict[tuple[str, str], Group] = {}
            for call in dump.calls:
                if (key := (call.backend, call.group_name)) not in groups:
                    groups[key] = self._group(dump, *key)
                group = groups[key]
                if not call.is_message:
                    self._join(group, call)
                elif call.peer is not None and group.order:
                    if call.peer >= len(group.order):
                        raise InputError(
                            f"Rank {rank}'s dump has a message for a rank outside {group.title}."
                        )
                    receives, peer = call.operation == "recv", group.order[call.peer]
                    messages[(group, peer, rank) if receives else (group, rank, peer)][receives].append(call)
        self.meetings = [meeting for group in self.groups.values() for meeting in group.meetings.values()]
        for (group, *ends), sides in messages.items():
            self._pair(group, set(ends), *sides)

    def _group(self, dump: Dump, backend: str, name: str) -> Group:
        # The halves of a split group can have one name.
        order = dump.members.get(name, ())
        if _is_default(dump, name):
            order = tuple(range(self.ranks))
        if (backend, name, order) not in self.groups:
            group = Group(name, dump.descriptions[name], set(order), bool(order), order)
            self.groups[backend, name, order] = group
        group = self.groups[backend, name, order]
        group.members.add(dump.rank)
        return group

    def _join(self, group: Group, call: Call) -> None:
        if call.number not in group.meetings:
            group.meetings[call.number] = Meeting(group, group.members, {})
        meeting = group.meetings[call.number]
        # The entries of a batch share a number, and the last speaks for them all.
        self.meeting_of.pop(meeting.calls.get(call.rank, call), None)
        meeting.calls[call.rank], self.meeting_of[call] = call, meeting
        group.latest[call.rank] = max(call.number, group.latest.get(call.rank, 0))

    def _pair(self, group: Group, ends: set[int], sends: list[Call], receives: list[Call]) -> None:
        """Messages between two ranks arrive in order. Their numbers do not match, as they count every peer's."""
        if not all(rank in self.dumps and self.dumps[rank].whole for rank in ends):
            sends, receives = ([call for call in side if call.unfinished] for side in (sends, receives))
        for pair in zip_longest(sends, receives):
            self.meetings.append(meeting := Meeting(group, ends, {call.rank: call for call in pair if call}))
            self.meeting_of.update(dict.fromkeys(meeting.calls.values(), meeting))

    def absent(self, meeting: Meeting) -> set[int]:
        """The members whose dumps show that they never issued it."""
        if len(meeting.calls) == len(meeting.members) or meeting.completed:
            return set()
        others = meeting.members - meeting.calls.keys() - self.missing
        if meeting.first.is_message:
            return others
        return {rank for rank in others if not self._has_issued(rank, meeting)}

    def _has_issued(self, rank: int, meeting: Meeting) -> bool:
        """For a rank with no entry of it, which it may have finished and dropped."""
        group, dump, number = meeting.group, self.dumps[rank], meeting.first.number
        if rank in group.latest or dump.whole:
            return group.latest.get(rank, 0) > number
        if not any(call.unfinished for call in meeting.calls.values()) and not dump.only_unfinished:
            # Over on the others, and older than all that this rank has kept.
            return meeting.first.created < dump.calls[0].created if dump.calls else True
        named = self._counters_by_name[rank]
        used = {call.local_group for call in dump.calls}
        counters = [counter.enqueued for local, counter in dump.counters.items() if local not in used]
        if named or (dump.members and group.name not in dump.members):
            counters = [named.get(group.name, 0)]
        # A counter far ahead is counting messages.
        return number - 1 not in counters and any(number <= n <= max(group.latest.values()) for n in counters)

    @cached_property
    def _counters_by_name(self) -> dict[int, dict[str, int]]:
        """Counters are filed under a local number. Those and the groups' names both rise in order of creation."""
        found: dict[int, dict[str, int]] = {}
        for rank, dump in self.dumps.items():
            names = sorted(dump.members, key=lambda name: (len(name), name))
            local = dict(zip(names, sorted(dump.counters), strict=False))
            fits = len(names) == len(dump.counters) and all(map(str.isdecimal, names))
            fits &= all(local.get(call.group_name) == call.local_group for call in dump.calls)
            found[rank] = {name: dump.counters[local[name]].enqueued for name in names} if fits else {}
        return found

    def is_last(self, meeting: Meeting) -> bool:
        """Whether no rank issued anything after it."""
        return all(call is self.dumps[rank].calls[-1] for rank, call in meeting.calls.items())


def _is_default(dump: Dump, name: str) -> bool:
    return dump.descriptions[name] == _DEFAULT
