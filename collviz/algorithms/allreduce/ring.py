"""Ring allreduce."""

from collviz.algorithms.allgather.ring import ring_allgather
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.reduce_scatter.ring import ring_reduce_scatter


@builtin(
    "allreduce/ring",
    idea="A ring reduce-scatter leaves each rank with one finished chunk, and a ring allgather shares "
    "them out. Every link is busy in every step, and no rank sends as much as twice the vector.",
    restrictions="None.",
    source="The ring of NCCL, gloo and MPICH, which talks to neighbours in both phases.",
    cost=Cost(latency="2 * (p - 1)", transfer="2 * f", reduction="f"),
    layout="circle",
)
def ring_allreduce(comm: Comm, data: Piece) -> None:
    ring_reduce_scatter(comm, data)
    ring_allgather(comm, data)
