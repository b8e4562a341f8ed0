"""Two-shot allreduce."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "allreduce/two_shot",
    idea="In the first shot each rank fetches its own chunk from all the others and adds. In the second "
    "it gives the finished chunk to all. It moves as few bytes as the ring, in two steps.",
    restrictions="Needs ranks that can read one another's memory, so it is used only inside a node.",
    source="The TWOSHOT kernel of TensorRT-LLM, and the two-stage kernel of vLLM.",
    cost=Cost(latency="2", transfer="2 * f", reduction="f"),
    layout="circle",
    peer_memory=True,
)
def two_shot_allreduce(comm: Comm, data: Piece) -> None:
    chunk = data.split(comm.size)
    peers = [peer for peer in range(comm.size) if peer != comm.rank]
    with comm.step("reduce-scatter"):
        for peer in peers:
            comm.send(chunk[peer], to=peer)
            comm.recv(chunk[comm.rank], source=peer, reduce=True)
    with comm.step("allgather"):
        for peer in peers:
            comm.send(chunk[comm.rank], to=peer)
            comm.recv(chunk[peer], source=peer)
