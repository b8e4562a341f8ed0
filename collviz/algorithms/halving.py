"""The two phases of Rabenseifner's algorithms, for a power of two of ranks."""

from collviz.algorithms.patterns import doubling_distances
from collviz.schedule.comm import Comm
from collviz.schedule.piece import Piece


def share(data: Piece, rank: int, parts: int) -> Piece:
    """What `rank` keeps once the vector is in `parts`: its lowest bit picks a half, the next a quarter."""
    for bit in doubling_distances(parts):
        data = data.split(2)[1 if rank & bit else 0]
    return data


def halve(comm: Comm, data: Piece) -> None:
    """Reduce-scatter: the distance doubles while the piece halves."""
    for distance in doubling_distances(comm.size):
        peer = comm.rank ^ distance
        with comm.step("reduce-scatter"):
            comm.send(share(data, peer, 2 * distance), to=peer)
            comm.recv(share(data, comm.rank, 2 * distance), source=peer, reduce=True)


def double(comm: Comm, data: Piece) -> None:
    """Allgather: the same partners in reverse order, while the piece doubles."""
    for distance in reversed(doubling_distances(comm.size)):
        peer = comm.rank ^ distance
        with comm.step("allgather"):
            comm.send(share(data, comm.rank, 2 * distance), to=peer)
            comm.recv(share(data, peer, 2 * distance), source=peer)
