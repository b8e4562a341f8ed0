"""Closed forms for what uses all of a node's NICs, or switches that add."""

from __future__ import annotations

import math
from collections.abc import Callable

from collviz.basics.errors import Unsupported
from collviz.basics.units import whole_number
from collviz.costs.forms import double_binary_tree
from collviz.costs.traffic import Form, Round, Shape
from collviz.hardware.cluster import Cluster

# Graham and others (ISC 2020) measured this share of the link with SHARP on InfiniBand HDR.
_SHARP_SHARE = 0.95
# NCCL's tuning model for NVLS on Hopper (src/graph/tuning.cc, 2.30).
_NVLS_SHARE = 0.85


def _used_nics(s: Shape, nics: int | None) -> int:
    return 1 if s.nodes == 1 else min(s.ports if nics is None else whole_number(nics, "nics"), s.width)


def _spread(s: Shape, parts: int, leaving_leaf: int = 1) -> float:
    """The busiest link's share of what leaves a node in so many parts. The last node may have few NICs in use."""
    last = s.ranks - (s.nodes - 1) * s.width
    sharing = math.ceil(parts / math.ceil(last * s.ports / s.width))
    return max(sharing * s.ports / s.nics, s.uplink_load(leaving_leaf * parts)) / parts * (s.nodes > 1)


def _multi_ring(*phases: bool) -> Callable[..., Form]:
    def form(s: Shape, *, nics: int | None = None) -> Form:
        rings, share = _used_nics(s, nics), 1 / s.ranks
        # With a NIC for every rank, each rank is the way out for one of the rings.
        inside = share * (1 - 1 / rings if rings == s.width and s.nodes > 1 else 1)
        rounds = [
            Round(inside, share * _spread(s, rings), share * adds, rings, s.ranks - 1) for adds in phases
        ]
        return Form.of([rounds], exact=s.is_flat)

    return form


def _between_nodes(s: Shape, segments: int, parts: int) -> list[Round]:
    """The ticks of a double binary tree on the nodes, for each of so many parts of the vector."""
    nodes = Shape(s.nodes, 1, 1, s.nodes, 1.0, 0, hashed=False)
    return [
        tick._replace(
            fabric=tick.fabric * _spread(s, parts, 1 + (s.nodes > 2 * s.leaf_nodes)),
            reduced=tick.reduced / parts,
        )
        for tick in double_binary_tree(nodes, segments=segments)
    ]


def _multi_tree(s: Shape, *, nics: int | None, segments: int) -> Form:
    """The chains fill, then the trees run with the chains at work, and then the chains drain."""
    segments, used, links = whole_number(segments, "segments"), _used_nics(s, nics), s.width - 1

    def chain(busy: int, repeat: float = 1) -> Round:
        """With so many of its links busy. A rank has another place in each NIC's chain."""
        chains = math.ceil(min(busy, segments) * used / s.width)
        return Round(chains / used / segments, 0.0, chains / used / segments, 2 * chains, repeat)

    filling = [chain(busy) for busy in range(1, min(links, segments) + 1)]
    filling += [chain(segments, links - segments)] * (links > segments)
    full = chain(links)
    # A short pipeline has left some of the chains before it comes back down them.
    ways = 2 - (1 - 1 / used) * min(s.width / segments, 1)
    trees = _between_nodes(s, segments, used) if s.nodes > 1 else [Round(0, 0, 0, 0, segments - 1)]
    both = [
        Round(full.inside * ways, fabric, reduced + full.reduced, posts + full.posts * ways, repeat)
        for _, fabric, reduced, posts, repeat in trees
    ]
    return Form.of([filling + both + [tick._replace(reduced=0.0) for tick in filling]], exact=False)


def _sharp(s: Shape) -> Form:
    """Each rank streams its share up to the switches while the sum streams back. Rings do the rest."""
    if s.nodes == 1:
        raise Unsupported(
            "allreduce/sharp adds in the switches between nodes. In one node or NVLink domain, use allreduce/nvls."
        )
    share = 1 / s.width
    local = Round(share, 0.0, repeat=s.width - 1)
    switched = Round(0.0, share * s.fabric_load(s.width, 0) / _SHARP_SHARE)
    return Form.of([[local._replace(reduced=share), switched, local]], exact=False, switch="fabric")


def _through_nvswitch(s: Shape) -> list[Round]:
    """The least that NCCL takes. Its switch reads every rank's whole vector, at only part of the link's rate."""
    return [Round(share / _NVLS_SHARE, 0.0) for share in (1, 1 / s.width)] * (s.width > 1)


def _nvls(s: Shape, *, segments: int) -> Form:
    """Adding alone, then adding and multicasting together, then multicasting alone."""
    if s.nodes > 1 and s.width > 1:
        raise Unsupported(
            "allreduce/nvls adds in the switch inside one node or NVLink domain. Beyond it, use allreduce/nvls_tree."
        )
    p, share = s.ranks, 1 / whole_number(segments, "segments")

    def tick(load: float, reduced: float, posts: int, repeat: int = 1) -> Round:
        return Round(load * (s.nodes == 1), load * s.fabric_load(1, s.leaf_width), reduced, posts, repeat)

    alone = share * (p - 1) / p
    ticks = [tick(alone, share / p, p - 1), tick(share, share / p, p, segments - 1), tick(alone, 0, p - 1)]
    return Form.of(
        [ticks, _through_nvswitch(s)],
        exact=s.is_flat and s.width == 1,
        switch="fabric" if s.nodes > 1 else "inside",
    )


def _nvls_tree(s: Shape, *, segments: int) -> Form:
    if s.ranks % s.width:
        raise Unsupported("allreduce/nvls_tree needs equal nodes. Use allreduce/multi_tree.")
    if s.nodes == 1:
        raise Unsupported(
            "allreduce/nvls_tree joins several nodes or NVLink domains. In one, use allreduce/nvls."
        )
    share, others = 1 / whole_number(segments, "segments") * (s.width > 1), s.width - 1
    both = [
        Round(share, fabric, reduced + share / s.width, posts + s.width * bool(others), repeat)
        for _, fabric, reduced, posts, repeat in _between_nodes(s, segments, s.width)
    ]
    ends = [Round(share * others / s.width, 0.0, posts=others, repeat=2)]
    return Form.of([both + ends, _through_nvswitch(s)], exact=False, switch="inside" * bool(others))


HARDWARE_FORMS: dict[str, Callable[..., Form]] = {
    "allreduce/multi_tree": _multi_tree,
    "allreduce/multi_ring": _multi_ring(True, False),
    "reduce_scatter/multi_ring": _multi_ring(True),
    "allgather/multi_ring": _multi_ring(False),
    "allreduce/sharp": _sharp,
    "allreduce/nvls": _nvls,
    "allreduce/nvls_tree": _nvls_tree,
}


def require_switch(name: str, form: Form, cluster: Cluster) -> None:
    """A link of no particular kind is a thought experiment, and may do anything."""
    if form.switch and (link := getattr(cluster, form.switch)).kind and not link.in_switch:
        raise Unsupported(
            f"{name} needs switches that can add, which {link.name or link} lacks. InfiniBand has them, and "
            "NVLink from its fourth generation; a Link of your own takes in_switch=True."
        )
