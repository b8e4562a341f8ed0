"""The World's side of its processes: give each a job, wait for the answers, and notice when one fails."""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from collviz.basics.errors import RunError
from collviz.basics.units import format_size
from collviz.runtime import limits
from collviz.runtime.processes.channel import Channel, Message
from collviz.runtime.processes.messages import REPORT_SECONDS
from collviz.runtime.processes.progress import Progress
from collviz.runtime.processes.starting import Forked, Spawned
from collviz.runtime.rank.backends import Setup

# Given the rank, "stdout" or "stderr", and the text. While ranks are busy, it is also called with no text.
Listener = Callable[[int, str, str], None]
_STARTING_SECONDS = 300
# How long the others may go on after one rank raises, and how long ranks get to drop what they are doing.
_GRACE_SECONDS = 0.5
_STOPPING_SECONDS = 0.8


class Crew:
    def __init__(self, setup: Setup) -> None:
        self.ranks = setup.ranks
        self._grouped = setup.with_torch
        self._inbox: SimpleQueue[tuple[int, Message]] = SimpleQueue()
        self._store: dict[str, bytes] = {}
        self._store_lock = threading.Lock()
        self._owner = os.getpid()
        # What must be put right before the next job: None, or whether that includes torch.distributed.
        self._repair: bool | None = None
        self._channels: list[Channel] = []
        try:
            self._processes: Forked | Spawned | None = (Spawned if setup.portable else Forked)(
                setup.ranks, setup.arena, self._grouped
            )
        except OSError as error:
            raise RunError(f"The system would not start {setup.ranks} processes: {error}") from None
        try:
            for rank, pipes in enumerate(self._processes.pipes):
                self._channels.append(Channel(*pipes, partial(self._hear, rank)))
                self._channels[-1].open()
            self.pids: tuple[int, ...] = tuple(self._all("setup", setup))
        except BaseException as error:
            self.stop()
            # Each thread and library takes address space, long before any data does.
            if isinstance(error, RuntimeError) and (limit := limits.address_limit()):
                raise RunError(
                    f"The ranks could not start, with each process limited to {format_size(limit)} "
                    f"(ulimit -v). Raise that limit, or use fewer ranks.\n{error}"
                ) from None
            raise

    @property
    def running(self) -> bool:
        return self._processes is not None

    def do(self, jobs: Sequence[bytes], listener: Listener, timeout: float) -> list[Any]:
        """Give each rank its pickled (function, arguments), and return the results."""
        if self._repair is not None:
            try:
                self._all("reset", self._repair)
            except BaseException:
                self.stop()
                raise
            self._repair = None
        return self._await("job", jobs, listener, timeout)

    def stop(self) -> None:
        processes, self._processes = self._processes, None
        # A forked copy of this process must leave the ranks to the original.
        if processes and os.getpid() == self._owner:
            try:
                processes.kill()
            finally:
                for channel in self._channels:
                    channel.close()
                self._channels = []

    def _all(self, kind: str, content: object) -> list[Any]:
        return self._await(kind, [pickle.dumps(content)] * self.ranks, lambda *_: None, _STARTING_SECONDS)

    def _await(self, kind: str, jobs: Sequence[bytes], listener: Listener, timeout: float) -> list[Any]:
        progress = Progress(self.ranks, timeout)
        try:
            for channel, job in zip(self._channels, jobs, strict=True):
                channel.send((kind, job))
            while progress.busy and not progress.in_trouble(_GRACE_SECONDS):
                self._listen(progress, listener, REPORT_SECONDS)
        except BaseException as interrupt:
            if not self._call_off(progress, listener):
                interrupt.add_note("The ranks did not stop in time, so they will be started afresh.")
            raise
        if not progress.busy and not progress.failures and not progress.dead:
            return [pickle.loads(progress.results[rank]) for rank in range(self.ranks)]
        if self._processes is None:
            raise RunError("The World was closed while its ranks were at work.")
        codes = {rank: self._processes.exit_code(rank) for rank in progress.dead}
        error = progress.explain(codes)
        error.restarted = not self._call_off(progress, listener)
        raise error

    def _call_off(self, progress: Progress, listener: Listener) -> bool:
        """Bring the ranks to rest, and say whether that could be done without ending them."""
        # torch.distributed may have been left halfway through a collective.
        shaken = bool(progress.busy) or any(failure.distributed for failure in progress.failures.values())
        self._repair = self._grouped and shaken
        rested = False
        try:
            for rank in progress.busy:
                self._channels[rank].send(("call off",))
            deadline = time.monotonic() + _STOPPING_SECONDS
            while progress.busy and not progress.dead and (left := deadline - time.monotonic()) > 0:
                self._listen(progress, listener, left)
            rested = not progress.busy and not progress.dead
        finally:
            if not rested:
                self.stop()
        return rested

    def _listen(self, progress: Progress, listener: Listener, seconds: float) -> None:
        with suppress(Empty):
            rank, message = self._inbox.get(timeout=seconds)
            progress.note(rank, message)
            listener(rank, *(message[1:] if message[0] == "output" else ("stdout", "")))

    def _hear(self, rank: int, message: Message) -> None:
        if message[0] != "ask":
            self._inbox.put((rank, message))
            return
        _, number, verb, key, value = message
        with self._store_lock:
            if verb == "add":
                value = str(int(self._store.get(key, 0)) + value).encode()
            if verb in ("set", "add"):
                self._store[key] = value
            answer = self._store.pop(key, None) if verb == "delete" else self._store.get(key)
        with suppress(IndexError):
            self._channels[rank].send(("answer", number, answer))
