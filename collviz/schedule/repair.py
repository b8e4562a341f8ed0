"""Finds the line to blame: where a mistake shows is often not where it was made.

It tries small changes to the user's own functions, and blames the line whose change makes them right.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType
from weakref import WeakKeyDictionary

from collviz.schedule.algorithm import Algorithm
from collviz.schedule.cases import Case, in_case, other_roots, own_root, rank_counts, short_lengths
from collviz.schedule.diagnose import diagnose, is_right
from collviz.schedule.edits import Edit, edits
from collviz.schedule.errors import InputError, Unsupported
from collviz.schedule.problem import Problem
from collviz.schedule.record import record, recorded_from
from collviz.schedule.schedule import Schedule
from collviz.schedule.source import Site
from collviz.schedule.twins import Twins, Uncopyable

CPU_SECONDS = 1.5
_SMALL_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8)
_POWERS_OF_TWO = (2, 4, 8)
# Makes a fresh copy of an algorithm, for this many ranks.
_Copier = Callable[[int], Algorithm]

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
        if problems and algorithm and (cure := _cure(algorithm, schedule, problems[0], counts, length)):
            problems = (cure,)
        _known[schedule] = problems
    return _known[schedule]


def _cure(
    algorithm: Algorithm, schedule: Schedule, problem: Problem, counts: Sequence[int], length: int | None
) -> Problem | None:
    try:
        twins = Twins(algorithm)
    except Uncopyable:
        return None
    deadline = time.thread_time() + CPU_SECONDS
    failing = Case(schedule.ranks, schedule.length, schedule.root)
    if not twins.sources or not (probe := _small_failure(twins.twin, failing)):
        return None
    asked = {p for p in counts if p in _SMALL_COUNTS} | {failing.ranks}
    best: tuple[set[int], Site, Edit] | None = None
    for function, edit in _likeliest_first(twins, problem):
        if time.thread_time() > deadline:
            break
        copier = partial(twins.twin, changed=function, text=edit.text)
        if not _outcome(copier, probe):
            continue
        # With two ranks, left is right and much else is a cure by accident. Four tell them apart quickly.
        if 4 in asked and not _works(copier, 4, length):
            continue
        cured = {p for p in _SMALL_COUNTS if _works(copier, p, length)} | {failing.ranks}
        if failing.ranks in _SMALL_COUNTS and not _works(copier, failing.ranks, length):
            continue
        # A butterfly with a slip is worth mending, although it is for powers of two alone.
        general = cured >= set(_POWERS_OF_TWO)
        enough = cured >= asked or (general and failing.ranks in _POWERS_OF_TWO)
        if (
            enough
            and max(cured) > 1
            and (not best or len(cured) > len(best[0]))
            and _outcome(copier, failing)
        ):
            best = cured, Site(twins.sources[function], edit.line), edit
            if general and cured >= asked:
                break
    if best is None:
        return None
    cured, site, edit = best
    hint = f"{edit.advice} The checker tried this change, and it works for {rank_counts(cured)}"
    hint += "." if length is None else " at this length."
    if problem.site and problem.site != site and problem.kind != "lost":
        elsewhere = f" of {problem.site.source.name}" * (problem.site.source != site.source)
        hint = (
            f"This shows on line {problem.site.line}{elsewhere}, but the cure is on line {site.line}. {hint}"
        )
    return replace(problem, site=site, hint=hint)


def _likeliest_first(twins: Twins, problem: Problem) -> Iterator[tuple[FunctionType, Edit]]:
    found = {
        (function, edit.text): (edit.growth, Site(source, edit.line) != problem.site, edit)
        for function, source in twins.sources.items()
        for edit in edits("\n".join(source.lines), source.first_line)
    }
    return ((key[0], found[key][2]) for key in sorted(found, key=lambda key: found[key][:2]))


def _small_failure(copier: _Copier, failing: Case) -> Case | None:
    """The quickest case on which to try changes. None if the copy is right, as when its file has been edited."""
    smaller = _POWERS_OF_TWO if failing.ranks.bit_count() == 1 else _SMALL_COUNTS
    cases = [Case(p, p, 0) for p in smaller if failing.ranks > _SMALL_COUNTS[-1]]
    return next((case for case in [*cases, failing] if _outcome(copier, case) is False), None)


def _works(copier: _Copier, ranks: int, length: int | None) -> bool:
    algorithm = copier(ranks)
    lengths = short_lengths(algorithm, ranks) if length is None else [length]
    cases = [Case(ranks, elements, own_root(algorithm)) for elements in lengths]
    cases += [Case(ranks, lengths[-1], root) for root in other_roots(algorithm, ranks)]
    proved = False
    for case in cases:
        if (outcome := _outcome(copier, case)) is False:
            return False
        proved = proved or bool(outcome)
    return proved


def _outcome(copier: _Copier, case: Case) -> bool | None:
    """Whether the copy is right in this case; None if it refuses."""
    try:
        return is_right(record(in_case(copier(case.ranks), case), case.ranks, case.length))
    except Unsupported:
        return None
    except (InputError, SyntaxError):
        return False
