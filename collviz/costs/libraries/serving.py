"""The allreduce kernels of serving engines, in which GPUs read and write one another's memory.

Each takes a start, some round trips to its peers, and its bytes. `benchmarks/inference_accuracy.py` calibrates
the figures, and docs/inference.md gives the errors.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from collviz.basics.errors import Unsupported
from collviz.basics.wording import count
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.nccl.tuning import CAPS
from collviz.hardware.cluster import Cluster
from collviz.models.kernels import ACTIVATION_BYTES, LAUNCH, memory_rate

US = 1e-6
# The largest message, in bytes, that TensorRT-LLM's one-shot and two-shot accept. Their times ignore it.
WORKSPACE = 64 * 2**20
# User buffers take their own one-shot form up to this many elements × ranks.
_ONE_SHOT_ELEMENTS = 131_072
# The widest row, in bytes, whose fused norm was measured. Assumed: wider ones are shared among more threads.
_WIDEST_ROW = 8192


class Calibration(NamedTuple):
    # µs to start a kernel inside a CUDA graph, and for each peer that it has to address.
    start: float = 0.32
    peer: float = 0.091
    # A round trip to a peer's memory, over the link's latency. It holds for Hopper, and all that lack their own.
    trip: float = 0.69
    trip_ampere: float = 0.57
    trip_blackwell: float = 1.19
    # The share of a link's bandwidth that is reached by writing to peers, and by reading from them.
    write_share: float = 0.73
    read_share: float = 0.72
    # KB that a reading kernel asks for before it has to wait for the answers.
    in_flight: float = 340
    # µs that each peer adds to a barrier of TensorRT-LLM's two-shot.
    barrier: float = 1.2
    # GB/s at which the threads that normalise a row take in its copies.
    row_rate: float = 45
    # Round trips that the barriers add, once the ranks share a message out through the switch.
    switch_trips: float = 3.6


CALIBRATED = Calibration()


def obstacle(cluster: Cluster, ranks: int, *, multicast: bool) -> str:
    """Why these ranks cannot reach one another's memory, or have the switch add it; or ''."""
    link, gpu = cluster.inside, cluster.gpu
    needs = "Hopper or later with NVSwitch" if multicast else "NVLink"
    if (domains := cluster.domains_for(ranks)) > 1:
        unit = "node" if cluster.nodes_per_domain == 1 else "NVLink domain"
        return f"needs NVLink in one {unit}, and these ranks span {count(domains, unit)}"
    if gpu and multicast and gpu.sm < 90:
        return f"needs {needs}, and the {gpu} is {gpu.generation}"
    if not link.is_nvlink or (multicast and not link.in_switch):
        return f"needs {needs}, and the GPUs are joined by {link.name or 'this link'}"
    return "" if gpu else "needs GPUs, and this network names none"


class _Node(NamedTuple):
    """The hardware as these kernels find it, in seconds and in bytes a second."""

    start: float
    trip: float
    link: float
    switch: float  # the link's rate when the switch adds or copies
    memory: float


@dataclass(frozen=True)
class _Kernel(Library):
    calibration: Calibration = field(default=CALIBRATED, repr=False, kw_only=True)

    multicast = False

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        if collective != "allreduce":
            raise Unsupported(f"The kernel for {self.title} performs allreduce, not {collective}.")
        if why := obstacle(cluster, ranks, multicast=self.multicast):
            raise Unsupported(f"The kernel for {self.title} {why}.")
        assert cluster.gpu
        figures, link, sm = self.calibration, cluster.inside, cluster.gpu.sm
        trip = figures.trip_ampere if sm < 90 else figures.trip if sm < 100 else figures.trip_blackwell
        switch = link.bandwidth * CAPS["Hopper" if sm < 100 else "Blackwell"].nvls_efficiency
        node = _Node(
            figures.start * US, trip * link.latency, link.bandwidth, switch, memory_rate(cluster.gpu)
        )
        waiting, moving = self._parts(np.asarray(sizes, float), ranks, node)
        # They add while they copy, so that reduction takes no time of its own.
        nothing = np.zeros(len(sizes))
        return Times(nothing + node.start + waiting, moving, nothing, [self.title] * len(sizes))

    def _parts(self, sizes: np.ndarray, ranks: int, node: _Node) -> tuple[np.ndarray | float, np.ndarray]:
        """Seconds of waiting for peers, and of moving bytes."""
        raise NotImplementedError

    def row_seconds(self, row: int, copies: int) -> float:
        """What a fused norm adds however few the rows: one block of threads must take in every copy of a row."""
        return copies * min(row, _WIDEST_ROW) / (self.calibration.row_rate * 1e9)


