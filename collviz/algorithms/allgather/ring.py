"""Ring allgather."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin


@builtin(
    "allgather/ring",
    idea="Each rank passes to its right the block that it has just received from its left. After p − 1 "
    "steps every block has visited every rank.",
    restrictions="None.",
    source=MPICH_PAPER,
    cost=Cost(latency="p - 1", transfer="f"),
    layout="circle",
)
def ring_allgather(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    left, right = (r - 1) % p, (r + 1) % p
    chunk = data.split(p)
    for k in range(p - 1):
        with comm.step("allgather"):
            comm.send(chunk[(r - k) % p], to=right)
            comm.recv(chunk[(r - k - 1) % p], source=left)
