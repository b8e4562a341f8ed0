"""Binomial-tree gather."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import binomial_family, rooted_at


@builtin(
    "gather/binomial",
    idea="The binomial scatter played backwards: each rank collects its children's blocks, nearest first, and "
    "passes them to its parent with its own. The messages double in length on the way up.",
    restrictions="None.",
    source="The tree of reduce/binomial, joining blocks where that adds vectors.",
    cost=Cost(latency="lg(p)", transfer="f"),
    layout="rows",
)
def binomial_gather(comm: Comm, data: Piece, *, root: int = 0) -> None:
    tree, chunk = rooted_at(comm, root), data.split(comm.size)
    block = chunk[root:] + chunk[:root]  # by rank in the tree
    parent, children = binomial_family(tree.rank, tree.size)
    # A child that is d places after its parent heads the next d ranks, and brings their blocks.
    for child in children:
        with comm.step("gather"):
            tree.recv(block[child : child + (child - tree.rank)], source=child)
    if parent is not None:
        with comm.step("gather"):
            tree.send(block[tree.rank : tree.rank + (tree.rank - parent)], to=parent)
