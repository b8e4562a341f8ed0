"""NCCL's double binary tree, pipelined."""

from functools import lru_cache

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive
from collviz.algorithms.patterns import doubling_distances
from collviz.algorithms.pipelining import Place, relay


@builtin(
    "allreduce/double_binary_tree",
    idea="Half the ranks of a binary tree are leaves, which have little to do. So two trees each carry "
    "half the vector, and the leaves of one are the inner ranks of the other. Segments flow up "
    "while finished ones flow down.",
    restrictions="None.",
    source="The trees of NCCL (src/graph/trees.cc), where they join nodes; here they join ranks.",
    cost=Cost(
        latency="S + 2 * lg(p) - 1",
        transfer="2 * (S + 2 * lg(p) - 1) / S",
        reduction="(S + lg(p) - 1) / S",
        exact="False",
    ),
    layout="tree",
)
def double_binary_tree_allreduce(comm: Comm, data: Piece, *, segments: int = 4) -> None:
    p = comm.size
    height = (p - 1).bit_length()
    trees = [comm, comm.group(second_tree(p))]
    halves = [half.split(positive(segments, "segments")) for half in data.split(2)]
    # Both trees keep one clock. If each ran its own loop, they would wait for each other forever.
    for tick in range(-height, segments + height - 1):
        with comm.step("pipeline"):
            for tree, segment in zip(trees, halves, strict=True):
                relay(tree, segment, family(tree.rank, p), tick)


def parent_of(rank: int, ranks: int) -> int | None:
    """The parent in the first tree, where rank 0 is the root and the odd ranks are the leaves."""
    if rank == 0:
        return None
    bit = rank & -rank
    parent = (rank ^ bit) | 2 * bit
    return parent if parent < ranks else rank ^ bit


@lru_cache(maxsize=4)
def family(rank: int, ranks: int) -> Place:
    """A rank's place in the first tree."""
    parent = parent_of(rank, ranks)
    near = [rank + sign * distance for distance in doubling_distances(ranks) for sign in (-1, 1)]
    children = sorted(other for other in near if 0 <= other < ranks and parent_of(other, ranks) == rank)
    depth, ancestor = 0, parent
    while ancestor is not None:
        depth, ancestor = depth + 1, parent_of(ancestor, ranks)
    return Place(parent, children, depth)


def second_tree(ranks: int) -> list[int]:
    """Who takes each place of the first tree: mirrored for an even count, shifted by one for an odd."""
    return [(place + 1) % ranks if ranks % 2 else ranks - 1 - place for place in range(ranks)]
