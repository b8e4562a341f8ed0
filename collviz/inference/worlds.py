"""What the decoder and the strategy measurements both ask of a World and of a dtype."""

from __future__ import annotations

from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.units import dtype_name
from collviz.runtime.world.world import World


def require_world(world: Any) -> World:
    if not isinstance(world, World):
        raise InputError(f"Expected a World, such as cv.World(4, distributed=True), not {world!r}.")
    return world


def kind_of(world: World) -> str:
    return "emulated" if world._emulation else "measured"


def float_dtype(dtype: Any) -> str:
    if "float" not in (name := dtype_name(dtype)):
        raise InputError(f"Activations are float16, bfloat16, float32 or float64, not {name}.")
    return name
