"""The model's parameters, and what is believed of each before any log is seen.

No cluster's measurements are here. NCCL's latencies are those of its own tuning model (src/graph/tuning.cc),
a GPU's bandwidth is its link's data sheet, and the rest are assumptions, made wide so that the log decides.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from collviz.basics.units import format_bandwidth, format_time
from collviz.hardware.links import LINKS
from collviz.measurements.curves import LibraryName

# NCCL's own work for each hop between nodes, on top of the NIC's latency.
NCCL_HOP_SECONDS = 5e-6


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
    "launch": Parameter("time to start a call", "seconds", Prior(6.8e-6, 0.5), Prior(0.5e-6, 1.2)),
    "inside_latency": Parameter(
        "latency of a hop inside a node", "seconds", Prior(0.6e-6, 0.6), Prior(1e-6, 2)
    ),
    "inside_bandwidth": Parameter(
        "bandwidth inside a node, per rank", "bytes/s", Prior(2e11, 1), Prior(1e10, 2)
    ),
    "fabric_latency": Parameter(
        "latency of a hop between nodes", "seconds", Prior(5e-6, 1.5, floor=2.7e-6), Prior(5e-6, 2)
    ),
    "fabric_bandwidth": Parameter("bandwidth out of a node", "bytes/s", Prior(3e10, 2), Prior(1e10, 2)),
    "quick_waste": Parameter("extra transfer time of the quick protocol", "", Prior(10, 1.2), Prior(1, 1.5)),
    "tree_handshake": Parameter(
        "extra latency of the bulk protocol in a tree", "", Prior(2, 0.7), Prior(1, 1.2)
    ),
    "ring_handshake": Parameter(
        "extra latency of the bulk protocol in a ring", "", Prior(2.5, 0.7), Prior(1, 1.2)
    ),
    "pipeline_fill": Parameter("cost of filling a tree's pipeline", "", Prior(0.7, 1), Prior(0.3, 1.2)),
    "tree_waste": Parameter(
        "how far a tree falls short of the bandwidth", "", Prior(0.08, 1.2), Prior(0.08, 1.2)
    ),
    "congestion": Parameter(
        "exponent of the fall in bandwidth with nodes", "", Prior(0.02, 1), Prior(0.04, 1)
    ),
    "distance": Parameter("exponent of the rise in latency with nodes", "", Prior(0.03, 1), Prior(0.03, 1)),
    "nic_sharing": Parameter("how far a node's ranks share its NICs", "", Prior(0.05, 2), Prior(10, 1)),
}
NAMES = tuple(PARAMETERS)
# Those that describe the hardware, and are worth showing.
HARDWARE = NAMES[:5]

_DEVICE_LINKS = [
    (r"PCIE|\bL4|\bA10G?\b|\bA40\b|\bT4\b|RTX|\bNVL\b", "pcie4", 0.7),
    (r"A100", "nvlink3", 0.3),
    (r"H[12]00", "nvlink4", 0.3),
    (r"B[23]00", "nvlink5", 0.3),
]


def priors(library: LibraryName, device: str | None, ranks_per_node: int) -> dict[str, Prior]:
    chosen = {name: getattr(parameter, library) for name, parameter in PARAMETERS.items()}
    if library == "mpi":
        # The ranks of a node share its memory, taken to move about 50 GB/s.
        chosen["inside_bandwidth"] = Prior(5e10 / max(ranks_per_node, 4), 1.8)
    if found := device_link(device):
        chosen["inside_bandwidth"] = Prior(LINKS[found[0]].bandwidth, found[1])
    return chosen


def device_link(device: str | None) -> tuple[str, float] | None:
    """The link that joins GPUs of this name, and the spread of a prior on its bandwidth."""
    for pattern, link, spread in _DEVICE_LINKS:
        if re.search(pattern, device or "", re.IGNORECASE):
            return link, spread
    return None


def format_value(name: str, value: float) -> str:
    unit = PARAMETERS[name].unit
    return format_time(value) if unit == "seconds" else format_bandwidth(value) if unit else f"{value:.2g}"
