"""A ring for each NIC."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.channels import Chain, chains_by_nic


@builtin(
    "allreduce/multi_ring",
    idea="One ring leaves each node through one NIC, and the others stand idle. So there is a ring, or "
    "channel, for each NIC. Each carries its part of the vector, and leaves a node from a different rank.",
    restrictions="None. In one node, or with one NIC, it is a single ring.",
    source="NCCL's Ring with its channels (src/device/all_reduce.h). NCCL searches the machine for their order.",
    cost=Cost(latency="2 * (p - 1)", transfer="2 * f", reduction="f"),
    layout="channels",
)
def multi_ring_allreduce(
    comm: Comm, data: Piece, *, ranks_per_node: int | None = None, nics: int | None = None
) -> None:
    p = comm.size
    rings = [comm.group(ring_through(chains)) for chains in chains_by_nic(comm, ranks_per_node, nics)]
    chunks = [part.split(p) for part in data.split(len(rings))]
    for k in range(2 * (p - 1)):
        adding = k < p - 1
        # The rings share each step, so that they all run at once.
        with comm.step("reduce-scatter" if adding else "allgather"):
            for ring, chunk in zip(rings, chunks, strict=True):
                r = ring.rank
                ring.send(chunk[(r - k - 1) % p], to=(r + 1) % p)
                ring.recv(chunk[(r - k - 2) % p], source=(r - 1) % p, reduce=adding)


def ring_through(chains: list[Chain]) -> list[int]:
    """Every second chain is walked backwards, so that the ring joins NICs of the same number."""
    return [rank for node, chain in enumerate(chains) for rank in (chain[::-1] if node % 2 else chain)]
