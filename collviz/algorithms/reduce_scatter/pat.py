"""PAT's reduce-scatter: its allgather played backwards."""

from collviz.algorithms.allgather.pat import PAT_PAPER, pat_steps
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "reduce_scatter/pat",
    idea="Every block is added up a binomial tree whose root is its owner, and blocks that go the same way share "
    "a message. Neighbours exchange half the vector first, and only one block makes the farthest hop. Unlike "
    "recursive halving, it needs no extra steps when the ranks are not a power of two.",
    restrictions="None.",
    source=PAT_PAPER,
    cost=Cost(latency="lg(p)", transfer="f", reduction="f"),
    layout="rows",
)
def pat_reduce_scatter(comm: Comm, data: Piece, *, most_blocks: int | None = None) -> None:
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    for distance, behind in reversed(pat_steps(p, most_blocks)):
        with comm.step("reduce-scatter"):
            comm.send([chunk[(r - distance - j) % p] for j in behind], to=(r - distance) % p)
            comm.recv([chunk[(r - j) % p] for j in behind], source=(r + distance) % p, reduce=True)
