"""The directed links of a cluster, and the route that a message takes over them."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import whole_number
from collviz.hardware.cluster import Cluster

SlowRanks = Mapping[int, float]
SlowLinks = Mapping[str | tuple[int, int], float]

_PLACE = re.compile(r"\s*(node|nic|leaf|spine)\s*(\d{1,9})\s*|\s*(\d{1,9})\s*(?:->|→|-)\s*(\d{1,9})\s*")
_MOST_SLOWDOWN = 1e9


class Topology:
    """Links are numbered, and `capacity[link]` is in bytes per second.

    A message inside a node uses the sender's port out and the receiver's port in. Between nodes it uses a
    NIC at each end, and between leaves also a link up to a spine and one down. Routes are padded with link 0,
    whose capacity is infinite.

    slow_ranks: {3: 4} makes all that rank 3 does take four times as long, its messages included.
    slow_links: {"node 1": 4} divides the bandwidth of that node's NICs by four. The other places are "nic 9"
        (counted over all nodes), "leaf 0", "spine 2", and (2, 3) or "2->3" for the path from one rank to another.
    seed: another hash for ECMP.
    """

    def __init__(
        self,
        cluster: Cluster,
        ranks: int,
        *,
        slow_ranks: SlowRanks | None = None,
        slow_links: SlowLinks | None = None,
        seed: int = 0,
    ) -> None:
        self.cluster, self.ranks = cluster, ranks
        self._seed = whole_number(seed, "seed", least=0, most=2**32)
        rank, width, nodes = (
            np.arange(ranks, dtype=np.int32),
            cluster.ranks_per_node,
            cluster.nodes_for(ranks),
        )
        # A rank with several NICs to itself stripes over them, as over one faster NIC.
        self._ports = ports = min(cluster.nics, width)
        self._port_rate = cluster.fabric.bandwidth * cluster.nics / ports
        self.node = rank // width
        self.leaf = self.node // cluster.leaf_nodes
        self._nic = (self.node * ports + (rank % width).astype(np.int64) * ports // width).astype(np.int32)
        leaves = int(self.leaf[-1]) + 1
        self._lanes = cluster.spines if cluster.routing == "ecmp" else 1
        uplinks = cluster.fabric.bandwidth * cluster.nics * cluster.leaf_nodes / cluster.oversubscription
        self._spread_over_leaves = leaves > 1 and (cluster.spines_matter(ranks) or bool(slow_links))

        self.capacity = np.array([np.inf])
        self._first: dict[str, int] = {}
        self._add("port", 2 * ranks, cluster.inside.bandwidth)
        self._add("nic", 2 * nodes * ports, self._port_rate)
        self._add("uplink", 2 * leaves * self._lanes * self._spread_over_leaves, uplinks / self._lanes)
        self._add("slow rank", 2 * ranks * bool(slow_ranks), np.inf)
        self._add("path", 0, np.inf)
        self._paths: list[tuple[int, int]] = []
        self.slowdown = np.ones(ranks)
        self.faults: list[str] = []
        for slow, factor in _factors(slow_ranks, "slow_ranks", "{3: 4}"):
            self._slow_rank(whole_number(slow, "A slow rank", least=0, most=ranks - 1), factor)
        for place, factor in _factors(slow_links, "slow_links", '{"node 1": 4}'):
            self._slow_link(place, factor)

    def routes(self, src: Any, dst: Any) -> np.ndarray:
        """The links of each message, one row for each pair of `src` and `dst`."""
        src, dst = np.atleast_1d(src), np.atleast_1d(dst)
        first, local = self._first, self.node[src] == self.node[dst]
        columns = [
            np.where(local, first["port"] + 2 * end + way, first["nic"] + 2 * self._nic[end] + way)
            for way, end in enumerate((src, dst))
        ]
        if self._spread_over_leaves:
            far, lane = self.leaf[src] != self.leaf[dst], self._hash(src, dst)
            for way, end in enumerate((src, dst)):
                columns.append(far * (first["uplink"] + 2 * (self.leaf[end] * self._lanes + lane) + way))
        if (self.slowdown > 1).any():
            for way, end in enumerate((src, dst)):
                columns.append((~local & (self.slowdown[end] > 1)) * (first["slow rank"] + 2 * end + way))
        if self._paths:
            columns.append(np.zeros(len(src), np.int32))
            for link, (sender, receiver) in enumerate(self._paths, first["path"]):
                columns[-1][(src == sender) & (dst == receiver)] = link
        return np.stack(columns, axis=1, dtype=np.int32, casting="same_kind")

    def latency(self, src: Any, dst: Any) -> np.ndarray:
        """Seconds that each message waits before it flows."""
        plain = self._by_level(src, dst, "latency")
        return plain * np.maximum(self.slowdown[src], self.slowdown[dst])

    def overhead(self, src: Any, dst: Any) -> np.ndarray:
        """Seconds that each end spends on posting each message, unless it is slow."""
        return self._by_level(src, dst, "overhead")

    def name(self, link: int) -> str:
        """'node 2, NIC 0, out'."""
        kind = next(kind for kind in reversed(self._first) if link >= self._first[kind])
        if kind == "path":
            return "rank {} to rank {}".format(*self._paths[link - self._first[kind]])
        index, way = divmod(link - self._first[kind], 2)
        if kind == "uplink":
            leaf, lane = divmod(index, self._lanes)
            spine = f"spine {lane}" if self._lanes > 1 else "the spines"
            return f"{spine} to leaf {leaf}" if way else f"leaf {leaf} to {spine}"
        direction = "in" if way else "out"
        if kind == "nic":
            node, port = divmod(index, self._ports)
            return f"node {node}, NIC {port}, {direction}" if self._ports > 1 else f"node {node}, {direction}"
        return f"rank {index}, {direction}" + (" (inside its node)" if kind == "port" else " (slow)")

    def _by_level(self, src: Any, dst: Any, figure: str) -> np.ndarray:
        inside, fabric = getattr(self.cluster.inside, figure), getattr(self.cluster.fabric, figure)
        return np.where(self.node[src] == self.node[dst], inside, fabric)

    def _hash(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray | int:
        """The spine that ECMP gives each pair for the whole run. The mixing is SplitMix64's."""
        if self._lanes == 1:
            return 0
        key = src.astype(np.uint64) * np.uint64(self.ranks) + dst.astype(np.uint64)
        key += np.uint64((self._seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
            key = (key ^ key >> np.uint64(shift)) * np.uint64(factor)
        return (key % np.uint64(self._lanes)).astype(np.int32)

    def _add(self, kind: str, links: int, capacity: float) -> None:
        self._first.setdefault(kind, len(self.capacity))
        self.capacity = np.append(self.capacity, np.full(links, capacity))

    def _both_ways(self, kind: str, index: Any) -> np.ndarray:
        return self._first[kind] + 2 * np.atleast_1d(index)[:, None] + np.arange(2)

    def _slow_rank(self, rank: int, factor: float) -> None:
        self.slowdown[rank] = factor
        self.capacity[self._both_ways("port", rank)] /= factor
        self.capacity[self._both_ways("slow rank", rank)] = self._port_rate / factor
        self.faults.append(f"rank {rank} is {factor:g}× slower")

    def _slow_link(self, place: Any, factor: float) -> None:
        match = _PLACE.fullmatch(place.lower()) if isinstance(place, str) else None
        if match and match[1]:
            self._slow_place(match[1], int(match[2]), factor)
            return
        pair = (int(match[3]), int(match[4])) if match else place
        if not isinstance(pair, tuple) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(
                f"{place!r} is not a link. Write 'node 1', 'nic 9', 'leaf 0', 'spine 2', or '2->3' for the path "
                "from one rank to another."
            )
        src, dst = (whole_number(end, "A slow link's rank", least=0, most=self.ranks - 1) for end in pair)
        self._paths.append((src, dst))
        local = self.node[src] == self.node[dst]
        self._add("path", 1, (self.cluster.inside.bandwidth if local else self._port_rate) / factor)
        self.faults.append(f"the path from rank {src} to rank {dst} is {factor:g}× slower")

    def _slow_place(self, kind: str, index: int, factor: float) -> None:
        nodes, leaves = int(self.node[-1]) + 1, int(self.leaf[-1]) + 1
        if (leaves if kind in ("leaf", "spine") else nodes) == 1:
            raise InputError(
                f"No message uses the links of {kind} {index}: all ranks share one {'node' if nodes == 1 else 'leaf'}."
                " Slow a rank, or a path such as '0->1'."
            )
        spines, lanes, ports = self.cluster.spines, self._lanes, self._ports
        there = {"node": nodes, "nic": nodes * ports, "leaf": leaves, "spine": spines}[kind]
        whole_number(index, f"The number of a slow {kind}", least=0, most=there - 1)
        self.faults.append(f"{kind.replace('nic', 'NIC')} {index} is {factor:g}× slower")
        if kind == "spine" and lanes == 1:
            # Adaptive routing pools the spines, so the pool loses only what this one has lost.
            index, factor = 0, spines / (spines - 1 + 1 / factor)
        links = {
            "node": self._both_ways("nic", index * ports + np.arange(ports)),
            "nic": self._both_ways("nic", index),
            "leaf": self._both_ways("uplink", index * lanes + np.arange(lanes)),
            "spine": self._both_ways("uplink", np.arange(leaves) * lanes + index),
        }
        self.capacity[links[kind]] /= factor


def _factors(given: Mapping[Any, float] | None, name: str, example: str) -> list[tuple[Any, float]]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{name} says how many times slower each is, as in {name}={example}.")
    for factor in (given or {}).values():
        if not isinstance(factor, numbers.Real) or not 1 <= float(factor) <= _MOST_SLOWDOWN:
            raise InputError(f"A slowdown is a factor from 1 to {_MOST_SLOWDOWN:,.0f}, not {factor!r}.")
    return [(key, float(factor)) for key, factor in (given or {}).items()]