@dataclass(frozen=True)
class Shots(_Kernel):
    """The algorithm "one_shot" or "two_shot" in one kernel.

    TensorRT-LLM's kernels `push`: a GPU writes into its peers' memory, and need not wait for an answer. vLLM's
    read from their peers between two barriers, a window of bytes for each round trip.
    """

    algorithm: str
    push: bool = True

    @property
    def title(self) -> str:
        return self.algorithm.replace("_", "-")

    def _parts(self, sizes: np.ndarray, ranks: int, node: _Node) -> tuple[np.ndarray | float, np.ndarray]:
        figures, peers, once = self.calibration, ranks - 1, self.algorithm == "one_shot"
        moved = sizes * (peers if once else 2 * peers / ranks)
        waiting = 2 * node.trip + peers * figures.peer * US
        if self.push and once:
            return waiting, moved / (node.link * figures.write_share)
        if self.push:
            barriers, staging = 2 * (node.trip + peers * figures.barrier * US), 2 * sizes / node.memory
            return waiting + barriers, staging + moved / (node.link * figures.write_share)
        # The sum reads from all peers at once. Two-shot then fetches the finished chunks one after another.
        reads, each = (1, sizes) if once else (1 + ranks, sizes / ranks)
        trips = reads * node.trip * np.maximum(1, each / (figures.in_flight * 1e3))
        busy = np.hypot(trips, moved / (node.link * figures.read_share))
        return waiting + reads * node.trip, busy - reads * node.trip


@dataclass(frozen=True)
class UserBuffers(_Kernel):
    """No staging copy, and the switch adds and copies. Ranks share the message out in whole rows of `row` bytes."""

    row: int = ACTIVATION_BYTES

    title = "user buffers"
    multicast = True

    def own_bytes(self, sizes: np.ndarray, ranks: int) -> np.ndarray:
        """What one rank has the switch sum for it: everything in the one-shot form, and otherwise its share."""
        return np.where(_in_one_shot(sizes, ranks), sizes, np.ceil(sizes / self.row / ranks) * self.row)

    def _parts(self, sizes: np.ndarray, ranks: int, node: _Node) -> tuple[np.ndarray | float, np.ndarray]:
        in_one = _in_one_shot(sizes, ranks)
        # The switch reads each rank's buffer once for every rank that asks for it.
        moved = np.where(in_one, ranks * sizes, sizes + self.own_bytes(sizes, ranks))
        # A barrier and a read. Sharing the finished rows takes another barrier.
        waiting = np.where(in_one, 2, 3) * node.trip + (ranks - 1) * self.calibration.peer * US
        return waiting, moved / node.switch


@dataclass(frozen=True)
class Symmetric(_Kernel):
    """NCCL's kernels for buffers that every rank has registered, after a copy into such a buffer.

    A short message is multicast whole, with a flag beside every word. A long one is summed in the switch, a share
    for each rank. The quicker is taken.
    """

    title = "NCCL symmetric"
    multicast = True

    def _parts(self, sizes: np.ndarray, ranks: int, node: _Node) -> tuple[np.ndarray | float, np.ndarray]:
        whole, shared = 2 * ranks * sizes / node.switch, (1 + 1 / ranks) * sizes / node.switch
        barriers = self.calibration.switch_trips * node.trip
        in_one = whole < barriers + shared
        waiting = LAUNCH + 2 * node.trip + (ranks - 1) * self.calibration.peer * US + barriers * ~in_one
        return waiting, 2 * sizes / node.memory + np.where(in_one, whole, shared)


def _in_one_shot(sizes: np.ndarray, ranks: int) -> np.ndarray:
    return sizes * ranks <= _ONE_SHOT_ELEMENTS * ACTIVATION_BYTES
