"""The dissemination barrier."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import doubling_distances


@builtin(
    "barrier/dissemination",
    idea="Each rank signals the rank 1, 2, 4, ... places on. A signal vouches for everyone that its sender has "
    "heard from, so that number doubles in each step. Hearing twice does no harm, so any number of ranks works.",
    restrictions="None.",
    source="The pattern of Bruck's allgather, with no data.",
    cost=Cost(latency="lg(p)", transfer="lg(p)"),
    layout="rows",
)
def dissemination_barrier(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    for distance in doubling_distances(p):
        with comm.step("signal"):
            comm.send(data, to=(r + distance) % p)
            comm.recv(data, source=(r - distance) % p)
