"""Setting up torch.distributed."""

from __future__ import annotations

import os
import socket
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

_LOOPBACK = {"linux": "lo", "win32": "Loopback Pseudo-Interface 1"}.get(sys.platform, "lo0")
_POLL_SECONDS = 0.002
# torch's own deadline comes a little after the World's, whose report says more.
_LEEWAY_SECONDS = 5


class RelayedStore(dist.Store):
    """A store kept by the World and reached over the rank's pipe.

    torch's TCPStore would listen on every interface, and its FileStore would leave a file behind a killed kernel.
    """

    def __init__(self, ask: Callable[..., Any], prefix: str) -> None:
        super().__init__()
        self._ask, self._prefix = ask, prefix

    def set(self, key: str, value: str | bytes) -> None:
        self._ask("set", self._prefix + key, value.encode() if isinstance(value, str) else bytes(value))

    def get(self, key: str) -> bytes:
        while (value := self._ask("get", self._prefix + key, None)) is None:
            time.sleep(_POLL_SECONDS)
        return bytes(value)

    def add(self, key: str, value: int) -> int:
        return int(self._ask("add", self._prefix + key, value))

    def check(self, keys: list[str]) -> bool:
        return all(self._ask("get", self._prefix + key, None) is not None for key in keys)

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self.get(key)

    def clone(self) -> RelayedStore:
        return self

    def delete_key(self, key: str) -> bool:
        return self._ask("delete", self._prefix + key, None) is not None


@contextmanager
def quietly() -> Iterator[None]:
    """gloo announces every connection on standard output, from C++."""
    saved, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
        os.close(nowhere)


def connections() -> set[tuple[int, str]]:
    """This process's connected sockets, as descriptor and both ends, since macOS gives them no inode.

    Windows lists none, so a rank that is stuck there is started afresh.
    """
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as connection:
                    found.add((descriptor, f"{connection.getsockname()} {connection.getpeername()}"))
    return found


def cut(sockets: set[tuple[int, str]]) -> None:
    """Shut down those of `sockets` that are still open and connected. They remain gloo's to close."""
    for descriptor, _ in sockets & connections():
        with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as connection:
            connection.shutdown(socket.SHUT_RDWR)


def _patience(timeout: float) -> timedelta:
    return timedelta(seconds=timeout + _LEEWAY_SECONDS)


def start(timeout: float, *, nccl: bool, **rendezvous: Any) -> None:
    """Make the default group. Without `rendezvous`, it is found from a launcher's variables."""
    with quietly():
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=_patience(timeout), **rendezvous
        )


def start_on_loopback(store: dist.Store, rank: int, ranks: int, timeout: float, *, nccl: bool) -> None:
    os.environ.update(GLOO_SOCKET_IFNAME=_LOOPBACK, NCCL_SOCKET_IFNAME=_LOOPBACK)
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks), LOCAL_WORLD_SIZE=str(ranks)
    )
    if dist.is_initialized():
        dist.destroy_process_group()
    start(timeout, nccl=nccl, store=store, rank=rank, world_size=ranks)


def own_group(timeout: float, *, nccl: bool) -> Any:
    """A group for `rank.run` alone, so that a helper thread's messages never cross the user's."""
    with quietly():
        group = dist.new_group(backend="nccl" if nccl else "gloo", timeout=_patience(timeout))
    if nccl:
        # NCCL needs every rank in a group's first call, and a Schedule's first step may involve only two.
        dist.all_reduce(torch.zeros(1, device="cuda"), group=group)
        torch.cuda.synchronize()
    return group
