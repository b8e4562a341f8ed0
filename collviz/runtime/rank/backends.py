"""Puts a Rank together from the memory and the transport that its backend calls for.

| backend | memory | transport |
|---|---|---|
| shm | host | peer memory |
| gloo | host | messages |
| cuda, with a GPU for each rank | device | messages, over NCCL |
| cuda, with fewer GPUs | device | peer memory, through CUDA IPC |
| cuda, where neither works | device | messages, over gloo by way of the host |
"""

from __future__ import annotations

import math
import os
import platform
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.wording import count
from collviz.runtime import limits
from collviz.runtime.rank.engine import Engine
from collviz.runtime.rank.rank import Rank
from collviz.runtime.transports.interface import Transport
from collviz.runtime.transports.memory import Arena, HostMemory, Memory
from collviz.runtime.transports.peer_memory import PeerMemoryRoute
from collviz.runtime.transports.signals import Signals

if TYPE_CHECKING:
    from collviz.runtime.rank.emulation import Emulation

BACKENDS = ("shm", "gloo", "cuda")
GPU_ROUTES = {"nccl": "NCCL", "ipc": "CUDA IPC", "host": "the host's memory and gloo"}
_FORCED_ROUTE = "COLLVIZ_GPU_ROUTE"


def backend_named(name: str) -> str:
    if name == "nccl":
        raise InputError("There is no backend 'nccl'. Ask for 'cuda', which uses NCCL with a GPU per rank.")
    if not isinstance(name, str) or name not in BACKENDS:
        raise unknown_name("backend", name, BACKENDS)
    return name


def has_cuda_ipc() -> bool:
    """Windows and WSL2 cannot open another process's GPU memory."""
    native_linux = sys.platform == "linux" and "microsoft" not in platform.release().lower()
    return native_linux and os.environ.get(_FORCED_ROUTE) != "host"


def gpu_route(ranks: int) -> str:
    """How the ranks of the cuda backend reach each other: one of GPU_ROUTES."""
    import torch.distributed as dist

    from collviz.runtime.transports.cuda import require_gpus

    gpus = require_gpus()
    if forced := os.environ.get(_FORCED_ROUTE):
        if forced not in GPU_ROUTES:
            raise unknown_name(_FORCED_ROUTE, forced, GPU_ROUTES)
        return forced
    if gpus >= ranks and dist.is_nccl_available():
        return "nccl"
    return "ipc" if has_cuda_ipc() else "host"


def setting(backend: str, ranks: int) -> str:
    """'2 cores, through shared memory'."""
    if backend != "cuda":
        means = "shared memory" if backend == "shm" else "gloo on loopback"
        return f"{count(limits.cores(), 'core')}, through {means}"
    route = gpu_route(ranks)
    gpus = len({_gpu_of(rank, route) for rank in range(ranks)})
    means = GPU_ROUTES[route] + " on loopback" * (route == "nccl" and gpus < ranks)
    return f"{count(gpus, 'GPU')}, through {means}"


def _gpu_of(rank: int, route: str) -> int:
    """Ranks that read each other's memory all use the first GPU, as others may not be able to reach it."""
    import torch

    return 0 if route == "ipc" else rank % torch.cuda.device_count()


def has_gpu_each(ranks: int) -> bool:
    from collviz.runtime.transports.cuda import require_gpus

    return require_gpus() >= ranks


def device_memory(host: HostMemory, gpu: int, rank: int, readers: int) -> Memory:
    import torch

    from collviz.runtime.transports.cuda import DeviceMemory

    torch.cuda.set_device(gpu)
    return DeviceMemory(host, torch.device("cuda", gpu), rank, readers)


def message_transport(group: Any, memory: Memory) -> Transport:
    from collviz.runtime.transports.messages import MessageRoute

    return partial(MessageRoute, group, memory.settle)


class Setup(NamedTuple):
    """The first message to every rank."""

    ranks: int
    backend: str
    distributed: bool
    portable: bool
    timeout: float
    arena: Arena
    emulation: Emulation | None

    @property
    def with_torch(self) -> bool:
        """Whether the ranks have torch loaded and torch.distributed set up."""
        return self.distributed or self.backend != "shm"


class Assembly:
    """The parts of one rank of a World."""

    def __init__(self, number: int, setup: Setup, ask: Callable[..., Any]) -> None:
        """`ask` reaches the World's key-value store, through which torch.distributed's ranks find each other."""
        self._number, self._setup, self._ask = number, setup, ask
        # The World keeps the deadline, since only it can see every rank.
        self.signals = Signals(setup.arena, number, setup.ranks, portable=setup.portable, timeout=math.inf)
        host = HostMemory(setup.arena, number + 1)
        route = gpu_route(setup.ranks) if setup.backend == "cuda" else setup.backend
        self._nccl, self._by_message = route == "nccl", route not in ("shm", "ipc")
        if self._nccl and not has_gpu_each(setup.ranks):
            # NCCL refuses two ranks on one GPU of one host, so each poses as a host and they meet on loopback.
            os.environ.update(NCCL_HOSTID=f"rank-{number}", NCCL_NET="Socket")
        self._memory: Memory = host
        self._connections: set[tuple[int, str]] = set()
        self._groupings, device = 0, "cpu"
        if setup.backend == "cuda":
            gpu, readers = _gpu_of(number, route), 0 if self._by_message else setup.ranks
            self._memory, device = device_memory(host, gpu, number, readers), f"cuda:{gpu}"
        self._engine = Engine(
            number,
            setup.ranks,
            host,
            self._memory,
            self._connect(),
            self.signals,
            slicing=setup.backend == "shm",
        )
        self.rank = Rank(self._engine, setup.backend, device, setup.emulation)

    def reset(self, *, regroup: bool) -> None:
        """Get back in step with the other ranks after a fault."""
        with self.rank._lock:
            self.signals.reset()
            if regroup:
                self._engine.use(self._connect())

    def hang_up(self) -> None:
        """Make the torch.distributed call that this rank is stuck in fail, so that it can keep its variables."""
        from collviz.runtime.transports import groups

        groups.cut(self._connections)

    def _connect(self) -> Transport:
        setup = self._setup
        if setup.with_torch:
            from collviz.runtime.transports import groups

            self._groupings += 1
            self._store = groups.RelayedStore(self._ask, f"{self._groupings}/")
            before = groups.connections()
            groups.start_on_loopback(self._store, self._number, setup.ranks, setup.timeout, nccl=self._nccl)
            group = groups.own_group(setup.timeout, nccl=self._nccl) if self._by_message else None
            self._connections = groups.connections() - before
            if self._by_message:
                return message_transport(group, self._memory)
        return partial(
            PeerMemoryRoute, self.signals, self._memory.settle if setup.backend == "cuda" else None
        )
