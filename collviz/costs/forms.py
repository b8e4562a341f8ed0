"""A closed form for each built-in algorithm, on any cluster. Tests hold each against the simulator."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from collviz.algorithms.allreduce.swing import require_sides
from collviz.algorithms.patterns import doubling_distances, is_power_of_two
from collviz.basics.errors import Unsupported
from collviz.basics.units import whole_number
from collviz.costs.traffic import Form, Round, Shape

Rounds = list[Round]
FORMS: dict[str, Callable[..., Form]] = {}


def _form(
    name: str, exact: Callable[[Shape], bool]
) -> Callable[[Callable[..., Rounds]], Callable[..., Rounds]]:
    """Register a function that lists an algorithm's rounds, and say where they equal the simulator."""

    def register(rounds: Callable[..., Rounds]) -> Callable[..., Rounds]:
        FORMS[name] = lambda s, **options: Form.of([rounds(s, **options)], exact=exact(s))
        return rounds

    return register


def _flat(s: Shape) -> bool:
    return s.is_flat


def _unhashed(s: Shape) -> bool:
    return not s.hashed


def _regular(s: Shape) -> bool:
    """Flat, or powers of two throughout, so that all ranks keep in step."""
    counts = s.ranks, s.width, s.nics, s.leaf_nodes
    return s.is_flat or (not s.hashed and all(map(is_power_of_two, counts)))


def _core(s: Shape) -> int:
    """The largest power of two of ranks."""
    return 1 << s.ranks.bit_length() - 1


def _require_power_of_two(s: Shape, name: str) -> None:
    if not is_power_of_two(s.ranks):
        raise Unsupported(f"{name} needs a power of two of ranks, not {s.ranks:,}.")


def _halve_and_double(s: Shape, root: int = 0) -> Rounds:
    distances = doubling_distances(_core(s))
    return [
        s.folded_swap(d, 0.5 / d, reduce=reduce, root=root) for reduce in (True, False) for d in distances
    ]


def _fold_by_halves(s: Shape) -> Rounds:
    return [s.swap(1, 0.5, reduce=True), s.swap(1, 0.5, one_in=2)] * (s.ranks > _core(s))


def _whole_to_neighbour(s: Shape, *, reduce: bool = False) -> Rounds:
    return [s.swap(1, 1, reduce=reduce, one_in=2)] * (s.ranks > _core(s))


def _binomial(s: Shape, ranks: int, *, reduce: bool, root: int = 0) -> Rounds:
    return [s.swap(d, 1, reduce=reduce, one_in=2 * d, offset=root) for d in doubling_distances(ranks)]


def _around(s: Shape, share: float, *, reduce: bool) -> Rounds:
    return [s.shift(1, share, reduce=reduce, repeat=s.ranks - 1)]


