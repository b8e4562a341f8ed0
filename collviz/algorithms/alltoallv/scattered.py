"""Scattered all-to-all with uneven counts."""

from collections.abc import Sequence

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "alltoallv/scattered",
    idea="Rank i has counts[i][j] elements for rank j, as when tokens go to their experts. A rank cuts what "
    "it sends by its row of that table and what it receives by its column, and posts everything at once. "
    "The busiest rank sets the time, so n is the most that any rank starts or ends with.",
    restrictions="Every rank must know the whole table beforehand.",
    source="The scattered all-to-all, with the counts of MPI_Alltoallv.",
    cost=Cost(latency="1", transfer="1", exact="False"),
    layout="circle",
)
def scattered_alltoallv(comm: Comm, data: Piece, *, counts: Sequence[Sequence[int]] | None = None) -> None:
    assert counts is not None  # left unset, they are an example
    p, r = comm.size, comm.rank
    outgoing, incoming = data.split(counts[r]), data.split([row[r] for row in counts])
    with comm.step("exchange"):
        comm.copy(outgoing[r], into=incoming[r])
        for i in range(1, p):
            comm.send(outgoing[(r + i) % p], to=(r + i) % p)
            comm.recv(incoming[(r - i) % p], source=(r - i) % p)
