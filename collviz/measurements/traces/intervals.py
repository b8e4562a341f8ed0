"""Stretches of time, as sorted arrays."""

from __future__ import annotations

from typing import Any

import numpy as np


class Intervals:
    """The union of some spans, which may come in any order and overlap."""

    def __init__(self, starts: Any, ends: Any) -> None:
        # Sorting each side by itself gives the same union: a gap is where every span so far has ended.
        starts, ends = np.sort(np.asarray(starts, float)), np.sort(np.asarray(ends, float))
        gaps, edge = starts[1:] > ends[:-1], np.ones(min(len(starts), 1), bool)
        self.starts, self.ends = starts[np.append(edge, gaps)], ends[np.append(gaps, edge)]

    def __or__(self, other: Intervals) -> Intervals:
        return Intervals(np.append(self.starts, other.starts), np.append(self.ends, other.ends))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def seconds(self) -> float:
        return float((self.ends - self.starts).sum())

    def until(self, times: Any) -> np.ndarray:
        """The seconds covered before each of `times`."""
        totals = np.append(0.0, np.cumsum(self.ends - self.starts))
        begun = np.searchsorted(self.starts, times, "right")
        return np.asarray(totals[begun] - np.maximum(np.append(-np.inf, self.ends)[begun] - times, 0))

    def within(self, starts: Any, ends: Any) -> np.ndarray:
        """The seconds covered in each of these windows."""
        return np.asarray(self.until(ends) - self.until(starts))

    def holds(self, times: Any) -> np.ndarray:
        return np.asarray(
            np.append(-np.inf, self.ends)[np.searchsorted(self.starts, times, "right")] >= times
        )

    def longest_gap(self, start: float, end: float) -> float:
        inside = slice(np.searchsorted(self.ends, start), np.searchsorted(self.starts, end))
        return max(
            float((np.append(self.starts[inside], end) - np.append(start, self.ends[inside])).max()), 0.0
        )
