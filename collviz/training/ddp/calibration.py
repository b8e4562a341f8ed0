"""Times a real process group's allreduce, alone and beside computation. This code runs on every rank."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from collviz.training.ddp.costs import Prices
from collviz.training.profiles.measuring import slowest

# Starts an allreduce, and returns its future.
Launch = Callable[[torch.Tensor], Any]

_SMALLEST, _LARGEST_ON_CPU, _LARGEST_ON_GPU = 2**12, 2**26, 2**30
# A trial queues allreduces as DDP does, enough to last about this long: several turns of the scheduler.
_TRIAL_SECONDS, _LONGEST_QUEUE = 0.05, 32
_TRIALS, _LONGEST_ALLREDUCE = 5, 0.25


class Computation:
    """A short, repeatable piece of work, which stands for backward."""

    def __init__(self, device: torch.device) -> None:
        self.device, side = device, 2048 if device.type == "cuda" else 192
        self._matrix, self._result = (
            torch.ones(side, side, device=device),
            torch.empty(side, side, device=device),
        )

    def __call__(self) -> None:
        torch.mm(self._matrix, self._matrix, out=self._result)
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()

    def seconds(self) -> float:
        """For one piece, with no allreduce in flight."""
        start, pieces = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < 0.01:
            self()
            pieces += 1
        return elapsed / pieces


def stock_allreduce(tensor: torch.Tensor) -> Any:
    return dist.all_reduce(tensor, async_op=True)


def calibrate(
    launch: Launch, total: int, dtype: torch.dtype, device: torch.device
) -> tuple[np.ndarray, Prices]:
    """Sizes up to `total` bytes, and what an allreduce of each costs. All ranks get the same answer."""
    top = int(np.clip(total, 4 * _SMALLEST, _LARGEST_ON_GPU if device.type == "cuda" else _LARGEST_ON_CPU))
    sizes = [_SMALLEST, *(size for size in (4**power for power in range(8, 16)) if size < top / 1.5), top]
    memory, work, rows = (
        torch.zeros(top // dtype.itemsize, dtype=dtype, device=device),
        Computation(device),
        [],
    )
    for size in sizes:
        length = size // dtype.itemsize
        pieces = memory[: len(memory) // length * length].split(length)[:_LONGEST_QUEUE]
        _trial(launch, pieces[:2], device)
        guess = _trial(launch, pieces[:4], device)[0]
        queue = pieces[: int(_TRIAL_SECONDS / guess) + 1]
        trials = [
            [_trial(launch, queue, device)[0], *_trial(launch, queue, device, work)]
            for _ in range(_TRIALS if guess < _LONGEST_ALLREDUCE / 2 else 2)
        ]
        rows.append(np.median(trials, axis=0))
        # The time is linear in the size from here on.
        if guess > _LONGEST_ALLREDUCE and len(rows) > 1:
            break
    return np.array(sizes[: len(rows)], float), Prices(*np.transpose(rows))


def _trial(launch: Launch, queue: Any, device: torch.device, work: Computation | None = None) -> list[float]:
    """Seconds for each allreduce, and how many of them `work` lost, on the rank that fared worst."""
    piece = work.seconds() if work else 0.0
    slowest([0.0], device)
    start, headway = time.perf_counter(), 0.0
    pending = [launch(tensor) for tensor in queue]
    for one in pending:
        while work and not (one.is_completed() if isinstance(one, dist.Work) else one.done()):
            work()
            headway += piece
    for one in pending:
        one.wait()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elapsed = time.perf_counter() - start
    return list(slowest([elapsed, max(elapsed - headway, 0.0)], device) / len(queue))
