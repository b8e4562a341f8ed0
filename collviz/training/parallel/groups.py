"""The time of a collective in one of many process groups, which all use the network at once."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from collviz.costs.libraries.choosing import library_on
from collviz.hardware.cluster import Cluster
from collviz.training.parallel.layout import Job


class Group(NamedTuple):
    """`ranks` ranks that are `stride` apart. Those between them belong to other groups like it."""

    ranks: int
    stride: int = 1

    def seconds(self, job: Job, collective: str, size: float) -> float:
        """`size` is the bytes of the whole vector."""
        if self.ranks == 1 or not size:
            return 0.0
        # Clusters compare equal whatever their fits, so the fit's identity is part of the key.
        return _seconds(job.cluster, id(job.cluster.fit), job.ranks, self, collective, size)


@lru_cache(maxsize=4096)
def _seconds(cluster: Cluster, _fit: int, world: int, group: Group, collective: str, size: float) -> float:
    cluster.require_leaf_spine(world)
    seen = _as_seen_by(group, cluster, world)
    return float(library_on(seen).seconds(collective, np.array([size], float), seen, group.ranks)[0])


def _as_seen_by(group: Group, cluster: Cluster, world: int) -> Cluster:
    """The cluster with only this group's ranks, and their share of the NICs."""
    domain, span = cluster.ranks_per_domain, group.ranks * group.stride
    if world <= domain or domain % span == 0 or (group.stride == 1 and span >= domain):
        return cluster
    # Assumed: in a rack, nodes are left idle so that no group straddles two racks.
    if cluster.nodes_per_domain > 1 and span <= domain:
        return cluster
    # A group that is narrower than a node but does not divide it will somewhere straddle two.
    together = max(1, min(domain // group.stride, group.ranks if span > domain else -(-group.ranks // 2)))
    width = min(together, max(1, cluster.ranks_per_node // group.stride))
    share = cluster.nics * width / cluster.ranks_per_node
    nics, nodes = max(1, int(share)), together // width
    return replace(
        cluster,
        ranks_per_node=width,
        nodes_per_domain=nodes,
        nics=nics,
        fabric=replace(cluster.fabric, bandwidth=cluster.fabric.bandwidth * share / nics),
        nodes=None,
        nodes_per_leaf=cluster.leaf_nodes // cluster.nodes_per_domain * nodes,
        fit=None,
    )
