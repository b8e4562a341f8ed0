"""Recursive-doubling allreduce."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin
from collviz.algorithms.folding import fold_whole, unfold
from collviz.algorithms.patterns import doubling_distances


@builtin(
    "allreduce/recursive_doubling",
    idea="Partners at distances 1, 2, 4, ... swap whole vectors and add, so each sum covers twice as "
    "many ranks after every step. Ranks beyond a power of two first give their vector to a "
    "neighbour, and get the result back at the end.",
    restrictions="None.",
    source=MPICH_PAPER,
    cost=Cost(latency="lg(q) + 2 * e", transfer="lg(q) + 2 * e", reduction="lg(q) + e"),
    layout="rows",
)
def recursive_doubling_allreduce(comm: Comm, data: Piece) -> None:
    members = fold_whole(comm, data)
    if comm.rank in members:
        group = comm.group(members)
        for distance in doubling_distances(group.size):
            peer = group.rank ^ distance
            with comm.step("exchange"):
                group.send(data, to=peer)
                group.recv(data, source=peer, reduce=True)
    unfold(comm, data, members)
