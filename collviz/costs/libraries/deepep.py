"""DeepEP's low-latency dispatch and combine, which carry tokens to their experts and back.

Every GPU writes each token straight into the memory of the GPUs that hold its experts, once for each expert.
"""

from __future__ import annotations

from typing import NamedTuple

from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu

# Bytes to a number: FP8 with a 32-bit scale for each 128, and 16 bits.
FP8, BF16 = 1 + 4 / 128, 2.0


class Calibration(NamedTuple):
    """benchmarks/experts.py fits these to aiconfigurator's H100 and B200 tables, and its H200 table of 16 GPUs."""

    start: float  # seconds for the kernels of an exchange, and for one to hear from all the others
    start_from_blackwell: float
    fabric_start: float  # more, if it leaves the NVLink domain
    inside_share: float  # of NVLink's bandwidth, which separate writes of one token reach
    reading: (
        float  # bytes a second at which dispatch reads tokens, for each expert: it starts a block for each
    )


CALIBRATED = Calibration(11.5e-6, 18.4e-6, 10.9e-6, 0.6, 4.5e9)


class Exchange(NamedTuple):
    """Seconds."""

    dispatch: float
    combine: float


def exchange(
    cluster: Cluster,
    gpu: Gpu,
    ranks: int,
    *,
    tokens: float,
    hidden: int,
    top_k: int,
    experts: int,
    dispatch_bytes: float = FP8,
    crowding: float = 1.0,
    calibration: Calibration = CALIBRATED,
) -> Exchange:
    """Each of `ranks` GPUs has `tokens`. The busiest receives `crowding` times an even share, and all wait for it."""
    cluster.require_leaf_spine(ranks)
    near, fit = min(ranks, cluster.ranks_per_domain), calibration
    start = (fit.start_from_blackwell if gpu.sm >= 100 else fit.start) + fit.fabric_start * (ranks > near)
    # Seconds for a byte of the GPU's tokens. NVLink and the NICs work side by side.
    inside = (near - 1) / ranks / (fit.inside_share * cluster.inside.bandwidth)
    fabric = (
        (ranks - near) / ranks / (cluster.fabric.bandwidth * min(1, cluster.nics / cluster.ranks_per_node))
    )
    spines = _beyond_the_leaf(cluster, ranks)
    flowing = tokens * top_k * hidden * max(crowding * inside, crowding * fabric, spines)
    reading = tokens * hidden * BF16 / (experts * fit.reading)
    return Exchange(start + max(flowing * dispatch_bytes, reading), start + flowing * BF16)


def _beyond_the_leaf(cluster: Cluster, ranks: int) -> float:
    """The same for the links to the spines, which an oversubscribed leaf has too few of."""
    leaving = max(0.0, 1 - cluster.leaf_nodes * cluster.ranks_per_node / ranks)
    uplink = cluster.fabric.bandwidth * cluster.nics / cluster.ranks_per_node / cluster.oversubscription
    return leaving / uplink
