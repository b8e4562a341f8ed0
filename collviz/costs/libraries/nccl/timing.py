"""How long a choice really takes: a launch, a chain of hops, and bytes through the busiest link.

NCCL's estimates only have to rank its choices, and can be out by a factor of two. These are meant to be right.
`benchmarks/nccl.py` calibrates the figures, and docs/nccl.md gives the errors.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from collviz.costs.libraries.nccl.job import Choice, Job
from collviz.costs.libraries.nccl.tuning import CAPS
from collviz.hardware.links import LINKS

US = 1e-6
# LL sends a flag with every 4 bytes of data. LL128 sends 8 bytes of flag with every 120.
PAYLOAD = {"LL": 0.5, "LL128": 120 / 128, "Simple": 1.0}
# Assumed: as NCCL takes it, the processor that drives the NIC needs a microsecond for each message.
POSTING = 1 * US


class Calibration(NamedTuple):
    """A figure with no generation in its name holds for Hopper, and for all that lack their own."""

    # µs to start a kernel and to end it.
    launch: float = 4.22
    launch_ampere: float = 9.06
    launch_blackwell: float = 7.64
    # An LL hop inside a node, over the link's latency.
    hop: float = 0.538
    hop_ampere: float = 0.391
    hop_blackwell: float = 0.699
    # Other hops, in LL hops. Simple must flush its data to memory before it raises its flag.
    ll128_hop: float = 2.9
    simple_hop: float = 6.53
    simple_hop_pcie: float = 3.91
    # A send with Simple, and an allreduce through the NVSwitch, from end to end.
    simple_send: float = 3.82
    switch_hops: float = 16.5
    # µs that the processors at both ends add to the latency of the network.
    proxy: float = 7.55
    # That grows as this power of a tree's depth: more switches to cross, and a slowest rank to wait for.
    spread: float = 0.46
    # The share of a link's bandwidth that the kernels reach.
    share: float = 0.956
    share_ampere: float = 0.839
    share_blackwell: float = 0.871
    switch_share: float = 0.935
    pcie_share: float = 0.866
    # What it costs a rank to copy its own block, over what it costs to send it.
    own_block: float = 0.349
    # On PCIe, each GPU's bandwidth falls as this power of the number of GPUs, which share the host.
    crowding: float = 0.432
    crowding_ada: float = 1.85
    # Beyond 8 GPUs, NVLS waits longer and flows slower by these powers of their number.
    wide_wait: float = 0.343
    wide_flow: float = 0.101
    # The weight of a pipeline's filling and draining.
    fill: float = 1.31


CALIBRATED = Calibration()


def real_time(choice: Choice, job: Job, sizes: np.ndarray, figures: Calibration) -> tuple[float, np.ndarray]:
    """The seconds that an empty vector would take, and the seconds that each size adds."""
    machine = _Machine.of(job, choice.protocol, figures)
    path = _PATHS[choice.algorithm](job, machine)
    flow = path.per_byte * sizes
    # Cut into k chunks, a pipeline pays k waits and 1/k of the flow once more. The best k leaves a square root.
    filling = figures.fill * np.sqrt(path.stage * flow)
    # A ring keeps several chunks in flight, so that its waits hide behind its flow, or the other way round.
    busy = np.hypot(path.waits, flow) if path.overlaps else path.waits + flow
    return machine.launch + path.waits, busy - path.waits + filling


class _Path(NamedTuple):
    waits: float  # seconds of hops, one after another
    per_byte: float  # seconds on the busiest link, for each byte of the vector
    stage: float  # seconds that a chunk waits in the pipeline
    overlaps: bool = False


class _Machine(NamedTuple):
    """The hardware as one protocol finds it, in seconds and in bytes of data a second."""

    launch: float
    ll_hop: float
    hop: float
    network_hop: float
    inside: float  # each GPU's bandwidth
    nic: float
    protocol: str
    figures: Calibration

    @classmethod
    def of(cls, job: Job, protocol: str, figures: Calibration) -> _Machine:
        link, fabric = job.cluster.inside, job.cluster.fabric
        crowding = figures.crowding_ada if job.sm == 89 else figures.crowding
        crowded = figures.pcie_share * (2 / min(max(job.width, 2), 8)) ** crowding
        launch, hop, share = {
            "Ampere": (figures.launch_ampere, figures.hop_ampere, figures.share_ampere),
            "Hopper": (figures.launch, figures.hop, figures.share),
            "Blackwell": (figures.launch_blackwell, figures.hop_blackwell, figures.share_blackwell),
            "PCIe": (figures.launch, figures.hop, crowded),
        }[job.generation if job.on_nvlink else "PCIe"]
        # Where ranks are alone on a network's link, `inside` is that link, and says nothing about the GPU.
        ll_hop = hop * (link.latency if link.in_node or job.width > 1 else LINKS["nvlink4"].latency)
        simple = figures.simple_hop if job.on_nvlink else figures.simple_hop_pcie
        hop = ll_hop * {"LL": 1, "LL128": figures.ll128_hop, "Simple": simple}[protocol]
        # Simple's flush is a second trip over the network.
        trips = 2 if protocol == "Simple" else 1
        handover = (hop + figures.proxy * US) * job.depth**figures.spread
        network_hop = handover + trips * fabric.latency

        inside = link.bandwidth * share * PAYLOAD[protocol]
        nic = fabric.bandwidth * PAYLOAD[protocol]
        if protocol == "LL":
            # Threads that poll for flags set a limit of their own, which NCCL's caps describe well.
            alone, between, _ = CAPS[job.generation].ll
            inside, nic = min(inside, alone * 1e9), min(nic, between * 1e9 / job.nics)
        return cls(launch * US, ll_hop, hop, network_hop, inside, nic, protocol, figures)


def _across(job: Job, machine: _Machine, senders: int = 1) -> float:
    """Seconds for each byte that a node sends, when `senders` nodes of each leaf switch send beyond it."""
    if job.nodes == 1:
        return 0.0
    return max(1, job.uplink_load(senders * job.nics)) / (job.nics * machine.nic)


def _within(job: Job, machine: _Machine, load: float) -> float:
    """Seconds for each byte of the vector, when every GPU sends `load` times the vector inside its node."""
    own = machine.figures.own_block / job.ranks / job.passes * (job.on_nvlink and not job.is_rooted)
    return (load + own) / machine.inside * (job.width > 1)


def _ring(job: Job, machine: _Machine) -> _Path:
    waits = job.passes * ((job.ranks - job.nodes) * machine.hop + (job.nodes - 1) * machine.network_hop)
    # Between nodes, each GPU takes its turn at sending through a NIC, which spares its link inside the node.
    inside = job.ring_load * (1 - 1 / job.width if job.nodes > 1 and job.on_nvlink else 1)
    per_byte = max(_within(job, machine, inside), job.ring_load * _across(job, machine))
    stage = machine.hop if job.nodes == 1 else machine.network_hop
    return _Path(waits, per_byte, stage, overlaps=True)


def _tree_across(job: Job, machine: _Machine) -> float:
    """Two trees carry half the vector each. A node has a parent in both, and two children in one."""
    return min(job.nodes - 1, 2) * _across(job, machine, senders=2)


def _tree(job: Job, machine: _Machine) -> _Path:
    """The GPUs of a node form a chain, and those in its middle pass the vector both up and down."""
    waits = 2 * ((job.width - 1) * machine.hop + job.depth * machine.network_hop)
    per_byte = max(_within(job, machine, 2 if job.ranks > 2 else 1), _tree_across(job, machine))
    return _Path(waits, per_byte, waits)


def _switch(job: Job, machine: _Machine) -> _Path:
    """NVLS, and NVLSTree. A GPU sends its vector to the switch, and then the sums of its own block."""
    figures, caps = machine.figures, CAPS[job.generation]
    rate = job.cluster.inside.bandwidth * caps.nvls_efficiency * figures.switch_share
    wide = max(1, job.width / 8)
    load = (1 + (job.passes - 1) / job.width) * wide**figures.wide_flow
    if job.nodes > 2:
        # Assumed: a node with children in the tree slows down as much as NCCL's own caps say.
        _, two, more = caps.nvls_tree
        rate *= more / two
    waits = (
        figures.switch_hops * machine.ll_hop * wide**figures.wide_wait + 2 * job.depth * machine.network_hop
    )
    return _Path(waits, max(load / rate, _tree_across(job, machine)), waits)


def _pat(job: Job, machine: _Machine) -> _Path:
    """Binomial trees, one for each rank. No measurement was found, so it keeps NCCL's cost for each rank."""
    waits = math.ceil(math.log2(job.ranks)) * machine.network_hop + 2.8 * US * job.ranks
    per_byte = job.ring_load * _across(job, machine, senders=2) / 0.75
    return _Path(waits, per_byte, machine.hop)


