"""Memory that ranks share. It has no name in any folder, so it vanishes with the last process that uses it.

One sparse file, the arena, holds a region for each process. A process allocates segments in its own region,
and any other can map a segment once it is told the place.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import sys
import threading
import weakref
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np

from collviz.basics.units import format_size

_REGION = 1 << 37
_PAGE = mmap.ALLOCATIONGRANULARITY


class Place(NamedTuple):
    """Where some bytes begin: `start` bytes into the segment of `size` bytes at `offset` in the arena."""

    offset: int
    size: int
    start: int = 0


class Memory(Protocol):
    """Where a rank keeps its vectors: flat arrays of bytes, NumPy's on the host and torch's on a device."""

    def allocate(self, size: int) -> Any:
        """New bytes that peers can read."""

    def locate(self, raw: Any) -> Place | None:
        """Where `raw` is, or None if peers cannot read it."""

    def view(self, place: Place) -> Any:
        """The bytes from `place` to the end of its segment."""

    def settle(self) -> None:
        """Return when peers can see everything that this rank has written."""


class Arena(NamedTuple):
    """An open file, or on Windows the secret prefix of named mappings. With neither, nothing is shared."""

    descriptor: int = -1
    tag: str = ""

    @classmethod
    def create(cls, regions: int, *, portable: bool) -> Arena:
        if sys.platform == "win32":
            return cls(tag=f"collviz-{os.urandom(16).hex()}")
        # Unlike /dev/shm, neither kind of file has a size limit of its own. Some builds of Python lack
        # os.memfd_create.
        descriptor = -1 if portable else ctypes.CDLL(None).memfd_create(b"collviz", 1)
        if descriptor < 0:
            import tempfile

            with tempfile.TemporaryFile() as file:
                descriptor = os.dup(file.fileno())
        try:
            os.ftruncate(descriptor, regions * _REGION)
        except OSError:
            os.close(descriptor)
            raise
        return cls(descriptor)

    def map(self, offset: int, size: int) -> mmap.mmap:
        if sys.platform == "win32":
            return mmap.mmap(-1, size, tagname=f"{self.tag}-{offset}-{size}" if self.tag else None)
        if self.descriptor < 0:
            return mmap.mmap(-1, size)
        # Taking the page faults now keeps them out of the first timed run.
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        try:
            return mmap.mmap(self.descriptor, size, flags, offset=offset)
        except OSError as error:
            if error.errno == errno.ENOMEM:
                raise MemoryError(f"Cannot map {format_size(size)} more of shared memory.") from None
            raise

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)


class HostMemory:
    """One process's view of the arena. Region 0 is for signals, so `region` counts from 1."""

    def __init__(self, arena: Arena, region: int) -> None:
        self.arena = arena
        self._first = region * _REGION
        self._used: dict[int, int] = {}
        self._mapped: weakref.WeakValueDictionary[Place, mmap.mmap] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()

    @property
    def held(self) -> int:
        return sum(self._used.copy().values())

    def allocate(self, size: int) -> np.ndarray:
        """The memory goes back to the system when the last view of the result does."""
        rounded = max(size + -size % _PAGE, _PAGE)
        with self._lock:
            offset = self._first
            for start, length in sorted(self._used.copy().items()):
                if start - offset >= rounded:
                    break
                offset = start + length
            if offset + rounded > self._first + _REGION:
                raise MemoryError(f"A rank can hold at most {_REGION >> 30} GiB of shared memory.")
            mapping = self._map(Place(offset, rounded))
            self._used[offset] = rounded
        whole = np.frombuffer(mapping, np.uint8)
        weakref.finalize(whole, _release, mapping, self._used, offset, os.getpid()).atexit = False
        return whole[:size]

    def locate(self, raw: np.ndarray) -> Place | None:
        address = raw.ctypes.data
        with self._lock:
            for segment, mapping in list(self._mapped.items()):
                start = address - ctypes.addressof(ctypes.c_char.from_buffer(mapping))
                if 0 <= start < segment.size:
                    return segment._replace(start=start)
        return None

    def view(self, place: Place) -> np.ndarray:
        return np.frombuffer(self._map(place._replace(start=0)), np.uint8)[place.start :]

    def settle(self) -> None:
        """Nothing to wait for: a copy on the host is over when it returns."""

    def _map(self, segment: Place) -> mmap.mmap:
        with self._lock:
            mapping = self._mapped.get(segment)
            if mapping is None:
                mapping = self._mapped[segment] = self.arena.map(segment.offset, segment.size)
            return mapping


def _release(mapping: mmap.mmap, used: dict[int, int], offset: int, owner: int) -> None:
    # A forked child, such as a data loader's, must not wipe what its parent still uses.
    if os.getpid() == owner and hasattr(mmap, "MADV_REMOVE"):
        with suppress(OSError):
            mapping.madvise(mmap.MADV_REMOVE)
    del used[offset]
