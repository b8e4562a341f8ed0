"""The algorithms that a widget compares, built in or a learner's."""

from __future__ import annotations

from collections.abc import Iterable

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.network.estimates import collective_of, is_closed_form_only
from collviz.schedule.collectives import Collective
from collviz.schedule.errors import InputError
from collviz.schedule.wording import join

MAX_ENTRANTS = 24
_LABEL_LENGTH = 24


def as_list(given: object) -> list:
    """One thing or several, as a list."""
    return list(given) if isinstance(given, list | tuple | set) else [given]


def shorten(label: str, length: int = _LABEL_LENGTH) -> str:
    return label if len(label) <= length else f"{label[: length - 1]}…"


def distinct(labels: Iterable[str]) -> list[str]:
    """The labels, with repeats numbered."""
    found: list[str] = []
    for label in labels:
        numbered = (label if n == 1 else f"{label} ({n})" for n in range(1, len(found) + 2))
        found.append(next(candidate for candidate in numbered if candidate not in found))
    return found


def entrants(algorithms: Iterable[AlgorithmLike]) -> tuple[Collective, dict[str, AlgorithmLike]]:
    """Their common collective, and each algorithm under a short label."""
    chosen = list(dict.fromkeys(algorithms))
    if not 1 <= len(chosen) <= MAX_ENTRANTS:
        raise InputError(f"Give from 1 to {MAX_ENTRANTS} algorithms, not {len(chosen)}.")
    collectives = {collective_of(algorithm) for algorithm in chosen}
    if len(collectives) > 1:
        names = join(sorted(collective.name for collective in collectives))
        raise InputError(f"Compare algorithms for one collective. These are for {names}.")
    return collectives.pop(), dict(zip(distinct(map(short_name, chosen)), chosen, strict=True))


def short_name(algorithm: AlgorithmLike) -> str:
    """'ring' for allreduce/ring."""
    if is_closed_form_only(algorithm):
        return str(algorithm).partition("/")[2].replace("auto", "") or "the fastest"
    found = get_algorithm(algorithm)
    return str(found).partition("/")[2] if found.about else str(found)
