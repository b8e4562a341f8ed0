"""Finds the line to blame: where a mistake shows is often not where it was made.

It tries small changes to the user's own functions, and blames the line whose change makes them right.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import takewhile
from types import FunctionType
from weakref import WeakKeyDictionary

from collviz.basics.errors import InputError, Unsupported
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.cases import Case, in_case, other_roots, own_root, rank_counts, short_lengths
from collviz.schedule.diagnose import diagnose, is_right
from collviz.schedule.edits import Edit, edits
from collviz.schedule.problem import Problem
from collviz.schedule.record import cpu_seconds, record, recorded_from
from collviz.schedule.schedule import Schedule
from collviz.schedule.source import Site
from collviz.schedule.twins import Twins, Uncopyable
from collviz.schedule.watchdog import Watchdog

CPU_SECONDS = 1.5
_SMALL_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8)
_POWERS_OF_TWO = {2, 4, 8}
# A function and its new text.
_Change = tuple[FunctionType, str]

_known: WeakKeyDictionary[Schedule, tuple[Problem, ...]] = WeakKeyDictionary()


def explain(
    schedule: Schedule,
    algorithm: Algorithm | None = None,
    counts: Sequence[int] = (),
    length: int | None = None,
) -> tuple[Problem, ...]:
    """As `diagnose`, but if changing one line cures the algorithm, that line is marked and the change advised.

    The cure must also hold for the small ones among `counts`, at `length` or else at every short length, and
    for every root that `algorithm` leaves open.
    """
    if schedule not in _known:
        problems, algorithm = diagnose(schedule), algorithm or recorded_from.get(schedule)
        if problems and algorithm and not _on_purpose(problems[0]):
            with suppress(Uncopyable), closing(Watchdog()) as watchdog:
                search = _Search(algorithm, length, watchdog)
                cure = search.cure(Case(schedule.ranks, schedule.length, schedule.root), problems[0], counts)
                problems = (cure,) if cure else problems
        _known[schedule] = problems
    return _known[schedule]


def _on_purpose(problem: Problem) -> bool:
    """Steering round the user's own alarm is no cure."""
    return bool(problem.site and re.match(r"(.*: )?(raise|assert)\b", problem.site.code))


class _Search:
    def __init__(self, algorithm: Algorithm, length: int | None, watchdog: Watchdog) -> None:
        self._algorithm, self._length, self._watchdog = algorithm, length, watchdog
        self._twins = Twins(algorithm)
        self._start = cpu_seconds()

    def cure(self, failing: Case, problem: Problem, counts: Sequence[int]) -> Problem | None:
        if not self._twins.sources or not (probe := self._small_failure(failing)):
            return None
        asked = {p for p in counts if p in _SMALL_COUNTS} | {failing.ranks}
        best, most = None, 0
        for function, edit in takewhile(lambda _: self._spent < 1, self._likeliest_first(problem)):
            change = (function, edit.text)
            if not self._outcome(change, probe):
                continue
            # With two ranks, left is right, and much is a cure by accident. Four tell them apart quickly.
            if 4 in asked and not self._works(change, 4):
                continue
            cured = {p for p in _SMALL_COUNTS if self._works(change, p)}
            cured |= {failing.ranks}.difference(_SMALL_COUNTS)
            # A butterfly with a slip is worth mending, although it is for powers of two alone.
            general = cured >= _POWERS_OF_TWO
            enough = (cured >= asked and cured != {1}) or (general and failing.ranks in _POWERS_OF_TWO)
            if enough and len(cured) > most and self._outcome(change, failing):
                site = Site(self._twins.sources[function], edit.line)
                best, most = self._advised(problem, site, edit, cured), len(cured)
                if general and cured >= asked:
                    break
        return best

    @property
    def _spent(self) -> float:
        """The share of the time allowed that has gone."""
        return (cpu_seconds() - self._start) / CPU_SECONDS

    def _advised(self, problem: Problem, site: Site, edit: Edit, cured: set[int]) -> Problem:
        one_length = self._length is not None and not self._algorithm.collective.is_barrier
        scope = rank_counts(cured) + " at this length" * one_length
        hint = f"{edit.advice} The checker tried this change, and it works for {scope}."
        if problem.site and problem.site != site and problem.kind != "lost":
            shows = f"line {problem.site.line}" + f" of {problem.site.source.name}" * (
                problem.site.source != site.source
            )
            hint = f"This shows on {shows}, but the cure is on line {site.line}. {hint}"
        return replace(problem, site=site, hint=hint)

    def _likeliest_first(self, problem: Problem) -> list[tuple[FunctionType, Edit]]:
        found = {
            (function, edit.text): (edit.growth, Site(source, edit.line) != problem.site, edit)
            for function, source in self._twins.sources.items()
            for edit in takewhile(
                lambda _: self._spent < 0.5, edits("\n".join(source.lines), source.first_line)
            )
        }
        return [(key[0], found[key][2]) for key in sorted(found, key=lambda key: found[key][:2])]

    def _small_failure(self, failing: Case) -> Case | None:
        """A quick case on which to try changes. None if the copy is right, as when its file has been edited."""
        smaller = sorted(_POWERS_OF_TWO) if failing.ranks.bit_count() == 1 else _SMALL_COUNTS
        cases = [
            Case(p, p, failing.root)
            for p in smaller
            if failing.root < p and failing.ranks not in _SMALL_COUNTS
        ]
        return next((case for case in [*cases, failing] if self._outcome(None, case) is False), None)

    def _works(self, change: _Change, ranks: int) -> bool:
        algorithm = self._algorithm
        lengths = short_lengths(algorithm, ranks) if self._length is None else [self._length]
        cases = [Case(ranks, length, own_root(algorithm)) for length in lengths]
        cases += [Case(ranks, lengths[-1], root) for root in other_roots(algorithm, ranks)]
        proved = False
        for case in cases:
            if (outcome := self._outcome(change, case)) is False:
                return False
            proved = proved or bool(outcome)
        return proved

    def _outcome(self, change: _Change | None, case: Case) -> bool | None:
        """Whether the changed algorithm is right in this case; None if it refuses."""
        try:
            twin = in_case(self._twins.twin(case.ranks, *change or ()), case)
            return is_right(record(twin, case.ranks, case.length, shared=self._watchdog))
        except Unsupported:
            return None
        except (InputError, SyntaxError):
            return False
