"""The Schedule: everything that an algorithm does on every rank, as plain data."""

from __future__ import annotations

import hashlib
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.wording import count, numbered
from collviz.schedule.collectives import Collective, Goal, Span
from collviz.schedule.problem import Problem
from collviz.schedule.source import Site, Source
from collviz.schedule.wires import WIRES, require_roundable

SEND, RECV, COPY = 0, 1, 2


class Ops(NamedTuple):
    """One row per verb, by rank and then in the order written."""

    rank: np.ndarray
    step: np.ndarray  # row of Steps
    kind: np.ndarray  # SEND, RECV or COPY
    peer: np.ndarray  # -1 for a copy
    piece: np.ndarray  # index into Schedule.pieces: what is sent, or what is written
    source: np.ndarray  # the piece that a copy reads, else -1
    reduce: np.ndarray
    site: np.ndarray  # index into Schedule.sites
    # A verb that lists its peers goes through a switch, and has one row for each of them.
    fan: np.ndarray  # how many it lists, else 0
    leads: np.ndarray  # false for all the rows of such a verb but the first
    wire: np.ndarray  # key of WIRES, or 0 for an exact message


class Steps(NamedTuple):
    """One row per step, by rank and then in order. A verb outside `comm.step` is a `bare` step."""

    rank: np.ndarray
    label: np.ndarray  # index into Schedule.labels
    bare: np.ndarray
    first_op: np.ndarray  # step s has the ops first_op[s]:first_op[s + 1]
    first_of_rank: np.ndarray  # rank r has the steps first_of_rank[r]:first_of_rank[r + 1]


class Messages(NamedTuple):
    """One row per matched send and receive, in the order of the sends in Ops."""

    send: np.ndarray  # rows of Ops
    recv: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    length: np.ndarray  # elements


