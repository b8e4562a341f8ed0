"""Is this result what the named hardware should give?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from collviz.network.cluster import MAX_RANKS
from collviz.network.fitting.curves import Curve
from collviz.network.fitting.parameters import NCCL_HOP_SECONDS
from collviz.network.link import Link
from collviz.network.logs.run import STREAMS, bus_factor
from collviz.network.presets import NetworkLike, get_network
from collviz.schedule.units import format_bandwidth, format_size, format_time
from collviz.schedule.wording import count

if TYPE_CHECKING:
    from collviz.network.fitting.result import Fit

Status = Literal["unhealthy", "implausible", "healthy", "inconclusive"]
_HEADLINES: dict[Status, str] = {
    "unhealthy": "Slower than {} should be",
    "implausible": "Too fast to be {}",
    "healthy": "Healthy for {}",
    "inconclusive": "These logs cannot show whether {} is healthy",
}
STATUSES = tuple(_HEADLINES)
# Assumed: a healthy cluster reaches this share of the links' usable bandwidth, and this multiple of latency.
_HEALTHY_SHARE, _TOLERATED_LATENCY = 0.75, 5.0


class Health(NamedTuple):
    status: Status
    hardware: str
    reasons: tuple[str, ...]

    @property
    def headline(self) -> str:
        return _HEADLINES[self.status].format(self.hardware)


@dataclass(frozen=True)
class Hardware:
    """What the user named. A lone link says nothing of the rest."""

    name: str
    inside: Link | None
    fabric: Link | None
    nics: int | None
    ranks_per_node: int | None
    assumption: str = ""

    def suited_to(self, curves: Sequence[Curve]) -> Hardware:
        """With a number of NICs, if none was given: one, unless that could not have carried the runs."""
        if self.nics or not self.fabric or all(curve.nodes == 1 for curve in curves):
            return self
        needed = max(_proven_rate(curve) for curve in curves)
        nics = 1 if needed <= self.fabric.line_rate else max(curve.width for curve in curves)
        return replace(
            self, nics=nics, assumption=f"Assumed: {count(nics, 'NIC')} in a node. Give nics if not."
        )


def named_hardware(hardware: NetworkLike, nics: int | None) -> Hardware:
    cluster = get_network(hardware)
    name = cluster.name or cluster.fabric.name or "the given hardware"
    if cluster.ranks_per_node == MAX_RANKS:
        return Hardware(name, cluster.inside, None, nics, None)
    if cluster.ranks_per_node == 1 and cluster.nics == 1:
        return Hardware(name, None, cluster.fabric, nics, None)
    return Hardware(name, cluster.inside, cluster.fabric, nics or cluster.nics, cluster.ranks_per_node)


def _proven_rate(curve: Curve) -> float:
    """The bytes per second that must have left a node, whatever the algorithm."""
    if curve.nodes == 1:
        return 0.0
    share = 1.0 if curve.collective == "allreduce" else bus_factor(curve.collective, curve.nodes)
    share *= curve.width if curve.collective == "alltoall" else 1
    return float(share * (curve.sizes / curve.seconds).max())


def judge(fit: Fit, machine: Hardware) -> Health:
    main = [curve for curve in fit.curves if curve.collective == fit.collective] or fit.curves
    findings = [_bandwidth(fit, curve, machine) for curve in main] + _latency(fit, machine)
    statuses = {status for status, _ in findings}
    reasons = [*(reason for _, reason in findings), machine.assumption]
    status = next(status for status in STATUSES if status in statuses)
    if status == "healthy" and fit.knows_fabric and not any(s == "healthy" for s, _ in findings[: len(main)]):
        status = "inconclusive"
    return Health(status, machine.name, tuple(dict.fromkeys(filter(None, reasons))))


def _bandwidth(fit: Fit, curve: Curve, machine: Hardware) -> tuple[Status, str]:
    """Holds the peak busbw against that of a ring on the slowest link."""
    if curve.nodes == 1:
        if not machine.inside:
            return "inconclusive", f"{curve.label}: this run never used {machine.name}."
        limit, link = machine.inside.bandwidth, machine.inside.name or "the link inside the node"
    elif not machine.fabric:
        return "inconclusive", f"{curve.label}: name the link between the nodes too."
    else:
        nics = machine.nics or 1
        if machine.ranks_per_node:
            nics = min(nics, curve.width * -(-nics // machine.ranks_per_node))
        limit, link = machine.fabric.bandwidth * nics, f"{nics} × {machine.fabric.name or 'the fabric'}"
        if (proven := _proven_rate(curve)) > 1.05 * nics * machine.fabric.line_rate:
            rate = format_bandwidth(proven)
            return (
                "implausible",
                f"{curve.label}: each node sent at least {rate}, more than {link} can carry.",
            )
        if curve.collective in ("alltoall", "sendrecv"):
            # Here each rank's own traffic crosses the fabric, so it has only its share of the NICs.
            limit /= curve.width
        if machine.inside and curve.width > 1 and machine.inside.bandwidth < limit:
            limit, link = machine.inside.bandwidth, machine.inside.name or "the link inside the node"
    busbw = curve.busbw
    peak = float(busbw.max())
    text = (
        f"{curve.label}: measured busbw peaks at {format_bandwidth(peak)}, {peak / limit:.0%} of the "
        f"{format_bandwidth(limit)} to be expected of {link}."
    )
    if curve.nodes == 1 and machine.inside and peak > 2 * machine.inside.line_rate:
        return "implausible", text
    if peak >= _HEALTHY_SHARE * limit:
        if curve.nodes == 2 and curve.width > 1 and not curve.algorithm and curve.collective == "allreduce":
            text += (
                f" But two nodes flatter busbw: this proves only {format_bandwidth(_proven_rate(curve))} out of "
                "each node. Four nodes, or NCCL_ALGO=Ring, would test the whole fabric."
            )
        return "healthy", text
    earlier = busbw[curve.sizes <= curve.sizes[-1] / 1.9]
    if not len(earlier) or busbw[-1] > 1.15 * earlier.max():
        return "inconclusive", f"{text} It may still be rising at {format_size(curve.sizes[-1])}: go larger."
    if fit.library == "mpi" and curve.width > 2:
        return "inconclusive", f"{text} So many ranks may be held back by the node's memory: run one on each."
    causes = (
        "a slow or idle NIC, GPUDirect RDMA being off, or a fall back to TCP"
        if curve.nodes > 1
        else "a dead link, or traffic going over PCIe"
    )
    return (
        "unhealthy",
        f"{text} Look for {causes if fit.library == 'nccl' else 'a slow link or a fall back to TCP'}.",
    )


def _latency(fit: Fit, machine: Hardware) -> list[tuple[Status, str]]:
    shortest = [c.sizes[0] for c in fit.curves if c.nodes > 1 and c.collective not in STREAMS]
    if not machine.fabric or not shortest or min(shortest) > 65536:
        return []
    expected = machine.fabric.latency + (NCCL_HOP_SECONDS if fit.library == "nccl" else 0)
    text = (
        f"A hop between nodes takes about {format_time(fit.parameters['fabric_latency'])} (fitted), where "
        f"{format_time(expected)} is usual."
    )
    return [
        (
            "unhealthy" if fit.interval("fabric_latency")[0] > _TOLERATED_LATENCY * expected else "healthy",
            text,
        )
    ]
