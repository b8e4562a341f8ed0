"""Where two-shot overtakes one-shot: in the model, and by the fixed rules of two inference engines."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from collviz.inference.kernels import Deployment
from collviz.schedule.units import format_size

KIB = 1024


class Crossover(NamedTuple):
    """Bytes below which one-shot is chosen. Infinity means always, and None that the engine has no rule."""

    modelled: float
    tensorrt_llm: float | None
    vllm: float | None

    def __str__(self) -> str:
        words = ["always" if size == math.inf else size and f"below {format_size(size)}" for size in self]
        rules = [
            f"{name}: {rule}" for name, rule in zip(["TensorRT-LLM", "vLLM"], words[1:], strict=True) if rule
        ]
        known = f" The engines' rules, from their source: {'; '.join(rules)}." if rules else ""
        return f"One-shot beats two-shot {words[0] or 'at no size'} (modelled).{known}"


def crossover(deployment: Deployment) -> Crossover | None:
    """None where the two kernels are not available."""
    ranks = deployment.ranks
    if ranks == 1 or deployment.obstacle("one_shot"):
        return None
    # Both times are straight lines in the size.
    sizes = np.array([1.0, 1e9])
    lead = deployment.allreduce_seconds("two_shot", sizes) - deployment.allreduce_seconds("one_shot", sizes)
    loss = (lead[0] - lead[1]) / np.ptp(sizes)
    size = max(0.0, float(1 + lead[0] / loss)) if loss > 0 else math.inf
    return Crossover(size, _tensorrt_llm(ranks), _vllm(ranks))


def _tensorrt_llm(ranks: int) -> float | None:
    """The rule of its TensorRT plugin. Later versions use a measured table, and then an autotuner."""
    return None if ranks > 8 else math.inf if ranks <= 2 else 1_000_000 if ranks <= 4 else 500_000


def _vllm(ranks: int) -> float | None:
    """csrc/custom_all_reduce.cuh at 005c18d."""
    return {2: math.inf, 4: 512 * KIB, 6: 256 * KIB, 8: 256 * KIB}.get(ranks)
