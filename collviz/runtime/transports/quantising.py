"""Rounds a lossy message where it lies, to the values that its format can carry."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from collviz.runtime.transports.arithmetic import from_bfloat16, to_bfloat16
from collviz.schedule.wires import Wire

_LEVELS = np.float32(127)


def rounded(values: np.ndarray, wire: Wire) -> np.ndarray:
    """The float32 `values` as their receiver would decode them."""
    if not wire.block:
        return from_bfloat16(to_bfloat16(values))
    blocks = np.pad(values, (0, -len(values) % wire.block)).reshape(-1, wire.block)
    scales = np.abs(blocks).max(axis=1, keepdims=True) / _LEVELS
    levels = np.rint(blocks / np.where(scales == 0, _LEVELS, scales)).clip(-_LEVELS, _LEVELS)
    return (levels * scales).reshape(-1)[: len(values)]


def round_in_place(wire: Wire, dtype: str, parts: Sequence[Any]) -> None:
    """`parts` are the bytes of one message, end to end. Those on a device are rounded on the host."""
    raw = np.concatenate([part if isinstance(part, np.ndarray) else part.cpu().numpy() for part in parts])
    with np.errstate(all="ignore"):
        if dtype == "bfloat16":
            result = to_bfloat16(rounded(from_bfloat16(raw.view(np.uint16)), wire))
        else:
            result = rounded(raw.view(dtype).astype(np.float32, copy=False), wire).astype(dtype, copy=False)
    edges = np.cumsum([len(part) for part in parts[:-1]], dtype=np.intp)
    for part, new in zip(parts, np.split(result.view(np.uint8), edges), strict=True):
        part[:] = new if isinstance(part, np.ndarray) else sys.modules["torch"].from_numpy(new)
