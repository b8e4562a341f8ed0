"""Tree allreduce."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.broadcast.binomial import binomial_broadcast
from collviz.algorithms.reduce.binomial import binomial_reduce


@builtin(
    "allreduce/tree",
    idea="Reduce to rank 0 up a binomial tree, then broadcast down the same tree. It sends few messages,"
    " but each is the whole vector, and most ranks wait most of the time.",
    restrictions="None.",
    source=MPICH_PAPER,
    cost=Cost(latency="2 * lg(p)", transfer="2 * lg(p)", reduction="lg(p)"),
    layout="tree",
)
def tree_allreduce(comm: Comm, data: Piece) -> None:
    binomial_reduce(comm, data)
    binomial_broadcast(comm, data)
