"""What each collective must achieve, stated apart from how."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from collviz.basics.errors import InputError, unknown_name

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

    @property
    def rooted(self) -> bool:
        return "root" in (self.given, self.wanted)

    @property
    def has_blocks(self) -> bool:
        return "block" in (self.given, self.wanted) or self.name == "alltoall"

    def validate(self, ranks: int, length: int) -> None:
        if self.name == "alltoall" and length % ranks:
            raise InputError(
                f"alltoall needs a length that divides by the number of ranks, but {length:,} elements do not "
                f"divide by {ranks}. The next length that does: {length + -length % ranks:,} elements."
            )

    def input_span(self, rank: int, ranks: int, length: int, root: int = 0) -> Span:
        return _span(self.given, rank, ranks, length, root)

    def output_span(self, rank: int, ranks: int, length: int, root: int = 0) -> Span:
        return _span(self.wanted, rank, ranks, length, root)

    def goals(self, rank: int, ranks: int, length: int, root: int = 0) -> list[Goal]:
        """What `rank` must hold at the end."""
        if self.reduces:
            goals = [Goal(*self.output_span(rank, ranks, length, root), range(ranks))]
        elif self.given == "root":
            goals = [Goal(0, length, range(root, root + 1))]
        else:
            moved = length // ranks if self.name == "alltoall" else 0
            goals = [
                Goal(*block(length, ranks, j), range(j, j + 1), (rank - j) * moved) for j in range(ranks)
            ]
        return [goal for goal in goals if goal.start < goal.stop]

    def bus_factor(self, ranks: int) -> float:
        """busbw / algbw, as nccl-tests defines it."""
        if self.rooted:
            return 1.0
        return (2 if self.name == "allreduce" else 1) * (ranks - 1) / ranks


def _span(share: Share, rank: int, ranks: int, length: int, root: int) -> Span:
    if share == "block":
        return block(length, ranks, rank)
    return (0, length) if share == "all" or rank == root else (0, 0)


COLLECTIVES = {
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


def collective_named(name: str) -> Collective:
    if not isinstance(name, str) or name not in COLLECTIVES:
        raise unknown_name("collective", name, COLLECTIVES)
    return COLLECTIVES[name]
