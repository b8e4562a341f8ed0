"""A collective on some ranks of a cluster, as NCCL sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from collviz.costs.traffic import Shape
from collviz.hardware.cluster import Cluster

# These two are made of sends and receives, which NCCL does not tune.
POINT_TO_POINT = ("alltoall", "sendrecv")
COLLECTIVES = ("allreduce", "allgather", "reduce_scatter", "broadcast", "reduce", *POINT_TO_POINT)
PROTOCOLS = ("LL", "LL128", "Simple")
# Assumed: one GPU of a node uses the network for each channel, and NVLS has 16, as its logs show on H100s.
_MOST_SENDERS = 16


class Choice(NamedTuple):
    """The algorithm says who talks to whom. The protocol says how a rank knows that data has arrived."""

    algorithm: str
    protocol: str

    def __str__(self) -> str:
        return f"{self.algorithm} {self.protocol}"


@dataclass(frozen=True)
class Job:
    """To NCCL, a node is whatever NVLink joins. So a whole GB200 rack is one node here."""

    collective: str
    cluster: Cluster
    ranks: int

    @property
    def nodes(self) -> int:
        return self.cluster.domains_for(self.ranks)

    @property
    def width(self) -> int:
        """Ranks in a full node."""
        return min(self.cluster.ranks_per_domain, self.ranks)

    @property
    def on_nvlink(self) -> bool:
        inside = self.cluster.inside
        return inside.is_nvlink or (not inside.kind and inside.bandwidth >= 100e9)

    @property
    def sm(self) -> int:
        """The GPU's compute capability times ten. Without a GPU, that of the nearest NVLink, or Hopper's."""
        if self.cluster.gpu:
            return self.cluster.gpu.sm
        bandwidth = self.cluster.inside.bandwidth
        return 90 if not self.on_nvlink or 330e9 <= bandwidth < 560e9 else 80 if bandwidth < 330e9 else 100

    @property
    def generation(self) -> str:
        """The column of NCCL's tables."""
        return "Blackwell" if self.sm >= 100 else "Hopper" if self.sm >= 90 else "Ampere"

    @property
    def depth(self) -> int:
        """Hops between nodes from a tree's root to its leaves."""
        return self.nodes.bit_length() - 1

    @property
    def passes(self) -> int:
        """An allreduce goes round a ring twice: once to add, and once to share the sums."""
        return 2 if self.collective == "allreduce" else 1

    @property
    def is_rooted(self) -> bool:
        return self.collective in ("broadcast", "reduce")

    @property
    def ring_load(self) -> float:
        """The bytes that cross each link of a ring, over the vector's. It is nccl-tests' busbw / algbw."""
        return 1.0 if self.is_rooted else self.passes * (self.ranks - 1) / self.ranks

    @property
    def nics(self) -> int:
        """The NICs that a node's rings and trees use. The last node sets the pace, and may be part empty."""
        cluster = self.cluster
        last = self.ranks - (self.nodes - 1) * self.width
        hosts, rest = divmod(min(last, _MOST_SENDERS), cluster.ranks_per_node)
        return hosts * cluster.nics + min(cluster.nics, rest * -(-cluster.nics // cluster.ranks_per_node))

    @property
    def is_held_back(self) -> bool:
        """Whether the last node uses fewer NICs than the others."""
        full = replace(self, ranks=self.width)
        return self.nodes > 1 and self.collective not in POINT_TO_POINT and self.nics < full.nics

    def uplink_load(self, flows: float) -> float:
        """How many of `flows` that leave a leaf switch share one NIC's worth of its links to the spines."""
        return Shape.of(self.cluster, self.ranks).uplink_load(flows)
