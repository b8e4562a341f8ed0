"""Binomial-tree reduce."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import binomial_family, rooted_at


@builtin(
    "reduce/binomial",
    idea="The binomial broadcast played backwards: each rank adds up what its children send, nearest "
    "first, and passes the sum to its parent. The number still at work halves in each step.",
    restrictions="None.",
    source=MPICH_PAPER,
    cost=Cost(latency="lg(p)", transfer="lg(p)", reduction="lg(p)"),
    layout="tree",
)
def binomial_reduce(comm: Comm, data: Piece, *, root: int = 0) -> None:
    tree = rooted_at(comm, root)
    parent, children = binomial_family(tree.rank, tree.size)
    for child in children:
        with comm.step("reduce"):
            tree.recv(data, source=child, reduce=True)
    if parent is not None:
        with comm.step("reduce"):
            tree.send(data, to=parent)
