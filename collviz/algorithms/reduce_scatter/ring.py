"""Ring reduce-scatter."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "reduce_scatter/ring",
    idea="Each chunk travels once round the ring, and every rank adds its own contribution on the way. "
    "Chunk r starts just after rank r, so it is complete when it gets there.",
    restrictions="None.",
    source="The first phase of the ring allreduce in NCCL, gloo and MPICH.",
    cost=Cost(latency="p - 1", transfer="f", reduction="f"),
    layout="circle",
)
def ring_reduce_scatter(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    left, right = (r - 1) % p, (r + 1) % p
    chunk = data.split(p)
    for k in range(p - 1):
        with comm.step("reduce-scatter"):
            comm.send(chunk[(r - k - 1) % p], to=right)
            comm.recv(chunk[(r - k - 2) % p], source=left, reduce=True)
