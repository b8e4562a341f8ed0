"""NCCL's own guess at each choice's time: latency + size / bandwidth. It takes the smallest.

The figures and formulas are those of NVIDIA/nccl 2.30.7, src/graph/tuning.cc, in its units of µs and GB/s.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from collviz.costs.libraries.nccl.job import PROTOCOLS, Choice, Job


class Latencies(NamedTuple):
    base: float
    nvlink_hop: float
    pcie_hop: float
    network_hop: float


# In the order in which NCCL breaks ties.
LATENCIES = {
    Choice("Tree", "LL"): Latencies(6.8, 0.6, 1.0, 5.0),
    Choice("Tree", "LL128"): Latencies(14.0, 1.25, 1.9, 8.5),
    Choice("Tree", "Simple"): Latencies(8.4, 4.0, 4.0, 14.0),
    Choice("Ring", "LL"): Latencies(6.6, 0.6, 1.0, 2.7),
    Choice("Ring", "LL128"): Latencies(14.0, 1.9, 2.5, 4.0),
    Choice("Ring", "Simple"): Latencies(8.4, 3.4, 5.7, 14.0),
    Choice("NVLS", "Simple"): Latencies(0.0, 25.0, 25.0, 18.0),
    Choice("NVLSTree", "Simple"): Latencies(0.0, 25.0, 25.0, 20.9),
    Choice("PAT", "Simple"): Latencies(8.0, 4.0, 4.0, 14.0),
}


class Caps(NamedTuple):
    """What a GPU can push, on one node, two, and more. All but LL's are for each channel."""

    ll: tuple[float, ...]
    ring_ll128: float
    tree_ll128: tuple[float, ...]
    tree: tuple[float, ...]
    nvls_tree: tuple[float, ...]
    nvls_efficiency: float


CAPS = {
    "Ampere": Caps((87.7, 39, 20.4), 20, (20, 20, 20), (24, 23.6, 17.8), (0, 0, 0), 0),
    "Hopper": Caps((141, 39, 20.4), 36.7, (36.7, 36.7, 29), (38.7, 41.4, 36), (0, 57.7, 45.5), 0.85),
    "Blackwell": Caps((282, 39, 20.4), 40, (55.6, 31.67, 20), (70, 42.8, 24), (0, 96, 80), 0.74),
}

# Tenths of a tree's bandwidth that it reaches at 64 B, 128 B and so on: middling sizes do not fill its pipeline.
TREE_TENTHS = {
    "LL": [10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10],
    "LL128": [10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10],
    "Simple": [9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9],
}

# NCCL searches the topology for channels: rings or trees that run side by side. These stand in for the search.
_NVLINK_CHANNELS = 12
_NVLINK_RATED = 0.92
_MOST_CHANNELS = 32
_BETWEEN_SOCKETS = 22.0


def estimate(choice: Choice, job: Job, sizes: np.ndarray) -> np.ndarray:
    """Seconds, as NCCL reckons them."""
    wait, rate = np.full(len(sizes), latency(choice, job)), np.full(len(sizes), bandwidth(choice, job))
    if choice.algorithm == "Tree" or (choice.algorithm == "NVLSTree" and job.generation == "Blackwell"):
        tenths = np.array([10, *TREE_TENTHS[choice.protocol], 10])
        rate *= tenths[np.clip(np.frexp(sizes)[1] - 6, 0, len(tenths) - 1)] / 10
    if choice == ("Ring", "Simple") and job.collective == "allreduce" and job.nodes > 1:
        wait[sizes >= 64 * job.ranks * 2 * channels(job)[0]] *= 1.4
    return (wait + sizes / (1000 * rate)) * 1e-6


