"""The hardware that a user names, and the time that it is known to reach. `verdict` does the judging."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from collviz.basics.wording import count
from collviz.hardware.cluster import MAX_RANKS
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS
from collviz.hardware.presets import INSIDE_UNLESS_TOLD, NetworkLike, get_network
from collviz.measurements.curves import Curve, Job, LibraryName
from collviz.measurements.fitting.parameters import NCCL_HOP_SECONDS, PARAMETERS, device_link
from collviz.measurements.logs.run import ROUND_TRIPS, STREAMS, bus_factor

# Measured busbw of a long allreduce on 8 GPUs, by a ring and with NVLS (stas00/ml-engineering).
_RING_BUSBW = {"nvlink3": 235e9, "nvlink4": 366e9, "nvlink5": 682e9}
_NVLS_BUSBW = {"nvlink4": 480e9, "nvlink5": 838e9}
# Calibrated on published logs: what a ring reaches of any other link in a node, two GPUs of what eight do on
# NVLink, and a tree of what a ring does.
_RING_SHARE, _PAIR_SHARE, _TREE_SHARE = 0.85, 0.8, 0.7
# Calibrated likewise. Middling vectors pay the lesser of a quick protocol's waste, as a multiple of the
# transfer inside a node or between nodes, and a bulk protocol's handshakes, as a multiple of the latency.
_WASTE_INSIDE, _WASTE_BETWEEN, _HANDSHAKES = 3, 10, 6
# NCCL's hop on the first EFA is far above its data sheet: from a log of two P4d nodes (aws-samples).
_HOP_SECONDS = {"efa-100g": 60e-6}


@dataclass(frozen=True)
class Hardware:
    """What the user named. A lone link says nothing of the rest, so `suited_to` assumes it."""

    name: str
    inside: Link | None
    fabric: Link | None
    nics: int | None
    ranks_per_node: int | None
    library: LibraryName = "nccl"
    inside_assumed: bool = False
    assumptions: tuple[str, ...] = ()

    def suited_to(self, curves: Sequence[Curve], library: LibraryName, device: str | None) -> Hardware:
        on_gpus = self.inside is not None and self.inside.in_node
        suited = replace(self, library="nccl" if on_gpus else library)
        if not self.fabric or all(curve.nodes == 1 for curve in curves):
            return suited
        width, assumptions = max(curve.width for curve in curves), []
        if not self.nics:
            # One, unless that could not have carried the runs.
            nics = 1 if max(curve.proven_rate for curve in curves) <= self.fabric.line_rate else width
            assumptions.append(f"Assumed: {count(nics, 'NIC')} in a node. Give nics if not.")
            name = f"{self.name} with {count(nics, 'NIC')} in a node" if width > 1 else self.name
            suited = replace(suited, nics=nics, name=name)
        if not self.inside and library == "nccl" and width > 1:
            link, _ = device_link(device) or (INSIDE_UNLESS_TOLD, 0)
            assumptions.append(f"Assumed: {link} inside a node. Name a cluster, such as dgx-a100, if not.")
            suited = replace(suited, inside=LINKS[link], inside_assumed=True)
        return replace(suited, assumptions=tuple(assumptions))

    def nics_for(self, width: int) -> int:
        """A GPU drives the NICs next to it, so a node with idle GPUs has idle NICs."""
        nics = self.nics or 1
        return min(nics, width * -(-nics // self.ranks_per_node)) if self.ranks_per_node else nics


def named_hardware(hardware: NetworkLike, nics: int | None) -> Hardware:
    cluster = get_network(hardware)
    name = cluster.name or cluster.fabric.name or "the given hardware"
    if cluster.ranks_per_node == MAX_RANKS:
        return Hardware(name, cluster.inside, None, nics, None)
    if cluster.ranks_per_node == 1 and cluster.nics == 1:
        return Hardware(name, None, cluster.fabric, nics, None)
    return Hardware(name, cluster.inside, cluster.fabric, nics or cluster.nics, cluster.ranks_per_node)


def expected_seconds(machine: Hardware, job: Job) -> np.ndarray:
    """The time that this hardware is known to reach at each of the job's sizes. No log has a say in it."""
    transfer = bus_factor(job.collective, job.ranks) * np.asarray(job.size, float) / _busbw(machine, job)
    latency = _latency(machine, job)
    if machine.library == "mpi":
        return latency + transfer
    waste, handshakes = transfer * (_WASTE_BETWEEN if job.nodes > 1 else _WASTE_INSIDE), _HANDSHAKES * latency
    seconds = latency + transfer + waste * handshakes / (waste + handshakes)
    if job.nodes > 4 and not job.algorithm:
        # The latency is a tree's and the bandwidth a ring's, so a large job has to give up one of them.
        ring_delay = 2 * (_latency(machine, job._replace(algorithm="ring")) - latency)
        seconds += np.minimum(transfer * (1 / _TREE_SHARE - 1), ring_delay)
    return seconds


def expected_busbw(machine: Hardware, job: Job) -> float:
    """The busbw that `expected_seconds` tends to as the vector grows."""
    endless = 2.0**50
    seconds = float(expected_seconds(machine, job._replace(size=endless)))
    return bus_factor(job.collective, job.ranks) * endless / seconds


def _busbw(machine: Hardware, job: Job) -> float:
    """Of a very long vector: a ring's on the slowest link, unless the NVLink switches add."""
    width, inside = -(-job.ranks // job.nodes), machine.inside
    ring = nvls = fabric = np.inf
    if inside and width > 1:
        ring = _RING_BUSBW.get(inside.name, inside.bandwidth * (_RING_SHARE if inside.in_node else 1))
        ring *= _PAIR_SHARE if job.ranks == 2 and inside.name in _RING_BUSBW else 1
        # On four GPUs NCCL prefers its ring.
        if job.collective == "allreduce" and not job.algorithm and width > 4:
            nvls = _NVLS_BUSBW.get(inside.name, np.inf)
    if machine.fabric and job.nodes > 1:
        fabric = machine.fabric.bandwidth * machine.nics_for(width)
        if job.collective == "alltoall":
            fabric *= (job.ranks - 1) / (job.ranks - width) / width
        elif job.collective == "sendrecv":
            fabric /= width
        elif width > 1:
            ring *= width / (width - 1)  # One hop of the ring in each node leaves by a NIC instead.
    # Two nodes swap the vector only once, so NICs of little over half the busbw keep up with the switches.
    if np.isfinite(nvls) and job.nodes <= 2 and fabric * bus_factor(job.collective, job.ranks) >= nvls:
        return nvls
    return min(ring * (_TREE_SHARE if job.algorithm == "tree" else 1), fabric)


def _latency(machine: Hardware, job: Job) -> float:
    """Of a very short vector. NCCL's figures are those of its tuning model."""
    width, link = -(-job.ranks // job.nodes), machine.fabric if job.nodes > 1 else machine.inside
    assert link is not None
    if job.collective in STREAMS:
        return link.overhead
    passes = 2 if job.collective == "allreduce" else 1
    if machine.library == "mpi" or job.collective in ROUND_TRIPS:
        return (link.latency + link.overhead) * np.log2(job.ranks)
    launch, hop_in = (PARAMETERS[name].nccl.median for name in ("launch", "inside_latency"))
    hop_out = _HOP_SECONDS.get(link.name, link.latency + NCCL_HOP_SECONDS)
    if job.collective == "allreduce" and job.algorithm != "ring":
        return launch + passes * ((width - 1) * hop_in + np.log2(job.nodes) * hop_out)
    return launch + passes * ((job.ranks - job.nodes) * hop_in + (job.nodes - 1) * hop_out)
