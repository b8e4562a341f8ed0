"""How long a choice really takes: a launch, a chain of hops, and bytes through the busiest link.

NCCL's estimates only have to rank its choices, and can be out by a factor of two. These are meant to be right.
`benchmarks/nccl.py` calibrates the figures, and docs/nccl.md gives the errors.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from collviz.costs.libraries.nccl.job import POINT_TO_POINT, Choice, Job
from collviz.costs.libraries.nccl.tuning import CAPS

US = 1e-6
# LL sends a flag with every 4 bytes of data. LL128 sends 8 bytes of flag with every 120.
PAYLOAD = {"LL": 0.5, "LL128": 120 / 128, "Simple": 1.0}
# Assumed: as NCCL takes it, the processor that drives the NIC needs a microsecond for each message.
POSTING = 1 * US


class Calibration(NamedTuple):
    # µs to start a kernel and to end it.
    launch: float = 5.3
    launch_ampere: float = 9.0
    launch_blackwell: float = 8.0
    # An LL hop inside a node, over the link's latency.
    hop: float = 0.47
    hop_ampere: float = 0.38
    hop_blackwell: float = 0.7
    # Other hops, in LL hops. Simple must flush its data to memory before it raises its flag.
    ll128_hop: float = 2.0
    simple_hop: float = 8.0
    switch_hops: float = 24.0
    # µs that the processors at both ends add to the latency of the network.
    proxy: float = 8.0
    # The least that a hop inside a node takes, in µs, in a ring that also crosses the network.
    paced_hop: float = 2.0
    # The share of a link's bandwidth that the kernels reach.
    nvlink_share: float = 0.89
    switch_share: float = 0.92
    pcie_share: float = 0.82
    # What it costs a rank to copy its own block, over what it costs to send it.
    own_block: float = 0.4
    # On PCIe, each GPU's bandwidth falls as this power of the number of GPUs, which share the host.
    crowding: float = 0.4
    crowding_ada: float = 1.9
    # The weight of a pipeline's filling and draining.
    ring_fill: float = 0.8
    tree_fill: float = 0.8
    switch_fill: float = 0.8


CALIBRATED = Calibration()


def real_time(choice: Choice, job: Job, sizes: np.ndarray, figures: Calibration) -> tuple[float, np.ndarray]:
    """The seconds that an empty vector would take, and the seconds that each size adds."""
    machine = _Machine.of(job, choice.protocol, figures)
    if job.collective in POINT_TO_POINT:
        path = _direct(job, machine)
    else:
        path = _PATHS[choice.algorithm](job, machine)
    flow = path.per_byte * sizes
    # Cut into k chunks, a pipeline pays k waits and 1/k of the flow once more. The best k leaves a square root.
    filling = path.fill * np.sqrt(path.stage * flow)
    # A ring keeps several chunks in flight, so that its waits hide behind its flow, or the other way round.
    busy = np.hypot(path.waits, flow) if path.overlaps else path.waits + flow
    return machine.launch + path.waits, busy - path.waits + filling


class _Path(NamedTuple):
    waits: float  # seconds of hops, one after another
    per_byte: float  # seconds on the busiest link, for each byte of the vector
    stage: float  # seconds that a chunk waits in the pipeline
    fill: float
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
        launch, hop = {
            "Ampere": (figures.launch_ampere, figures.hop_ampere),
            "Blackwell": (figures.launch_blackwell, figures.hop_blackwell),
        }.get(job.generation if job.on_nvlink else "", (figures.launch, figures.hop))
        ll_hop = hop * link.latency
        hop = ll_hop * {"LL": 1, "LL128": figures.ll128_hop, "Simple": figures.simple_hop}[protocol]
        # Simple's flush is a second trip over the network.
        network_hop = hop + figures.proxy * US + fabric.latency * (2 if protocol == "Simple" else 1)

        crowding = figures.crowding_ada if job.sm == 89 else figures.crowding
        crowded = figures.pcie_share * (2 / min(max(job.width, 2), 8)) ** crowding
        inside = link.bandwidth * (figures.nvlink_share if job.on_nvlink else crowded) * PAYLOAD[protocol]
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
    own = machine.figures.own_block / job.ranks * (not job.is_rooted)
    return (load + own) / machine.inside * (job.width > 1)


def _ring(job: Job, machine: _Machine) -> _Path:
    hop = machine.hop if job.nodes == 1 else max(machine.hop, machine.figures.paced_hop * US)
    waits = job.passes * ((job.ranks - job.nodes) * hop + (job.nodes - 1) * machine.network_hop)
    per_byte = max(_within(job, machine, job.ring_load), job.ring_load * _across(job, machine))
    return _Path(waits, per_byte, machine.hop, machine.figures.ring_fill, overlaps=True)


def _tree_across(job: Job, machine: _Machine) -> float:
    """Two trees carry half the vector each. A node has a parent in both, and two children in one."""
    return min(job.nodes - 1, 2) * _across(job, machine, senders=2)


def _tree(job: Job, machine: _Machine) -> _Path:
    """The GPUs of a node form a chain, and those in its middle pass the vector both up and down."""
    waits = 2 * ((job.width - 1) * machine.hop + job.depth * machine.network_hop)
    per_byte = max(_within(job, machine, 2 if job.ranks > 2 else 1), _tree_across(job, machine))
    return _Path(waits, per_byte, waits, machine.figures.tree_fill)


def _switch(job: Job, machine: _Machine) -> _Path:
    """NVLS, and NVLSTree. A GPU sends its vector to the switch, and then the sums of its own block."""
    figures = machine.figures
    rate = job.cluster.inside.bandwidth * CAPS[job.generation].nvls_efficiency * figures.switch_share
    load = 1 + (job.passes - 1) / job.width
    waits = figures.switch_hops * machine.ll_hop + 2 * job.depth * machine.network_hop
    return _Path(waits, max(load / rate, _tree_across(job, machine)), waits, figures.switch_fill)


def _pat(job: Job, machine: _Machine) -> _Path:
    """Binomial trees, one for each rank. No measurement was found, so it keeps NCCL's cost for each rank."""
    waits = math.ceil(math.log2(job.ranks)) * machine.network_hop + 2.8 * US * job.ranks
    per_byte = job.ring_load * _across(job, machine, senders=2) / 0.75
    return _Path(waits, per_byte, machine.hop, machine.figures.ring_fill)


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
    waits, per_byte = machine.hop, _within(job, machine, near)
    if job.nodes > 1:
        waits = machine.network_hop + remote * POSTING
        per_byte = max(per_byte, max(on_nic, off_leaf) / machine.nic)
    return _Path(waits, per_byte, machine.hop, machine.figures.ring_fill, overlaps=True)


_PATHS = {"Ring": _ring, "Tree": _tree, "NVLS": _switch, "NVLSTree": _switch, "PAT": _pat}
