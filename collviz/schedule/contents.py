"""Symbolic execution: whose contributions, from which position, each element holds.

Memory is tracked in runs of elements with the same history, so the cost does not grow with the length.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from collviz.schedule.collectives import Span
from collviz.schedule.rounds import rounds_of
from collviz.schedule.schedule import COPY, SEND, Schedule

# A contribution: (rank, shift). At position x it is element x + shift of that rank's input.
Term = tuple[int, int]


class Content:
    """What a run of elements holds, and how it came to.

    `terms` counts each contribution, and is empty for unset memory. `op` wrote it (-1 at the start), over
    `before`, from `incoming`, which lay `moved` elements further on. `order` is equal for two contents that
    add the same ranks with the same brackets, and so have the same bits.
    """

    __slots__ = ("added", "before", "incoming", "moved", "op", "order", "terms")

    def __init__(self, terms: dict[Term, int], order: int) -> None:
        self.terms, self.order = terms, order
        self.op, self.moved, self.added = -1, 0, False
        self.before: Content | None = None
        self.incoming: Content | None = None


UNSET = Content({}, -1)


class Segment(NamedTuple):
    start: int
    stop: int
    content: Content


class Memory:
    """One rank's data and scratch."""

    def __init__(self, size: int) -> None:
        self._edges, self._contents = [0, size], [UNSET]

    def read(self, start: int, stop: int) -> list[Segment]:
        edges = self._edges
        return [
            Segment(max(edges[i], start), min(edges[i + 1], stop), self._contents[i])
            for i in range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
            if start < stop
        ]

    def write(self, start: int, stop: int, content: Content) -> None:
        first, last = self._cut(start), self._cut(stop)
        self._edges[first:last] = [start]
        self._contents[first:last] = [content]

    def _cut(self, position: int) -> int:
        index = bisect_left(self._edges, position)
        if self._edges[index] != position:
            self._edges.insert(index, position)
            self._contents.insert(index, self._contents[index - 1])
        return index


class Execution:
    """Runs a Schedule on contributions in place of numbers, as far as it can go."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.memories = [Memory(schedule.length + int(extra)) for extra in schedule.scratch]
        # What each send and copy carried, at the positions where it was read.
        self.carried: dict[int, list[Segment]] = {}
        # Each (op, position) at which unset elements were sent, copied or added to.
        self.unset_uses: list[tuple[int, int]] = []
        self._orders: dict[tuple[object, ...], int] = {}
        self._kind, self._piece = schedule.ops.kind.tolist(), schedule.ops.piece.tolist()
        self._rank, self._first_op = schedule.steps.rank.tolist(), schedule.steps.first_op.tolist()
        self._partner, self._reduce = schedule.partner.tolist(), schedule.ops.reduce.tolist()
        for rank, memory in enumerate(self.memories):
            start, stop = schedule.input_span(rank)
            if start < stop:
                memory.write(start, stop, Content({(rank, 0): 1}, rank))

    def run(self, on_write: Callable[[int, Segment], None] | None = None) -> Execution:
        """Play every step that finishes. `on_write(op, segment)` sees each change as it is made."""
        schedule, first_op = self.schedule, self._first_op
        first_steps = set(schedule.steps.first_of_rank.tolist())
        for step in sorted(first_steps - {len(self._rank)}):
            self._post(step)
        for step in rounds_of(schedule).order:
            memory = self.memories[self._rank[step]]
            for op in range(first_op[step], first_op[step + 1]):
                if self._kind[op] == SEND:
                    continue
                if self._kind[op] == COPY:
                    self._take(op, memory, schedule.pieces[schedule.ops.source[op]])
                arriving = self.carried[op if self._kind[op] == COPY else self._partner[op]]
                for segment in self._deliver(op, memory, arriving):
                    if on_write:
                        on_write(op, segment)
            if step + 1 not in first_steps:
                self._post(step + 1)
        return self

    def _post(self, step: int) -> None:
        for op in range(self._first_op[step], self._first_op[step + 1]):
            if self._kind[op] == SEND:
                self._take(op, self.memories[self._rank[step]], self.schedule.pieces[self._piece[op]])

    def _take(self, op: int, memory: Memory, spans: tuple[Span, ...]) -> None:
        self.carried[op] = segments = [segment for span in spans for segment in memory.read(*span)]
        for segment in segments:
            if not segment.content.terms:
                self.unset_uses.append((op, segment.start))

    def _deliver(self, op: int, memory: Memory, arriving: list[Segment]) -> Iterator[Segment]:
        adding = self._reduce[op]
        for start, stop, moved, incoming in _align(arriving, self.schedule.pieces[self._piece[op]]):
            terms = incoming.terms
            if moved:
                terms = {(rank, shift + moved): times for (rank, shift), times in terms.items()}
            for first, last, before in memory.read(start, stop):
                if adding and not before.terms:
                    self.unset_uses.append((op, first))
                content = (
                    self._sum(before, terms, incoming.order) if adding else Content(terms, incoming.order)
                )
                content.op, content.moved, content.added = op, moved, adding
                content.before, content.incoming = before, incoming
                memory.write(first, last, content)
                yield Segment(first, last, content)

    def _sum(self, before: Content, terms: dict[Term, int], order: int) -> Content:
        total = before.terms | terms
        # To hear twice that a rank has entered a barrier does no harm.
        if len(total) < len(before.terms) + len(terms) and not self.schedule.collective.is_barrier:
            for term in before.terms.keys() & terms.keys():
                total[term] += before.terms[term]
        # a + b and b + a have the same bits.
        pair = (min(before.order, order), max(before.order, order))
        return Content(total, self._orders.setdefault(pair, self.schedule.ranks + len(self._orders)))


def _align(arriving: list[Segment], spans: tuple[Span, ...]) -> Iterator[tuple[int, int, int, Content]]:
    """Lay the segments end to end over the spans: (start, stop, how far it moved back, content)."""
    targets = iter(spans)
    position = end = 0
    for start, stop, content in arriving:
        while start < stop:
            if position == end:
                position, end = next(targets, (0, 0))
                if position == end:
                    return
            taken = min(stop - start, end - position)
            yield position, position + taken, start - position, content
            start, position = start + taken, position + taken
