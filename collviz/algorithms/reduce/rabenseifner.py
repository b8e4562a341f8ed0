"""Rabenseifner's reduce: halve, then gather."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.folding import fold_by_halves
from collviz.algorithms.halving import halve, share
from collviz.algorithms.patterns import doubling_distances, rooted_at


@builtin(
    "reduce/rabenseifner",
    idea="Halving leaves each rank with the finished sum of one piece, so all share the adding. A "
    "binomial gather then brings the pieces to the root.",
    restrictions="None.",
    source="Rabenseifner, in Thakur, Rabenseifner and Gropp (2005). Spare ranks fold as in that paper and"
    " in Open MPI.",
    cost=Cost(latency="2 * lg(q) + 2 * e", transfer="2 * g + e", reduction="g + e / 2"),
    layout="rows",
)
def rabenseifner_reduce(comm: Comm, data: Piece, *, root: int = 0) -> None:
    comm = rooted_at(comm, root)
    members = fold_by_halves(comm, data)
    if comm.rank not in members:
        return
    group = comm.group(members)
    halve(group, data)
    for distance in reversed(doubling_distances(group.size)):
        peer = group.rank ^ distance
        with comm.step("gather"):
            if group.rank < distance:
                group.recv(share(data, peer, 2 * distance), source=peer)
            elif group.rank < 2 * distance:
                group.send(share(data, group.rank, 2 * distance), to=peer)
