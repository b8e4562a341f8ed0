"""Rounds: the common shape of every closed form.

In a round all ranks exchange messages and then add, so it lasts as long as its busiest link. A round records
loads as shares of the vector, and so holds for any size, latency and bandwidth.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from collviz.hardware.cluster import Cluster


class Round(NamedTuple):
    """`inside` and `fabric` are the busiest link's bytes over n, at the speed of one link; 0 if unused."""

    inside: float
    fabric: float
    reduced: float = 0.0
    posts: float = 1  # messages that the busiest rank sends, or receives
    repeat: float = 1


class Shape(NamedTuple):
    """All of a cluster that decides who shares a link with whom.

    To a message an NVLink domain is one wide node, with the NICs of all its hosts. So here it counts as a node.
    """

    ranks: int
    width: int  # ranks per node
    nics: int
    leaf_nodes: int
    oversubscription: float
    spines: int  # 0 if the links to them cannot be a bottleneck
    hashed: bool

    @classmethod
    def of(cls, cluster: Cluster, ranks: int) -> Shape:
        cluster.require_leaf_spine(ranks)
        spines = cluster.spines * cluster.spines_matter(ranks)
        layout = (
            min(cluster.ranks_per_domain, ranks),
            cluster.nics_per_domain,
            cluster.leaf_nodes // cluster.nodes_per_domain,
        )
        return cls(ranks, *layout, cluster.oversubscription, spines, cluster.routing == "ecmp" and spines > 1)

    @property
    def nodes(self) -> int:
        return -(-self.ranks // self.width)

    @property
    def ports(self) -> int:
        return min(self.nics, self.width)

    @property
    def leaf_width(self) -> int:
        """Ranks on one leaf."""
        return self.width * self.leaf_nodes

    @property
    def is_flat(self) -> bool:
        return self.nodes == 1 or (self.width == 1 and not self.spines)

    def fabric_load(self, from_node: float, from_leaf: float) -> float:
        """The busiest link's share of the load when so many equal flows leave each node and each leaf."""
        if self.nodes == 1:
            return 0.0
        on_nic = min(from_node, -(-self.width // self.ports)) * self.ports / self.nics
        return max(on_nic, self.uplink_load(from_leaf))

    def uplink_load(self, flows: float) -> float:
        if not self.spines:
            return 0.0
        if self.hashed:
            uplinks = 2 * self.spines * -(-self.nodes // self.leaf_nodes)
            flows = self.spines * _fullest_link(math.ceil(flows), self.spines, uplinks)
        return flows * self.oversubscription / (self.leaf_nodes * self.nics)

    def shift(self, distance: int, share: float, *, reduce: bool = False, repeat: float = 1) -> Round:
        """Every rank sends `share` of the vector to the rank `distance` places on."""
        distance = min(distance, self.ranks - distance)
        fabric = self.fabric_load(min(distance, self.width), min(distance, self.leaf_width))
        return Round(share * (distance < self.width), share * fabric, share * reduce, repeat=repeat)

    def swap(
        self, distance: int, share: float, *, reduce: bool = False, one_in: int = 1, offset: int = 0
    ) -> Round:
        """Ranks send to their number XOR `distance`: all of them, or only `one_in` so many.

        The numbers start at rank `offset`, which may put the two ranks of a pair in different nodes.
        """

        def leaving(width: int) -> int:
            cut = offset % (2 * distance)
            crossing = min(distance, width) if width % (2 * distance) else 2 * min(cut, 2 * distance - cut)
            return -(-crossing // one_in)

        fabric = self.fabric_load(leaving(self.width), leaving(self.leaf_width))
        return Round(share * (distance < self.width), share * fabric, share * reduce)

    def folded_swap(self, distance: int, share: float, *, reduce: bool = False, root: int = 0) -> Round:
        """A swap among a power of two of ranks, after the spare ranks have folded into their neighbours."""
        spare = self.ranks - (1 << self.ranks.bit_length() - 1)
        single = self.swap(distance, share, reduce=reduce, offset=root + spare)
        paired = self.swap(2 * distance, share, one_in=2, offset=root)
        return single._replace(fabric=max(single.fabric, paired.fabric * (spare > 0)))

    def everyone(self, share: float, *, reduce: bool = False) -> Round:
        """Every rank sends `share` of the vector to every other, all at once."""
        p, width, leaf = self.ranks, self.width, self.leaf_width
        on_nic = self.fabric_load(width, 0) * (p - width)
        fabric = max(on_nic, self.uplink_load(leaf * (p - leaf)))
        return Round(share * (width - 1), share * fabric, share * (p - 1) * reduce, posts=p - 1)


@lru_cache(maxsize=1024)
def _fullest_link(flows: int, choices: int, links: int) -> float:
    """The expected flows on the fullest of `links`, when each leaf hashes `flows` over its `choices`."""
    if flows <= 1:
        return float(flows)
    chance = 1 / choices
    mean, spread = flows * chance, math.sqrt(flows * chance * (1 - chance))
    if mean > 200:
        return mean + spread * math.sqrt(2 * math.log(links))
    k = np.arange(min(flows, 600))
    ratios = np.concatenate([[1.0], (flows - k[:-1]) / (k[:-1] + 1) * chance / (1 - chance)])
    at_most = np.minimum(np.cumsum((1 - chance) ** flows * np.cumprod(ratios)), 1.0)
    return float(np.sum(1 - at_most**links))


class Form(NamedTuple):
    """Phases follow one another. Each lasts as long as the slowest of its paths, which are tables of Rounds."""

    phases: tuple[tuple[np.ndarray, ...], ...]
    exact: bool
    switch: str = ""  # "inside" or "fabric", if that link's switches must add and multicast

    @classmethod
    def of(cls, *phases: Iterable[Iterable[Round]], exact: bool, switch: str = "") -> Form:
        return cls(tuple(tuple(_table(path) for path in phase) for phase in phases), exact, switch)

    def terms(self, cluster: Cluster, sizes: np.ndarray, travelling: float = 1.0) -> np.ndarray:
        """Seconds of latency, of transfer and of reduction: three rows, with a column for each size.

        `travelling` is a message's bytes on the wire over its bytes in memory.
        """
        total = np.zeros((3, len(sizes)))
        for phase in self.phases:
            paths = [_terms(path, cluster, sizes, travelling) for path in phase]
            total += paths[0] if len(paths) == 1 else pick(np.array(paths), np.argmax)[0]
        return total


def pick(candidates: np.ndarray, choose: Callable[..., Any]) -> tuple[np.ndarray, np.ndarray]:
    """For each size, the terms of the candidate whose total `choose` picks, and its index."""
    # Rounding lets the first of several equals win.
    totals = candidates.sum(axis=1)
    index = choose((totals / np.maximum(totals.max(axis=0), 1e-300)).astype(np.float32), axis=0)
    return np.take_along_axis(candidates, index[None, None], axis=0)[0], index


def _table(rounds: Iterable[Round]) -> np.ndarray:
    """Columns of Round, with like rounds merged."""
    repeats: dict[tuple[float, ...], float] = {}
    for *loads, repeat in rounds:
        repeats[tuple(loads)] = repeats.get(tuple(loads), 0) + repeat
    return np.array([(*loads, repeat) for loads, repeat in repeats.items()], float).reshape(-1, 5).T


def _terms(table: np.ndarray, cluster: Cluster, sizes: np.ndarray, travelling: float) -> np.ndarray:
    inside, fabric, reduced, posts, repeat = table
    waits, flows = [], []
    for load, link in [(inside, cluster.inside), (fabric, cluster.fabric)]:
        waits.append(((load > 0) * (link.latency + posts * link.overhead))[:, None])
        flows.append(np.outer(load * travelling / link.bandwidth, sizes))
    local = waits[0] + flows[0] > waits[1] + flows[1]
    adding = repeat @ reduced * cluster.reduction * sizes
    return np.array([repeat @ np.where(local, *waits), repeat @ np.where(local, *flows), adding])
