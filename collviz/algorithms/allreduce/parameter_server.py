"""Allreduce through a parameter server."""

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin


@builtin(
    "allreduce/parameter_server",
    idea="Everyone sends the whole vector to rank 0, which adds them up and sends the sum back. It takes"
    " only two steps, but every byte passes through one rank's link.",
    restrictions="None.",
    source="The parameter-server design for distributed training, with one server that is also a worker.",
    cost=Cost(latency="2", transfer="2 * (p - 1)", reduction="p - 1"),
    layout="star",
)
def parameter_server(comm: Comm, data: Piece) -> None:
    server, workers = 0, range(1, comm.size)
    if comm.rank == server:
        with comm.step("push"):
            for worker in workers:
                comm.recv(data, source=worker, reduce=True)
        with comm.step("pull"):
            for worker in workers:
                comm.send(data, to=worker)
    else:
        with comm.step("push"):
            comm.send(data, to=server)
        with comm.step("pull"):
            comm.recv(data, source=server)
