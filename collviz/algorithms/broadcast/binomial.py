"""Binomial-tree broadcast."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import binomial_family, rooted_at


@builtin(
    "broadcast/binomial",
    idea="Every rank that has the vector passes it on, so the number that have it doubles in each step. "
    "The farthest child is served first, since it may have the most to do.",
    restrictions="None.",
    source=MPICH_PAPER,
    cost=Cost(latency="lg(p)", transfer="lg(p)"),
    layout="tree",
)
def binomial_broadcast(comm: Comm, data: Piece, *, root: int = 0) -> None:
    tree = rooted_at(comm, root)
    parent, children = binomial_family(tree.rank, tree.size)
    if parent is not None:
        with comm.step("broadcast"):
            tree.recv(data, source=parent)
    for child in reversed(children):
        with comm.step("broadcast"):
            tree.send(data, to=child)
