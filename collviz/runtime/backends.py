"""Puts a Rank together from the memory and the transport that its backend calls for.

| backend | memory | transport |
|---|---|---|
| shm | host | peer memory |
| gloo | host | messages |
| cuda, with a GPU for each rank | device | messages, over NCCL |
| cuda, with fewer GPUs | device | peer memory, through CUDA IPC |
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from collviz.runtime.engine import Engine
from collviz.runtime.memory import HostMemory, Memory
from collviz.runtime.processes.messages import Setup
from collviz.runtime.rank import Rank
from collviz.runtime.signals import Signals
from collviz.runtime.transports.interface import Transport
from collviz.runtime.transports.peer_memory import PeerMemoryRoute
from collviz.schedule.errors import InputError, unknown_name

BACKENDS = ("shm", "gloo", "cuda")


def backend_named(name: str) -> str:
    if name == "nccl":
        raise InputError("There is no backend 'nccl'. Ask for 'cuda', which uses NCCL with a GPU per rank.")
    if not isinstance(name, str) or name not in BACKENDS:
        raise unknown_name("backend", name, BACKENDS)
    return name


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


class Assembly:
    """The parts of one rank of a World."""

    def __init__(self, number: int, setup: Setup, ask: Callable[..., Any]) -> None:
        """`ask` reaches the World's key-value store, through which torch.distributed's ranks find each other."""
        self._number, self._setup, self._ask = number, setup, ask
        # The World keeps the deadline, since only it can see every rank.
        self.signals = Signals(setup.arena, number, setup.ranks, portable=setup.portable, timeout=math.inf)
        host = HostMemory(setup.arena, number + 1)
        self._nccl = setup.backend == "cuda" and has_gpu_each(setup.ranks)
        self._by_message = self._nccl or setup.backend == "gloo"
        self._memory: Memory = host
        self._connections: set[tuple[int, int]] = set()
        self._groupings, device = 0, "cpu"
        if setup.backend == "cuda":
            # Ranks that read each other's memory all use the first GPU, as others may not be able to reach it.
            gpu, readers = (number, 0) if self._nccl else (0, setup.ranks)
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
        from collviz.runtime import groups

        groups.cut(self._connections)

    def _connect(self) -> Transport:
        setup = self._setup
        if setup.with_torch:
            from collviz.runtime import groups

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
