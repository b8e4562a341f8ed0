"""The ranks' side of `bench_strategies`."""

from __future__ import annotations

import hashlib
import time
from typing import TYPE_CHECKING, NamedTuple

import torch

from collviz.inference.seams import Seam, open_seam, rounding, shared_buffer
from collviz.inference.strategies import Strategy

if TYPE_CHECKING:
    from collviz.runtime.rank.rank import Rank

# The width of each rank's input to the product.
_THIN = 8
# Small calls are timed in bursts, back to back as in a model, so that leaving the barrier does not dominate.
_BURST, _BURST_BYTES = 8, 1 << 20


class Trial(NamedTuple):
    correct: bool
    digest: bytes
    seconds: list[float]


def time_seams(
    rank: Rank, strategies: list[Strategy], tokens: int, hidden: int, dtype: str, repeats: int
) -> list[Trial]:
    """The strategies take turns, so that a busy moment on the machine falls on all of them alike."""
    random, kind, width = torch.Generator().manual_seed(0), getattr(torch, dtype), _THIN * rank.size
    inputs, weight, residual, gain = (
        torch.randn(shape, generator=random).to(rank.device, kind)
        for shape in [(tokens, width), (hidden, width), (tokens, hidden), (hidden,)]
    )
    weight /= width
    expected = Seam(residual)(inputs, weight, gain)
    tolerance = rounding(kind) * float(expected.abs().max())
    own = slice(_THIN * rank.rank, _THIN * (rank.rank + 1))
    arguments = inputs[:, own].contiguous(), weight[:, own].contiguous(), gain

    buffer = shared_buffer(rank, tokens, hidden, kind)
    seams = [open_seam(strategy, residual, rank, buffer) for strategy in strategies]
    trials = []
    for seam in seams:
        result = seam(*arguments)
        digest = hashlib.blake2b(result.view(torch.uint8).cpu().numpy().data).digest()
        trials.append(Trial(bool((result - expected).abs().max() <= tolerance), digest, []))

    burst = max(1, min(_BURST, _BURST_BYTES // residual.nbytes))
    for _ in range(repeats):
        for seam, trial in zip(seams, trials, strict=True):
            # Untimed, so that no strategy finds the caches as another one left them.
            seam(*arguments)
            rank.barrier()
            start = time.perf_counter()
            for _ in range(burst):
                seam(*arguments)
            if residual.is_cuda:
                torch.cuda.synchronize(residual.device)
            trial.seconds.append((time.perf_counter() - start) / burst)
    return trials
