"""Butterflies need a power of two of ranks. With e too many, the first e pairs each fold into one rank."""

from collviz.schedule.comm import Comm
from collviz.schedule.piece import Piece


def paired_ranks(ranks: int) -> int:
    """How many ranks, counting from 0, take part in folding."""
    return 2 * (ranks - (1 << ranks.bit_length() - 1))


def fold_whole(comm: Comm, data: Piece) -> list[int]:
    """The even rank of each pair gives its vector to the odd one. Returns the ranks that go on."""
    r, paired = comm.rank, paired_ranks(comm.size)
    if r < paired:
        with comm.step("fold"):
            if r % 2 == 0:
                comm.send(data, to=r + 1)
            else:
                comm.recv(data, source=r - 1, reduce=True)
    return [*range(1, paired, 2), *range(paired, comm.size)]


def fold_by_halves(comm: Comm, data: Piece) -> list[int]:
    """Each pair shares the adding, and its even rank collects the sum. Returns the ranks that go on."""
    r, paired = comm.rank, paired_ranks(comm.size)
    if r < paired:
        half, peer = data.split(2), r ^ 1
        with comm.step("fold"):
            comm.send(half[peer % 2], to=peer)
            comm.recv(half[r % 2], source=peer, reduce=True)
        with comm.step("fold"):
            if r % 2 == 0:
                comm.recv(half[1], source=peer)
            else:
                comm.send(half[1], to=peer)
    return [*range(0, paired, 2), *range(paired, comm.size)]


def unfold(comm: Comm, result: Piece, members: list[int]) -> None:
    """Give each rank that sat out its result."""
    if comm.rank < paired_ranks(comm.size):
        with comm.step("unfold"):
            if comm.rank in members:
                comm.send(result, to=comm.rank ^ 1)
            else:
                comm.recv(result, source=comm.rank ^ 1)
