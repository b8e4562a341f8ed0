"""Timing a collective from inside the ranks."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from collviz.runtime.benchmarks.pattern import Pattern
from collviz.runtime.rank import arrays
from collviz.runtime.rank.engine import Order
from collviz.runtime.rank.rank import Rank

_BATCHES = 5
_BATCH_SECONDS = 0.01


def steady_seconds(
    call: Callable[[], object], slowest: Callable[[float], float], settle: Callable[[], None] = lambda: None
) -> float:
    """The time of one call: the slowest rank's mean over a batch, and of five batches the median.

    `slowest` is a collective that returns the largest of the ranks' values, so it also lines them up.
    """

    def batch(calls: int) -> float:
        slowest(0.0)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        settle()
        return slowest(time.perf_counter() - start) / calls

    calls = 1
    # Finding the size of a batch doubles as the warm-up.
    while (seconds := batch(calls)) * calls < _BATCH_SECONDS / 2:
        calls = min(math.ceil(_BATCH_SECONDS / max(seconds, 1e-9)), calls * 16)
    return statistics.median(batch(calls) for _ in range(_BATCHES))


def combined(rank: Rank, op: str, value: float) -> float:
    """One number from every rank, combined at full speed even on an emulated network."""
    values = np.array([value], np.float64)
    order = rank._orders.recall("combined", partial(_quick_allreduce, rank.size))
    rank.run(order, values, op=op)
    return float(values[0])


def _quick_allreduce(ranks: int) -> Order:
    from collviz.algorithms.lookup import get_algorithm

    return Order.record(get_algorithm("allreduce/recursive_doubling"), ranks, 1, 8, None)


def verified_run(
    rank: Rank, order: Order, vector: Any, call: Callable[[], object], op: str = "sum"
) -> tuple[float, int]:
    """Make `call` once on known data. Return the slowest rank's time, and the wrong elements on all ranks."""
    pattern = Pattern(order.schedule, arrays.dtype_of(vector), op)
    pattern.fill(rank.rank, vector)
    rank.barrier()
    start = time.perf_counter()
    call()
    rank._engine.memory.settle()
    seconds = time.perf_counter() - start
    wrong = pattern.wrong(rank.rank, vector[slice(*order.schedule.output_span(rank.rank))])
    return combined(rank, "max", seconds), int(combined(rank, "sum", wrong))


def measure(rank: Rank, order: Order, dtype: str, longest: int, use_torch: bool) -> tuple[float, int]:
    """The steady time and the number of wrong elements. `use_torch` times dist.all_reduce instead."""
    # One buffer serves the whole sweep, since a GPU's is never freed.
    held = rank._kept.get("bench")
    if held is None or len(held) < longest or arrays.dtype_of(held) != dtype:
        held = rank._kept["bench"] = rank.buffer(longest, dtype)
    vector = held[: order.schedule.length]
    call: Callable[[], object] = partial(rank.run, order, vector)
    if use_torch:
        import torch
        import torch.distributed as dist

        call = partial(dist.all_reduce, torch.as_tensor(vector))
    _, wrong = verified_run(rank, order, vector, call)
    if order.schedule.collective.is_barrier:
        wrong = int(order.problem is not None)  # it leaves no values to verify
    # Zeros take as long to add as any other number, and stay finite however often they are summed.
    vector[:] = 0
    seconds = steady_seconds(call, partial(combined, rank, "max"), rank._engine.memory.settle)
    return seconds / (order.pace.slowdown if order.pace else 1), wrong


def release(rank: Rank) -> None:
    if rank.device == "cpu":
        rank._kept.pop("bench", None)
        rank._engine.forget_calls()
