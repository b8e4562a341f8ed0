"""Is this result what the named hardware should give? Each run is held, size by size, against its times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import join
from collviz.measurements.curves import Curve, stretches
from collviz.measurements.devices import RACK
from collviz.measurements.health.expected import Hardware, expected_busbw, expected_seconds
from collviz.measurements.logs.run import bus_factor

Status = Literal["unhealthy", "implausible", "inconclusive", "healthy"]
_HEADLINES: dict[Status, str] = {
    "unhealthy": "Slower than {} should be",
    "implausible": "Too fast to be {}",
    "inconclusive": "These logs cannot show whether {} is healthy",
    "healthy": "Healthy for {}",
}
STATUSES = tuple(_HEADLINES)
# How many times the expected time a healthy cluster may take: for the bytes, and for the rest, which varies
# far more with the host and the library's version. Published logs of healthy clusters stay within both.
TOLERATED_TRANSFER, _TOLERATED_LATENCY = 4 / 3, 3.0
# Between nodes, NCCL's changes of protocol leave a bump at middling sizes. It may add the lesser of these
# multiples of the bytes' time and of the latency, and fades as the vector outgrows it.
_BUMP_OF_TRANSFER, _BUMP_OF_LATENCY = 3, 18
# NCCL's direct sends use few channels, and vary more. This multiplies both limits.
_DIRECT, _DIRECT_ALLOWANCE = ("alltoall", "sendrecv"), 2.0
# Long, middling and short vectors, by the share of the expected time that their bytes take.
_LONG, _MIDDLING, _SHORT = 0.6, 0.2, 0.02
# A narrow stretch may be noise, unless it is this many times past the limit. A dip is this many times as slow.
_FAR_FOR_ONE, _FAR_FOR_SEVERAL, _DIP = 2.0, 1.3, 1.8
# A node of a torus has a cable to each.
_MOST_NEIGHBOURS = 6


class Health(NamedTuple):
    status: Status
    hardware: str
    reasons: tuple[str, ...]

    @property
    def headline(self) -> str:
        return _HEADLINES[self.status].format(self.hardware)


class Comparison(NamedTuple):
    """A run beside what the hardware is known to reach: seconds at each size, and busbw in the long run."""

    curve: Curve
    expected: np.ndarray
    busbw: float
    # The seconds that a bump at middling sizes may reach.
    bump: float = 0.0

    @property
    def ratios(self) -> np.ndarray:
        return self.curve.seconds / self.expected

    @property
    def transfer_share(self) -> np.ndarray:
        return self.curve.busbw / self.busbw * self.ratios

    @property
    def is_long(self) -> bool:
        """Whether the longest vector tests the bandwidth."""
        return bool(self.transfer_share[-1] >= _LONG)

    @property
    def tolerated(self) -> np.ndarray:
        """The highest healthy ratio at each size."""
        # One node is steadier, so its limit tightens sooner.
        share = self.transfer_share ** (0.5 if self.curve.domains == 1 else 1)
        allowance = _DIRECT_ALLOWANCE if self.curve.collective in _DIRECT else 1
        waste, bump = _BUMP_OF_TRANSFER * share, (self.bump / self.expected) ** 2
        middling = waste * bump / (waste + bump)
        return allowance * (TOLERATED_TRANSFER * share + _TOLERATED_LATENCY * (1 - share) + middling)

    @property
    def slow(self) -> np.ndarray:
        """Marks the sizes that depart from the expected time by more than noise would."""
        sizes, seconds, excess = self.curve.sizes, self.curve.seconds, self.ratios / self.tolerated
        slow = np.zeros(len(sizes), bool)
        for at in stretches(excess > 1):
            wide, last = sizes[at[-1]] > 3 * sizes[at[0]], at[-1] == len(sizes) - 1
            warming_up = at[-1] == 0 and self.transfer_share[0] < _SHORT
            far = np.median(excess[at]) > (_FAR_FOR_ONE if len(at) == 1 else _FAR_FOR_SEVERAL)
            slow[at] = wide or last or (far and not warming_up)
        # A dip within the limit still gives itself away if a longer vector is quicker. Healthy clusters have
        # such bumps too, but only at sizes where latency counts for most.
        for at in stretches((self.ratios > _DIP) & (self.transfer_share > _SHORT)):
            overtaken = (seconds[at[-1]] > 1.2 * seconds[at[-1] + 1 :]).any()
            wide = sizes[at[-1]] > 5 * sizes[at[0]]
            slow[at] |= overtaken and wide and self.transfer_share[at[-1]] > _MIDDLING
        return slow

    @property
    def departures(self) -> list[np.ndarray]:
        return stretches(self.slow)


def compare(curves: Sequence[Curve], machine: Hardware) -> tuple[Comparison, ...]:
    """For each run whose links were named."""
    inside_named = machine.inside and not machine.inside_assumed
    return tuple(
        _comparison(curve, machine)
        for curve in curves
        if (machine.fabric if curve.domains > 1 else inside_named)
    )


def _comparison(curve: Curve, machine: Hardware) -> Comparison:
    latency = expected_seconds(machine, curve.job._replace(size=0)).item()
    bump = _BUMP_OF_LATENCY * latency * (machine.library == "nccl" and curve.domains > 1)
    return Comparison(curve, expected_seconds(machine, curve.job), expected_busbw(machine, curve.job), bump)


def judge(curves: Sequence[Curve], machine: Hardware, collective: str) -> Health:
    """A fault in any run counts. Health has to be shown by every run of the main `collective`."""
    comparisons = compare(curves, machine)
    main = [curve for curve in curves if curve.collective == collective] or curves
    findings: list[tuple[Status, list[str]]] = []
    for comparison in comparisons:
        status, reasons = _verdict(comparison, machine)
        if comparison.curve in main or status in ("unhealthy", "implausible"):
            findings.append((status, reasons))
    if not machine.fabric and any(curve.domains > 1 for curve in curves):
        findings.append(("inconclusive", [_name_the_fabric(curves[0], machine)]))
    if not findings:
        findings.append(("inconclusive", [f"No run of {main[0].collective} used {machine.name}."]))
    findings.sort(key=lambda finding: STATUSES.index(finding[0]))
    status = findings[0][0]
    reasons = [reason for _, sentences in findings for reason in sentences]
    closing = (
        _where_to_look(comparisons, machine) if status == "unhealthy" else _untested(comparisons, machine)
    )
    return Health(status, machine.name, tuple(dict.fromkeys([*reasons, *closing, *machine.assumptions])))


def _name_the_fabric(curve: Curve, machine: Hardware) -> str:
    hint = f" If they are GB200 racks, name {RACK.name}." * (machine.inside == RACK.inside)
    return f"Name the link between the {curve.unit}s too.{hint}"


def _verdict(comparison: Comparison, machine: Hardware) -> tuple[Status, list[str]]:
    curve, ratios = comparison.curve, comparison.ratios
    if reason := _too_fast(curve, machine):
        return "implausible", [f"{curve.label}: {reason}"]
    peak = (
        f"{curve.label}: measured busbw peaks at {format_bandwidth(curve.busbw.max())}, "
        f"{curve.busbw.max() / comparison.busbw:.0%} of the {format_bandwidth(comparison.busbw)} to be expected."
    )
    if departures := [_departure(comparison, at) for at in reversed(comparison.departures)]:
        if excuse := _excuse(comparison, machine):
            return "inconclusive", [*departures, excuse]
        return "unhealthy", [*departures, peak]
    if not comparison.is_long:
        return "inconclusive", [
            f"{peak} {format_size(curve.sizes[-1])} is too short to test that: go larger."
        ]
    if ratios[-1] > TOLERATED_TRANSFER:
        gap = f"{format_size(curve.sizes[-1])} takes {ratios[-1]:.1f} times as long as expected"
        return "inconclusive", [f"{peak} {gap}, which is too little to call a fault: go larger."]
    if doubt := _between_ring_and_tree(comparison, machine):
        return "inconclusive", [f"{peak} {doubt}"]
    reasons = [peak, *_about_the_peak(comparison, machine)]
    if odd := [curve.span(at) for at in stretches((ratios > comparison.tolerated) & ~curve.suspect)]:
        reasons.append(f"{curve.label}: slow at {join(odd)} alone, which may be noise. Run it again to see.")
    if (short := comparison.transfer_share < _SHORT).any():
        measured, usual = (np.median(times[short]) for times in (curve.seconds, comparison.expected))
        reasons.append(
            f"{curve.label}: short vectors take {format_time(measured)}, where {format_time(usual)} is expected "
            f"and up to {_TOLERATED_LATENCY:g} times that is usual."
        )
    return "healthy", reasons


def _too_fast(curve: Curve, machine: Hardware) -> str | None:
    """Only what no algorithm could do on these wires."""
    if curve.domains > 1 and (fabric := machine.fabric):
        nics, rate = machine.cluster(curve.width).nics_per_domain, curve.proven_rate
        nics *= _MOST_NEIGHBOURS if machine.is_torus else 1
        if rate > 1.05 * nics * fabric.line_rate:
            links = f"{nics} × {fabric.name or 'the fabric'}"
            sent = f"each {curve.unit} sent at least {format_bandwidth(rate)}, more than {links} can carry."
            could_be = curve.unit == "node" and machine.inside == RACK.inside
            return sent + f" If NVLink joins the nodes, name {RACK.name}." * could_be
    elif inside := machine.inside:
        adds = inside.in_switch and curve.collective == "allreduce"
        rate = (curve.sizes / curve.seconds if adds else curve.busbw).max()
        if rate > 1.05 * inside.line_rate:
            link = inside.name or "the link inside the node"
            return f"each rank sent at least {format_bandwidth(rate)}, more than {link} can carry."
    return None


def _between_ring_and_tree(comparison: Comparison, machine: Hardware) -> str | None:
    """Two nodes that beat a ring ran a tree, and a tree should get nearly twice as much from the NICs."""
    curve = comparison.curve
    if curve.domains != 2 or curve.collective != "allreduce" or not machine.fabric:
        return None
    rate = machine.fabric.bandwidth * bus_factor("allreduce", curve.ranks)
    doubled = replace(machine, fabric=replace(machine.fabric, bandwidth=rate))
    tree = min(expected_busbw(doubled, curve.job), rate * machine.cluster(curve.width).nics_per_domain)
    if 1.1 * comparison.busbw < curve.busbw.max() < tree / TOLERATED_TRANSFER:
        return (
            f"So it was no ring, yet a tree could reach {format_bandwidth(tree)} on two such nodes. "
            "Run four nodes, or set NCCL_ALGO=Ring."
        )
    return None


def _departure(comparison: Comparison, at: np.ndarray) -> str:
    curve, ratios = comparison.curve, comparison.ratios[at]
    worst = at[ratios.argmax()]
    spread = " to ".join(dict.fromkeys(f"{x:.{int(x < 10)}f}" for x in (ratios.min(), ratios.max())))
    return (
        f"{curve.label}: {spread} times as slow as expected at {curve.span(at)}. "
        f"{format_size(curve.sizes[worst])} took {format_time(curve.seconds[worst])} (measured), against "
        f"{format_time(comparison.expected[worst])} (modelled)."
    )


def _excuse(comparison: Comparison, machine: Hardware) -> str | None:
    """A bottleneck that the name of the hardware does not describe."""
    curve = comparison.curve
    if curve.unit == "rack" and curve.domains > 2 and comparison.ratios.max() < _TOLERATED_LATENCY:
        return "Beyond two racks the expected time is untested, and may be too hopeful: run them in pairs."
    if machine.is_torus and curve.domains > 2:
        return "The expected time is that of a switched fabric, and a torus has longer routes: run two neighbours."
    if machine.library == "mpi" and curve.width > 2:
        return "So many ranks may be held back by the node's memory: run one on each node."
    if machine.inside and machine.inside.kind == "pcie" and curve.width > 2:
        return "So many GPUs may share PCIe switches or cross between CPUs: run a pair, or one on each node."
    return None


def _about_the_peak(comparison: Comparison, machine: Hardware) -> Iterator[str]:
    curve, inside = comparison.curve, machine.inside
    if curve.collective != "allreduce" or curve.algorithm == "ring":
        return
    peak = curve.busbw.max()
    if inside and inside.in_switch and curve.ranks > 4 * curve.domains and curve.domains <= 2:
        if peak > inside.bandwidth:
            yield (
                f"That is more than the {format_bandwidth(inside.bandwidth)} that {inside.name or 'the link'} "
                "carries, because the NVLink switches add (NVLS). Each GPU then sends the vector about once, "
                "while busbw counts a ring's nearly twice, and so overstates the rate on the wire."
            )
        elif comparison.busbw > inside.bandwidth and comparison.ratios[-1] > 1.15:
            yield "That is about what a ring gives. Check that the switches may add: NCCL_NVLS_ENABLE."
    if curve.domains == 2 and curve.width > 1:
        yield (
            f"Two {curve.unit}s flatter busbw, since a tree crosses between them only once: this proves only "
            f"{format_bandwidth(curve.proven_rate)} out of each {curve.unit}. "
            f"Four {curve.unit}s, or NCCL_ALGO=Ring, would test the whole fabric."
        )
    elif curve.domains > 2 and peak > 1.1 * comparison.busbw:
        yield "busbw counts a ring's bytes. A tree, or switches that add (SHARP), send fewer and so pass it."


def _where_to_look(comparisons: Sequence[Comparison], machine: Hardware) -> Iterator[str]:
    alone = [c for c in comparisons if c.curve.domains == 1]
    sick = [c for c in comparisons if c.departures and not _excuse(c, machine)]
    unit = comparisons[0].curve.unit
    if any(c.curve.domains == 1 for c in sick):
        yield f"The slow part is inside the {unit}." + " Mend that first: it holds back every larger run." * (
            len(alone) < len(comparisons)
        )
        long_causes = "a dead link, or traffic going over PCIe"
    else:
        if alone or all(c.curve.width == 1 for c in sick):
            yield f"The slow part is between the {unit}s."
        else:
            yield f"The slow part is most likely between the {unit}s. A run on one {unit} would confirm it."
        long_causes = "a slow or idle NIC, a congested switch, or a fall back to TCP"
        long_causes += ", and check that GPUDirect RDMA is on" * (machine.library == "nccl")
    if any(c.slow[-1] and c.transfer_share[-1] > _SHORT for c in sick):
        yield f"Long vectors are slow: look for {long_causes}."
    elif any(np.mean(c.slow[short]) > 0.5 for c in sick if (short := c.transfer_share < _SHORT).any()):
        yield "Short vectors are slow, which is latency: look for busy or badly pinned CPUs, or a longer route."
    else:
        yield "The longest vectors are not slow, so suspect the library's choice of protocol or algorithm."


def _untested(comparisons: Sequence[Comparison], machine: Hardware) -> Iterator[str]:
    if comparisons and machine.fabric and all(c.curve.domains == 1 for c in comparisons):
        yield f"No run left its {comparisons[0].curve.unit}, so the NICs and the fabric are untested."
    if comparisons and all(c.transfer_share[0] >= _SHORT for c in comparisons):
        yield "No vector is short, so latency is untested."
