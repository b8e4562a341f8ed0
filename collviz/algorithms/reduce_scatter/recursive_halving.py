"""Recursive-halving reduce-scatter."""

from itertools import pairwise

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.folding import fold_whole, unfold
from collviz.algorithms.patterns import doubling_distances, side_of


@builtin(
    "reduce_scatter/recursive_halving",
    idea="Partners at distances p/2, p/4, ..., 1 each hand over the half that the other's side needs, "
    "and add up the half that they keep. Ranks beyond a power of two first give their vector to a "
    "neighbour, who stands in for them.",
    restrictions="The operation must be commutative, as all of collviz's are.",
    source=MPICH_PAPER,
    cost=Cost(
        latency="lg(q) + 2 * e",
        transfer="(1 + e) * (q - 1) / p + e * (p + 1) / p",
        reduction="(1 + e) * (q - 1) / p + e",
        exact="p == q",
    ),
    layout="rows",
)
def recursive_halving_reduce_scatter(comm: Comm, data: Piece) -> None:
    chunk = data.split(comm.size)
    members = fold_whole(comm, data)
    if comm.rank in members:
        group = comm.group(members)
        # A member answers for its own block, and for that of the neighbour who folded into it.
        duty = [chunk[before + 1 : rank + 1] for before, rank in pairwise([-1, *members])]
        for distance in reversed(doubling_distances(group.size)):
            peer = group.rank ^ distance
            with comm.step("reduce-scatter"):
                group.send([duty[i] for i in side_of(peer, distance)], to=peer)
                group.recv([duty[i] for i in side_of(group.rank, distance)], source=peer, reduce=True)
    unfold(comm, chunk[comm.rank - comm.rank % 2], members)
