"""What one bucket's allreduce costs: on a modelled network, or as calibrated on real ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import Unsupported
from collviz.costs.libraries.library import Library, Times
from collviz.hardware.cluster import Cluster

# Assumed. PyTorch's DDP benchmark (benchmarks/distributed/ddp) lost 1 to 4 ms of a ResNet-50 step, on 2 to 16
# V100s, by going from a cap of 25 to a cap of 1, which adds 30 buckets: 30 to 130 µs for each.
BUCKET_OVERHEAD = 50e-6


class Prices(NamedTuple):
    """Seconds, for each of some sizes."""

    alone: np.ndarray  # while the device has nothing else to do
    busy: np.ndarray  # while it computes
    stolen: np.ndarray  # the part of `busy` in which computing makes no headway


@dataclass(frozen=True, eq=False)
class Calibration(Library):
    """A real process group, timed at a few sizes. Where it runs on the same cores as the model, it steals from it."""

    setting: str
    sizes: np.ndarray
    measured: Prices

    title = "the calibrated ranks"

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        if collective != "allreduce":
            raise Unsupported(f"Only the allreduce was calibrated, not {collective}.")
        seconds = self._at(sizes, self.measured.alone)
        latency = np.minimum(seconds, self.measured.alone[0])
        return Times(latency, seconds - latency, np.zeros(len(sizes)), [self.title] * len(sizes))

    def beside_computing(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._at(sizes, self.measured.busy), self._at(sizes, self.measured.stolen)

    def _at(self, sizes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(sizes, self.sizes, seconds) * np.maximum(sizes / self.sizes[-1], 1))


@dataclass(frozen=True)
class Costs:
    """A library on some ranks. A Calibration holds for its own ranks, and needs no cluster."""

    library: Library
    ranks: int
    cluster: Cluster | None = None
    algorithm: AlgorithmLike = "auto"
    # Seconds of the device's time to launch one allreduce. On real ranks, that is part of what is stolen.
    overhead: float = 0.0

    def prices(self, sizes: np.ndarray) -> Prices:
        alone = self.library.seconds("allreduce", sizes, cast(Cluster, self.cluster), self.ranks)
        if isinstance(self.library, Calibration):
            return Prices(alone, *self.library.beside_computing(sizes))
        return Prices(alone, alone, np.zeros_like(alone))

    def with_ranks(self, ranks: int) -> Costs:
        """More or fewer of the same nodes. If NVLink or PCIe is the whole network, the one node grows."""
        if self.cluster is None or ranks == self.ranks:
            return self
        width = ranks if self.cluster.fabric.in_node else self.cluster.ranks_per_node
        return replace(self, cluster=replace(self.cluster, nodes=None, ranks_per_node=width), ranks=ranks)

    @property
    def setting(self) -> str:
        if self.cluster is None:
            return cast(Calibration, self.library).setting
        return f"{self.cluster.describe(self.ranks)}; buckets sent by {self.library.title}"
