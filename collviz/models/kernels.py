"""The one model of a GPU's kernels: a launch, and then the longer of the arithmetic and the memory traffic."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from collviz.hardware.gpus import Gpu

ACTIVATION_BYTES = 2
# Assumed: starting one kernel that is already queued, and the share of the memory's peak that it reaches.
LAUNCH, MEMORY_SHARE = 2e-6, 0.8
# Calibrated by benchmarks/kernels.py: the shares of the GPU's best product that a model's kernels sustain.
PRODUCT_SHARE, ATTENTION_SHARE = 0.85, 0.5
# The norm, activation or sum after a product reads its output and writes a result, if it is one kernel.
FUSED_PASSES, EAGER_PASSES = 2, 5


class Kernel(NamedTuple):
    """What a kernel does, or several that are alike."""

    flops: float = 0.0
    bytes: float = 0.0
    launches: float = 1
    attends: bool = False

    def repeated(self, times: float) -> Kernel:
        return self._replace(
            flops=times * self.flops, bytes=times * self.bytes, launches=times * self.launches
        )


class KernelTime(NamedTuple):
    """Seconds. `memory` is the wait for memory beyond the arithmetic."""

    compute: float
    memory: float
    launches: float

    @property
    def seconds(self) -> float:
        return self.compute + self.memory + self.launches


def product(rows: float, inputs: float, outputs: float, weight_bits: float = 16) -> Kernel:
    """Rows of 16-bit activations times a matrix of weights."""
    moved = inputs * outputs * weight_bits / 8 + rows * (inputs + outputs) * ACTIVATION_BYTES
    return Kernel(2 * rows * inputs * outputs, moved)


def attention(
    batch: float, new: int, context: int, queries: float, keys: float, window: int | None = None
) -> Kernel:
    """Causal attention of each sequence's last `new` tokens, fused so that the scores never reach memory.

    `queries` and `keys` are the numbers that one token has of each: heads × head size.
    """
    reach = min(context, window or context)
    # A token attends to itself and to those before it, so the first tokens of a prompt see fewer.
    short = max(0, reach - (context - new) - 1)
    pairs = new * reach - short * (short + 1) / 2
    moved = 2 * (max(reach, new) * keys + new * queries) * ACTIVATION_BYTES
    return Kernel(batch * 4 * pairs * queries, batch * moved, attends=True)


def memory_pass(size: float) -> Kernel:
    """A kernel that reads and writes `size` bytes in all, with next to no arithmetic."""
    return Kernel(bytes=size)


def counted(flops: float, outputs: float, passes: float = EAGER_PASSES) -> list[Kernel]:
    """A product or convolution that is known only by its counts, and the norms, activations and sums after it."""
    return [
        Kernel(flops, launches=bool(flops)),
        Kernel(0, passes * outputs * ACTIVATION_BYTES, bool(outputs)),
    ]


def memory_rate(gpu: Gpu) -> float:
    return MEMORY_SHARE * gpu.memory_bandwidth


def time_of(gpu: Gpu, kernels: Iterable[Kernel]) -> KernelTime:
    """Of kernels that run one after another."""
    compute = waiting = launches = 0.0
    for kernel in kernels:
        arithmetic = kernel.flops / gpu.matmul_flops / (ATTENTION_SHARE if kernel.attends else PRODUCT_SHARE)
        compute += arithmetic
        waiting += max(0.0, kernel.bytes / memory_rate(gpu) - arithmetic)
        launches += kernel.launches * LAUNCH
    return KernelTime(compute, waiting, launches)


def seconds(gpu: Gpu, *kernels: Kernel) -> float:
    return time_of(gpu, kernels).seconds
