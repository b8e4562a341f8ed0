"""What one bucket's allreduce costs: on a modelled network, or as calibrated on real ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.costs.estimates import estimate
from collviz.hardware.cluster import Cluster

# Assumed. PyTorch's DDP benchmark (benchmarks/distributed/ddp) lost 1 to 4 ms of a ResNet-50 step, on 2 to 16
# V100s, by going from a cap of 25 to a cap of 1, which adds 30 buckets: 30 to 130 µs for each.
BUCKET_OVERHEAD = 50e-6


class Prices(NamedTuple):
    """Seconds, for each of some sizes."""

    alone: np.ndarray  # while the device has nothing else to do
    busy: np.ndarray  # while it computes
    stolen: np.ndarray  # the part of `busy` in which computing makes no headway


@dataclass(frozen=True)
class Modelled:
    """A network that moves data without the device's help."""

    cluster: Cluster
    ranks: int
    algorithm: AlgorithmLike
    overhead: float  # seconds of the device's time to launch one allreduce

    def prices(self, sizes: np.ndarray) -> Prices:
        seconds = estimate(self.algorithm, size=sizes, ranks=self.ranks, network=self.cluster).seconds
        return Prices(seconds, seconds, np.zeros_like(seconds))

    def with_ranks(self, ranks: int) -> Modelled:
        """More or fewer of the same nodes. If NVLink or PCIe is the whole network, the one node grows."""
        width = ranks if self.cluster.fabric.in_node else self.cluster.ranks_per_node
        return replace(self, cluster=replace(self.cluster, nodes=None, ranks_per_node=width), ranks=ranks)

    @property
    def setting(self) -> str:
        if self.algorithm != "auto":
            how = str(self.algorithm)
        else:
            how = (
                "the fitted library's allreduce"
                if self.cluster.fit
                else "the fastest allreduce for each bucket"
            )
        return f"{self.cluster.describe(self.ranks)}; {how}"


@dataclass(frozen=True)
class Calibrated:
    """A real process group, timed at a few sizes. Where it runs on the same cores as the model, it steals from it."""

    ranks: int
    setting: str
    sizes: np.ndarray
    measured: Prices
    overhead: float = 0.0  # launching is part of what is stolen
    algorithm: AlgorithmLike = "auto"

    def prices(self, sizes: np.ndarray) -> Prices:
        beyond = np.maximum(sizes / self.sizes[-1], 1)
        return Prices(*(np.interp(sizes, self.sizes, seconds) * beyond for seconds in self.measured))


Costs = Modelled | Calibrated
