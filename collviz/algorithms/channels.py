"""NCCL's channels: copies of one algorithm that each carry a part of the vector, through a NIC of their own."""

from collviz.algorithms.authoring import Comm, positive
from collviz.algorithms.patterns import nodes_of

# A node's ranks, in the order in which a channel passes through them.
Chain = list[int]
_NICS_WITHOUT_A_CLUSTER = 2


def chains_by_nic(comm: Comm, ranks_per_node: int | None, nics: int | None) -> list[list[Chain]]:
    """For each NIC, a chain in every node, which starts at the first rank that uses that NIC."""
    nodes = nodes_of(comm, ranks_per_node)
    nics = _NICS_WITHOUT_A_CLUSTER if nics is None else positive(nics, "nics")
    used = min(nics, len(nodes[0])) if len(nodes) > 1 else 1
    return [[_turned(node, -(-nic * len(node) // used)) for node in nodes] for nic in range(used)]


def _turned(node: range, head: int) -> Chain:
    return [*node[head:], *node[:head]]
