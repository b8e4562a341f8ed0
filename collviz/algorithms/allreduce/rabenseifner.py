"""Rabenseifner's allreduce: halve, then double."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.folding import fold_by_halves, unfold
from collviz.algorithms.halving import double, halve


@builtin(
    "allreduce/rabenseifner",
    idea="A reduce-scatter by halving, then an allgather that retraces its steps. It moves as few bytes "
    "as the ring, in a logarithmic number of steps.",
    restrictions="None.",
    source="Rabenseifner, in Thakur, Rabenseifner and Gropp (2005). Spare ranks fold as in that paper and"
    " in Open MPI.",
    cost=Cost(latency="2 * lg(q) + 3 * e", transfer="2 * g + 2 * e", reduction="g + e / 2"),
    layout="rows",
)
def rabenseifner_allreduce(comm: Comm, data: Piece) -> None:
    members = fold_by_halves(comm, data)
    if comm.rank in members:
        group = comm.group(members)
        halve(group, data)
        double(group, data)
    unfold(comm, data, members)
