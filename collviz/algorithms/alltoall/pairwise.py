"""Pairwise all-to-all."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import is_power_of_two


@builtin(
    "alltoall/pairwise",
    idea="One block out and one block in per step, each straight to where it belongs. With a power of "
    "two of ranks, step i pairs rank r with r XOR i; otherwise r sends to r + i and receives from r"
    " − i.",
    restrictions="The length must divide by the number of ranks, as for every all-to-all.",
    source=MPICH_PAPER,
    cost=Cost(latency="p - 1", transfer="f"),
    layout="circle",
)
def pairwise_alltoall(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    paired = is_power_of_two(p)
    outbox = data
    if not paired:  # blocks would arrive on top of others that have yet to leave
        outbox = comm.scratch(len(data))
        with comm.step("set aside"):
            comm.copy(data, into=outbox)
    outgoing, incoming = outbox.split(p), data.split(p)
    for i in range(1, p):
        to, source = (r ^ i, r ^ i) if paired else ((r + i) % p, (r - i) % p)
        with comm.step("exchange"):
            comm.send(outgoing[to], to=to)
            comm.recv(incoming[source], source=source)
