"""How ranks on one machine wait for one another: each counts its progress in a word of shared memory."""

from __future__ import annotations

import ctypes
import os
import platform
import threading
import time
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from collviz.basics.errors import RunError
from collviz.basics.wording import numbered
from collviz.runtime import limits
from collviz.runtime.transports.memory import Arena

# A collective may raise a rank's count by less than this.
STRIDE = 1 << 20
NOTE_BYTES = 192
# Per rank, each on its own cache lines: its count, the word it is asleep on, and its semaphore.
_WORDS_PER_RANK, _COUNT, _AWAITED, _BELL = 48, 16, 32, 48
_SPINS = range(300)
_YIELD_SECONDS = 0.001
_YIELD_HOLIDAY = 10
_NAP_SECONDS = 0.05
_yield = getattr(os, "sched_yield", partial(time.sleep, 0))

# x86 shows stores to other cores in the order they were made. Other processors need a fence.
NEEDS_FENCE = platform.machine().lower() not in ("x86_64", "amd64")
_fence_lock = threading.Lock()


def fence() -> None:
    """Python has no fence, but a release followed by an acquire is one."""
    with _fence_lock:
        pass
    with _fence_lock:
        pass


def count_word(rank: int) -> int:
    return rank * _WORDS_PER_RANK + _COUNT


def awaited_word(rank: int) -> int:
    return rank * _WORDS_PER_RANK + _AWAITED


class Abandoned(RunError):
    """The collective was called off, because of a fault elsewhere."""


class Wait(NamedTuple):
    peers: tuple[int, ...]
    since: float


class _Semaphores:
    """Linux's semaphores work in any shared memory, and so leave nothing behind."""

    def __init__(self, address: int, rank: int) -> None:
        self._libc, self._address = ctypes.CDLL(None), address
        self._own = self._bell(awaited_word(rank))
        self._libc.sem_init(self._own, 1, 0)

    def _bell(self, awaited: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(self._address + 8 * (awaited + _BELL - _AWAITED))

    def ring(self, awaited: int) -> None:
        self._libc.sem_post(self._bell(awaited))

    def sleep(self, waited: float) -> None:
        until = divmod(time.time_ns() + int(_NAP_SECONDS * 1e9), 10**9)
        self._libc.sem_timedwait(self._own, (ctypes.c_long * 2)(*until))


class _Polling:
    """For every other system: look again soon, and less often the longer the wait has been."""

    def ring(self, awaited: int) -> None:
        """The sleeper will see for itself."""

    def sleep(self, waited: float) -> None:
        time.sleep(min(waited / 16, 0.001))


class Signals:
    """One rank's end. `words` and `base` are public because the transport's inner loop uses them directly."""

    def __init__(self, arena: Arena, rank: int, ranks: int, *, portable: bool, timeout: float) -> None:
        self.rank, self.ranks, self.timeout = rank, ranks, timeout
        self.base = 0
        self.abandoned = False
        self.waiting: Wait | None = None
        first_note = 8 * _WORDS_PER_RANK * (ranks + 1)
        self._shared = arena.map(0, first_note + 2 * ranks * NOTE_BYTES)
        self.words = memoryview(self._shared).cast("q")
        # Two sets of notes take turns, since a quick rank can be one collective ahead of a slow one.
        self._turn, self._next_turn = (
            (slice(at + rank * NOTE_BYTES, at + (rank + 1) * NOTE_BYTES), slice(at, at + ranks * NOTE_BYTES))
            for at in (first_note, first_note + ranks * NOTE_BYTES)
        )
        self._first_turn = self._turn
        self._own = count_word(rank)
        peers = [(rank + distance) % ranks for distance in range(1, ranks)]
        self._peer_counts = [count_word(peer) for peer in peers]
        self._peer_sleeps = [awaited_word(peer) for peer in peers]
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._shared))
        self._bells = _Polling() if portable else _Semaphores(address, rank)
        self.ring = self._bells.ring
        self._spins = _SPINS if ranks <= limits.cores() else range(0)
        self._yield_from = 0.0
        self._main_thread = threading.get_ident()

    def meet(self, note: bytes) -> bytes:
        """Begin a collective: leave a note, wait for every rank to do so, and return all the notes."""
        words, own = self.words, self._own
        mine, everyones = turn = self._turn
        self._turn, self._next_turn = self._next_turn, turn
        self._shared[mine] = note
        if NEEDS_FENCE:
            fence()
        words[own] = self.base = base = self.base + STRIDE
        for awaited in self._peer_sleeps:
            if words[awaited] == own:
                self.ring(awaited)
        for word in self._peer_counts:
            if words[word] < base:
                self.wait(word, base)
        if NEEDS_FENCE:
            fence()
        return self._shared[everyones]

    def wait(self, word: int, count: int) -> None:
        words = self.words
        # A helper thread that spun would take the interpreter from the work that it is meant to overlap.
        if threading.get_ident() == self._main_thread:
            for _ in self._spins:
                if words[word] >= count:
                    return
            now = time.perf_counter()
            until = now + _YIELD_SECONDS
            while self._yield_from < now < until:
                _yield()
                before, now = now, time.perf_counter()
                # Yielding to a busy stranger loses a whole time slice, where a sleeper is woken at once.
                if now - before > _YIELD_SECONDS:
                    self._yield_from = now + min(_YIELD_HOLIDAY * (now - before), 0.1)
                if words[word] >= count:
                    return
        self._sleep(word, count)

    def _sleep(self, word: int, count: int) -> None:
        words, awaited, since = self.words, awaited_word(self.rank), time.perf_counter()
        words[awaited] = word
        try:
            fence()
            while words[word] < count:
                waited = time.perf_counter() - since
                if self.abandoned:
                    raise Abandoned("The collective was called off.")
                if waited > _NAP_SECONDS:
                    self.waiting = Wait(tuple(self._behind(word, count)), since)
                    if waited > self.timeout:
                        late = numbered("rank", self.waiting.peers)
                        raise RunError(f"Rank {self.rank} waited {waited:.0f} s for {late}.")
                self._bells.sleep(waited)
        finally:
            words[awaited], self.waiting = 0, None

    def _behind(self, word: int, count: int) -> Iterable[int]:
        """The peer that is waited for; at a meeting, all that have not come."""
        for peer in range(self.ranks):
            if count_word(peer) == word or (count == self.base and self.words[count_word(peer)] < count):
                yield peer

    def reset(self) -> None:
        """Start again after a fault. Every rank must do this before any meets again."""
        self.words[self._own] = self.base = 0
        self.abandoned = False
        if self._turn is not self._first_turn:
            self._turn, self._next_turn = self._next_turn, self._turn
