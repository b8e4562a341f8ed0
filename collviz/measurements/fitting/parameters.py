"""The model's parameters, and what is believed of each before any log is seen.

No cluster's measurements are here. On GPUs, the latencies and the bandwidth inside a node are centred on the
model of NCCL. The rest are assumptions, made wide so that the log decides.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from collviz.basics.units import format_bandwidth, format_time
from collviz.costs.libraries.nccl import Choice, Nccl
from collviz.costs.libraries.nccl.tuning import LATENCIES
from collviz.hardware.cluster import Cluster
from collviz.hardware.clusters import CLUSTERS
from collviz.hardware.presets import get_network
from collviz.measurements.curves import LibraryName
from collviz.measurements.devices import device_link

# A median that `nccl_figures` gives.
_FROM_NCCL = math.nan
_QUICKEST_HOP = LATENCIES[Choice("Ring", "LL")].network_hop * 1e-6


class Prior(NamedTuple):
    """`floor` plus a log-normal, which two times in three is within a factor e^spread of its median."""

    median: float
    spread: float
    floor: float = 0.0


class Parameter(NamedTuple):
    meaning: str
    unit: Literal["seconds", "bytes/s", ""]
    nccl: Prior
    mpi: Prior


PARAMETERS = {
    "launch": Parameter("time to start a call", "seconds", Prior(_FROM_NCCL, 0.5), Prior(0.5e-6, 1.2)),
    "inside_latency": Parameter(
        "latency of a hop inside a node", "seconds", Prior(_FROM_NCCL, 0.6), Prior(1e-6, 2)
    ),
    "inside_bandwidth": Parameter(
        "bandwidth inside a node, per rank", "bytes/s", Prior(_FROM_NCCL, 1), Prior(1e10, 2)
    ),
    "fabric_latency": Parameter(
        "latency of a hop between nodes",
        "seconds",
        Prior(_FROM_NCCL, 1.5, floor=_QUICKEST_HOP),
        Prior(5e-6, 2),
    ),
    "fabric_bandwidth": Parameter("bandwidth out of a node", "bytes/s", Prior(3e10, 2), Prior(1e10, 2)),
    "quick_waste": Parameter("extra transfer time of the quick protocol", "", Prior(10, 1.2), Prior(1, 1.5)),
    "tree_handshake": Parameter(
        "extra latency of the bulk protocol in a tree", "", Prior(_FROM_NCCL, 0.7), Prior(1, 1.2)
    ),
    "ring_handshake": Parameter(
        "extra latency of the bulk protocol in a ring", "", Prior(_FROM_NCCL, 0.7), Prior(1, 1.2)
    ),
    "pipeline_fill": Parameter("cost of filling a tree's pipeline", "", Prior(0.7, 1), Prior(0.3, 1.2)),
    "tree_waste": Parameter(
        "how far a tree falls short of the bandwidth", "", Prior(0.08, 1.2), Prior(0.08, 1.2)
    ),
    "congestion": Parameter(
        "exponent of the fall in bandwidth with nodes", "", Prior(0.012, 1), Prior(0.04, 1)
    ),
    "distance": Parameter("exponent of the rise in latency with nodes", "", Prior(0.03, 1), Prior(0.03, 1)),
    "nic_sharing": Parameter("how far a node's ranks share its NICs", "", Prior(0.05, 2), Prior(10, 1)),
    "tree_congestion": Parameter(
        "exponent of a tree's further fall in bandwidth", "", Prior(0.03, 0.7), Prior(0.01, 0.7)
    ),
    "relaying": Parameter(
        "exponent of the quick protocol's waste with depth", "", Prior(0.9, 0.2), Prior(0.9, 0.2)
    ),
    "switch_latency": Parameter(
        "latency of adding in a rack's switches", "seconds", Prior(_FROM_NCCL, 0.5), Prior(25e-6, 0.5)
    ),
}
NAMES = tuple(PARAMETERS)
# Those that describe the hardware, and are worth showing.
HARDWARE = NAMES[:5]


def priors(library: LibraryName, device: str | None, width: int, named: Cluster | None) -> dict[str, Prior]:
    """`named` is the hardware that the user gave, and `width` the ranks in a node."""
    chosen: dict[str, Prior] = {name: getattr(parameter, library) for name, parameter in PARAMETERS.items()}
    link, spread = device_link(device) or (None, chosen["inside_bandwidth"].spread)
    if library == "mpi":
        # The ranks of a node share its memory, taken to move about 50 GB/s.
        return chosen | {"inside_bandwidth": Prior(5e10 / max(width, 4), 1.8)}
    if not named or not named.inside.in_node:
        # An unknown GPU is taken for an A100, which lies between PCIe and the newest.
        named = get_network("dgx-a100", inside=link)
    for name, figure in nccl_figures(named, width).items():
        chosen[name] = chosen[name]._replace(median=max(figure - chosen[name].floor, figure / 2))
    return chosen | {"inside_bandwidth": chosen["inside_bandwidth"]._replace(spread=spread)}


def nccl_figures(cluster: Cluster, width: int) -> dict[str, float]:
    """The parameters that the model of NCCL implies, read off its times as one would read a benchmark's."""
    if cluster.fabric.in_node:
        cluster = replace(cluster, fabric=CLUSTERS["dgx-h100"].fabric)

    def seconds(
        algorithm: str | None, protocol: str | None, ranks: int, nodes: int = 1, size: float = 0
    ) -> float:
        layout = replace(cluster, ranks_per_node=ranks // nodes, nodes_per_domain=1)
        return Nccl(algorithm, protocol).seconds("allreduce", np.array([size]), layout, ranks).item()

    # One more rank makes a ring two hops longer.
    hop, bulk_hop = ((seconds("Ring", p, 3) - seconds("Ring", p, 2)) / 2 for p in ("LL", "Simple"))
    launch = seconds("Ring", "LL", 2) - 2 * hop
    width, long = max(width, 2), 2.0**40
    tree, bulk_tree = (seconds("Tree", p, 2 * width, 2) - launch for p in ("LL", "Simple"))
    return {
        "launch": launch,
        "inside_latency": hop,
        "inside_bandwidth": 2 * (width - 1) / width * long / seconds(None, None, width, size=long),
        "fabric_latency": (seconds("Tree", "LL", 2, 2) - launch) / 2,
        "switch_latency": LATENCIES[Choice("NVLS", "Simple")].nvlink_hop * 1e-6,
        "ring_handshake": bulk_hop / hop - 1,
        "tree_handshake": bulk_tree / tree - 1,
    }


def rack_rate(racks: Cluster) -> float:
    """The bytes a second that NCCL's trees get out of a rack, once there are enough racks to test that."""
    long = np.array([2.0**40])
    return (
        2
        * (long / Nccl("Tree,NVLSTree").seconds("allreduce", long, racks, 4 * racks.ranks_per_domain)).item()
    )


def format_value(name: str, value: float) -> str:
    unit = PARAMETERS[name].unit
    return format_time(value) if unit == "seconds" else format_bandwidth(value) if unit else f"{value:.2g}"
