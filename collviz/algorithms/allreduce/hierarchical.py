"""Allreduce through node leaders."""

from collviz.algorithms.allreduce.ring import ring_allreduce
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.broadcast.binomial import binomial_broadcast
from collviz.algorithms.patterns import nodes_of
from collviz.algorithms.reduce.binomial import binomial_reduce


@builtin(
    "allreduce/hierarchical",
    idea="Each node reduces to its first rank, these leaders run a ring allreduce, and each broadcasts "
    "in its node. Only one copy of the vector per node crosses the slow network, but it all goes "
    "through one rank.",
    restrictions="None. The last node may have fewer ranks.",
    source="The node-aware composition of MPI libraries.",
    cost=Cost(
        latency="2 * lg(G) + 2 * (N - 1)",
        transfer="2 * lg(G) + 2 * (N - 1) / N",
        reduction="lg(G) + (N - 1) / N",
        exact="p % G == 0",
    ),
    layout="nodes",
)
def hierarchical_allreduce(comm: Comm, data: Piece, *, ranks_per_node: int | None = None) -> None:
    nodes = nodes_of(comm, ranks_per_node)
    node = comm.group(nodes[comm.rank // len(nodes[0])])
    binomial_reduce(node, data)
    if node.rank == 0:
        leaders = comm.group(ranks[0] for ranks in nodes)
        ring_allreduce(leaders, data)
    binomial_broadcast(node, data)
