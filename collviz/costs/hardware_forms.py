"""Closed forms with no Schedule behind them: what libraries and switches do with the hardware."""

from __future__ import annotations

from collections.abc import Callable

from collviz.basics.errors import Unsupported
from collviz.costs.traffic import Form, Round, Shape
from collviz.hardware.cluster import Cluster
from collviz.hardware.link import Link

# Graham and others (ISC 2020) measured this share of the link with SHARP on InfiniBand HDR.
_SHARP_SHARE = 0.95
# NCCL's tuning model for NVLS on Hopper (src/graph/tuning.cc, 2.30).
_NVLS_SHARE = 0.85


def _multi_ring(*phases: bool) -> Callable[[Shape], Form]:
    """One ring for each NIC, like NCCL's channels: each carries its part, and leaves a node by its own NIC."""

    def form(s: Shape) -> Form:
        rings, share = s.ports if s.nodes > 1 else 1, 1 / s.ranks
        # With a NIC for every rank, each rank is the way out for one of the rings.
        inside = share * (1 - 1 / rings if rings == s.width and s.nodes > 1 else 1)
        fabric = share / rings * s.fabric_load(1, rings)
        rounds = [Round(inside, fabric, share * reduce, rings, s.ranks - 1) for reduce in phases]
        return Form.of([rounds], exact=False)

    return form


def _sharp(s: Shape) -> Form:
    """Each rank streams its share up to the switches while the sum streams back. Rings do the rest."""
    if s.nodes == 1:
        raise Unsupported(
            "allreduce/sharp adds in the switches between nodes. In one node or NVLink domain, use allreduce/nvls."
        )
    share = 1 / s.width
    local = Round(share, 0.0, repeat=s.width - 1)
    switched = Round(0.0, share * s.fabric_load(s.width, 0) / _SHARP_SHARE)
    return Form.of([[local._replace(reduced=share), switched, local]], exact=False)


def _nvls(s: Shape) -> Form:
    """The switch reads the vector from every rank and adds, then copies each finished chunk to all."""
    if s.nodes > 1:
        raise Unsupported(
            "allreduce/nvls adds in the switch inside one node or NVLink domain. Beyond it, use allreduce/sharp."
        )
    return Form.of([[Round(share / _NVLS_SHARE, 0.0) for share in (1, 1 / s.ranks)]], exact=False)


HARDWARE_FORMS: dict[str, Callable[[Shape], Form]] = {
    "allreduce/multi_ring": _multi_ring(True, False),
    "reduce_scatter/multi_ring": _multi_ring(True),
    "allgather/multi_ring": _multi_ring(False),
    "allreduce/sharp": _sharp,
    "allreduce/nvls": _nvls,
}
IN_SWITCH: dict[str, Callable[[Cluster], Link]] = {
    "allreduce/sharp": lambda cluster: cluster.fabric,
    "allreduce/nvls": lambda cluster: cluster.inside,
}


def require_hardware(name: str, cluster: Cluster) -> None:
    """A link of no particular kind is a thought experiment, and may do anything."""
    if name in IN_SWITCH and (link := IN_SWITCH[name](cluster)).kind and not link.in_switch:
        raise Unsupported(
            f"{name} needs switches that can add, which {link.name or link} lacks. InfiniBand has them, and "
            "NVLink from its fourth generation; a Link of your own takes in_switch=True."
        )
