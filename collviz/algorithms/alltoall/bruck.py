"""Bruck's all-to-all."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.patterns import doubling_distances


@builtin(
    "alltoall/bruck",
    idea="A block that must go j places makes one hop for each 1 in the binary form of j. Blocks share "
    "messages, so there are few messages, but most blocks travel several times.",
    restrictions="The length must divide by the number of ranks, as for every all-to-all.",
    source="Bruck, Ho, Kipnis, Upfal and Weathersby (1997), as described by Thakur, Rabenseifner and "
    "Gropp (2005).",
    cost=Cost(latency="lg(p)", transfer="ones(p) / p"),
    layout="rows",
)
def bruck_alltoall(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    slot = chunk[r:] + chunk[:r]  # slot j must go j places
    for distance in doubling_distances(p):
        moving = [slot[j] for j in range(p) if j & distance]
        with comm.step("exchange"):
            comm.send(moving, to=(r + distance) % p)
            comm.recv(moving, source=(r - distance) % p)
    with comm.step("reorder"):  # slot j has come j places, so it is from rank r - j
        comm.copy(slot, into=[chunk[(r - j) % p] for j in range(p)])
