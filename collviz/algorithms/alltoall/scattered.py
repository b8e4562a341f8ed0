"""Scattered all-to-all."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin


@builtin(
    "alltoall/scattered",
    idea="Post every send and receive at once, and wait for all. Each rank starts with a different peer,"
    " so that they do not all begin with rank 0. The latencies overlap; a port that took one "
    "message at a time would pay p − 1 of them.",
    restrictions="The length must divide by the number of ranks, as for every all-to-all.",
    source=MPICH_PAPER,
    cost=Cost(latency="1", transfer="f"),
    layout="circle",
)
def scattered_alltoall(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    with comm.step("exchange"):
        for i in range(1, p):
            comm.send(chunk[(r + i) % p], to=(r + i) % p)
            comm.recv(chunk[(r - i) % p], source=(r - i) % p)
