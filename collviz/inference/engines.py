"""Serving engines: which allreduce kernels each one has, and the time that it adds to a pass.

`benchmarks/inference_accuracy.py` calibrates the figures, and docs/inference.md gives the errors.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from collviz.basics.errors import unknown_name

US = 1e-6


class Engine(NamedTuple):
    """Its figures are in µs."""

    name: str
    title: str
    # In each layer: the small kernels that the model leaves out, and the filling and draining of every kernel.
    layer: float
    # For each sequence in a step: sampling, scheduling, and a light share of other requests' prefills.
    sequence: float
    # Whether it has TensorRT-LLM's allreduce kernels, which fuse the norm, or else vLLM's.
    fuses: bool = False
    # At each allreduce, for each doubling of the ranks: the wait for the slowest of them.
    skew: float = 1.4

    def __str__(self) -> str:
        return self.title

    def seconds(self, layers: int, batch: int) -> float:
        """What it adds to a pass, on any number of GPUs."""
        return (layers * self.layer + batch * self.sequence) * US

    def waiting(self, ranks: int) -> float:
        """What an allreduce takes in a real pass, beyond its time in a benchmark where all ranks arrive together."""
        return self.skew * math.log2(ranks) * US


ENGINES = {
    engine.name: engine
    for engine in [
        Engine("vllm", "vLLM", layer=11, sequence=89),
        Engine("sglang", "SGLang", layer=11, sequence=61),
        Engine("tensorrt-llm", "TensorRT-LLM", layer=6.2, sequence=103, fuses=True),
    ]
}
_SPELLINGS = {"trtllm": "tensorrt-llm", "trt-llm": "tensorrt-llm", "tensorrtllm": "tensorrt-llm"}


def get_engine(engine: Engine | str) -> Engine:
    if isinstance(engine, Engine):
        return engine
    name = str(engine).strip().lower().replace("_", "-").replace(" ", "-")
    if (name := _SPELLINGS.get(name, name)) not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    return ENGINES[name]
