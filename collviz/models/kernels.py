"""The one model of a GPU's kernels: a launch, and then the longer of the arithmetic and the memory traffic."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from collviz.hardware.gpus import Gpu

ACTIVATION_BYTES = 2
# Assumed: starting one kernel that is already queued, and the share of the memory's peak that it reaches.
LAUNCH, MEMORY_SHARE = 2e-6, 0.8
# The share of its best matrix product that a GPU sustains through a model, before Hopper and from it on.
# Calibrated on llm-foundry's runs on eight A100s and eight H100s.
PRODUCT_SHARE_BEFORE_HOPPER, PRODUCT_SHARE = 0.95, 0.8
# Assumed: fused attention computes at this share of a product's rate.
ATTENTION_SHARE = 0.6
# Trips through memory, for each output of a product, in eager PyTorch. Calibrated on the same runs.
EAGER_PASSES = 6
# Weights of 4 bits have to be unpacked and scaled, and are read at this share of the rate of wider ones.
# Calibrated by benchmarks/inference_accuracy.py.
PACKED_SHARE = 0.71


class Kernel(NamedTuple):
    """What a kernel does, or several that are alike."""

    flops: float = 0.0
    bytes: float = 0.0
    launches: float = 1
    attends: bool = False
    bits: int = 16  # of its arithmetic, whose rate doubles as they halve
    packed: bool = False  # whether it reads weights of less than a byte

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


def product(
    rows: float, inputs: float, outputs: float, weight_bits: float = 16, arithmetic_bits: int = 16
) -> Kernel:
    """Rows of 16-bit activations times a matrix of weights."""
    moved = inputs * outputs * weight_bits / 8 + rows * (inputs + outputs) * ACTIVATION_BYTES
    return Kernel(2 * rows * inputs * outputs, moved, bits=arithmetic_bits, packed=weight_bits < 8)


def narrowing(rows: float, inputs: float, arithmetic_bits: int) -> Kernel:
    """Rounds a product's inputs to the bits of its arithmetic. In 16 bits there is nothing to do."""
    return memory_pass(rows * inputs * (ACTIVATION_BYTES + arithmetic_bits / 8)).repeated(
        arithmetic_bits < 16
    )


def attention(
    batch: float,
    new: int,
    context: int,
    queries: float,
    keys: float,
    window: int | None = None,
    kv_bits: int = 16,
) -> Kernel:
    """Causal attention of each sequence's last `new` tokens, fused so that the scores never reach memory.

    `queries` and `keys` are the numbers that one token has of each: heads × head size.
    """
    reach = min(context, window or context)
    # A token attends to itself and to those before it, so the first tokens of a prompt see fewer.
    short = max(0, reach - (context - new) - 1)
    pairs = new * reach - short * (short + 1) / 2
    moved = 2 * (max(reach, new) * keys * kv_bits / 8 + new * queries * ACTIVATION_BYTES)
    return Kernel(batch * 4 * pairs * queries, batch * moved, attends=True)


def memory_pass(size: float) -> Kernel:
    """A kernel that reads and writes `size` bytes in all, with next to no arithmetic."""
    return Kernel(bytes=size)


def counted(flops: float, outputs: float) -> list[Kernel]:
    """A product or convolution that is known only by its counts, and the norms, activations and sums after it."""
    return [
        Kernel(flops, launches=bool(flops)),
        Kernel(0, EAGER_PASSES * outputs * ACTIVATION_BYTES, bool(outputs)),
    ]


def product_rate(gpu: Gpu) -> float:
    return gpu.matmul_flops * (PRODUCT_SHARE if gpu.sm >= 90 else PRODUCT_SHARE_BEFORE_HOPPER)


def memory_rate(gpu: Gpu) -> float:
    return MEMORY_SHARE * gpu.memory_bandwidth


def time_of(gpu: Gpu, kernels: Iterable[Kernel]) -> KernelTime:
    """Of kernels that run one after another."""
    compute = waiting = launches = 0.0
    for kernel in kernels:
        rate = product_rate(gpu) * (16 / kernel.bits)
        arithmetic = kernel.flops / rate / (ATTENTION_SHARE if kernel.attends else 1)
        reading = kernel.bytes / memory_rate(gpu) / (PACKED_SHARE if kernel.packed else 1)
        compute += arithmetic
        waiting += max(0.0, reading - arithmetic)
        launches += kernel.launches * LAUNCH
    return KernelTime(compute, waiting, launches)


def seconds(gpu: Gpu, *kernels: Kernel) -> float:
    return time_of(gpu, kernels).seconds
