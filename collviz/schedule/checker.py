"""The checker: proves an algorithm case by case, and reports the smallest case that fails."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from collviz.basics.errors import InputError, Unsupported
from collviz.basics.report import Aside, Folded, Part, Printed, Report, Reported
from collviz.basics.units import whole_number
from collviz.basics.wording import count
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.cases import (
    Case,
    affordable_powers,
    in_case,
    long_length,
    other_roots,
    own_root,
    rank_counts,
    short_lengths,
)
from collviz.schedule.counts import Counts
from collviz.schedule.diagnose import diagnose, is_right
from collviz.schedule.problem import Problem
from collviz.schedule.record import TooLarge, record
from collviz.schedule.repair import explain
from collviz.schedule.rounding import Rounding, rounding_of
from collviz.schedule.schedule import Schedule

AWKWARD_RANKS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17)
MAX_RANKS = 256
MAX_VERBS = 600_000
_RANKS_FOR_PRINTING = 4
_RANKS_FOR_EVERY_LONG_LENGTH = 4


@dataclass(frozen=True, repr=False)
class Verdict(Reported):
    """The checker's answer. It is true when the algorithm is proved for every case in `proved`."""

    algorithm: Algorithm
    problems: tuple[Problem, ...]
    proved: tuple[Case, ...]
    # The case that fails; for a proof, the one whose `print` output is shown.
    schedule: Schedule | None
    # The cases that the algorithm itself refused, with its reason.
    refused: dict[Case, str] = field(default_factory=dict)
    # What lossy messages do in the largest case that has any. None if all messages are exact.
    rounding: Rounding | None = None
    uses_switch: bool = False

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    @property
    def skipped(self) -> dict[int, str]:
        """The rank counts for which the algorithm refused every case, with its first reason."""
        accepted = {case.ranks for case in self.proved} | {self.schedule.ranks if self.schedule else 0}
        skipped: dict[int, str] = {}
        for case, reason in self.refused.items():
            if case.ranks not in accepted:
                skipped.setdefault(case.ranks, reason)
        return skipped

    @property
    def vacuous(self) -> bool:
        """Nothing went wrong, but only 1 rank was asked for."""
        return self.ok and all(case.ranks == 1 for case in self.proved)

    @property
    def printed(self) -> dict[int, str]:
        """What each rank printed, in one case."""
        return self.schedule.printed if self.schedule else {}

    @property
    def headline(self) -> str:
        if self.vacuous:
            return f"{self.algorithm} runs with 1 rank, which proves nothing"
        if self.ok:
            kind = self.algorithm.collective.name.replace("_", "-")
            return f"{self.algorithm} is a correct {kind}" + ", up to rounding" * bool(self.rounding)
        if self.schedule is None:
            return f"{self.algorithm} could not be checked"
        return f"{self.algorithm} fails with {self.schedule.case}"

    @property
    def scope(self) -> str:
        """What was proved, in a sentence or two."""
        if self.vacuous:
            return "A single rank starts with the result. Check it with 2 ranks or more."
        if self.ok:
            text = self._proof
        else:
            failing = self.schedule.ranks if self.schedule else 0
            smaller = [case.ranks for case in self.proved if case.ranks < failing]
            text = (
                f"It is right in the cases proved for {rank_counts(smaller)}." if set(smaller) - {1} else ""
            )
            if same := [case for case in self.proved if case.ranks == failing]:
                root = f" and root {same[0].root}" if self.algorithm.collective.rooted else ""
                text += f" With {count(failing, 'rank')} it is right for {count(same[0].length, 'element')}{root}."
        if self.skipped and self.schedule:
            text += f" It is not defined for {rank_counts(list(self.skipped))}."
        if (others := [case for case in self.refused if case.ranks not in self.skipped]) and self.schedule:
            first = others[0]
            example = f"{count(first.ranks, 'rank')} and {count(first.length, 'element')}"
            example += f", root {first.root}" * self.algorithm.collective.rooted
            text += (
                f" Nothing is proved for {count(len(others), 'other case')} that it refuses"
                f"{', such as' if len(others) > 1 else ':'} {example} ({self.refused[first].rstrip('.')})."
            )
        return text.strip()

    @property
    def _proof(self) -> str:
        collective, lengths = self.algorithm.collective, [case.length for case in self.proved]
        proved = f"Proved for {rank_counts([case.ranks for case in self.proved])}"
        if collective.is_barrier:
            return f"Whenever each rank comes, {collective.promise}. {proved}."
        span = count(max(lengths), "element")
        if min(lengths) < max(lengths):
            span = f"{min(lengths):,} to {span}"
        if collective.name == "alltoallv":
            own = not collective.needs_size(self.algorithm.settings)
            span += " and these counts" if own else ", each with its own uneven counts"
        claim = f"For any input values, {collective.promise}"
        if self.rounding:
            claim = f"{self.rounding} But for that rounding, {collective.promise}"
        return f"{claim}. {proved}, in {count(len(self.proved), 'case')} with {span}."

    def report(self) -> Report:
        parts: list[Part] = self.problems[0].parts() if self.problems else []
        parts += [Folded(f"Also: {p.title.lower()}", p.parts(), in_text=True) for p in self.problems[1:]]
        parts.append(self.scope if self.ok else Aside(self.scope))
        problems = [
            {"kind": p.kind, "message": p.message, "rank": p.rank, "step": p.step, "chunk": p.chunk}
            | {"line": p.site and p.site.line}
            for p in self.problems
        ]
        figures: dict[str, Any] = {
            "ok": self.ok,
            "problems": problems,
            "scope": self.scope,
            "printed": self.printed,
        }
        if self.rounding:
            figures["rounding"] = asdict(self.rounding)
        if self.schedule and problems:
            figures |= {"ranks": self.schedule.ranks, "length": self.schedule.length}
        if self.schedule and self.printed:
            outputs = [(f"rank {rank}", text) for rank, text in self.printed.items()]
            parts += [f"Printed with {self.schedule.case}:", Printed(outputs)]
        return Report(
            self.headline,
            parts,
            figures=figures,
            tone="note" if self.vacuous else "good" if self.ok else "bad",
        )


