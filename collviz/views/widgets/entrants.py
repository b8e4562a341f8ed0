"""The algorithms that a widget compares, built in or a learner's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import dropwhile

import numpy as np

from collviz.algorithms.checking import check
from collviz.algorithms.judging import is_built_in, judge_each, lengths_of
from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.algorithms.patterns import is_power_of_two
from collviz.basics.errors import InputError, Unsupported
from collviz.basics.report import Report
from collviz.basics.wording import join
from collviz.costs.libraries.choosing import library_for
from collviz.costs.libraries.textbook import collective_of, is_closed_form_only, recorded_lengths
from collviz.hardware.cluster import Cluster
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import Collective
from collviz.schedule.problem import AlgorithmError, Problem
from collviz.schedule.record import TooLarge, record
from collviz.simulator.simulation import on_cluster
from collviz.views.card import card

MAX_ENTRANTS = 24
# Short enough for a picture. Its caption says the rest.
DOUBTFUL = "⚠ See the warning"
NOT_NCCL = "Textbook times: NCCL's differ"
_LABEL_LENGTH = 24
_MOST_RANKS_PROVED = 12
_MOST_RANKS_AT_EVERY_SIZE = 8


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


def warnings_card(warnings: Sequence[str], *, bad: bool) -> str:
    """What leads a caption, if anything does."""
    return card(Report("", warnings=warnings, tone="bad" if bad else "plain")) if warnings else ""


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
    """An algorithm in a contest. It has no time where it is undefined, wrong, or too large to record.

    A mistake at any size puts it out for that number of ranks.
    """

    def __init__(self, label: str, algorithm: AlgorithmLike) -> None:
        self.label, self._algorithm = label, algorithm
        self._library, self._collective = library_for(algorithm), collective_of(algorithm).name
        found = None if is_closed_form_only(algorithm) else get_algorithm(algorithm)
        self._in_node_only = bool(found and found.about and found.about.peer_memory)
        self.is_own = found is not None and not is_built_in(found)
        self._too_large_from = self._unchecked_from = np.inf
        # The fewest ranks on which it is wrong, and why: among powers of two (True), and among other counts.
        self._wrong_from: dict[bool, tuple[int, Problem]] = {}
        self._accepted: dict[tuple[int, bytes], np.ndarray] = {}
        self.took_part = False

    def seconds(self, cluster: Cluster, ranks: int, sizes: np.ndarray) -> np.ndarray:
        """Infinite where it has no time. The sizes rise."""
        kind = is_power_of_two(ranks)
        limit = min(self._too_large_from, self._wrong_from.get(kind, [np.inf])[0])
        try:
            if ranks < limit and (not self._in_node_only or cluster.domains_for(ranks) == 1):
                seconds = self._library.seconds(self._collective, sizes, cluster, ranks)
                if self.is_own:
                    seconds = np.where(self._accepts(cluster, ranks, sizes), seconds, np.inf)
                self.took_part = True
                return np.asarray(seconds)
        except TooLarge:
            self._too_large_from = ranks
        except AlgorithmError as error:
            self._wrong_from[kind] = ranks, error.problem
        except Unsupported:
            pass
        return np.full(len(sizes), np.inf)

    def _accepts(self, cluster: Cluster, ranks: int, sizes: np.ndarray) -> np.ndarray:
        """The sizes that it does not refuse. Raises if it is wrong: leaving out messages must not win."""
        key = ranks, sizes.tobytes()
        if key not in self._accepted:
            algorithm = on_cluster(get_algorithm(self._algorithm), cluster)
            lengths = lengths_of(algorithm, ranks, sizes)
            accepted = list(dropwhile(lambda length: _refuses(algorithm, ranks, length), lengths))
            # The longest vector for each of its methods.
            longest = dict(zip(recorded_lengths(algorithm, ranks, sizes), lengths, strict=True)).values()
            tried = accepted if ranks <= _MOST_RANKS_AT_EVERY_SIZE else set(longest) & set(accepted)
            judgements = judge_each(algorithm, ranks, tried)
            problems = [each.problem for each in judgements.values() if each.problem]
            if ranks <= _MOST_RANKS_PROVED:
                problems += check(algorithm, ranks).problems
            for problem in problems:
                if problem.kind != "unsupported":
                    raise AlgorithmError(problem)
            if any(each.too_large for each in judgements.values()):
                self._unchecked_from = min(self._unchecked_from, ranks)
            right = set(accepted) - {length for length, each in judgements.items() if each.problem}
            self._accepted[key] = np.array([length in right for length in lengths])
        return self._accepted[key]

    @property
    def warning(self) -> str:
        """Where it is wrong, if anywhere."""
        if not self._wrong_from:
            return ""
        cases = [f"{ranks:,} ranks" for ranks, _ in self._wrong_from.values()]
        kinds = ["powers of two" if kind else "other counts" for kind in self._wrong_from]
        titles = dict.fromkeys(problem.title.lower() for _, problem in self._wrong_from.values())
        return (
            f"{self.label} is wrong on {' and on '.join(cases)} ({'; '.join(titles)}), so it is left out for "
            f"{join(kinds)} from there on."
        )

    @property
    def notes(self) -> list[str]:
        """How far it was checked, and where else it is missing."""
        notes = []
        if self.is_own and self.took_part:
            beyond = f", and not from {self._unchecked_from:,} ranks on" * (self._unchecked_from < np.inf)
            notes.append(
                f"Above {_MOST_RANKS_AT_EVERY_SIZE} ranks, {self.label} was checked at only some sizes{beyond}."
            )
        if self._too_large_from < np.inf:
            notes.append(f"{self.label} is too large to record from {self._too_large_from:,} ranks on.")
        return notes


def _refuses(algorithm: Algorithm, ranks: int, length: int) -> bool:
    """With no verbs allowed, the recording ends after the first rank."""
    try:
        with suppress(TooLarge):
            record(algorithm, ranks, length, max_verbs=0)
    except Unsupported:
        return True
    return False
