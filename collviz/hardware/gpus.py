"""The built-in GPUs. Every figure has a source or is marked as assumed."""

from __future__ import annotations

import re
from dataclasses import dataclass

from collviz.basics.errors import InputError, unknown_name
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import CLUSTERS

TERA, GIB = 1e12, 2**30

_BOOK = "stas00/ml-engineering"
_QUOTED = f"Peak FLOP/s and memory bandwidth as quoted in {_BOOK}."
_NAMEPLATE = "Assumed: the memory size that it is sold under, read as GiB."
_GENERATIONS = {80: "Ampere", 90: "Hopper", 100: "Blackwell"}


@dataclass(frozen=True, kw_only=True)
class Gpu:
    """One GPU, with the links that it usually comes with."""

    name: str
    title: str
    sm: int  # compute capability times ten: 90 is Hopper
    peak_flops: float  # dense 16-bit FLOP/s; headline figures of twice this assume sparsity
    matmul_flops: float  # the best that a large matrix product reaches
    memory: int  # bytes
    memory_bandwidth: float  # bytes per second, at its peak
    link: str  # the link to the other GPUs in its node
    cluster: str | None  # the built-in cluster of such nodes, if there is one
    source: str

    @property
    def generation(self) -> str:
        return _GENERATIONS.get(self.sm, f"SM {self.sm}")

    def __str__(self) -> str:
        return self.title


def _gpu(
    name: str,
    title: str,
    sm: int,
    teraflops: tuple[float, float],
    memory: tuple[float, float],
    links: tuple[str, str | None],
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
        link=links[0],
        cluster=links[1],
        source=f"{source} {_NAMEPLATE}",
    )


_MEASURED = f"{_QUOTED} The best matrix product is its author's measurement."
_SYSTEMS = "Peak FLOP/s and memory bandwidth as in NVIDIA's ai-dynamo/aiconfigurator (0.12.0)."
_AS_H100 = "Assumed: matrix products reach the same share of the peak as on the H100 SXM."

GPUS = {
    gpu.name: gpu
    for gpu in [
        _gpu("a100", "A100 80GB SXM", 80, (312, 271), (80, 2.0), ("nvlink3", "dgx-a100"), _MEASURED),
        _gpu("a100-pcie", "A100 80GB PCIe", 80, (312, 253), (80, 1.94), ("pcie4", None), _MEASURED),
        _gpu("h100", "H100 SXM", 90, (989, 795), (80, 3.35), ("nvlink4", "dgx-h100"), _MEASURED),
        _gpu("h100-pcie", "H100 PCIe", 90, (756, 608), (80, 2.0), ("pcie5", None), f"{_QUOTED} {_AS_H100}"),
        _gpu(
            "h200", "H200 SXM", 90, (989, 795), (141, 4.8), ("nvlink4", "dgx-h100"), f"{_QUOTED} {_AS_H100}"
        ),
        # As in an HGX or DGX board. The GPU in a GB200 is faster: 2,500 TFLOP/s and 8 TB/s.
        _gpu(
            "b200",
            "B200 SXM",
            100,
            (2250, 1809),
            (180, 7.7),
            ("nvlink5", "dgx-b200"),
            f"{_SYSTEMS} {_AS_H100}",
        ),
    ]
}


def gpus_in(cluster: Cluster) -> list[Gpu]:
    """The GPUs that come with the link inside the cluster's nodes, the usual one first."""
    link = cluster.inside.name
    if cluster.fit and cluster.fit.health:
        # A fit's links have no name, but it may have been told what hardware it measured.
        link = cluster.fit.health.hardware
        link = CLUSTERS[link].inside.name if link in CLUSTERS else link
    return [gpu for gpu in GPUS.values() if re.match(rf"{gpu.link}\b", link)]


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
