"""Binomial-tree scatter."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import binomial_family, rooted_at


@builtin(
    "scatter/binomial",
    idea="The root hands half of the blocks to its farthest child, and both deal out their halves in the same "
    "way. The root sends no more than if it served every rank itself, in far fewer messages.",
    restrictions="None.",
    source=f"The first phase of the long broadcast in {MPICH_PAPER}",
    cost=Cost(latency="lg(p)", transfer="f"),
    layout="rows",
)
def binomial_scatter(comm: Comm, data: Piece, *, root: int = 0) -> None:
    tree, chunk = rooted_at(comm, root), data.split(comm.size)
    block = chunk[root:] + chunk[:root]  # by rank in the tree
    parent, children = binomial_family(tree.rank, tree.size)
    # A child that is d places after its parent heads the next d ranks, and takes their blocks.
    if parent is not None:
        with comm.step("scatter"):
            tree.recv(block[tree.rank : tree.rank + (tree.rank - parent)], source=parent)
    for child in reversed(children):
        with comm.step("scatter"):
            tree.send(block[child : child + (child - tree.rank)], to=child)
