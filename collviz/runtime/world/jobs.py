"""What a World has its ranks do."""

from __future__ import annotations

import os
import pickle
import sys
from contextlib import suppress
from importlib import invalidate_caches
from typing import Any

from collviz.runtime.rank import arrays
from collviz.runtime.rank.engine import Order, Recent
from collviz.runtime.rank.rank import Rank
from collviz.runtime.transports.arithmetic import Arithmetic
from collviz.runtime.transports.memory import Place

_orders = Recent(64)


def run_order(
    rank: Rank, order: bytes, dtype: str, op: str, vector: Place | bytes
) -> tuple[float, list[float]]:
    """Run on a vector that the World has filled, on the host or a GPU. Return the origin and the step times."""
    engine, arithmetic = rank._engine, Arithmetic(dtype, op)
    known: Order = _orders.recall(order, lambda: pickle.loads(order))
    size = known.schedule.length * arithmetic.width
    with rank._lock:
        if isinstance(vector, Place) and engine.memory is engine.host:
            call = engine.prepare(known, arithmetic, vector, clocked=True)
            rank._perform(call)
        else:
            given = engine.host.view(vector) if isinstance(vector, Place) else pickle.loads(vector)
            room = engine.room("copy", size)
            arrays.store(room[:size], given[:size], "uint8")
            call = engine.prepare(known, arithmetic, engine.place_of(room), clocked=True)
            rank._perform(call)
            arrays.load(given[:size], room[:size], "uint8")
            engine.memory.settle()
    assert call.clock is not None
    return call.clock.origin, call.clock.times


def forget_calls(rank: Rank) -> None:
    rank._engine.forget_calls()


def call_function(rank: Rank, folder: str, path: list[str], call: bytes) -> Any:
    """Call a user's function, which finds its files and modules where it would in the user's own process."""
    with suppress(OSError):
        os.chdir(folder)
    sys.path[:] = [*path, *(entry for entry in sys.path if entry not in path)]
    invalidate_caches()
    function, arguments, keywords = pickle.loads(call)
    return function(rank, *arguments, **keywords)
