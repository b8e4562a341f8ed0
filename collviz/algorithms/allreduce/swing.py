"""Swing allreduce: halve, then double, between partners that are few hops apart."""

import math
from collections.abc import Iterator, Sequence

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive, require
from collviz.algorithms.folding import fold_by_halves, unfold


@builtin(
    "allreduce/swing",
    idea="Rabenseifner's halving and doubling, with partners that swing from side to side: 1, 1, 3, 5, 11, ... "
    "places away, where his are 1, 2, 4, 8, 16, ... On a ring or torus, fewer messages then share each "
    "cable. The steps take turns among the torus's `sides`.",
    restrictions="None, but without a power of two of ranks the spare ones fold, and `sides` is not used.",
    source="De Sensi and others (2024), arXiv 2401.09356. A rank here uses one cable at a time.",
    cost=Cost(latency="2 * lg(q) + 3 * e", transfer="2 * g + 2 * e", reduction="g + e / 2"),
    layout="circle",
)
def swing_allreduce(comm: Comm, data: Piece, *, sides: Sequence[int] | None = None) -> None:
    require_sides(sides, comm.size)
    members = fold_by_halves(comm, data)
    if comm.rank in members:
        group, kept, trail = comm.group(members), data, []
        for peer, half in swings(group.rank, sides if sides and group.size == comm.size else [group.size]):
            kept, given = kept.split(2)[half], kept.split(2)[1 - half]
            trail.append((peer, kept, given))
            with comm.step("reduce-scatter"):
                group.send(given, to=peer)
                group.recv(kept, source=peer, reduce=True)
        for peer, kept, given in reversed(trail):
            with comm.step("allgather"):
                group.send(kept, to=peer)
                group.recv(given, source=peer)
    unfold(comm, data, members)


def require_sides(sides: object, ranks: int) -> None:
    require(
        sides is None
        or (isinstance(sides, Sequence) and math.prod(positive(side, "A side") for side in sides) == ranks),
        f"The sides of the torus must multiply to {ranks}, the number of ranks, unlike {sides!r}.",
    )


def swings(rank: int, sides: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each partner in turn, and which half the rank keeps: the one that its later partners keep too."""
    for step in range(max(sides).bit_length() - 1):
        swing = (1 - (-2) ** (step + 1)) // 3  # 1, −1, 3, −5, 11, ...
        for dimension, side in enumerate(sides):
            if 2**step < side:
                stride = math.prod(sides[:dimension])
                here = rank // stride % side
                odd = here % 2
                there = (here - swing if odd else here + swing) % side
                # The even one of the two goes by a bit of its place, and the odd one takes the other half.
                bit = (there if odd else here) >> (step + 1) & 1
                yield rank + (there - here) * stride, bit ^ odd
