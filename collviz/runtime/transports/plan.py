"""Turns a Schedule's steps into plain moves between positions in the ranks' memory.

A rank's positions are its data, then its scratch, then spare room for whatever one step has to set aside.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from collviz.schedule.collectives import Span
from collviz.schedule.schedule import COPY, RECV, SEND, Schedule

Spans = Sequence[Span]


class Move(NamedTuple):
    """Copy or combine `source`, in the memory of `owner`, to `into` in this rank's."""

    owner: int
    source: Spans
    into: Spans
    reduce: bool = False


def overlap(some: Spans, others: Spans) -> bool:
    ordered = sorted(others)
    starts, reach = [start for start, _ in ordered], list(accumulate((stop for _, stop in ordered), max))
    return any((n := bisect_right(starts, stop - 1)) and reach[n - 1] > start for start, stop in some)


def keeps_positions(schedule: Schedule) -> bool:
    """Whether parts of the vector are independent: no element changes its position, or shares a rounding scale."""
    ops, messages = schedule.ops, schedule.messages
    moved = (ops.kind == COPY).any() or (ops.piece[messages.send] != ops.piece[messages.recv]).any()
    return not (moved or schedule.scratch.any() or schedule.lossy)


def working_room(schedule: Schedule) -> int:
    """About how many elements all ranks together need besides their data, for refusing a run early."""
    longest = np.zeros(schedule.ranks, np.int64)
    np.maximum.at(longest, schedule.messages.src, schedule.messages.length)
    return int(schedule.scratch.sum() + longest.sum())


class StepPlan:
    """What every transport needs to know of one step: its verbs by kind, and room to set things aside."""

    def __init__(self, schedule: Schedule, step: int) -> None:
        self.schedule, self.rank = schedule, int(schedule.steps.rank[step])
        kinds = {op: schedule.ops.kind[op] for op in schedule.ops_of(step)}
        self.sends = [op for op, kind in kinds.items() if kind == SEND]
        self.receives = [op for op, kind in kinds.items() if kind == RECV]
        self.writes = [op for op, kind in kinds.items() if kind != SEND]
        self.copies = {op for op, kind in kinds.items() if kind == COPY}
        # The end of the positions in use.
        self.extent = schedule.length + int(schedule.scratch[self.rank])

    def peer(self, op: int) -> int:
        return int(self.schedule.ops.peer[op])

    def spare(self, op: int) -> Spans:
        """Room for as many elements as `op` sends or writes."""
        start = self.extent
        self.extent += int(self.schedule.piece_lengths[self.schedule.ops.piece[op]])
        return ((start, self.extent),)

    def write(self, op: int, owner: int, source: Spans) -> Move:
        return Move(owner, source, self.schedule.spans(op), bool(self.schedule.ops.reduce[op]))

    def copy(self, op: int) -> list[Move]:
        """All of a copy's source is read before any of it is written."""
        source = self.schedule.pieces[self.schedule.ops.source[op]]
        if not overlap(source, self.schedule.spans(op)):
            return [self.write(op, self.rank, source)]
        aside = self.spare(op)
        return [Move(self.rank, source, aside), self.write(op, self.rank, aside)]


class Space(NamedTuple):
    """One rank's bytes: `length` elements in `data`, and all later positions in `work`."""

    data: Any
    work: Any
    length: int
    width: int

    def at(self, start: int, stop: int) -> Any:
        raw, first = (self.data, 0) if start < self.length else (self.work, self.length)
        return raw[(start - first) * self.width : (stop - first) * self.width]


def cut_at(length: int, spans: Iterable[Span]) -> Iterator[Span]:
    """The spans that are not empty, with none running from the data into the scratch."""
    for start, stop in spans:
        parts = [(start, length), (length, stop)] if start < length < stop else [(start, stop)]
        yield from (part for part in parts if part[0] < part[1])


def aligned(move: Move, theirs: Space, ours: Space) -> Iterator[tuple[Any, Any]]:
    """Pairs of equally long, contiguous bytes to write and to read, which together make up `move`."""
    sources = cut_at(ours.length, move.source)
    read = end = 0
    for start, stop in cut_at(ours.length, move.into):
        while start < stop:
            if read == end:
                read, end = next(sources)
            n = min(stop - start, end - read)
            yield ours.at(start, start + n), theirs.at(read, read + n)
            start, read = start + n, read + n
