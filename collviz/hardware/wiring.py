"""The names of a fabric's shapes: "leaf-spine", "rails", "ring", "torus-2d", "torus-3d" and "torus-4x4"."""

from __future__ import annotations

import re

from collviz.basics.errors import InputError, unknown_name

LEAF_SPINE, RAILS = "leaf-spine", "rails"
# Tori that take their size from the number of nodes, and their dimensions.
_ELASTIC = {"ring": 1, "torus-2d": 2, "torus-3d": 3}
_OTHER_NAMES = {"torus": "torus-2d", "rail-optimised": RAILS, "rail-optimized": RAILS}
_SIDES = re.compile(r"(?:torus|ring)?[-:]*(\d{1,7}(?:x\d{1,7})*)(?:-torus)?")


def wiring_named(given: object) -> str:
    """The usual spelling: "4 × 4 torus" becomes "torus-4x4"."""
    name = re.sub(r"(?<=\d)\s*[x×]\s*", "x", str(given).strip().lower())
    name = re.sub(r"[\s_]+", "-", _OTHER_NAMES.get(name, name))
    if name in (LEAF_SPINE, RAILS, *_ELASTIC):
        return name
    if not (match := _SIDES.fullmatch(name)):
        raise unknown_name("topology", given, [LEAF_SPINE, RAILS, *_ELASTIC, "torus-4x4", "torus-4x4x4"])
    sides = [int(side) for side in match[1].split("x")]
    if len(sides) > 3 or min(sides) < 2:
        raise InputError(f"A torus has one to three sides, each of at least 2 nodes, unlike {given!r}.")
    return f"torus-{'x'.join(map(str, sides))}"


def stated_sides(name: str) -> tuple[int, ...]:
    """(4, 4) for "torus-4x4", and nothing for a name that states no size."""
    match = _SIDES.fullmatch(name)
    return tuple(map(int, match[1].split("x"))) if match else ()


def torus_sides(name: str, nodes: int) -> tuple[int, ...]:
    """As stated, or else as nearly equal as these nodes allow, the longest first."""
    return stated_sides(name) or tuple(side for side in _evenest(nodes, _ELASTIC[name]) if side > 1) or (1,)


def torus_title(name: str, nodes: int | None) -> str:
    """'ring', '4 × 4 torus', or without a size '2D torus'."""
    sides = torus_sides(name, nodes) if nodes else stated_sides(name)
    if len(sides) == 1 or name == "ring":
        return "ring"
    return f"{' × '.join(map(str, sides)) or f'{_ELASTIC[name]}D'} torus"


def _evenest(nodes: int, dimensions: int) -> list[int]:
    if dimensions == 1:
        return [nodes]
    shortest = (side for side in range(1, round(nodes ** (1 / dimensions)) + 1) if nodes % side == 0)
    return min(
        (sorted([*_evenest(nodes // side, dimensions - 1), side], reverse=True) for side in shortest), key=sum
    )
