"""Ranks that torchrun started, perhaps on several machines."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from collviz.basics.errors import InputError
from collviz.basics.units import Quantity, parse_time
from collviz.basics.wording import count

if TYPE_CHECKING:
    from collviz.runtime.rank.rank import Rank

_VARIABLES = ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


def launched() -> bool:
    """Whether torchrun started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def nodes() -> int:
    return int(os.environ.get("GROUP_WORLD_SIZE", 1))


def setting(rank: Rank) -> str:
    """'4 processes on 2 nodes, through gloo'."""
    return f"{rank.size} process{'es' * (rank.size > 1)} on {count(nodes(), 'node')}, through " + (
        "NCCL" if rank.backend == "cuda" else "gloo"
    )


@contextmanager
def join(*, backend: str | None = None, ranks: int | None = None, timeout: Quantity = 300) -> Iterator[Rank]:
    """This process as a rank of torchrun's group, with torch.distributed set up if it is not yet.

    `backend` is "gloo" or "cuda". The default is cuda if every rank on this node has a GPU of its own.
    `ranks`, if given, must be the number that torchrun started.
    """
    if missing := [name for name in _VARIABLES if name not in os.environ]:
        raise InputError(f"Start this program with torchrun, which sets {missing[0]}; or use a World.")
    if ranks not in (None, started := int(os.environ["WORLD_SIZE"])):
        raise InputError(f"torchrun started {count(started, 'rank')}, not {ranks}.")
    import torch.distributed as dist

    from collviz.runtime.rank import backends
    from collviz.runtime.rank.engine import Engine
    from collviz.runtime.rank.rank import Rank
    from collviz.runtime.transports import groups
    from collviz.runtime.transports.memory import Arena, HostMemory, Memory

    backend, seconds = _backend(backend), parse_time(timeout)
    nccl, gpu = backend == "cuda", int(os.environ.get("LOCAL_RANK", 0))
    host = HostMemory(Arena(), 1)
    memory: Memory = backends.device_memory(host, gpu, 0, 0) if nccl else host
    if nodes() > 1 and (interface := _interface_towards(os.environ["MASTER_ADDR"])):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
    if started_here := not dist.is_initialized():
        groups.start(seconds, nccl=nccl)
    group = groups.own_group(seconds, nccl=nccl)
    transport = backends.message_transport(group, memory)
    rank = Rank(
        Engine(dist.get_rank(), dist.get_world_size(), host, memory, transport, None),
        backend,
        f"cuda:{gpu}" if nccl else "cpu",
    )
    try:
        yield rank
        rank.barrier()
    finally:
        rank._engine.forget_calls()
        if dist.is_initialized():
            dist.destroy_process_group(None if started_here else group)


def _backend(asked: str | None) -> str:
    import torch
    import torch.distributed as dist

    from collviz.runtime.rank.backends import backend_named, has_gpu_each

    local = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if asked is None:
        return "cuda" if torch.cuda.device_count() >= local and dist.is_nccl_available() else "gloo"
    if backend_named(asked) == "shm":
        raise InputError("Under torchrun the backend is gloo or cuda. For shm, leave out torchrun.")
    if asked == "cuda" and not has_gpu_each(local):
        raise InputError(
            f"Under torchrun each rank needs its own GPU, and this node has {torch.cuda.device_count()} for "
            f"{count(local, 'rank')}. Without torchrun, ranks can share one."
        )
    if asked == "cuda" and not dist.is_nccl_available():
        raise InputError("Under torchrun the cuda backend needs NCCL, which this build of torch lacks.")
    return asked


def _interface_towards(host: str) -> str | None:
    """Left alone, gloo listens where the host's name resolves, which is often an address no peer can reach."""
    with suppress(OSError, ImportError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        import psutil

        probe.connect((host, 9))  # looks up the route, and sends nothing
        own = probe.getsockname()[0]
        for name, addresses in psutil.net_if_addrs().items():
            if not own.startswith("127.") and any(entry.address == own for entry in addresses):
                return name
    return None
