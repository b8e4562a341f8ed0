"""Where two-shot overtakes one-shot: in the model, and by the fixed rules of two inference engines."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from collviz.basics.units import format_size
from collviz.inference.deployment import Deployment

KIB = 1024
_SIZES = np.geomspace(1, 2**30, 241)


class Crossover(NamedTuple):
    """Bytes below which one-shot is chosen. Infinity means always, and None that the engine has no rule."""

    modelled: float
    tensorrt_llm: float | None
    vllm: float | None

    def __str__(self) -> str:
        where = {math.inf: "at every size", 0: "at no size"}.get(self.modelled)
        rules = [
            f"{engine} {'never switches' if size == math.inf else f'switches at {format_size(size)}'}"
            for engine, size in [("TensorRT-LLM", self.tensorrt_llm), ("vLLM", self.vllm)]
            if size
        ]
        ours = f"One-shot beats two-shot {where or f'below {format_size(self.modelled)}'} (modelled)"
        return "; ".join([ours, *rules]) + "."


def crossover(deployment: Deployment) -> Crossover | None:
    """None where the two kernels are not available."""
    ranks = deployment.ranks
    if ranks == 1 or deployment.obstacle("one_shot"):
        return None
    behind = deployment.allreduce_seconds("one_shot", _SIZES) - deployment.allreduce_seconds(
        "two_shot", _SIZES
    )
    size = 0.0 if behind[0] > 0 else math.inf
    if after := int(np.argmax(behind > 0)):
        size = round(np.interp(0, behind[after - 1 : after + 1], _SIZES[after - 1 : after + 1]))
    return Crossover(size, _tensorrt_llm(ranks), _vllm(ranks))


def _tensorrt_llm(ranks: int) -> float | None:
    """The rule of its TensorRT plugin. Later versions use a measured table, and then an autotuner."""
    return None if ranks > 8 else math.inf if ranks <= 2 else 1_000_000 if ranks <= 4 else 500_000


def _vllm(ranks: int) -> float | None:
    """csrc/custom_all_reduce.cuh at 005c18d."""
    return {2: math.inf, 4: 512 * KIB, 6: 256 * KIB, 8: 256 * KIB}.get(ranks)