def prove(
    algorithm: Algorithm,
    counts: Sequence[int] | None = None,
    length: int | None = None,
    *,
    every_case: bool = True,
    search: bool = True,
) -> Verdict:
    """Check these rank counts, all of which must work; or the awkward ones, which the algorithm may refuse.

    Without `every_case`, a count works even if the algorithm refuses some of its lengths and roots.
    Without `search`, a mistake is reported where it shows, which spares the search for a cure.
    """
    if counts is not None and not counts:
        raise InputError("ranks is empty, so there is nothing to check.")
    length = None if length is None else whole_number(length, "length", least=0)
    tried = sorted({whole_number(p, "ranks", most=MAX_RANKS) for p in counts or _awkward(algorithm, length)})
    if not algorithm.collective.needs_size(algorithm.settings):
        (length,) = short_lengths(algorithm, 1)
    trial = _Trial(algorithm, length)
    for ranks in tried:
        if failure := trial.first_failure(ranks):
            problems = explain(failure, algorithm, tried, length) if search else diagnose(failure)
            return Verdict(algorithm, problems, tuple(trial.proved), failure, trial.refused)
    rounding = rounding_of(trial.lossy) if trial.lossy else None
    verdict = Verdict(
        algorithm, (), tuple(trial.proved), trial.shown, trial.refused, rounding, trial.switched
    )
    if counts is not None:
        reasons = list((verdict.refused if every_case else verdict.skipped).values())
    elif verdict.vacuous:
        reasons = [reason for case, reason in verdict.refused.items() if case.ranks > 1]
        reasons.append(
            f"No count of ranks from 2 to {MAX_RANKS} divides the length, and 1 rank proves nothing."
        )
    else:
        reasons = []
    return (
        replace(verdict, problems=(Problem("unsupported", reasons[0]),), schedule=None)
        if reasons
        else verdict
    )


def _awkward(algorithm: Algorithm, length: int | None) -> list[int]:
    if algorithm.collective.name == "alltoallv" and (counts := algorithm.settings["counts"]) is not None:
        return [len(Counts.of(counts))]
    root = whole_number(own_root(algorithm), "root", least=0)
    if length is None or algorithm.collective.name != "alltoall":
        return [p for p in AWKWARD_RANKS if p > root] or [root + 1]
    divisors = [p for p in range(1, MAX_RANKS + 1) if length % p == 0]
    return [p for p in divisors if p in AWKWARD_RANKS] + divisors[1:2]


class _Trial:
    """Tries one case after another, and remembers which were proved and which refused."""

    def __init__(self, algorithm: Algorithm, length: int | None) -> None:
        self._algorithm, self._length = algorithm, length
        self._powers: list[int] | None = None
        self.proved: list[Case] = []
        self.refused: dict[Case, str] = {}
        self.shown: Schedule | None = None
        self.lossy: Schedule | None = None
        self.switched = False

    def first_failure(self, ranks: int) -> Schedule | None:
        algorithm, root = self._algorithm, own_root(self._algorithm)
        lengths = short_lengths(algorithm, ranks) if self._length is None else [self._length]
        for length in lengths:
            if failure := self._try(Case(ranks, length, root)):
                return failure
        for other in other_roots(algorithm, ranks):
            # One length is enough for each other root: the most awkward that it accepts.
            for case in (Case(ranks, length, other) for length in reversed(lengths)):
                if failure := self._try(case):
                    return failure
                if case not in self.refused:
                    break
        for length in self._long_lengths(ranks):
            # A long vector may outgrow the limits of a recording. That is neither a mistake nor a proof.
            with suppress(TooLarge):
                failure = self._try(Case(ranks, length, root))
                if failure and not (failure.fault and failure.fault.kind == "endless_loop"):
                    return failure
        return None

    def _long_lengths(self, ranks: int) -> list[int]:
        if self._length is not None or ranks == 1:
            return []
        accepted = [case.length for case in self.proved if case.ranks == ranks]
        even = all(length % ranks == 0 for length in accepted)
        if self._powers is None and accepted:
            self._powers = affordable_powers(self._algorithm, ranks, even=even)
        powers = (self._powers or [])[0 if ranks <= _RANKS_FOR_EVERY_LONG_LENGTH else -1 :]
        return [long_length(ranks, power, even=even) for power in powers]

    def _try(self, case: Case) -> Schedule | None:
        """The Schedule, if it is wrong."""
        try:
            schedule = record(in_case(self._algorithm, case), case.ranks, case.length, max_verbs=MAX_VERBS)
        except Unsupported as refusal:
            self.refused[case] = str(refusal)
            return None
        if not is_right(schedule):
            return schedule
        self.proved.append(case)
        self.lossy = schedule if schedule.lossy else self.lossy
        self.switched |= schedule.uses_switch
        if self.shown is None or self.shown.ranks < case.ranks <= _RANKS_FOR_PRINTING:
            self.shown = schedule
        return None
