"""NCCL's allreduce times: the latencies of its own tuning model, on the bandwidths of collviz's links."""

from __future__ import annotations

import numpy as np

from collviz.costs.estimates import model
from collviz.costs.traffic import Shape
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu
from collviz.hardware.link import Link
from collviz.inference.assumptions import LINK_SHARE, LL, LL128, LL_CAP, SIMPLE, US, Protocol

RING, TREE = 0, 1


def is_nvlink(link: Link) -> bool:
    """A user's own link inside a node counts as NVLink, unless it is named after PCIe."""
    return link.in_node and not link.name.startswith("pcie")


def nccl_seconds(pattern: int, gpu: Gpu, cluster: Cluster, ranks: int, sizes: np.ndarray) -> np.ndarray:
    """The time of RING or TREE with whichever protocol is the fastest at each size."""
    shape = Shape.of(cluster, ranks)
    if pattern == RING:
        per_byte = model("allreduce/multi_ring", cluster, ranks, np.array([1e12]))[0][1, 0] / 1e12
    else:
        # An inner rank or node passes the vector both up and down.
        slowest = shape.fabric_load(shape.ports, shape.ports) / shape.ports / cluster.fabric.bandwidth
        per_byte = 2 * max(slowest, (shape.width > 1) / cluster.inside.bandwidth)
    cap = LL_CAP[max((sm for sm in LL_CAP if sm <= gpu.sm), default=min(LL_CAP))]
    times = []
    for protocol in (LL, LL128, SIMPLE) if is_nvlink(cluster.inside) else (LL, SIMPLE):
        pace = per_byte / LINK_SHARE / protocol.payload[pattern]
        if protocol is LL:
            pace = max(pace, 2 * (ranks - 1) / ranks / cap)
        times.append(_latency(pattern, protocol, cluster, shape) + pace * sizes)
    return np.min(times, axis=0)


def _latency(pattern: int, protocol: Protocol, cluster: Cluster, shape: Shape) -> float:
    hops = "nvlink_hop" if is_nvlink(cluster.inside) else "pcie_hop"
    # A link's own latency stands for a ring hop with LL128, and the other hops keep NCCL's proportions to it.
    inside = getattr(protocol, hops)[pattern] / getattr(LL128, hops)[RING] * cluster.inside.latency
    between = protocol.network_hop[TREE if shape.width == 1 else pattern] * US
    between += cluster.fabric.latency * (2 if protocol is SIMPLE else 1)
    if shape.nodes > 1 and pattern == RING:
        inside = max(inside, US * (3 if protocol is SIMPLE else 1))
    if pattern == RING:
        counts = shape.ranks - shape.nodes, shape.nodes - 1
    else:
        counts = shape.width - 1, shape.nodes.bit_length() - 1
    return protocol.base[pattern] * US + 2 * (counts[0] * inside + counts[1] * between)
