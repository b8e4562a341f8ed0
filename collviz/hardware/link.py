"""A link: what one message costs between two ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Report, Reported, Table
from collviz.basics.units import Quantity, format_bandwidth, format_time, parse_bandwidth, parse_time

Kind = Literal["nvlink", "pcie", "rdma", "tcp", ""]

# Far outside anything built, and far inside what floating point can add up.
_LONGEST, _SLOWEST, _FASTEST = 1e6, 1e-3, 1e30


class Datasheet(NamedTuple):
    """What is known of a preset, and from where. A source that opens with "Assumed" is not a measurement."""

    title: str
    advertised: str
    line_rate: float  # bytes per second, one direction
    bandwidth_source: str
    latency_source: str
    overhead_source: str
    reduction_source: str
    quoted_latency: float | None = None
    measured_latency: float | None = None


@dataclass(frozen=True, init=False, repr=False)
class Link(Reported):
    """A full-duplex link. Every quantity also takes text, as in `Link(latency="2us", bandwidth="400Gb/s")`.

    latency: seconds that a message waits before it flows (α).
    bandwidth: bytes per second in one direction (1/β).
    overhead: seconds that a rank spends on posting each message. Unlike latencies, these add up in a step.
    reduction: seconds that a rank spends on adding each byte (γ).
    name: a label. No time depends on it.
    kind: "nvlink", "pcie", "rdma" or "tcp", which decides what a library such as NCCL may do on it.
    in_node: the link joins ranks inside a node, and not nodes. NVLink and PCIe always do.
    in_switch: its switches can add, as with SHARP and NVLS.
    """

    latency: float
    bandwidth: float
    overhead: float
    reduction: float
    name: str
    kind: Kind
    in_node: bool
    in_switch: bool
    datasheet: Datasheet | None

    def __init__(
        self,
        *,
        latency: Quantity,
        bandwidth: Quantity,
        overhead: Quantity = 0.0,
        reduction: Quantity = 0.0,
        name: str = "",
        kind: Kind = "",
        in_node: bool = False,
        in_switch: bool = False,
        datasheet: Datasheet | None = None,
    ) -> None:
        times = {"latency": latency, "overhead": overhead, "reduction": reduction}
        seconds = {key: parse_time(value) for key, value in times.items()}
        for key, value in seconds.items():
            if value > _LONGEST:
                raise InputError(f"The {key} can be at most {_LONGEST:,.0f} seconds, not {times[key]!r}.")
        rate = parse_bandwidth(bandwidth)
        if not _SLOWEST <= rate <= _FASTEST:
            raise InputError(
                f"The bandwidth must be from {_SLOWEST:g} to {_FASTEST:g} bytes per second, not {bandwidth!r}."
            )
        for key, flag in [("in_node", in_node), ("in_switch", in_switch)]:
            if not isinstance(flag, bool):
                raise InputError(f"{key} must be true or false, not {flag!r}.")
        if kind not in get_args(Kind):
            raise unknown_name("link kind", kind, filter(None, get_args(Kind)))
        vars(self).update(
            seconds,
            bandwidth=rate,
            name=str(name),
            kind=kind,
            in_node=in_node or kind in ("nvlink", "pcie"),
            in_switch=in_switch,
            datasheet=datasheet,
        )

    @property
    def is_nvlink(self) -> bool:
        """A link inside a node is taken for NVLink, unless it says that it is something else."""
        return self.in_node and self.kind in ("nvlink", "")

    @property
    def line_rate(self) -> float:
        """Bytes per second on the wire, in one direction. `bandwidth` is the part that carries data."""
        return self.datasheet.line_rate if self.datasheet else self.bandwidth

    def adjusted(self, **figures: Any) -> Link:
        """The same kind of link with other figures, which its name and its sources no longer vouch for."""
        name = self.name and f"{self.name.removesuffix(', adjusted')}, adjusted"
        return replace(self, **figures, name=name, datasheet=None)

    def report(self) -> Report:
        sheet = self.datasheet
        values = {
            "bandwidth": f"{format_bandwidth(self.bandwidth)}, one direction",
            "latency": f"{format_time(self.latency)}, one hop",
            "overhead": f"{format_time(self.overhead)} a message",
            "reduction": f"adds {format_bandwidth(1 / self.reduction)}" if self.reduction else "free",
        }
        sources = {name: getattr(sheet, f"{name}_source", "As given.") for name in values}
        figures = {
            key: getattr(self, key) for key in ["name", "kind", *values, "line_rate", "in_node", "in_switch"]
        }
        figures |= {key: getattr(sheet, key, None) for key in ("quoted_latency", "measured_latency")}
        return Report(
            self.name or "A link",
            [
                f"{sheet.title}, advertised as {sheet.advertised}." if sheet else "",
                Table([], [(name, values[name], sources[name]) for name in values], "lll"),
            ],
            figures=figures | {"sources": sources},
        )

    def __str__(self) -> str:
        figures = f"{format_time(self.latency)}, {format_bandwidth(self.bandwidth)}"
        return f"{self.name} ({figures})" if self.name else f"a link of {figures}"

    def __repr__(self) -> str:
        return f"<Link: {self}>"
