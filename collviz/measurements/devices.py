"""What a log gives away of its hardware."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from collviz.basics.errors import InputError
from collviz.hardware.clusters import CLUSTERS
from collviz.hardware.gpus import Gpu, get_gpu, usual_gpu
from collviz.hardware.links import LINKS
from collviz.measurements.curves import Curve

RACK = CLUSTERS["gb200-nvl72"]

_DEVICE_LINKS = [
    (r"PCIE|\bL4|\bA10G?\b|\bA40\b|\bT4\b|RTX|\bNVL\b", "pcie4", 0.7),
    (r"A100", "nvlink3", 0.3),
    (r"H[12]00", "nvlink4", 0.3),
    (r"B[23]00", "nvlink5", 0.3),
]


def device_link(device: str | None) -> tuple[str, float] | None:
    """The link that joins GPUs of this name, and the spread of a prior on its bandwidth."""
    for pattern, link, spread in _DEVICE_LINKS:
        if re.search(pattern, device or "", re.IGNORECASE):
            return link, spread
    return None


def device_gpu(device: str | None) -> Gpu | None:
    """The built-in GPU of this name, or else the usual one on its NVLink."""
    with suppress(InputError):
        return get_gpu(device or "")
    found = device_link(device)
    return usual_gpu(LINKS[found[0]]) if found and LINKS[found[0]].is_nvlink else None


def sign_of_a_rack(curves: Sequence[Curve], device: str | None) -> str | None:
    """Why NVLink, and no fabric, must join these nodes."""
    spanning = [curve for curve in curves if curve.nodes > 1]
    if not spanning or max(curve.width for curve in curves) != RACK.ranks_per_node:
        return None
    if re.search(r"GB[23]00", device or ""):
        return f"the GPUs are {device}"
    fastest_nic = max(link.bandwidth for link in LINKS.values() if not link.in_node)
    if max(curve.proven_rate for curve in spanning) > RACK.ranks_per_node * fastest_nic:
        return "no NICs could have carried these runs"
    return None
