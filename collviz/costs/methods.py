"""An algorithm may switch its method by the vector's length. Each method then needs a recording of its own."""

from __future__ import annotations

import io
import math
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import closing, redirect_stdout
from functools import lru_cache
from typing import NamedTuple

from collviz.algorithms.judging import Version
from collviz.schedule.comm import Comm
from collviz.schedule.problem import Mistake
from collviz.schedule.tape import Tape
from collviz.schedule.watchdog import Watchdog

_MOST_METHODS = 32
# Of more lengths than this, only one in every two doublings is tried.
_MOST_TRIED = 16
# With fewer elements than this for each rank, pieces are too uneven to tell methods apart.
_EVEN_FROM = 8


class _Method(NamedTuple):
    """What rank 0 does: a digest of its verbs, and how many vectors they move. NaN agrees with any amount."""

    verbs: int
    moved: float

    def differs_from(self, other: _Method | None) -> bool:
        return other is None or self.verbs != other.verbs or abs(self.moved - other.moved) > other.moved / 4


def stand_ins(version: Version, ranks: int, lengths: Iterable[int], long: int) -> dict[int, int]:
    """For each length, the length whose recording stands for it: `long`, or the longest that is sent alike.

    Where the method changes between two lengths that were tried, the very place is looked for.
    """
    falling = sorted(set(lengths), reverse=True)
    found: dict[int, int] = {}
    current, switches = long, 0

    def differs(length: int) -> bool:
        method = _method(version, ranks, length)
        return method is not None and method.differs_from(_method(version, ranks, current))

    while (start := len(found)) < len(falling):
        if differs(falling[start]):
            current, switches = falling[start], switches + 1
        reach = falling[start] / (4 if len(falling) > _MOST_TRIED else 1)
        stop = bisect_left(falling, True, start + 1, key=lambda length: length < reach)
        if switches < _MOST_METHODS and differs(falling[stop - 1]):
            stop = bisect_left(falling, True, start + 1, stop, key=differs)
        found |= dict.fromkeys(falling[start:stop], current)
    return found


@lru_cache(maxsize=16_384)
def _method(version: Version, ranks: int, length: int) -> _Method | None:
    """None if the algorithm fails or refuses, which is for the checker to report."""
    tape = Tape(1, length)
    try:
        with closing(Watchdog()) as watchdog, redirect_stdout(io.StringIO()), watchdog:
            version.algorithm(Comm(tape, range(ranks)), tape.table.piece([(0, length)]))
    except (Mistake, Exception, SystemExit):
        return None
    ops, spans = tape.columns()[0], list(tape.table.pieces)
    moved = sum(stop - start for piece in ops.piece.tolist() for start, stop in spans[piece])
    verbs = hash((ops.step.tobytes(), ops.kind.tobytes(), ops.peer.tobytes()))
    return _Method(verbs, moved / length if length >= _EVEN_FROM * ranks else math.nan)
