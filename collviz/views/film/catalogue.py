"""Where the films' scripts are, and loading one."""

from __future__ import annotations

import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from collviz.basics.errors import unknown_name

if TYPE_CHECKING:
    from collviz.views.film.scene import Film

_IN_A_WHEEL = Path(__file__).parent / "animations"
SOURCE = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else Path(__file__).parents[3] / "animations"

# In the order of the course. Each is SOURCE/name.py.
FILMS = {
    "ring": "From parameter server to ring",
    "halving": "Halving and doubling, and the race against the ring",
    "buckets": "Buckets hide communication behind backward",
    "networks": "TCP, RoCE and InfiniBand, and why hierarchy helps",
    "inference": "One-shot, two-shot and user buffers",
}


def film_named(name: str) -> str:
    """From a name, or a number from 1."""
    numbered = {str(number): film for number, film in enumerate(FILMS, 1)}
    if (film := numbered.get(name, name.lower())) not in FILMS:
        raise unknown_name("film", name, FILMS)
    return film


def load_film(name: str) -> type[Film]:
    """This needs manim."""
    from collviz.views.film.scene import Film

    defined = runpy.run_path(str(SOURCE / f"{name}.py")).values()
    return next(value for value in defined if isinstance(value, type) and Film in value.__bases__)
