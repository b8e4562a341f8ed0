"""Pairwise reduce-scatter."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin


@builtin(
    "reduce_scatter/pairwise",
    idea="In step i each rank sends the rank i places on that rank's block, and adds what it receives to"
    " its own. Nothing is forwarded: every contribution goes straight to its owner.",
    restrictions="None.",
    source=MPICH_PAPER,
    cost=Cost(latency="p - 1", transfer="f", reduction="f"),
    layout="circle",
)
def pairwise_reduce_scatter(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    for i in range(1, p):
        with comm.step("reduce-scatter"):
            comm.send(chunk[(r + i) % p], to=(r + i) % p)
            comm.recv(chunk[r], source=(r - i) % p, reduce=True)
