"""The formats in which a message can travel with fewer bytes, at the price of rounding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import dtype_name

_SCALE_BYTES = 4


@dataclass(frozen=True)
class Wire:
    """Each element takes `width` bytes. With a `block`, that many elements share a float32 scale."""

    name: str
    width: int
    # The most that one rounding changes an element, as a share of the largest in its block.
    error: float
    block: int = 0

    def bytes(self, elements: Any) -> Any:
        """What a message of this many elements takes, scales included. Arrays work too."""
        return elements * self.width + (-(-elements // self.block) * _SCALE_BYTES if self.block else 0)


# By their numbers in `Ops.wire`, where 0 stands for an exact message.
WIRES = {1: Wire("bfloat16", 2, 2**-8), 2: Wire("int8", 1, 1 / 254, block=128)}
_NUMBERS = {wire.name: number for number, wire in WIRES.items()}


def wire_number(name: str | None) -> int:
    if name is None:
        return 0
    if not isinstance(name, str) or name not in _NUMBERS:
        raise unknown_name("wire format", name, _NUMBERS)
    return _NUMBERS[name]


def require_roundable(algorithm: str, dtype: Any) -> None:
    """Integers are counted exactly or not at all, so a lossy algorithm refuses them."""
    if "int" in (name := dtype_name(dtype)):
        raise InputError(f"{algorithm} rounds its messages, which needs floats, not {name}.")


def wire_named(name: str) -> Wire:
    return WIRES[wire_number(name)]
