"""What each collective must achieve, stated apart from how."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from collviz.basics.errors import InputError, unknown_name
from collviz.schedule.counts import Counts, example_counts

Span = tuple[int, int]
Share = Literal["all", "block", "root"]


def block(length: int, pieces: int, index: int) -> Span:
    """Start and stop of piece `index`, cut as `numpy.array_split` does."""
    short, longer = divmod(length, pieces)
    start = index * short + min(index, longer)
    return start, start + short + (index < longer)


class Goal(NamedTuple):
    """Element x in start..stop must combine element x + shift of each of `ranks`, once."""

    start: int
    stop: int
    ranks: range
    shift: int = 0


@dataclass(frozen=True)
class Collective:
    """`given` is what a rank holds at the start, and `wanted` what must be right at the end."""

    name: str
    given: Share
    wanted: Share
    reduces: bool
    promise: str
    # An alltoallv has these once it is recorded.
    counts: Counts | None = field(default=None, compare=False)

    @property
    def rooted(self) -> bool:
        return "root" in (self.given, self.wanted)

    @property
    def exchanges(self) -> bool:
        """Whether every rank has a block for every other, which ends at another position."""
        return self.name in ("alltoall", "alltoallv")

    @property
    def is_barrier(self) -> bool:
        return self.name == "barrier"

    @property
    def has_blocks(self) -> bool:
        return "block" in (self.given, self.wanted) or self.exchanges

    def needs_size(self, settings: Mapping[str, Any]) -> bool:
        """A barrier has no vector, and the counts of an alltoallv say how long its vector is."""
        return not self.is_barrier and (self.name != "alltoallv" or settings.get("counts") is None)

    def fitted(self, ranks: int, length: int, settings: Mapping[str, Any]) -> tuple[Collective, int]:
        """The goal and the length for one recording. A barrier's vector is a token of one element."""
        self.validate(ranks, length)
        if self.name != "alltoallv":
            return self, 1 if self.is_barrier else length
        if self.needs_size(settings):
            return replace(self, counts=example_counts(ranks, length)), length
        counts = Counts.of(settings["counts"])
        if len(counts) != ranks:
            raise InputError(f"counts has {len(counts)} rows, but needs one for each of the {ranks} ranks.")
        return replace(self, counts=counts), counts.longest

    def validate(self, ranks: int, length: int) -> None:
        if self.name == "alltoall" and length % ranks:
            raise InputError(
                f"alltoall needs a length that divides by the number of ranks, but {length:,} elements do not "
                f"divide by {ranks}. The next length that does: {length + -length % ranks:,} elements."
            )

    def input_span(self, rank: int, ranks: int, length: int, root: int = 0) -> Span:
        if self.counts:
            return 0, self.counts.sent[rank][-1]
        return _span(self.given, rank, ranks, length, root)

    def output_span(self, rank: int, ranks: int, length: int, root: int = 0) -> Span:
        if self.counts:
            return 0, self.counts.received[rank][-1]
        return _span(self.wanted, rank, ranks, length, root)

    def block_of(self, rank: int, position: int, ranks: int, length: int) -> int:
        """In an exchange, the rank for which this element of `rank`'s input is meant."""
        if self.counts:
            return bisect_right(self.counts.sent[rank], position) - 1
        return position * ranks // length

    def goals(self, rank: int, ranks: int, length: int, root: int = 0) -> list[Goal]:
        """What `rank` must hold at the end."""
        start, stop = self.output_span(rank, ranks, length, root)
        if self.reduces or self.is_barrier or start == stop:
            goals = [Goal(start, stop, range(ranks))]
        elif self.given == "root":
            goals = [Goal(start, stop, range(root, root + 1))]
        elif self.counts:
            edges, sent = self.counts.received[rank], self.counts.sent
            goals = [
                Goal(edges[j], edges[j + 1], range(j, j + 1), sent[j][rank] - edges[j]) for j in range(ranks)
            ]
        else:
            moved = length // ranks if self.name == "alltoall" else 0
            goals = [
                Goal(*block(length, ranks, j), range(j, j + 1), (rank - j) * moved) for j in range(ranks)
            ]
        return [goal for goal in goals if goal.start < goal.stop]

    def bus_factor(self, ranks: int) -> float:
        """busbw / algbw, as nccl-tests defines it."""
        if self.is_barrier:
            return 0.0
        if self.counts:
            return self.counts.busiest / max(self.counts.longest, 1)
        if self.rooted and not self.has_blocks:
            return 1.0
        return (2 if self.name == "allreduce" else 1) * (ranks - 1) / ranks


def _span(share: Share, rank: int, ranks: int, length: int, root: int) -> Span:
    if share == "block":
        return block(length, ranks, rank)
    return (0, length) if share == "all" or rank == root else (0, 0)


# Those that the models of libraries and the fits to logs cover.
CLASSIC_COLLECTIVES = {
    c.name: c
    for c in [
        Collective("allreduce", "all", "all", True, "every rank ends with the sum of all vectors"),
        Collective("reduce_scatter", "all", "block", True, "each rank ends with its own block of the sum"),
        Collective("allgather", "block", "all", False, "every rank ends with every rank's block"),
        Collective("broadcast", "root", "all", False, "every rank ends with the root's vector"),
        Collective("reduce", "all", "root", True, "the root ends with the sum of all vectors"),
        Collective(
            "alltoall", "all", "all", False, "each rank ends with the block that every rank had for it"
        ),
    ]
}
COLLECTIVES = CLASSIC_COLLECTIVES | {
    c.name: c
    for c in [
        Collective(
            "alltoallv",
            "all",
            "all",
            False,
            "each rank ends with the blocks, of any lengths, that the ranks had for it",
        ),
        Collective("gather", "block", "root", False, "the root ends with every rank's block"),
        Collective("scatter", "root", "block", False, "each rank ends with its block of the root's vector"),
        Collective("barrier", "all", "all", False, "no rank leaves before all have entered"),
    ]
}


def collective_named(name: str) -> Collective:
    if not isinstance(name, str) or name not in COLLECTIVES:
        raise unknown_name("collective", name, COLLECTIVES)
    return COLLECTIVES[name]
