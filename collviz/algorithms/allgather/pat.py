"""PAT's allgather: Bruck's, with the farthest distance first."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive
from collviz.algorithms.patterns import doubling_distances

PAT_PAPER = "Parallel Aggregated Trees (Jeaugey, 2025), from its outline. NCCL's order of steps may differ."


@builtin(
    "allgather/pat",
    idea="Every block spreads down a binomial tree of its own, and blocks that go the same way share a message. "
    "The farthest hop comes first, when a rank has only one block, so the long messages go to neighbours. "
    "If a buffer holds only `most_blocks`, the steps grow in number, up to the ring's.",
    restrictions="None.",
    source=PAT_PAPER,
    cost=Cost(latency="lg(p)", transfer="f"),
    layout="rows",
)
def pat_allgather(comm: Comm, data: Piece, *, most_blocks: int | None = None) -> None:
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    for distance, behind in pat_steps(p, most_blocks):
        with comm.step("allgather"):
            comm.send([chunk[(r - j) % p] for j in behind], to=(r + distance) % p)
            comm.recv([chunk[(r - distance - j) % p] for j in behind], source=(r - distance) % p)


def pat_steps(ranks: int, most_blocks: int | None) -> list[tuple[int, range]]:
    """Each step's distance, and how far behind the sender the owners of its blocks are."""
    most = ranks if most_blocks is None else positive(most_blocks, "most_blocks")
    steps = []
    for distance in reversed(doubling_distances(ranks)):
        behind = range(0, ranks - distance, 2 * distance)
        steps += [(distance, behind[first : first + most]) for first in range(0, len(behind), most)]
    return steps