def _direct(job: Job, machine: _Machine) -> _Path:
    """Every message goes straight to its receiver, all at once."""
    cluster, ranks = job.cluster, job.ranks
    if job.collective == "sendrecv":
        # Each rank sends to the next, so one in each node uses a NIC.
        remote, near, on_nic, off_leaf = 1, 1.0, 1.0, 1.0
    else:
        remote, leaf = ranks - job.width, cluster.leaf_nodes * cluster.ranks_per_node
        near = (job.width - 1) / ranks
        on_nic = remote / ranks * cluster.ranks_per_node / cluster.nics
        off_leaf = job.uplink_load(leaf * max(0, min(remote, ranks - leaf))) / ranks
    # The receiver first says where the data is to go, and afterwards that it has come.
    waits = machine.ll_hop * (3 if machine.protocol == "LL" else machine.figures.simple_send)
    per_byte = _within(job, machine, near)
    if job.nodes > 1:
        waits = max(waits, machine.network_hop) + remote * POSTING
        per_byte = max(per_byte, max(on_nic, off_leaf) / machine.nic)
    return _Path(waits, per_byte, machine.hop, overlaps=True)


_PATHS = {"Ring": _ring, "Tree": _tree, "NVLS": _switch, "NVLSTree": _switch, "PAT": _pat, "P2P": _direct}
