"""One-shot allreduce."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "allreduce/one_shot",
    idea="Every rank fetches every other rank's whole vector in a single step, and adds them all itself."
    " All add in rank order, so all end with the same bits.",
    restrictions="Needs ranks that can read one another's memory, so it is used only inside a node.",
    source="The ONESHOT kernel of TensorRT-LLM, and the one-stage kernel of vLLM.",
    cost=Cost(latency="1", transfer="p - 1", reduction="p - 1"),
    layout="circle",
    peer_memory=True,
)
def one_shot_allreduce(comm: Comm, data: Piece) -> None:
    total = comm.scratch(len(data))
    with comm.step("one shot"):
        for peer in range(comm.size):
            if peer == comm.rank:
                comm.copy(data, into=total, reduce=peer > 0)
            else:
                comm.send(data, to=peer)
                comm.recv(total, source=peer, reduce=peer > 0)
    with comm.step("keep the sum"):
        comm.copy(total, into=data)
