"""The algorithms that a widget compares, built in or a learner's."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from collviz.algorithms.checking import check
from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.algorithms.patterns import is_power_of_two
from collviz.network.cluster import Cluster
from collviz.network.estimates import collective_of, is_closed_form_only, model
from collviz.network.simulation import on_cluster
from collviz.schedule.collectives import Collective
from collviz.schedule.errors import AlgorithmError, InputError, Unsupported
from collviz.schedule.record import TooLarge
from collviz.schedule.wording import join

MAX_ENTRANTS = 24
_LABEL_LENGTH = 24
_MOST_RANKS_PROVED = 12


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
    given = list(algorithms)
    chosen = [algorithm for index, algorithm in enumerate(given) if algorithm not in given[:index]]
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


class Entrant:
    """An algorithm in a contest. It has no time where it is undefined, wrong, or too large to record."""

    def __init__(self, label: str, algorithm: AlgorithmLike) -> None:
        self._label, self._algorithm = label, algorithm
        self._found = None if is_closed_form_only(algorithm) else get_algorithm(algorithm)
        self._too_large_from = np.inf
        # The fewest ranks on which it is wrong: among powers of two (True), and among other counts.
        self._wrong_from: dict[bool, int] = {}
        self._proved: set[int] = set()
        self.took_part = False

    def seconds(self, cluster: Cluster, ranks: int, sizes: np.ndarray) -> np.ndarray:
        """Infinite where it has no time."""
        kind = is_power_of_two(ranks)
        try:
            if ranks < min(self._too_large_from, self._wrong_from.get(kind, np.inf)) and self._applies(
                cluster, ranks
            ):
                seconds = model(self._algorithm, cluster, ranks, sizes)[0].sum(axis=0)
                self.took_part = True
                return np.asarray(seconds)
        except TooLarge:
            self._too_large_from = ranks
        except AlgorithmError:
            self._wrong_from[kind] = ranks
        except Unsupported:
            pass
        return np.full(len(sizes), np.inf)

    def _applies(self, cluster: Cluster, ranks: int) -> bool:
        found = self._found
        if found is None:
            return True
        if found.about:
            return not found.about.peer_memory or cluster.nodes_for(ranks) == 1
        # An algorithm that leaves out messages would otherwise win everywhere.
        if ranks <= _MOST_RANKS_PROVED and ranks not in self._proved:
            for problem in check(on_cluster(found, cluster), ranks).problems:
                raise Unsupported(problem.what) if problem.kind == "unsupported" else AlgorithmError(problem)
            self._proved.add(ranks)
        return True

    @property
    def notes(self) -> list[str]:
        """Why it is missing from part of the contest."""
        notes = [
            f"{self._label} is wrong on {ranks:,} ranks (cv.check says why), so it is left out for "
            f"{'powers of two' if kind else 'other counts'} from there on."
            for kind, ranks in self._wrong_from.items()
        ]
        if self._too_large_from < np.inf:
            notes.append(f"{self._label} is too large to record from {self._too_large_from:,} ranks on.")
        return notes