class Call(NamedTuple):
    """A built-in algorithm called from a user's own, and the rows of Ops that it made."""

    name: str
    ops: range
    site: Site


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    """An algorithm recorded for one number of ranks and one length.

    A rank's memory is `length` elements of data followed by `scratch[rank]` of scratch. A piece is a tuple
    of (start, stop) spans in that memory.
    """

    name: str
    collective: Collective
    options: dict[str, Any]
    ranks: int
    length: int
    root: int
    ops: Ops
    steps: Steps
    pieces: tuple[tuple[Span, ...], ...]
    scratch: np.ndarray
    labels: tuple[str, ...]
    sites: tuple[Site, ...]
    source: Source
    # Where the data is cut, from 0 to `length`. Chunk i is cuts[i]:cuts[i + 1], in verdicts and pictures.
    cuts: tuple[int, ...]
    printed: dict[int, str]
    # What ended the recording early. The steps before it are kept, so that they can be shown.
    fault: Problem | None = None
    calls: tuple[Call, ...] = ()

    def __repr__(self) -> str:
        return f"<Schedule of {self.name}: {self.case}, {count(len(self.messages.send), 'message')}>"

    @property
    def case(self) -> str:
        """'4 ranks and 8 elements'."""
        if self.collective.is_barrier:
            return count(self.ranks, "rank")
        root = f", root {self.root}" if self.collective.rooted else ""
        return f"{count(self.ranks, 'rank')} and {count(self.length, 'element')}{root}"

    @cached_property
    def piece_lengths(self) -> np.ndarray:
        return np.array([sum(stop - start for start, stop in spans) for spans in self.pieces], np.int64)

    @cached_property
    def partner(self) -> np.ndarray:
        """For each op, the op that it matches, or -1. Messages between two ranks match in order."""
        ops = self.ops

        def by_channel(kind: int, src: np.ndarray, dst: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = np.flatnonzero(ops.kind == kind).astype(np.int32)
            channel = src[rows].astype(np.int64) * self.ranks + dst[rows]
            order = np.argsort(channel, kind="stable")
            return rows[order], channel[order]

        sends, sent_on = by_channel(SEND, ops.rank, ops.peer)
        recvs, received_on = by_channel(RECV, ops.peer, ops.rank)
        if not np.array_equal(sent_on, received_on):
            turn = np.arange(len(sends)) - np.searchsorted(sent_on, sent_on)
            position = np.searchsorted(received_on, sent_on) + turn
            matched = position < np.searchsorted(received_on, sent_on, side="right")
            sends, recvs = sends[matched], recvs[position[matched]]
        partner = np.full(len(ops.kind), -1, np.int32)
        partner[sends], partner[recvs] = recvs, sends
        return partner

    @cached_property
    def messages(self) -> Messages:
        ops = self.ops
        send = np.flatnonzero((ops.kind == SEND) & (self.partner >= 0)).astype(np.int32)
        length = self.piece_lengths[ops.piece[send]]
        return Messages(send, self.partner[send], ops.rank[send], ops.peer[send], length)

    @cached_property
    def uses_switch(self) -> bool:
        return bool(self.ops.fan.any())

    @cached_property
    def lossy(self) -> bool:
        return bool(self.ops.wire.any())

    def require_dtype(self, dtype: Any) -> None:
        if self.lossy:
            require_roundable(self.name, dtype)

    @cached_property
    def switched(self) -> np.ndarray:
        """For each message, whether a switch multicasts or adds it."""
        return (self.ops.fan[self.messages.send] > 0) | (self.ops.fan[self.messages.recv] > 0)

    @cached_property
    def leaves(self) -> np.ndarray:
        """For each message, whether it loads its sender's link. Of a multicast's copies, only one does."""
        return self.ops.leads[self.messages.send]

    @cached_property
    def enters(self) -> np.ndarray:
        """For each message, whether it loads its receiver's link. Of those that a switch adds, only one does."""
        return self.ops.leads[self.messages.recv]

    @cached_property
    def adds(self) -> np.ndarray:
        """For each op, whether its rank adds, as opposed to a switch or nobody."""
        return self.ops.reduce & self.ops.leads & (not self.collective.is_barrier)

    def message_bytes(self, width: int) -> np.ndarray:
        """What each message takes on the wire, if an exact element takes `width` bytes."""
        lengths = self.messages.length
        sizes = lengths * float(width)
        for number, wire in WIRES.items() if self.lossy else ():
            chosen = self.ops.wire[self.messages.send] == number
            sizes[chosen] = wire.bytes(lengths[chosen])
        return sizes

    @cached_property
    def digest(self) -> bytes:
        """Equal for Schedules that move the same data in the same way, whatever their names and labels."""
        ops = self.ops
        summary = hashlib.blake2b(digest_size=16)
        case = (self.collective.name, self.collective.counts, self.ranks, self.length, self.root)
        summary.update(repr((*case, self.pieces)).encode())
        for column in (
            ops.rank,
            ops.step,
            ops.kind,
            ops.peer,
            ops.piece,
            ops.source,
            ops.reduce,
            ops.fan,
            ops.wire,
            self.scratch,
        ):
            summary.update(column.tobytes())
        return summary.digest()

    def steps_of(self, rank: int) -> range:
        return range(self.steps.first_of_rank[rank], self.steps.first_of_rank[rank + 1])

    def ops_of(self, step: int) -> range:
        return range(self.steps.first_op[step], self.steps.first_op[step + 1])

    def spans(self, op: int) -> tuple[Span, ...]:
        """What `op` sends or writes."""
        return self.pieces[self.ops.piece[op]]

    def site(self, op: int) -> Site:
        return self.sites[self.ops.site[op]]

    def label(self, step: int) -> str:
        return self.labels[self.steps.label[step]]

    def input_span(self, rank: int) -> Span:
        return self.collective.input_span(rank, self.ranks, self.length, self.root)

    def output_span(self, rank: int) -> Span:
        return self.collective.output_span(rank, self.ranks, self.length, self.root)

    def goals(self, rank: int) -> list[Goal]:
        return self.collective.goals(rank, self.ranks, self.length, self.root)

    def chunk_at(self, position: int) -> int | None:
        """The chunk that holds this element, or None in scratch."""
        return bisect_right(self.cuts, position) - 1 if position < self.length else None

    def describe(self, spans: tuple[Span, ...]) -> str:
        """'chunk 2', 'chunks 0 to 3', 'the whole vector', 'scratch'."""
        if self.collective.is_barrier:
            return "a signal"
        if not spans:
            return "an empty piece"
        if spans == ((0, self.length),):
            return "the whole vector"
        chunks = [
            chunk
            for start, stop in spans
            if start < self.length
            for chunk in range(bisect_right(self.cuts, start) - 1, bisect_right(self.cuts, stop - 1))
        ]
        names = [numbered("chunk", chunks)] if chunks else []
        return " and ".join(names + ["scratch"] * any(start >= self.length for start, _ in spans))
