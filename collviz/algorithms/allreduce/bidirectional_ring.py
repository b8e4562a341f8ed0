"""Bidirectional ring allreduce."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "allreduce/bidirectional_ring",
    idea="Two rings at once: half of the vector goes round to the right, and half to the left. Where a rank "
    "has a cable to each neighbour, as on a ring or torus, the transfer takes half as long. Through one "
    "NIC it gains nothing.",
    restrictions="None.",
    source="The ring allreduce, run in both directions of each full-duplex cable.",
    cost=Cost(latency="2 * (p - 1)", transfer="2 * f", reduction="f"),
    layout="circle",
)
def bidirectional_ring_allreduce(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    rightward, leftward = (half.split(p) for half in data.split(2))
    for k in range(2 * (p - 1)):
        adding = k < p - 1
        with comm.step("reduce-scatter" if adding else "allgather"):
            for way, chunk in [(1, rightward), (-1, leftward)]:
                comm.send(chunk[(r - way * (k + 1)) % p], to=(r + way) % p)
                comm.recv(chunk[(r - way * (k + 2)) % p], source=(r - way) % p, reduce=adding)