def _each_offset(s: Shape, *, reduce: bool) -> Rounds:
    """A shift by 1, 2, ..., p − 1. Beyond a node or a leaf, all offsets load the links alike."""
    p = s.ranks
    near = 1 if s.nodes == 1 else min(s.leaf_width if s.spines else s.width, (p + 1) // 2)
    rounds = [s.shift(d, 1 / p, reduce=reduce, repeat=2) for d in range(1, near)]
    return [*rounds, s.shift(near, 1 / p, reduce=reduce, repeat=p + 1 - 2 * near)]


@_form("allgather/ring", _unhashed)
def _ring_allgather(s: Shape) -> Rounds:
    return _around(s, 1 / s.ranks, reduce=False)


@_form("reduce_scatter/ring", _unhashed)
def _ring_reduce_scatter(s: Shape) -> Rounds:
    return _around(s, 1 / s.ranks, reduce=True)


@_form("allreduce/ring", _unhashed)
def _ring_allreduce(s: Shape) -> Rounds:
    return _ring_reduce_scatter(s) + _ring_allgather(s)


@_form("allreduce/parameter_server", _flat)
def _parameter_server(s: Shape) -> Rounds:
    p = s.ranks
    fabric = max(s.fabric_load(1, 0) * (p - s.width), s.uplink_load(1 if s.hashed else p - s.leaf_width))
    return [Round(s.width - 1, fabric, reduced, posts=p - 1) for reduced in (p - 1, 0)]


@_form("allreduce/recursive_doubling", _regular)
def _recursive_doubling(s: Shape) -> Rounds:
    swaps = [s.folded_swap(d, 1, reduce=True) for d in doubling_distances(_core(s))]
    return _whole_to_neighbour(s, reduce=True) + swaps + _whole_to_neighbour(s)


@_form("allreduce/rabenseifner", _regular)
def _rabenseifner(s: Shape) -> Rounds:
    return _fold_by_halves(s) + _halve_and_double(s) + _whole_to_neighbour(s)


def _binary_blocks(s: Shape) -> Form:
    """Any block may be the last to reach the largest, and any may be the last to finish."""
    blocks = [size for size in reversed(doubling_distances(s.ranks + 1)) if s.ranks & size]

    def climb(large: int, small: int, reduce: bool) -> Round:
        first = s.ranks - s.ranks % (2 * large)
        local = first // s.width == (first + large + small - 1) // s.width
        fabric = 0 if local else s.fabric_load(min(small, s.width), min(small, s.leaf_width))
        return Round(local / small, fabric / small, reduce / large, posts=large // small)

    def paths(reduce: bool) -> list[Rounds]:
        climbs = [climb(large, small, reduce) for large, small in pairwise(blocks)]
        return [
            [s.swap(d, 0.5 / d, reduce=reduce) for d in doubling_distances(size)] + climbs[: index + 1]
            for index, size in enumerate(blocks)
        ]

    return Form.of(paths(True), paths(False), exact=len(blocks) == 1 and _regular(s))


FORMS["allreduce/binary_blocks"] = _binary_blocks


@_form("allreduce/tree", _regular)
def _tree(s: Shape) -> Rounds:
    return _binomial(s, s.ranks, reduce=True) + _binomial(s, s.ranks, reduce=False)


@_form("allreduce/double_binary_tree", lambda s: False)
def double_binary_tree(s: Shape, *, segments: int) -> Rounds:
    """Tick by tick, the segments at the busiest depth. The upper depths join nodes, the lower are inside."""
    segments, height = whole_number(segments, "segments"), (s.ranks - 1).bit_length()
    # Nothing changes between the filling and the draining of the pipeline, so those ticks are one round.
    kept = min(segments, 2 * height + 2)
    tick, depth = np.arange(kept + 2 * height - 1)[:, None], np.arange(height + 1)

    def moving(first: Any) -> np.ndarray:
        return ((first <= tick) & (tick < first + kept)).astype(int)

    children, has_parent = np.where(depth == 0, 1, 2) * (depth < height), depth > 0
    rising = children * moving(height - depth - 1)
    # An inner rank of one tree is a leaf of the other.
    sent = has_parent * moving(height - depth) + children * moving(height + depth) + moving(0)
    received = rising + has_parent * moving(height + depth - 1) + moving(2 * height - 1)
    load, upper = np.maximum(sent, received), (s.nodes - 1).bit_length()
    crossing = (load - np.maximum(moving(0), moving(2 * height - 1)) * (s.width > 1))[:, : upper + 1]
    per_segment = s.fabric_load(2, 2) if s.ports == 1 else s.fabric_load(1, 2)
    share = 0.5 / segments
    return [
        Round(
            share * load[t, upper:].max() * (s.width > 1),
            share * crossing[t].max() * per_segment,
            share * rising[t].max(),
            posts=load[t].max(),
            repeat=1 + (segments - kept) * (t == 2 * height),
        )
        for t in range(len(tick))
    ]


def _across_groups(s: Shape, width: int, share: float, senders: int) -> Rounds:
    """A ring allreduce of `share` of the vector between groups of `width` ranks, by `senders` in each."""
    groups = -(-s.ranks // width)
    fabric = s.fabric_load(min(senders, s.width), min(senders, s.leaf_width)) * share / groups
    ring = Round(share / groups * (width < s.width), fabric, repeat=groups - 1)
    return [ring._replace(reduced=share / groups), ring]


def _group_width(s: Shape, ranks_per_node: int) -> int:
    return min(whole_number(ranks_per_node, "ranks_per_node"), s.ranks)


def _hierarchical(s: Shape, *, ranks_per_node: int) -> Form:
    width = _group_width(s, ranks_per_node)
    local = _binomial(s, width, reduce=True) + _binomial(s, width, reduce=False)
    if width == s.width:
        local = [r._replace(inside=1.0, fabric=0.0) for r in local]
    exact = s.ranks % width == 0 and (s.is_flat or (width == s.width and not s.hashed))
    return Form.of([local + _across_groups(s, width, 1, 1)], exact=exact)


def _torus(s: Shape, *, ranks_per_node: int) -> Form:
    width = _group_width(s, ranks_per_node)
    if s.ranks % width:
        raise Unsupported(
            f"allreduce/torus needs equal nodes, but {s.ranks:,} ranks do not divide into nodes of {width}."
        )
    local = s.shift(1, 1 / width, repeat=width - 1)
    local = local._replace(fabric=0.0) if s.width % width == 0 else local
    rounds = [local._replace(reduced=1 / width), *_across_groups(s, width, 1 / width, width), local]
    even = width == s.width and width % s.ports == 0 and not s.hashed
    return Form.of([rounds], exact=s.is_flat or even)


FORMS["allreduce/hierarchical"], FORMS["allreduce/torus"] = _hierarchical, _torus


@_form("allreduce/bidirectional_ring", _flat)
def _bidirectional_ring(s: Shape) -> Rounds:
    """Half of each chunk goes each way, so two flows leave a node."""
    share = 1 / s.ranks
    fabric = max(s.fabric_load(1, 0) * (1 + (s.ports == 1)), s.uplink_load(2))
    lap = Round(share * (s.width > 1), share / 2 * fabric, posts=2, repeat=s.ranks - 1)
    return [lap._replace(reduced=share), lap]


@_form("allreduce/swing", _flat)
def _swing(s: Shape, *, sides: object) -> Rounds:
    """Rabenseifner's messages, between partners 1, 1, 3, 5, 11, ... apart."""
    require_sides(sides, s.ranks)

    def swing(step: int, reduce: bool) -> Round:
        """Even ranks go one way and odd ranks the other, so half of those near each end of a node leave it."""
        reach, share = (1 - (-2) ** (step + 1)) // 3, 0.5 / 2**step
        from_node, from_leaf = (
            min(abs(reach) + (1 if reach < 0 or width % 2 else -1), width)
            for width in (s.width, s.leaf_width)
        )
        on_nic = from_node if s.ports == 1 or from_node == s.width else -(-from_node // s.ports)
        return Round(share * (from_node < s.width), share * s.fabric_load(on_nic, from_leaf), share * reduce)

    swings = [swing(step, reduce) for reduce in (True, False) for step in range(_core(s).bit_length() - 1)]
    return _fold_by_halves(s) + swings + _whole_to_neighbour(s)


@_form("allreduce/one_shot", _flat)
def _one_shot(s: Shape) -> Rounds:
    return [s.everyone(1, reduce=True)]


@_form("allreduce/two_shot", _flat)
def _two_shot(s: Shape) -> Rounds:
    return [s.everyone(1 / s.ranks, reduce=True), s.everyone(1 / s.ranks)]


@_form("allgather/recursive_doubling", _regular)
def _doubling_allgather(s: Shape) -> Rounds:
    _require_power_of_two(s, "allgather/recursive_doubling")
    return [s.swap(d, d / s.ranks) for d in doubling_distances(s.ranks)]


@_form("allgather/bruck", _flat)
def _bruck_allgather(s: Shape) -> Rounds:
    return [s.shift(d, min(d, s.ranks - d) / s.ranks) for d in doubling_distances(s.ranks)]


def _pat(s: Shape, most_blocks: int | None, *, reduce: bool) -> Rounds:
    p, rounds = s.ranks, []
    for d in doubling_distances(p):
        most = p if most_blocks is None else whole_number(most_blocks, "most_blocks")
        full, rest = divmod(len(range(0, p - d, 2 * d)), most)
        rounds += [s.shift(d, most / p, reduce=reduce, repeat=full)] * bool(full)
        rounds += [s.shift(d, rest / p, reduce=reduce)] * bool(rest)
    return rounds


_form("allgather/pat", _flat)(partial(_pat, reduce=False))
_form("reduce_scatter/pat", _flat)(partial(_pat, reduce=True))


@_form("reduce_scatter/recursive_halving", lambda s: is_power_of_two(s.ranks) and _regular(s))
def _recursive_halving(s: Shape) -> Rounds:
    p, q = s.ranks, _core(s)
    # The first members answer for two blocks each, so their side is the larger.
    halve = [s.folded_swap(d, (d + min(d, p - q)) / p, reduce=True) for d in doubling_distances(q)]
    return _whole_to_neighbour(s, reduce=True) + halve + [s.swap(1, 1 / p, one_in=2)] * (p > q)


@_form("reduce_scatter/recursive_doubling", _regular)
def _doubling_reduce_scatter(s: Shape) -> Rounds:
    _require_power_of_two(s, "reduce_scatter/recursive_doubling")
    return [s.swap(d, 1 - d / s.ranks, reduce=True) for d in doubling_distances(s.ranks)]


@_form("reduce_scatter/pairwise", _flat)
def _pairwise_reduce_scatter(s: Shape) -> Rounds:
    return _each_offset(s, reduce=True)


def _rooted(name: str, exact: Callable[[Shape], bool], rounds: Callable[..., Rounds]) -> None:
    def form(s: Shape, *, root: int, **options: Any) -> Form:
        root = whole_number(root, "root", least=0, most=s.ranks - 1)
        return Form.of([rounds(s, root, **options)], exact=exact(s) and (root == 0 or s.is_flat))

    FORMS[name] = form


def _scatter(s: Shape, root: int) -> Rounds:
    p = s.ranks
    return [s.swap(d, min(d, p - d) / p, one_in=2 * d, offset=root) for d in doubling_distances(p)]


def _pipelined_chain(s: Shape, root: int, *, segments: int) -> Rounds:
    """The first segment crosses every hop, and the others follow it at the pace of the slowest."""
    hop, crossings = s.shift(1, 1 / whole_number(segments, "segments")), s.nodes - 1
    inside = hop._replace(fabric=0.0, repeat=s.ranks - 1 - crossings)
    return [inside, hop._replace(inside=0.0, repeat=crossings), hop._replace(repeat=segments - 1)]


def _rabenseifner_reduce(s: Shape, root: int) -> Rounds:
    return _fold_by_halves(s) + _halve_and_double(s, root)


_rooted("broadcast/binomial", _regular, lambda s, root: _binomial(s, s.ranks, reduce=False, root=root))
_rooted("broadcast/scatter_ring_allgather", _regular, lambda s, root: _scatter(s, root) + _ring_allgather(s))
_rooted("broadcast/pipelined_chain", _flat, _pipelined_chain)
_rooted("reduce/binomial", _regular, lambda s, root: _binomial(s, s.ranks, reduce=True, root=root))
_rooted("reduce/rabenseifner", _regular, _rabenseifner_reduce)
_rooted("scatter/binomial", _regular, _scatter)
_rooted("gather/binomial", _regular, _scatter)


@_form("barrier/dissemination", _flat)
def _dissemination(s: Shape) -> Rounds:
    return [s.shift(d, 1) for d in doubling_distances(s.ranks)]


@_form("alltoall/bruck", _flat)
def _bruck_alltoall(s: Shape) -> Rounds:
    p = s.ranks
    return [s.shift(d, (p // (2 * d) * d + max(p % (2 * d) - d, 0)) / p) for d in doubling_distances(p)]


@_form("alltoall/scattered", _flat)
def _scattered(s: Shape) -> Rounds:
    return [s.everyone(1 / s.ranks)]


@_form("alltoall/pairwise", _regular)
def _pairwise_alltoall(s: Shape) -> Rounds:
    if not is_power_of_two(s.ranks):
        return _each_offset(s, reduce=False)
    # Where r XOR i lies depends on the highest bit of i.
    return [s.swap(d, 1 / s.ranks)._replace(repeat=d) for d in doubling_distances(s.ranks)]
