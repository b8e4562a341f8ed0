"""Bruck's allgather."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import doubling_distances


@builtin(
    "allgather/bruck",
    idea="Doubling on a circle: each rank sends all that it holds to the rank 1, 2, 4, ... places before"
    " it, and the last step sends only what is still missing. MPI libraries rotate the result into "
    "place at the end; here the list of slots does that for nothing.",
    restrictions="None.",
    source="Bruck, Ho, Kipnis, Upfal and Weathersby (1997), as described by Thakur, Rabenseifner and "
    "Gropp (2005).",
    cost=Cost(latency="lg(p)", transfer="f"),
    layout="rows",
)
def bruck_allgather(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    slot = chunk[r:] + chunk[:r]  # slot 0 is this rank's own block
    for distance in doubling_distances(p):
        count = min(distance, p - distance)
        with comm.step("allgather"):
            comm.send(slot[:count], to=(r - distance) % p)
            comm.recv(slot[distance : distance + count], source=(r + distance) % p)
