"""Slow ranks and slow links, on any Topology."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.leaf_spine import LeafSpine
from collviz.hardware.topology import WAYS, Topology, both_ways
from collviz.hardware.torus import Torus

SlowRanks = Mapping[int, float]
SlowLinks = Mapping[str | tuple[int, int], float]

_PLACE = re.compile(r"(node|nic|leaf|spine)\s*(\d{1,9})|(cable)?\s*(\d{1,9})\s*(?:->|→|-)\s*(\d{1,9})")
_MOST_SLOWDOWN = 1e9


def topology_of(
    cluster: Cluster,
    ranks: int,
    slow_ranks: SlowRanks | None = None,
    slow_links: SlowLinks | None = None,
    seed: int = 0,
) -> Topology:
    """The links that these ranks use, with the faults that `simulate` describes."""
    ranks_slowed = _factors(slow_ranks, "slow_ranks", "{3: 4}")
    links_slowed = _factors(slow_links, "slow_links", '{"node 1": 4}')
    healthy = (
        Torus(cluster, ranks)
        if cluster.is_torus
        else LeafSpine(cluster, ranks, seed=seed, every_link=bool(links_slowed))
    )
    return Faulty(healthy, ranks_slowed, links_slowed) if ranks_slowed or links_slowed else healthy


class Faulty(Topology):
    """Another Topology with some of its links slowed. A slow rank or path is one more link on the route."""

    def __init__(self, healthy: Topology, slow_ranks: SlowRanks, slow_links: SlowLinks) -> None:
        super().__init__(healthy.cluster, healthy.ranks)
        self._healthy, self.fabric_rate, self.outlets = healthy, healthy.fabric_rate, healthy.outlets
        self.capacity, self.way, self._names = healthy.capacity.copy(), healthy.way, healthy._names.copy()
        self._first_slow = self._add(2 * self.ranks * self.outlets, np.inf, self._slow_name)
        self._first_path = self._add(len(slow_links), np.inf, self._path_name, paired=False)
        self._paths: list[tuple[int, int]] = []
        self._faults: list[str] = []
        for rank, factor in slow_ranks.items():
            self._faults.append(f"{self._slow_rank(rank, factor)} is {factor:g}× slower")
        for place, factor in slow_links.items():
            self._faults.append(f"{self._slow_link(place, factor)} is {factor:g}× slower")

    def routes(self, src: Any, dst: Any) -> np.ndarray:
        ends = src, dst = np.atleast_1d(src), np.atleast_1d(dst)
        columns = [self._healthy.routes(src, dst)]
        if (self.slowdown > 1).any():
            remote = ~self.is_local(src, dst)
            for way, end in enumerate(ends):
                outlet = end * self.outlets + self._healthy.outlet(src, dst, way)
                columns.append((remote & (self.slowdown[end] > 1)) * (self._first_slow + 2 * outlet + way))
        if self._paths:
            columns.append(np.zeros(len(src), np.int32))
            for link, (sender, receiver) in enumerate(self._paths, self._first_path):
                columns[-1][(src == sender) & (dst == receiver)] = link
        return np.column_stack(columns).astype(np.int32, copy=False)

    def latency(self, src: Any, dst: Any) -> np.ndarray:
        return self._healthy.latency(src, dst) * np.maximum(self.slowdown[src], self.slowdown[dst])

    @property
    def healthy(self) -> Topology:
        return self._healthy

    def __str__(self) -> str:
        return "; ".join([str(self._healthy), *self._faults])

    def _slow_rank(self, rank: int, factor: float) -> str:
        rank = whole_number(rank, "A slow rank", least=0, most=self.ranks - 1)
        self.slowdown[rank] = factor
        self.capacity[self.port(rank, np.arange(2))] /= factor
        outlets = rank * self.outlets + np.arange(self.outlets)
        self.capacity[both_ways(self._first_slow, outlets)] = self.fabric_rate / factor
        return f"rank {rank}"

    def _slow_link(self, place: Any, factor: float) -> str:
        match = _PLACE.fullmatch(place.strip().lower()) if isinstance(place, str) else None
        if match and match[1]:
            links, factor = self._healthy.slowed(match[1], int(match[2]), factor)
            self.capacity[links] /= factor
            return f"{match[1].replace('nic', 'NIC')} {int(match[2])}"
        pair = (int(match[4]), int(match[5])) if match else place
        if match and match[3]:
            links, factor = self._healthy.slowed("cable", pair, factor)
            self.capacity[links] /= factor
            return "the cable between nodes {} and {}".format(*pair)
        if not isinstance(pair, tuple) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(
                f"{place!r} is not a link. Write 'node 1', 'nic 9', 'leaf 0', 'spine 2', 'cable 0-1' on a torus, "
                "or '2->3' for the path from one rank to another."
            )
        src, dst = (whole_number(end, "A slow link's rank", least=0, most=self.ranks - 1) for end in pair)
        rate = self.cluster.inside.bandwidth if self.is_local(src, dst) else self.fabric_rate
        self.capacity[self._first_path + len(self._paths)] = rate / factor
        self._paths.append((src, dst))
        return f"the path from rank {src} to rank {dst}"

    def _slow_name(self, link: int) -> str:
        return f"rank {link // 2 // self.outlets}, {WAYS[link % 2]} (slow)"

    def _path_name(self, link: int) -> str:
        return "rank {} to rank {}".format(*self._paths[link])


def _factors(given: Mapping[Any, float] | None, name: str, example: str) -> dict[Any, float]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{name} says how many times slower each is, as in {name}={example}.")
    for factor in (given or {}).values():
        if not isinstance(factor, numbers.Real) or not 1 <= float(factor) <= _MOST_SLOWDOWN:
            raise InputError(f"A slowdown is a factor from 1 to {_MOST_SLOWDOWN:,.0f}, not {factor!r}.")
    return {key: float(factor) for key, factor in (given or {}).items()}
