"""A fabric with no switches: each node has a cable to each neighbour, and forwards the messages of others."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.topology import Topology
from collviz.schedule.record import TooLarge

_MOST_HOPS = 20_000_000
MAX_NODES = 100_000


class Torus(Topology):
    """Nodes are numbered along the first side, then the second. A ring is a torus with one side.

    A message finishes each dimension in turn, the shorter way round, and waits one latency for every hop.
    """

    def __init__(self, cluster: Cluster, ranks: int) -> None:
        super().__init__(cluster, ranks)
        self.sides = cluster.sides(ranks)
        self.nodes = whole_number(math.prod(self.sides), "The number of nodes in a torus", most=MAX_NODES)
        # Outlet 2d leads up dimension d, and 2d + 1 down it.
        self.outlets = 2 * len(self.sides)
        self._strides = [math.prod(self.sides[:d]) for d in range(len(self.sides))]
        self._first_cable = self._add(
            self.nodes * self.outlets, self.fabric_rate, self._cable_name, paired=False
        )

    def routes(self, src: Any, dst: Any) -> np.ndarray:
        src, dst = np.atleast_1d(src), np.atleast_1d(dst)
        moves, local = self._moves(src, dst), np.flatnonzero(self.is_local(src, dst))
        longest = int(np.abs(moves).sum(axis=0).max(initial=1))
        if longest * len(src) > _MOST_HOPS:
            raise TooLarge(f"Its {len(src):,} messages take up to {longest:,} hops each.")
        routes = np.zeros((len(src), max(longest, 2 * bool(len(local)))), np.int32)
        node, taken = self._domain[src], np.zeros(len(src), np.intp)
        for dimension, move in enumerate(moves):
            for hop in range(np.abs(move).max(initial=0)):
                going = np.flatnonzero(np.abs(move) > hop)
                cable = node[going] * self.outlets + 2 * dimension + (move[going] < 0)
                routes[going, taken[going]] = self._first_cable + cable
                node[going] = self.neighbour(node[going], dimension, np.sign(move[going]))
                taken[going] += 1
        if len(local):
            routes[local, 0], routes[local, 1] = self.port(src[local], 0), self.port(dst[local], 1)
        return routes

    def latency(self, src: Any, dst: Any) -> np.ndarray:
        return super().latency(src, dst) * np.maximum(np.abs(self._moves(src, dst)).sum(axis=0), 1)

    def outlet(self, src: Any, dst: Any, way: int) -> Any:
        moves = self._moves(src, dst)
        dimension = len(moves) - 1 - (moves[::-1] != 0).argmax(axis=0) if way else (moves != 0).argmax(axis=0)
        return 2 * dimension + (moves[dimension, np.arange(len(src))] < 0)

    def cable(self, link: int) -> tuple[int, int, int, int]:
        """The nodes that a link leads from and to, its dimension, and 1 if it leads up or -1 if down."""
        node, outlet = divmod(link - self._first_cable, self.outlets)
        dimension, way = outlet // 2, -1 if outlet % 2 else 1
        return node, self.neighbour(node, dimension, way), dimension, way

    @property
    def cables(self) -> range:
        return range(self._first_cable, self._first_cable + self.nodes * self.outlets)

    def slowed(self, place: str, index: Any, factor: float) -> tuple[np.ndarray, float]:
        if place not in ("node", "cable"):
            raise InputError(f"A torus has no {place}. Slow 'node 1', or 'cable 0-1' between two neighbours.")
        ends = {
            whole_number(end, "The number of a slow node", least=0, most=self.nodes - 1)
            for end in (index if place == "cable" else [index])
        }
        links = [link for link in self.cables if ends <= set(self.cable(link)[:2])]
        if place == "cable" and (len(ends) < 2 or not links):
            raise InputError(f"No cable joins nodes {index[0]} and {index[1]}: they are not neighbours.")
        return np.array(links), factor

    def _moves(self, src: Any, dst: Any) -> np.ndarray:
        """For each dimension, the hops of each message: up if positive, and down if negative."""
        moves = []
        for side, stride in zip(self.sides, self._strides, strict=True):
            place = self._domain // stride % side
            here = place[src]
            up = (place[dst] - here) % side
            # Where both ways are as long it goes up, except from the middle. That is SimGrid's rule.
            moves.append(np.where((2 * up > side) | ((2 * up == side) & (up == here)), up - side, up))
        return np.array(moves)

    def neighbour(self, node: Any, dimension: int, way: Any) -> Any:
        side, stride = self.sides[dimension], self._strides[dimension]
        here = node // stride % side
        return node + ((here + way) % side - here) * stride

    def _cable_name(self, link: int) -> str:
        return "node {} to node {}".format(*self.cable(self._first_cable + link))
