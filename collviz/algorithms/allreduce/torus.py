"""Two-dimensional (torus) allreduce."""

from collviz.algorithms.allgather.ring import ring_allgather
from collviz.algorithms.allreduce.ring import ring_allreduce
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, require
from collviz.algorithms.patterns import nodes_of
from collviz.algorithms.reduce_scatter.ring import ring_reduce_scatter


@builtin(
    "allreduce/torus",
    idea="Reduce-scatter inside each node; allreduce each chunk across the nodes, among the ranks that "
    "hold it; allgather inside each node. Every rank talks to other nodes at once, so every NIC is "
    "used.",
    restrictions="All nodes must have the same number of ranks; otherwise use allreduce/hierarchical.",
    source="The decomposition of BlueConnect (Cho and others, 2019).",
    cost=Cost(latency="2 * (G - 1) + 2 * (N - 1)", transfer="2 * f", reduction="f"),
    layout="nodes",
)
def torus_allreduce(comm: Comm, data: Piece, *, ranks_per_node: int | None = None) -> None:
    nodes = nodes_of(comm, ranks_per_node)
    require(
        len(nodes[0]) == len(nodes[-1]),
        f"allreduce/torus needs equal nodes, but {comm.size} ranks do not divide into nodes of {len(nodes[0])}. "
        "Use allreduce/hierarchical, which allows a smaller last node.",
    )
    node = comm.group(nodes[comm.rank // len(nodes[0])])
    rail = comm.group(ranks[node.rank] for ranks in nodes)
    ring_reduce_scatter(node, data)
    ring_allreduce(rail, data.split(node.size)[node.rank])
    ring_allgather(node, data)
