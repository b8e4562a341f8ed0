"""A fabric of two tiers: nodes hang from leaf switches, and every leaf has a link to every spine."""

from __future__ import annotations

from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.topology import WAYS, Topology, both_ways

Place = tuple[str, int]


class LeafSpine(Topology):
    """A message between nodes uses a NIC at each end, and between leaves also a link up to a spine and one down.

    On rails, each of a node's NICs leads to another leaf, which it shares with the same NIC of the other nodes.

    seed: another hash for ECMP.
    every_link: route over the links to the spines even where, unless one is slow, they hold nothing up.
    """

    def __init__(self, cluster: Cluster, ranks: int, *, seed: int = 0, every_link: bool = False) -> None:
        super().__init__(cluster, ranks)
        self._seed = whole_number(seed, "seed", least=0, most=2**32)
        rank, self._nodes = np.arange(ranks), cluster.nodes_for(ranks)
        # A rank with several NICs to itself stripes over them, as over one faster NIC.
        self._nics = min(cluster.nics, cluster.ranks_per_node)
        self.fabric_rate = cluster.fabric.bandwidth * cluster.nics / self._nics
        self._nic = (rank * self._nics // cluster.ranks_per_node).astype(np.int32)
        self._first_nic = self._add(2 * self._nodes * self._nics, self.fabric_rate, self._nic_name)

        self._rails = cluster.rails
        group = rank // cluster.ranks_per_node // cluster.leaf_nodes
        self._leaf = (group * self._rails + self._nic % self._rails).astype(np.int32)
        self._leaves = int(self._leaf.max()) + 1
        # Adaptive routing pools a leaf's links to the spines into one lane.
        self._lanes = cluster.spines if cluster.routing == "ecmp" else 1
        self._climbs = self._leaves > 1 and (every_link or cluster.spines_matter(ranks))
        pooled = cluster.fabric.bandwidth * cluster.nics * cluster.leaf_nodes / cluster.oversubscription
        uplinks = 2 * self._leaves * self._lanes * self._climbs
        self._first_uplink = self._add(uplinks, pooled / self._rails / self._lanes, self._uplink_name)

    def routes(self, src: Any, dst: Any) -> np.ndarray:
        ends = src, dst = np.atleast_1d(src), np.atleast_1d(dst)
        local = self.is_local(src, dst)
        columns = [
            np.where(local, self.port(end, way), self._first_nic + 2 * self._nic[end] + way)
            for way, end in enumerate(ends)
        ]
        if self._climbs:
            far, lane = (self._leaf[src] != self._leaf[dst]) & ~local, self._hash(src, dst)
            for way, end in enumerate(ends):
                columns.append(far * (self._first_uplink + 2 * (self._leaf[end] * self._lanes + lane) + way))
        return np.stack(columns, axis=1, dtype=np.int32, casting="same_kind")

    def slowed(self, place: str, index: Any, factor: float) -> tuple[np.ndarray, float]:
        if place == "cable":
            raise InputError("Only a ring or torus has cables between nodes. Slow a node, a NIC or a path.")
        local = self.cluster.domains_for(self.ranks) == 1
        if local or (place in ("leaf", "spine") and self._leaves == 1):
            raise InputError(
                f"No message uses the links of {place} {index}: all ranks share one "
                f"{self.cluster.domain_noun if local else 'leaf'}. Slow a rank, or a path such as '0->1'."
            )
        spines, lanes, nics = self.cluster.spines, self._lanes, self._nics
        there = {"node": self._nodes, "nic": self._nodes * nics, "leaf": self._leaves, "spine": spines}
        whole_number(index, f"The number of a slow {place}", least=0, most=there[place] - 1)
        if place == "spine" and lanes == 1:
            # The pool loses only what this one has lost.
            index, factor = 0, spines / (spines - 1 + 1 / factor)
        links = {
            "node": both_ways(self._first_nic, index * nics + np.arange(nics)),
            "nic": both_ways(self._first_nic, index),
            "leaf": both_ways(self._first_uplink, index * lanes + np.arange(lanes)),
            "spine": both_ways(self._first_uplink, np.arange(self._leaves) * lanes + index),
        }
        return links[place], factor

    def with_every_link(self) -> LeafSpine:
        return LeafSpine(self.cluster, self.ranks, seed=self._seed, every_link=True)

    def cables(self) -> dict[int, tuple[Place, Place]]:
        """What each link that leads up joins, such as (("nic", 3), ("leaf", 0)). The next link leads back down."""
        found: dict[int, tuple[Place, Place]] = {}
        for rank, (nic, leaf) in enumerate(zip(self._nic.tolist(), self._leaf.tolist(), strict=True)):
            if self.cluster.ranks_per_domain > 1:
                found[self.port(rank, 0)] = ("rank", rank), ("inside", int(self._domain[rank]))
            found[self._first_nic + 2 * nic] = ("nic", nic), ("leaf", leaf)
            for lane in range(self._lanes * self._climbs):
                found[self._first_uplink + 2 * (leaf * self._lanes + lane)] = ("leaf", leaf), ("spine", lane)
        return found

    def nic_of(self, rank: int) -> int:
        return int(self._nic[rank])

    def _hash(self, src: np.ndarray, dst: np.ndarray) -> np.ndarray | int:
        """The spine that ECMP gives each pair for the whole run. The mixing is SplitMix64's."""
        if self._lanes == 1:
            return 0
        key = src.astype(np.uint64) * np.uint64(self.ranks) + dst.astype(np.uint64)
        key += np.uint64((self._seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
            key = (key ^ key >> np.uint64(shift)) * np.uint64(factor)
        return (key % np.uint64(self._lanes)).astype(np.int32)

    def _nic_name(self, link: int) -> str:
        node, nic = divmod(link // 2, self._nics)
        return f"node {node}, {f'NIC {nic}, ' * (self._nics > 1)}{WAYS[link % 2]}"

    def _uplink_name(self, link: int) -> str:
        leaf, lane = divmod(link // 2, self._lanes)
        spine = f"spine {lane}" if self._lanes > 1 else "the spines"
        switch = f"leaf {leaf}" + f" (rail {leaf % self._rails})" * (self._rails > 1)
        return f"{spine} to {switch}" if link % 2 else f"{switch} to {spine}"
