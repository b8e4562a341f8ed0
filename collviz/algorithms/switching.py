"""What a switch can do for a group of ranks in one step. `chunk[r]` belongs to rank r."""

from collviz.algorithms.authoring import Comm, Piece


def add_in_switch(comm: Comm, chunk: list[Piece]) -> None:
    """A reduce-scatter, in which only one sum comes down to each rank."""
    others = [peer for peer in range(comm.size) if peer != comm.rank]
    for peer in others:
        comm.send(chunk[peer], to=peer)
    comm.recv(chunk[comm.rank], source=others, reduce=True)


def multicast(comm: Comm, chunk: list[Piece]) -> None:
    """An allgather, in which only one copy goes up from each rank."""
    others = [peer for peer in range(comm.size) if peer != comm.rank]
    comm.send(chunk[comm.rank], to=others)
    for peer in others:
        comm.recv(chunk[peer], source=peer)
