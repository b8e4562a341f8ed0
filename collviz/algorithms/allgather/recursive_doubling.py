"""Recursive-doubling allgather."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin, require
from collviz.algorithms.patterns import doubling_distances, is_power_of_two, side_of


@builtin(
    "allgather/recursive_doubling",
    idea="Partners at distances 1, 2, 4, ... swap all the blocks that they hold, so the number held "
    "doubles in every step.",
    restrictions="The number of ranks must be a power of two; otherwise use allgather/bruck.",
    source=MPICH_PAPER,
    cost=Cost(latency="lg(p)", transfer="f"),
    layout="rows",
)
def recursive_doubling_allgather(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    require(
        is_power_of_two(p),
        f"allgather/recursive_doubling needs a power of two of ranks, not {p}. "
        "Use allgather/bruck, which takes any number.",
    )
    chunk = data.split(p)
    for distance in doubling_distances(p):
        peer = r ^ distance
        with comm.step("allgather"):
            comm.send([chunk[i] for i in side_of(r, distance)], to=peer)
            comm.recv([chunk[i] for i in side_of(peer, distance)], source=peer)
