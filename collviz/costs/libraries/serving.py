"""The allreduce kernels of serving engines, in which GPUs read one another's memory. The rules are TensorRT-LLM's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from collviz.basics.errors import Unsupported
from collviz.basics.wording import count
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.textbook import Textbook
from collviz.hardware.cluster import Cluster
from collviz.models.kernels import ACTIVATION_BYTES, LAUNCH, memory_rate

# An allreduce reaches this share of a plain copy between peers: 366 of 396 GB/s (stas00/ml-engineering).
LINK_SHARE = 0.92
# Multicast reaches this share of that in turn, in NCCL's tuning model for Hopper.
MULTICAST_SHARE = 0.85
# User buffers take their own one-shot form up to this many elements × ranks.
_ONE_SHOT_ELEMENTS = 131_072


def workspace(ranks: int) -> int:
    """The largest message, in bytes, that one-shot and two-shot accept. Their times ignore it."""
    return 16_000_000 if ranks <= 2 else 8_000_000


def obstacle(cluster: Cluster, ranks: int, *, multicast: bool) -> str:
    """Why these ranks cannot reach one another's memory, or have the switch add it; or ''."""
    link, gpu = cluster.inside, cluster.gpu
    needs = "Hopper or later with NVSwitch" if multicast else "NVLink"
    if (domains := cluster.domains_for(ranks)) > 1:
        unit = "node" if cluster.nodes_per_domain == 1 else "NVLink domain"
        return f"needs {needs} in one {unit}, and these ranks span {count(domains, unit)}"
    if gpu and multicast and gpu.sm < 90:
        return f"needs {needs}, and the {gpu} is {gpu.generation}"
    if not link.is_nvlink or (multicast and not link.in_switch):
        return f"needs {needs}, and the GPUs are joined by {link.name or 'this link'}"
    return "" if gpu else "needs GPUs, and this network names none"


@dataclass(frozen=True)
class Shots(Library):
    """A staging copy, and then the algorithm "one_shot" or "two_shot" in one kernel."""

    algorithm: str

    @property
    def title(self) -> str:
        return self.algorithm.replace("_", "-")

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        _require(self.title, collective, obstacle(cluster, ranks, multicast=False))
        assert cluster.gpu
        bare = Textbook(f"allreduce/{self.algorithm}").times(collective, sizes, cluster, ranks)
        transfer = 2 * sizes / memory_rate(cluster.gpu) + bare.transfer / LINK_SHARE
        return Times(LAUNCH + bare.latency, transfer, bare.reduction, [self.title] * len(sizes))


@dataclass(frozen=True)
class UserBuffers(Library):
    """No staging copy, and the switch adds and copies. Ranks share the message out in whole rows of `row` bytes."""

    row: int = ACTIVATION_BYTES

    title = "user buffers"

    def own_bytes(self, sizes: np.ndarray, ranks: int) -> np.ndarray:
        """What one rank has the switch sum for it: everything in the one-shot form, and otherwise its share."""
        return np.where(_in_one_shot(sizes, ranks), sizes, np.ceil(sizes / self.row / ranks) * self.row)

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        _require(self.title, collective, obstacle(cluster, ranks, multicast=True))
        link, in_one = cluster.inside, _in_one_shot(sizes, ranks)
        # Like a shot of the other kernels, each one has to hear from every peer.
        waiting = np.where(in_one, 1, 2) * (link.latency + (ranks - 1) * link.overhead)
        # The switch reads each rank's buffer once for every rank that asks for it.
        moved = np.where(in_one, ranks * sizes, sizes + self.own_bytes(sizes, ranks))
        transfer = moved / (link.bandwidth * LINK_SHARE * MULTICAST_SHARE)
        return Times(LAUNCH + waiting, transfer, np.zeros(len(sizes)), [self.title] * len(sizes))


def _in_one_shot(sizes: np.ndarray, ranks: int) -> np.ndarray:
    return sizes * ranks <= _ONE_SHOT_ELEMENTS * ACTIVATION_BYTES


def _require(title: str, collective: str, why_not: str) -> None:
    if collective != "allreduce":
        raise Unsupported(f"The kernel for {title} performs allreduce, not {collective}.")
    if why_not:
        raise Unsupported(f"The kernel for {title} {why_not}.")
