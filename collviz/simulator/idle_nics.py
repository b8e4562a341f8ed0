"""The plain ring and tree leave most of a node's NICs idle, which is seldom what their user means to ask about."""

from __future__ import annotations

from collviz.basics.report import Prose
from collviz.hardware.cluster import Cluster

_OVER_ALL_NICS = {
    "allreduce/ring": "allreduce/multi_ring",
    "allreduce/double_binary_tree": "allreduce/multi_tree",
    "allreduce/tree": "allreduce/multi_tree",
    "allgather/ring": "allgather/multi_ring",
    "reduce_scatter/ring": "reduce_scatter/multi_ring",
}


def idle_nics(algorithm: str, cluster: Cluster, ranks: int) -> list[str]:
    """A pointer to the algorithm that does the same over all NICs, if that differs here."""
    name, nics = algorithm.partition("(")[0], min(cluster.nics_per_domain, cluster.ranks_per_domain)
    if name not in _OVER_ALL_NICS or nics == 1 or cluster.domains_for(ranks) == 1:
        return []
    return [
        Prose(
            f"`{name}` does not spread its traffic over each {cluster.domain_noun}'s {cluster.nics_per_domain} NICs. "
            f"`{_OVER_ALL_NICS[name]}` does, as NCCL's channels do, and is the one to compare with a measurement."
        )
    ]
