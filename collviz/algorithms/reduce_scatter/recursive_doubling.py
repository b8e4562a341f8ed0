"""Recursive-doubling reduce-scatter."""

from collviz.algorithms.authoring import MPICH_PAPER, Comm, Cost, Piece, builtin, require
from collviz.algorithms.patterns import doubling_distances, is_power_of_two, side_of


@builtin(
    "reduce_scatter/recursive_doubling",
    idea="Partners at distances 1, 2, 4, ... swap everything except the blocks of their own side. It "
    "moves far more data than halving, but only ever joins neighbouring runs of ranks, which an "
    "operation that is not commutative needs.",
    restrictions="The number of ranks must be a power of two; otherwise use "
    "reduce_scatter/recursive_halving.",
    source=MPICH_PAPER,
    cost=Cost(latency="lg(p)", transfer="lg(p) - f", reduction="lg(p) - f"),
    layout="rows",
)
def recursive_doubling_reduce_scatter(comm: Comm, data: Piece) -> None:
    p, r = comm.size, comm.rank
    require(
        is_power_of_two(p),
        f"reduce_scatter/recursive_doubling needs a power of two of ranks, not {p}. "
        "Use reduce_scatter/recursive_halving, which takes any number.",
    )
    chunk = data.split(p)
    for distance in doubling_distances(p):
        peer = r ^ distance
        mine, theirs = side_of(r, distance), side_of(peer, distance)
        with comm.step("reduce-scatter"):
            comm.send(chunk[: mine.start] + chunk[mine.stop :], to=peer)
            comm.recv(chunk[: theirs.start] + chunk[theirs.stop :], source=peer, reduce=True)
