"""What a log gives away of its hardware."""

from __future__ import annotations

import re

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
