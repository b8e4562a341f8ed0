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
from collviz.schedule.collectives import CLASSIC_COLLECTIVES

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
    # A rank drives only the NICs near it, so a node with idle ranks has idle NICs.
    nics_used = np.minimum(job.ranks / job.nodes / full_node, 1) ** (1 / (1 + values["nic_sharing"]))
    # From here on, a node is all that the link inside it joins, even a rack.
    nodes = np.asarray(job.domains, float)
    job, width = job._replace(nodes=nodes), job.ranks / nodes
    # More nodes mean more tiers of switches, more collisions, and more ranks to wait for.
    scale = np.maximum(nodes / 2, 1)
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
    if job.nodes_per_domain > 1 and job.collective == "allreduce" and not job.algorithm:
        seconds = np.minimum(seconds, _switch_tree(values, job, links, width))
    return values["launch"] + seconds


def _passes(job: Job) -> int:
    return 2 if job.collective == "allreduce" else 1


def _share(job: Job, members: Any) -> Any:
    """How many vectors each of `members` must send, at the least."""
    return (
        _passes(job) * (members - 1) / members
        if not CLASSIC_COLLECTIVES[job.collective].rooted
        else members > 1
    )


def _best_protocol(values: Mapping[str, Any], latency: Any, transfer: Any, handshake: str) -> Any:
    quick = latency + transfer * (1 + values["quick_waste"])
    return np.minimum(quick, latency * (1 + values[handshake]) + transfer)


def _ring(values: Mapping[str, Any], job: Job, links: _Links) -> Any:
    """One pass visits every rank. Several rings side by side use all of a node's NICs."""
    latency = _passes(job) * ((job.ranks - job.nodes) * links.hop_in + (job.nodes - 1) * links.hop_out)
    transfer = _share(job, job.ranks) * np.maximum(links.vector_in, links.vector_out)
    return _best_protocol(values, latency, transfer, "ring_handshake")


def _depth(job: Job) -> Any:
    """The levels of a double binary tree. One node more than a power of two adds a whole level."""
    return np.ceil(np.log2(job.nodes))


def _tree_load(job: Job) -> Any:
    """The busiest node of a double binary tree sends four halves of the vector, or fewer below four nodes."""
    return np.minimum(job.nodes, 4) / 2


def _tree_vector_out(values: Mapping[str, Any], job: Job, links: _Links) -> Any:
    """A ring joins neighbours. A tree joins distant nodes, so more of its edges meet in each tier of switches."""
    crowding = np.maximum(job.nodes / 4, 1) ** values["tree_congestion"]
    return links.vector_out * crowding * np.exp(np.minimum(values["tree_waste"], _WORST_TREE_WASTE))


def _pipelined(values: Mapping[str, Any], latency: Any, transfer: Any) -> Any:
    """With the best number of segments, filling a pipeline costs the geometric mean of the other two terms."""
    return latency + values["pipeline_fill"] * np.sqrt(latency * transfer) + transfer


def _tree(values: Mapping[str, Any], library: LibraryName, job: Job, links: _Links, width: Any) -> Any:
    """Combine inside each node, then between nodes in log2(nodes) hops."""
    inside, vector_out = _share(job, width) * links.vector_in, _tree_vector_out(values, job, links)
    waste = values["quick_waste"]
    if library == "nccl":
        # The GPUs of a node form a chain, and the two levels run as one pipeline.
        latency = 2 * ((width - 1) * links.hop_in + _depth(job) * links.hop_out)
        quick_latency, transfer = latency, np.maximum(inside, _tree_load(job) * vector_out)
        # A short vector is one segment, which each level must receive whole before it passes it on.
        waste = waste * np.maximum(_depth(job) / _tree_load(job), 1) ** values["relaying"]
    else:
        # Recursive doubling for short vectors, and halving then doubling for long ones, level by level.
        quick_latency = np.log2(width) * links.hop_in + np.log2(job.nodes) * links.hop_out
        latency, transfer = _passes(job) * quick_latency, inside + _share(job, job.nodes) * vector_out
    bulk = _pipelined(values, latency * (1 + values["tree_handshake"]), transfer)
    return np.minimum(quick_latency + transfer * (1 + waste), bulk)


def _switch_tree(values: Mapping[str, Any], job: Job, links: _Links, width: Any) -> Any:
    """NVLS: a rack's switches add in one step, however many GPUs there are. A tree joins the racks."""
    latency = values["switch_latency"] + 2 * _depth(job) * links.hop_out * (1 + values["tree_handshake"])
    between = _tree_load(job) * _tree_vector_out(values, job, links)
    return _pipelined(values, latency, np.maximum(_share(job, width) * links.vector_in, between))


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
