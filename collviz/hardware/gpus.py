"""The built-in GPUs. Every figure has a source or is marked as assumed."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Report, Reported
from collviz.basics.units import format_bandwidth, format_size
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS

TERA, GIB = 1e12, 2**30

_BOOK = "stas00/ml-engineering"
_NAMEPLATE = "Assumed: the memory size that it is sold under, read as GiB."
_QUOTED = f"Peak FLOP/s and memory bandwidth as quoted in {_BOOK}. {_NAMEPLATE}"
_GENERATIONS = {80: "Ampere", 89: "Ada", 90: "Hopper", 100: "Blackwell", 103: "Blackwell"}


@dataclass(frozen=True, kw_only=True)
class Gpu(Reported):
    """One GPU, with the link that it usually comes with."""

    name: str
    title: str
    sm: int  # compute capability times ten: 90 is Hopper
    peak_flops: float  # dense 16-bit FLOP/s; headline figures of twice this assume sparsity
    matmul_flops: float  # the best that a large matrix product reaches
    memory: int  # bytes
    memory_bandwidth: float  # bytes per second, at its peak
    link: str  # the link to the other GPUs in its node
    source: str

    @property
    def generation(self) -> str:
        return _GENERATIONS.get(self.sm, f"SM {self.sm}")

    def arithmetic_bits(self, weight_bits: int) -> int:
        """FP8 came with Ada and FP4 with Blackwell. Weights of any other width are widened to 16 bits."""
        return weight_bits if self.sm >= {8: 89, 4: 100}.get(weight_bits, math.inf) else 16

    def report(self) -> Report:
        figures = (
            f"{self.title} ({self.generation}): {self.peak_flops / TERA:,.0f} dense 16-bit TFLOP/s, and "
            f"{format_size(self.memory)} of memory at {format_bandwidth(self.memory_bandwidth)}."
        )
        return Report(self.name, [figures, self.source])

    def __str__(self) -> str:
        return self.title


def _gpu(
    name: str,
    title: str,
    sm: int,
    teraflops: tuple[float, float],
    memory: tuple[float, float],
    link: str,
    source: str,
) -> Gpu:
    """`teraflops` is the peak and the best product; `memory` is GiB and TB/s."""
    return Gpu(
        name=name,
        title=title,
        sm=sm,
        peak_flops=teraflops[0] * TERA,
        matmul_flops=teraflops[1] * TERA,
        memory=round(memory[0] * GIB),
        memory_bandwidth=memory[1] * TERA,
        link=link,
        source=source,
    )


_MEASURED = f"{_QUOTED} The best matrix product is its author's measurement."
_AS_H100 = "Assumed: matrix products reach the same share of the peak as on the H100 SXM."
_LIKE_H100 = f"{_QUOTED} {_AS_H100}"
_LISTED = (
    f"Peak FLOP/s, memory and its bandwidth as in NVIDIA's ai-dynamo/aiconfigurator (0.12.0). {_AS_H100}"
)
_SMALL_A100 = "Assumed: the FLOP/s of the 80 GB model, 40 GiB, and the commonly quoted memory bandwidth."

# Of the GPUs that share a link, the usual one comes first.
GPUS = {
    gpu.name: gpu
    for gpu in [
        _gpu("a100", "A100 80GB SXM", 80, (312, 271), (80, 2.0), "nvlink3", _MEASURED),
        _gpu("a100-40gb", "A100 40GB SXM", 80, (312, 271), (40, 1.555), "nvlink3", _SMALL_A100),
        _gpu("a100-pcie", "A100 80GB PCIe", 80, (312, 253), (80, 1.94), "pcie4", _MEASURED),
        _gpu("l40s", "L40S", 89, (362, 291), (45, 0.864), "pcie4", _LISTED),
        _gpu("h100", "H100 SXM", 90, (989, 795), (80, 3.35), "nvlink4", _MEASURED),
        _gpu("h100-pcie", "H100 PCIe", 90, (756, 608), (80, 2.0), "pcie5", _LIKE_H100),
        _gpu("h200", "H200 SXM", 90, (989, 795), (141, 4.8), "nvlink4", _LIKE_H100),
        _gpu("b200", "B200 SXM", 100, (2250, 1809), (180, 7.7), "nvlink5", _LISTED),
        _gpu("gb200", "GB200", 100, (2500, 2010), (185, 8.0), "nvlink5", _LISTED),
        _gpu("b300", "B300 SXM", 103, (2250, 1809), (268.6, 7.75), "nvlink5", _LISTED),
    ]
}


def usual_gpu(link: Link) -> Gpu | None:
    """The GPU that usually comes with a link of this kind and line rate."""
    built = ((gpu, LINKS[gpu.link]) for gpu in GPUS.values())
    return next((gpu for gpu, own in built if (own.kind, own.line_rate) == (link.kind, link.line_rate)), None)


def get_gpu(gpu: Gpu | str) -> Gpu:
    """The built-in GPU for a name such as "h100" or "NVIDIA A100-SXM4-80GB". A Gpu is returned as it is."""
    if isinstance(gpu, Gpu):
        return gpu
    if not isinstance(gpu, str):
        raise InputError(f'Expected the name of a GPU, such as "h100", not {type(gpu).__name__}.')
    words = re.split(r"[\s_-]+", gpu.strip().lower())
    name = "-".join(word for word in words if not re.fullmatch(r"nvidia|sxm\d?|80gb?|hbm3e?", word))
    if name not in GPUS:
        raise unknown_name("GPU", gpu, GPUS)
    return GPUS[name]
