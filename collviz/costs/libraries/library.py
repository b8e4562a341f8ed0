"""What every model of a communication library answers."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from collviz.hardware.cluster import Cluster


class Times(NamedTuple):
    """Modelled seconds at each size, in three parts that add up, and what the library chose for it."""

    latency: np.ndarray
    transfer: np.ndarray
    reduction: np.ndarray
    choices: list[Any]
    # Whether this equals the simulator when the vector divides evenly.
    exact: bool = False
    # Algorithms that might have been chosen, but have no formula and are too large to record.
    left_out: tuple[str, ...] = ()

    @property
    def seconds(self) -> np.ndarray:
        return self.latency + self.transfer + self.reduction


class Library(Protocol):
    @property
    def title(self) -> str:
        """As it would end the sentence "Modelled for ...": "NCCL", "the fitted library"."""

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        """`sizes` is flat, in bytes of the whole vector. It raises Unsupported for a case that it cannot run."""

    def seconds(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> np.ndarray:
        return self.times(collective, sizes, cluster, ranks).seconds
