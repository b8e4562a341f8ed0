"""Whether an algorithm is right for the one case that is timed or shown, and the words that say so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from collviz.basics.report import Report
from collviz.schedule.diagnose import diagnose
from collviz.schedule.problem import Problem
from collviz.schedule.repair import explain
from collviz.schedule.rounding import rounding_of
from collviz.schedule.schedule import Schedule

# Ranks times verbs, since each verb may carry a contribution from every rank. About 2 s and 200 MB.
MAX_WORK = 25_000_000


@dataclass(frozen=True)
class Judgement:
    """`checked` is the case that was tried, in words. It is empty if none was needed, or none could be."""

    name: str
    problem: Problem | None = None
    checked: str = ""
    # Whether the case asked about was too large, so that `checked` is a smaller one.
    too_large: bool = False
    # What else limits a verdict of right, as a sentence.
    caveat: str = ""
    # Searches for the line to blame. That takes up to seconds, so it waits until someone asks.
    search: Callable[[], tuple[Problem, ...]] = field(default=tuple, compare=False, repr=False)

    @classmethod
    def of(cls, schedule: Schedule, problem: Problem | None) -> Judgement:
        if problem:
            return cls(schedule.name, problem, schedule.case, search=partial(explain, schedule))
        caveat = (
            f"{schedule.name} is right only up to rounding. {rounding_of(schedule)}" if schedule.lossy else ""
        )
        return cls(schedule.name, None, schedule.case, caveat=caveat)

    @cached_property
    def blamed(self) -> Problem | None:
        """`problem` as `check` gives it: marking the line that causes it, and not the one where it shows."""
        return next(iter(self.search()), self.problem)

    @property
    def correct(self) -> bool:
        return self.problem is None

    @property
    def proved(self) -> bool:
        return self.correct and not self.warning

    @property
    def warning(self) -> str:
        """What to say before any time. It is empty for a proof."""
        if problem := self.problem:
            case = f"this case ({self.checked})" if self.checked else "this case"
            if self.too_large:
                case = f"{self.checked} (this case is too large to check)"
            if problem.kind == "unsupported":
                return f"{self.name} is not defined for {case}: {problem.what}"
            return f"{self.name} is wrong for {case}: {_title(problem)}. {problem.what}"
        if self.too_large:
            smaller = f" It is right for {self.checked}." if self.checked else ""
            smaller += f" {self.caveat}" * bool(self.caveat)
            return f"{self.name} was not checked at this size, which is too large for the checker.{smaller}"
        return self.caveat

    @property
    def headline(self) -> str:
        """The warning without its particulars, for a picture."""
        if not self.problem:
            return ""
        if self.problem.kind == "unsupported":
            return f"{self.name} is not defined for this case."
        case = self.checked if self.too_large else "this case"
        return f"{self.name} is wrong for {case}: {_title(self.problem)}."


class Judged:
    """A result that carries the verdict on its algorithm."""

    @property
    def judgement(self) -> Judgement:
        raise NotImplementedError

    @property
    def correct(self) -> bool:
        """False if the checker finds a mistake for this very case."""
        return self.judgement.correct

    @property
    def problem(self) -> Problem | None:
        return self.judgement.blamed

    @property
    def warning(self) -> str:
        """That the algorithm is wrong or was not fully checked, and any `cautions`. It is usually empty."""
        return " ".join(filter(None, [self.judgement.warning, *self.cautions]))

    @property
    def cautions(self) -> tuple[str, ...]:
        """Reasons to doubt the time that are not the algorithm's fault."""
        return ()

    def judged(self, report: Report) -> Report:
        """`report` with the verdict: its warnings first, its tone, and "correct" and "warning" in its figures."""
        return replace(
            report,
            warnings=[self.judgement.warning, *self.cautions, *report.warnings],
            figures={**report.figures, "correct": self.correct, "warning": self.warning or None},
            tone=report.tone if self.correct else "bad",
        )


def is_too_large(schedule: Schedule) -> bool:
    ranks, chunks = schedule.ranks, len(schedule.cuts) - 1
    return ranks * max(len(schedule.ops.kind), ranks * min(chunks, ranks)) > MAX_WORK and not schedule.fault


def judge_schedule(schedule: Schedule) -> Judgement:
    if is_too_large(schedule):
        return Judgement(schedule.name, too_large=True)
    return Judgement.of(schedule, next(iter(diagnose(schedule)), None))


def _title(problem: Problem) -> str:
    return problem.title[0].lower() + problem.title[1:]
