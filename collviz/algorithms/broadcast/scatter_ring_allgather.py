"""Van de Geijn's broadcast: scatter, then allgather."""

from collviz.algorithms.allgather.ring import ring_allgather
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import rooted_at
from collviz.algorithms.scatter.binomial import binomial_scatter


@builtin(
    "broadcast/scatter_ring_allgather",
    idea="The root deals one chunk to each rank down a binomial tree, and a ring allgather puts them "
    "together again. No rank sends much more than twice the vector, however many ranks there are.",
    restrictions="None.",
    source="Van de Geijn and others, as described by Thakur, Rabenseifner and Gropp (2005).",
    cost=Cost(latency="lg(p) + p - 1", transfer="2 * f"),
    layout="circle",
)
def scatter_ring_allgather_broadcast(comm: Comm, data: Piece, *, root: int = 0) -> None:
    tree = rooted_at(comm, root)
    binomial_scatter(tree, data)
    ring_allgather(tree, data)
