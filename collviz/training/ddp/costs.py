"""What one bucket's allreduce costs: on a modelled network, or as calibrated on real ranks."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import Unsupported
from collviz.costs.libraries.choosing import library_on, runs_nccl
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.nccl import Nccl
from collviz.costs.libraries.textbook import Textbook, leaves_choice_open
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import GPUS
from collviz.training.profiles.profile import Profile
from collviz.training.profiles.shapes import IDEAL_DEVICE

# Assumed. PyTorch's DDP benchmark (benchmarks/distributed/ddp) lost 1 to 4 ms of a ResNet-50 step, on 2 to 16
# V100s, by going from a cap of 25 to a cap of 1, which adds 30 buckets: 30 to 130 µs for each. That is all that a
# bucket added, so NCCL's latency runs beside it, on the network, and is never added to it.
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

    @classmethod
    def modelled(
        cls, profile: Profile, cluster: Cluster, ranks: int, algorithm: AlgorithmLike, overhead: float
    ) -> Costs:
        """A named algorithm, or else the library that would run this profile's allreduces on this cluster."""
        library = library_on(cluster) if leaves_choice_open(algorithm) else Textbook(algorithm)
        if not (cluster.gpu or cluster.fit) and on_gpus(profile, cluster):
            words = re.split(r"\W+", profile.hardware)
            gpu = next((gpu for gpu in GPUS.values() if gpu.title.split()[0] in words), None)
            cluster, library = replace(cluster, gpu=gpu), Nccl() if leaves_choice_open(algorithm) else library
        return cls(library, ranks, cluster, algorithm, overhead)

    def prices(self, sizes: np.ndarray) -> Prices:
        alone = self.library.seconds("allreduce", sizes, cast(Cluster, self.cluster), self.ranks)
        if isinstance(self.library, Calibration):
            return Prices(alone, *self.library.beside_computing(sizes))
        return Prices(alone, alone, np.zeros_like(alone))

    def for_another(self, profile: Profile, ranks: int) -> Costs:
        """More or fewer of the same nodes. If NVLink or PCIe is the whole network, the one node grows."""
        if (cluster := self.cluster) is None:
            return self
        if ranks != self.ranks:
            width = ranks if cluster.fabric.in_node else cluster.ranks_per_node
            cluster = replace(cluster, nodes=None, ranks_per_node=width)
        return Costs.modelled(profile, cluster, ranks, self.algorithm, self.overhead)

    def fixed(self, latency: float) -> float:
        """What one more bucket costs, however small, given the time of the smallest allreduce."""
        return max(latency, self.overhead) if isinstance(self.library, Nccl) else latency + self.overhead

    @property
    def setting(self) -> str:
        if self.cluster is None:
            return cast(Calibration, self.library).setting
        return f"{self.cluster.describe(self.ranks)}; buckets sent by {self.library.title}"


def on_gpus(profile: Profile, cluster: Cluster) -> bool:
    """A cluster of GPUs, or a real GPU's profile on a real kind of link. Bare figures and toys are neither."""
    return runs_nccl(cluster) or (
        profile.on_gpu and profile.hardware != IDEAL_DEVICE and bool(cluster.fabric.kind)
    )
