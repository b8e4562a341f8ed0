"""Pipelined chain broadcast."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive
from collviz.algorithms.patterns import rooted_at


@builtin(
    "broadcast/pipelined_chain",
    idea="The ranks form a line and the vector is cut into segments. Each rank forwards one segment "
    "while it receives the next, so once the line is full every link is busy.",
    restrictions="None.",
    source="The ring broadcast of NCCL, and the pipeline broadcast of Open MPI.",
    cost=Cost(latency="p + S - 2", transfer="(p + S - 2) / S"),
    layout="rows",
)
def pipelined_chain_broadcast(comm: Comm, data: Piece, *, root: int = 0, segments: int = 8) -> None:
    chain = rooted_at(comm, root)
    segment = data.split(positive(segments, "segments"))
    for k in range(segments + 1):
        with comm.step("pipeline"):
            if k > 0 and chain.rank < chain.size - 1:
                chain.send(segment[k - 1], to=chain.rank + 1)
            if k < segments and chain.rank > 0:
                chain.recv(segment[k], source=chain.rank - 1)