def latency(choice: Choice, job: Job) -> float:
    """The µs in NCCL's table."""
    base, nvlink_hop, pcie_hop, network_hop = LATENCIES[choice]
    inside = nvlink_hop if job.on_nvlink else pcie_hop
    # NCCL adds the latency that the NIC reports. Its own InfiniBand and socket drivers report none.
    between = LATENCIES[Choice("Tree", choice.protocol)].network_hop if job.width == 1 else network_hop
    match choice.algorithm:
        case "Ring" if job.is_rooted:
            return base + (inside if job.nodes == 1 else network_hop)
        case "Ring":
            if job.nodes > 1:
                inside = max(inside, 3 if choice.protocol == "Simple" else 1)
            return base + job.passes * ((job.ranks - job.nodes) * inside + (job.nodes - 1) * between)
        case "Tree":
            return base + 2 * ((job.width - 1) * inside + job.depth * between)
        case "PAT":
            return base + job.depth * between / 3.5 + 2.8 * job.ranks
    return inside + 2 * job.depth * between


def bandwidth(choice: Choice, job: Job) -> float:
    """The GB/s in NCCL's table: the vector's bytes over the time, which nccl-tests calls algbw."""
    caps, column = CAPS[job.generation], min(job.nodes, 3) - 1
    protocol = PROTOCOLS.index(choice.protocol)
    if choice.algorithm.startswith("NVLS"):
        return _switch_bandwidth(job, caps, column)
    count, each = channels(job, tree=choice.algorithm != "Ring")
    if choice.algorithm == "PAT":
        return 0.75 * count * each
    if choice.algorithm == "Ring":
        ll = min(count * each / 2, caps.ll[column])
        return [ll, count * min(0.92 * each, caps.ring_ll128), count * each][protocol] / job.ring_load
    simple = count * min(0.92 * each, caps.tree[column])
    ll = min(simple / 3.8, caps.ll[column])
    ll128 = min(simple * (7 / 9 if job.nodes == 1 else 15 / 16), count * caps.tree_ll128[column])
    return [ll, ll128, simple][protocol] * (0.85 if job.width == 1 else 1) / 2


def channels(job: Job, *, tree: bool = False) -> tuple[int, float]:
    """How many channels the search finds, and the GB/s of each."""
    inside = job.cluster.inside.bandwidth / 1e9
    if job.on_nvlink:
        count, each = _NVLINK_CHANNELS, _nvlink_channel(job)
    else:
        # Assumed: more than four GPUs on PCIe hang on two processors.
        count, each = 1, min(inside, _BETWEEN_SOCKETS) if job.width > 4 else inside
    if job.nodes == 1:
        return count, each * (2 if tree and job.ranks == 2 else 1)
    # On two nodes, a tree sends half as much over the network as it does inside a node.
    total = _network(job) * (2 if tree and job.nodes == 2 else 1)
    if job.width > 1:
        total = min(total, count * each)
    count = min(max(job.nics, math.ceil(total / each) if job.width > 1 else 1), _MOST_CHANNELS)
    return count, total / count


def _nvlink_channel(job: Job) -> float:
    """20 on Ampere, 30 on Hopper and 60 on Blackwell: the search tries round figures."""
    each = _NVLINK_RATED * job.cluster.inside.bandwidth / 1e9 / _NVLINK_CHANNELS
    return math.floor(each) if each > 10 else each


def _network(job: Job) -> float:
    return job.nics * job.cluster.fabric.bandwidth / 1e9


def _switch_bandwidth(job: Job, caps: Caps, column: int) -> float:
    """Each GPU heads one channel, and has the switch add up that channel's part of the vector."""
    count, ring = min(job.width, _MOST_CHANNELS), _nvlink_channel(job)
    # Worked back from the tables that 2, 4 and 6 H100s log.
    inside = min(2 * ring, ring / 6 * (6 * _NVLINK_CHANNELS // (count + 1)))
    inside *= caps.nvls_efficiency * (count - 1) / count
    between = 2 * ring
    if job.nodes > 1:
        between = min(_network(job) / count * (2 if job.nodes == 2 else 1), caps.nvls_tree[column])
    if job.collective == "allreduce":
        return count * min(2 * inside, between) / job.ring_load
    return count * min(inside * (job.width - 1) / job.width, between)
