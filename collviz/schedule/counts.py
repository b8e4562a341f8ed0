"""The table of an uneven all-to-all: `counts[i][j]` elements go from rank i to rank j."""

from __future__ import annotations

import hashlib
import random
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from collviz.basics.errors import InputError

_SPELLED_OUT_RANKS = 4


class Counts(tuple[tuple[int, ...], ...]):
    @classmethod
    def of(cls, table: Any) -> Counts:
        """From nested lists, an array or a tensor."""
        if isinstance(table, Counts):
            return table
        try:
            array = np.array(table.tolist() if hasattr(table, "tolist") else table)
        except (ValueError, TypeError, RuntimeError):
            array = np.empty(0)
        if array.ndim != 2 or array.shape[0] != array.shape[1]:
            raise InputError(
                "counts must be a square table with a row for every rank, in which counts[i][j] is what "
                "rank i sends to rank j. Every rank needs the whole table."
            )
        if array.dtype.kind not in "iu" or (array < 0).any():
            raise InputError("counts must be whole numbers, of an integer type, and none may be negative.")
        return cls(map(tuple, array.tolist()))

    @cached_property
    def sent(self) -> list[list[int]]:
        """Where each block of each rank's input starts, and then where the last one ends."""
        return [[0, *accumulate(row)] for row in self]

    @cached_property
    def received(self) -> list[list[int]]:
        """Likewise for each rank's output."""
        return [[0, *accumulate(column)] for column in zip(*self, strict=True)]

    @property
    def longest(self) -> int:
        """The room that holds any rank's input or output."""
        return max(edges[-1] for edges in (*self.sent, *self.received))

    @property
    def busiest(self) -> int:
        """The most that any rank must send to the others, or receive from them."""
        return max(max(self.sent[r][-1], self.received[r][-1]) - self[r][r] for r in range(len(self)))

    @property
    def most_peers(self) -> int:
        """The most ranks that any rank has something for, or that have something for it."""
        lines = (*enumerate(self), *enumerate(zip(*self, strict=True)))
        return max(sum(map(bool, line)) - bool(line[rank]) for rank, line in lines)

    def times(self, factor: int) -> Counts:
        return Counts(tuple(n * factor for n in row) for row in self)

    def __repr__(self) -> str:
        text = str([list(row) for row in self])
        if len(self) <= _SPELLED_OUT_RANKS:
            return text
        # An algorithm's name is a key in caches, so it must tell tables apart.
        return f"<table {hashlib.blake2b(text.encode(), digest_size=6).hexdigest()}>"


@lru_cache(maxsize=16)
def example_counts(ranks: int, length: int) -> Counts:
    """Blocks that differ up to threefold, and as long as fit in `length`. In a short vector some are empty."""
    draw = random.Random(ranks).random
    shares = Counts(tuple(1 + int(3 * draw()) for _ in range(ranks)) for _ in range(ranks))
    longest = shares.longest
    return Counts(tuple(share * length // longest for share in row) for row in shares)
