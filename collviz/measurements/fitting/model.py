"""The time of a collective, as a library that picks its best algorithm and protocol would run it.

Each algorithm costs a latency (hops × α) and a transfer (bytes through the busiest link ÷ its bandwidth).
It can run with a quick protocol, which wastes bandwidth, or a bulk one, which waits for handshakes.
Every argument may be an array, and they broadcast.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from collviz.measurements.curves import Job, LibraryName
from collviz.measurements.logs.run import ROUND_TRIPS, STREAMS
from collviz.schedule.collectives import COLLECTIVES

# A tree may lose half the bandwidth. Allowed to lose more, it would be used to imitate a cluster's faults.
_WORST_TREE_WASTE = 0.75


class _Links(NamedTuple):
    """Seconds for one hop, and seconds for the whole vector, inside a node and between nodes."""

    hop_in: Any
    hop_out: Any
    vector_in: Any
    vector_out: Any


def model_seconds(values: Mapping[str, Any], library: LibraryName, full_node: int, job: Job) -> Any:
    """`full_node` is the number of ranks per node that `fabric_bandwidth` refers to."""
    nodes = np.asarray(job.nodes, float)
    width = job.ranks / nodes
    # More nodes mean more tiers of switches, more collisions, and more ranks to wait for.
    scale = np.maximum(nodes / 2, 1)
    # A rank drives only the NICs near it, so a node with idle ranks has idle NICs.
    nics_used = np.minimum(width / full_node, 1) ** (1 / (1 + values["nic_sharing"]))
    links = _Links(
        hop_in=values["inside_latency"] * (width > 1),
        hop_out=values["fabric_latency"] * scale ** values["distance"] * (nodes > 1),
        vector_in=job.size * (width > 1) / values["inside_bandwidth"],
        vector_out=job.size
        * (nodes > 1)
        * (scale ** values["congestion"] / values["fabric_bandwidth"] / nics_used),
    )
    if job.collective in STREAMS:
        # Messages overlap, so the slower of posting and flowing sets the pace.
        return np.hypot(values["launch"], links.vector_in + links.vector_out)
    if job.collective in ("alltoall", "sendrecv", *ROUND_TRIPS):
        return values["launch"] + _direct(values, job, links, width)
    if job.algorithm == "tree" and job.collective == "allreduce":
        return values["launch"] + _tree(values, library, job, links, width)
    seconds = _ring(values, job, links)
    # NCCL has trees for allreduce alone.
    if job.algorithm != "ring" and (library == "mpi" or job.collective == "allreduce"):
        seconds = np.minimum(seconds, _tree(values, library, job, links, width))
    return values["launch"] + seconds


def _passes(job: Job) -> int:
    return 2 if job.collective == "allreduce" else 1


def _share(job: Job, members: Any) -> Any:
    """How many vectors each of `members` must send, at the least."""
    return _passes(job) * (members - 1) / members if not COLLECTIVES[job.collective].rooted else members > 1


def _best_protocol(values: Mapping[str, Any], latency: Any, transfer: Any, handshake: str) -> Any:
    quick = latency + transfer * (1 + values["quick_waste"])
    return np.minimum(quick, latency * (1 + values[handshake]) + transfer)


def _ring(values: Mapping[str, Any], job: Job, links: _Links) -> Any:
    """One pass visits every rank. Several rings side by side use all of a node's NICs."""
    latency = _passes(job) * ((job.ranks - job.nodes) * links.hop_in + (job.nodes - 1) * links.hop_out)
    transfer = _share(job, job.ranks) * np.maximum(links.vector_in, links.vector_out)
    return _best_protocol(values, latency, transfer, "ring_handshake")


def _tree(values: Mapping[str, Any], library: LibraryName, job: Job, links: _Links, width: Any) -> Any:
    """Combine inside each node, then between nodes in log2(nodes) hops."""
    inside = _share(job, width) * links.vector_in
    vector_out = links.vector_out * np.exp(np.minimum(values["tree_waste"], _WORST_TREE_WASTE))
    if library == "nccl":
        # The GPUs of a node form a chain, and the two levels run as one pipeline.
        latency = 2 * ((width - 1) * links.hop_in + np.log2(job.nodes) * links.hop_out)
        # In a double binary tree the busiest node sends four halves of the vector, or fewer below four nodes.
        quick_latency, transfer = latency, np.maximum(inside, np.minimum(job.nodes, 4) / 2 * vector_out)
    else:
        # Recursive doubling for short vectors, and halving then doubling for long ones, level by level.
        quick_latency = np.log2(width) * links.hop_in + np.log2(job.nodes) * links.hop_out
        latency, transfer = _passes(job) * quick_latency, inside + _share(job, job.nodes) * vector_out
    bulk_latency = latency * (1 + values["tree_handshake"])
    # With the best number of segments, filling a pipeline costs the geometric mean of the other two terms.
    fill = values["pipeline_fill"] * np.sqrt(bulk_latency * transfer)
    return np.minimum(quick_latency + transfer * (1 + values["quick_waste"]), bulk_latency + fill + transfer)


def _direct(values: Mapping[str, Any], job: Job, links: _Links, width: Any) -> Any:
    """Messages that go straight to their destinations."""
    latency = np.maximum(links.hop_in, links.hop_out)
    if job.collective == "alltoall":
        latency = latency + (job.ranks - 2) * values["inside_latency"]
        leaving = width * (job.ranks - width) / job.ranks
        transfer = np.maximum((width - 1) / job.ranks * links.vector_in, leaving * links.vector_out)
    else:
        transfer = np.maximum(links.vector_in, width ** (1 / (1 + values["nic_sharing"])) * links.vector_out)
    return _best_protocol(values, latency, transfer, "ring_handshake")
