"""Where the films' scripts are, and loading one."""

from __future__ import annotations

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.wording import join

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
    "nccl": "What NCCL really does: channels, trees, NVLS and protocols",
    "sharding": "Sharding and pipelines",
    "experts": "Experts and all-to-all",
}


def film_named(name: str) -> str:
    """From a name, or a number from 1."""
    numbered = {str(number): film for number, film in enumerate(FILMS, 1)}
    if (film := numbered.get(name, name.lower())) not in FILMS:
        raise unknown_name("film", name, FILMS)
    return film


def load_film(name: str) -> type[Film]:
    """This needs manim."""
    path = str(SOURCE / f"{name}.py")
    return film_in(runpy.run_path(path), path)


def film_in(names: Mapping[str, Any], file: str, wanted: str = "") -> type[Film]:
    """The Film that a script defines, given the script's global names. If it has several, the one `wanted`."""
    from collviz.views.film.scene import Film

    films = {
        name: value
        for name, value in names.items()
        if isinstance(value, type) and issubclass(value, Film) and value.narrate is not Film.narrate
        if value.__module__ == names["__name__"]
    }
    if not films:
        raise InputError(f"{file} defines no film: a subclass of collviz.film.Film, with a method `narrate`.")
    if wanted and wanted not in films:
        raise InputError(f"{file}: {unknown_name('film', wanted, films)}")
    if len(films) > 1 and not wanted:
        raise InputError(f"{file} defines {join(list(films))}. Choose one, as in {file}:{next(iter(films))}.")
    return films[wanted or next(iter(films))]
