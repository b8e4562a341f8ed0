"""Allreduce in the switch."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive


@builtin(
    "allreduce/nvls",
    idea="Two-shot, with the switch doing the work. It adds the others' copies of a rank's chunk, so only "
    "the sum comes down, and it multicasts the finished chunk, so only one copy goes up. Adding keeps the "
    "links up busy and multicasting the links down, so the two overlap, a segment apart.",
    restrictions="Needs a switch that adds and multicasts, as in a node or NVLink domain from the H100 on.",
    source="NCCL's NVLS (NVLink SHARP). There a rank's own part goes through the switch as well.",
    cost=Cost(latency="S + 1", transfer="(S - 1 + 2 * f) / S", reduction="1 / p"),
    layout="switch",
    in_switch=True,
)
def nvls_allreduce(comm: Comm, data: Piece, *, segments: int = 4) -> None:
    others = [peer for peer in range(comm.size) if peer != comm.rank]
    chunks = [segment.split(comm.size) for segment in data.split(positive(segments, "segments"))]
    for adding, sharing in zip([*chunks, None], [None, *chunks], strict=True):
        with comm.step("add and multicast" if adding and sharing else "add" if adding else "multicast"):
            if adding:
                for peer in others:
                    comm.send(adding[peer], to=peer)
                comm.recv(adding[comm.rank], source=others, reduce=True)  # one sum comes down
            if sharing:
                comm.send(sharing[comm.rank], to=others)  # one copy goes up
                for peer in others:
                    comm.recv(sharing[peer], source=peer)
