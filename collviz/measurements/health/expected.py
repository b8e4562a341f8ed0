"""The hardware that a user names, and the time that it is known to reach. `verdict` does the judging."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from collviz.basics.wording import count
from collviz.costs.libraries.nccl import COLLECTIVES as NCCL_COLLECTIVES
from collviz.costs.libraries.nccl import Nccl
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.gpus import Gpu
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS
from collviz.hardware.presets import INSIDE_UNLESS_TOLD, NetworkLike, get_network
from collviz.measurements.curves import Curve, Job, LibraryName
from collviz.measurements.devices import RACK, device_link
from collviz.measurements.logs.run import STREAMS, bus_factor

_ENDLESS = 2.0**50  # bytes


@dataclass(frozen=True)
class Hardware:
    """What the user named. A lone link says nothing of the rest, so `suited_to` assumes it."""

    name: str
    inside: Link | None
    fabric: Link | None
    nics: int | None
    ranks_per_node: int | None
    gpu: Gpu | None = None
    nodes_per_domain: int = 1
    nodes_per_leaf: int | None = None
    oversubscription: float = 1.0
    is_torus: bool = False
    library: LibraryName = "nccl"
    inside_assumed: bool = False
    assumptions: tuple[str, ...] = ()

    def suited_to(self, curves: Sequence[Curve], library: LibraryName, device: str | None) -> Hardware:
        on_gpus = self.inside is not None and self.inside.in_node
        suited = replace(self, library="nccl" if on_gpus else library)
        if in_racks := curves[0].nodes_per_domain > self.nodes_per_domain:
            suited = replace(suited, nodes_per_domain=RACK.nodes_per_domain, gpu=RACK.gpu)
        if not self.fabric or all(curve.domains == 1 for curve in curves):
            return suited
        width, assumptions = max(curve.width for curve in curves), []
        if not self.nics:
            # One, unless that could not have carried the runs.
            nics = 1 if max(curve.proven_rate for curve in curves) <= self.fabric.line_rate else width
            assumptions.append(f"Assumed: {count(nics, 'NIC')} in a node. Give nics if not.")
            name = f"{self.name} with {count(nics, 'NIC')} in a node" if width > 1 else self.name
            suited = replace(suited, nics=nics, name=name)
        if not self.inside and library == "nccl" and width > 1:
            link, _ = device_link(device) or (RACK.inside.name if in_racks else INSIDE_UNLESS_TOLD, 0)
            assumptions.append(f"Assumed: {link} inside a node. Name a cluster, such as dgx-a100, if not.")
            suited = replace(suited, inside=LINKS[link], inside_assumed=True)
        return replace(suited, assumptions=tuple(assumptions))

    def cluster(self, width: int) -> Cluster:
        """With `width` ranks in each node. The one link that was named stands in for the other."""
        fabric = self.fabric or self.inside
        assert fabric is not None
        return Cluster(
            fabric=fabric,
            inside=self.inside,
            gpu=self.gpu,
            ranks_per_node=width,
            nics=self.nics_for(width),
            nodes_per_domain=self.nodes_per_domain,
            nodes_per_leaf=self.nodes_per_leaf,
            oversubscription=self.oversubscription,
        )

    def nics_for(self, width: int) -> int:
        """A GPU drives the NICs next to it, so a node with idle GPUs has idle NICs."""
        nics = self.nics or 1
        return min(nics, width * -(-nics // self.ranks_per_node)) if self.ranks_per_node else nics


def named_hardware(hardware: NetworkLike, nics: int | None) -> Hardware:
    cluster = get_network(hardware)
    name = cluster.name or cluster.fabric.name or "the given hardware"
    if cluster.ranks_per_node == MAX_RANKS:
        return Hardware(name, cluster.inside, None, nics, None, cluster.gpu)
    if cluster.ranks_per_node == 1 and cluster.nics == 1:
        return Hardware(name, None, cluster.fabric, nics, None, is_torus=cluster.is_torus)
    return Hardware(
        name,
        cluster.inside,
        cluster.fabric,
        nics or cluster.nics,
        cluster.ranks_per_node,
        cluster.gpu,
        cluster.nodes_per_domain,
        cluster.nodes_per_leaf,
        cluster.oversubscription,
        cluster.is_torus,
    )


def expected_seconds(machine: Hardware, job: Job) -> np.ndarray:
    """The time that this hardware is known to reach at each of the job's sizes. No log has a say in it."""
    sizes, cluster = np.atleast_1d(job.size).astype(float), machine.cluster(-(-job.ranks // job.nodes))
    if machine.library == "nccl" and job.collective in NCCL_COLLECTIVES:
        return _nccl_seconds(cluster, job, sizes)
    link, width = cluster.fabric if job.domains > 1 else cluster.inside, cluster.ranks_per_node
    latency = (
        link.overhead if job.collective in STREAMS else (link.latency + link.overhead) * np.log2(job.ranks)
    )
    busbw = machine.inside.bandwidth if machine.inside and width > 1 else np.inf
    if job.domains > 1:
        senders = {"alltoall": width * (job.ranks - width) / (job.ranks - 1), "sendrecv": width}
        busbw = min(busbw, link.bandwidth * cluster.nics / senders.get(job.collective, 1))
    return latency + bus_factor(job.collective, job.ranks) * sizes / busbw


def _nccl_seconds(cluster: Cluster, job: Job, sizes: np.ndarray) -> np.ndarray:
    is_allreduce, sizes = job.collective == "allreduce", np.append(sizes, _ENDLESS)
    seconds = Nccl(job.algorithm if is_allreduce else None).seconds(job.collective, sizes, cluster, job.ranks)
    nics_rate = cluster.nics_per_domain * cluster.fabric.bandwidth
    if is_allreduce and not job.algorithm and job.domains == 2 and _ENDLESS / seconds[-1] > 0.9 * nics_rate:
        # Where the NICs are the limit, a tree nearly doubles two nodes' busbw. Healthy pairs often run a ring.
        seconds = np.maximum(seconds, Nccl("Ring").seconds(job.collective, sizes, cluster, job.ranks))
    return seconds[:-1]


def expected_busbw(machine: Hardware, job: Job) -> float:
    """The busbw that `expected_seconds` tends to as the vector grows."""
    seconds = expected_seconds(machine, job._replace(size=_ENDLESS)).item()
    return bus_factor(job.collective, job.ranks) * _ENDLESS / seconds
