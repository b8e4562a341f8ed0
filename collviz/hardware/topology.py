"""Which directed links a message from one rank to another crosses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.hardware.cluster import Cluster

# Links come in pairs: an even offset leads out, and the next leads in.
WAYS = ("out", "in")


class Topology:
    """Links are numbered, and `capacity[link]` is in bytes per second. Link 0 is infinitely fast.

    Every rank has a port to the others in its node or NVLink domain. A subclass adds the links of its fabric,
    and gives the `routes`.
    """

    # How many ways into the fabric a rank can use at once, each at `fabric_rate`.
    outlets = 1

    def __init__(self, cluster: Cluster, ranks: int) -> None:
        self.cluster, self.ranks = cluster, ranks
        self.capacity = np.array([np.inf])
        # Of each link: 0 if it leads from a sender towards the switches, 1 if from them to a receiver, else -1.
        self.way = np.array([-1], np.int8)
        # Bytes per second that one rank can send into the fabric.
        self.fabric_rate = cluster.fabric.bandwidth
        # How many times longer each rank takes over its own work.
        self.slowdown = np.ones(ranks)
        self._domain = np.arange(ranks, dtype=np.int32) // cluster.ranks_per_domain
        self._names: dict[int, Callable[[int], str]] = {}
        self._first_port = self._add(2 * ranks, cluster.inside.bandwidth, self._port_name)

    def routes(self, src: Any, dst: Any) -> np.ndarray:
        """The links of each message, one row for each pair of `src` and `dst`. Link 0 pads the shorter routes."""
        raise NotImplementedError

    def outlet(self, src: Any, dst: Any, way: int) -> Any:
        """Which of its rank's outlets each message leaves by, or for `way` 1 arrives by."""
        return 0

    @property
    def healthy(self) -> Topology:
        """The same links without their faults."""
        return self

    def slowed(self, place: str, index: Any, factor: float) -> tuple[np.ndarray, float]:
        """The links that a slow place such as ("leaf", 0) holds back, and how many times."""
        raise InputError(f"This network has no {place} {index}. Slow a rank, or a path such as '0->1'.")

    def latency(self, src: Any, dst: Any) -> np.ndarray:
        """Seconds that each message waits before it flows."""
        return np.where(self.is_local(src, dst), self.cluster.inside.latency, self.cluster.fabric.latency)

    def overhead(self, src: Any, dst: Any) -> np.ndarray:
        """Seconds that each end spends on posting each message, unless it is slow."""
        return np.where(self.is_local(src, dst), self.cluster.inside.overhead, self.cluster.fabric.overhead)

    def is_local(self, src: Any, dst: Any) -> np.ndarray:
        """Whether each message keeps off the fabric."""
        return self._domain[src] == self._domain[dst]

    def port(self, rank: Any, way: Any) -> Any:
        return self._first_port + 2 * rank + way

    def name(self, link: int) -> str:
        """'node 2, NIC 0, out'."""
        first = max(first for first in self._names if first <= link)
        return self._names[first](link - first)

    def __str__(self) -> str:
        return self.cluster.describe(self.ranks)

    def _port_name(self, link: int) -> str:
        return f"rank {link // 2}, {WAYS[link % 2]} (inside its {self.cluster.domain_noun})"

    def _add(self, links: int, capacity: float, name: Callable[[int], str], *, paired: bool = True) -> int:
        """Number some more links, and return the first. `name` counts them from 0."""
        first = len(self.capacity)
        self.capacity, self._names[first] = np.append(self.capacity, np.full(links, capacity)), name
        self.way = np.append(self.way, np.resize(np.array([0, 1] if paired else [-1], np.int8), links))
        return first


def both_ways(first: int, pairs: Any) -> np.ndarray:
    return first + 2 * np.atleast_1d(pairs)[:, None] + np.arange(2)
