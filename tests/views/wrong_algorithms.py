"""Algorithms that go wrong, each in its own way."""

import collviz as cv


@cv.algorithm("allreduce")
def all_send_first(comm, data):
    inbox = comm.scratch(len(data))
    comm.send(data, to=(comm.rank + 1) % comm.size)
    comm.recv(inbox, source=(comm.rank - 1) % comm.size)


@cv.algorithm("allreduce")
def ring(comm, data, *, laps=2, adding=1, offset=0, peer=1, crash_at=None):
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    for k in range(laps * (p - 1)):
        if k == crash_at:
            raise RuntimeError("<b>broken</b>")
        with comm.step("pass"):
            comm.send(chunk[(r - k) % p], to=(r + peer) % p)
            comm.recv(chunk[(r - k - 1 + offset) % p], source=(r - 1) % p, reduce=k < adding * (p - 1))


@cv.algorithm("allreduce")
def uneven(comm, data):
    with comm.step():
        comm.send(data[1:], to=comm.rank ^ 1)
        comm.recv(data, source=comm.rank ^ 1)


@cv.algorithm("allreduce")
def sends_scratch(comm, data):
    with comm.step():
        comm.send(comm.scratch(len(data)), to=comm.rank ^ 1)
        comm.recv(data, source=comm.rank ^ 1, reduce=True)


@cv.algorithm("allreduce")
def endless(comm, data):
    while True:
        comm.copy(data, into=data)


@cv.algorithm("allreduce")
def unanswered(comm, data):
    if comm.rank == 1:
        comm.send(data, to=0)


BY_KIND = {
    "deadlock": all_send_first,
    "doubled": ring.options(adding=2),
    "lost": ring.options(laps=1),
    "overwritten": ring.options(adding=0),
    "misplaced": ring.options(offset=1),
    "bad_peer": ring.options(peer=0),
    "exception": ring.options(crash_at=2),
    "unequal_lengths": uneven,
    "unset": sends_scratch,
    "endless_loop": endless,
    "unreceived": unanswered,
}
