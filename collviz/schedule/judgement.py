"""Whether an algorithm is right for the one case that is timed or shown, and the words that say so."""

from __future__ import annotations

from dataclasses import dataclass, replace

from collviz.basics.report import Report
from collviz.schedule.diagnose import diagnose
from collviz.schedule.problem import Problem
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

    @property
    def correct(self) -> bool:
        return self.problem is None

    @property
    def proved(self) -> bool:
        return self.correct and not self.warning

    @property
    def warning(self) -> str:
        """What to say before any time. It is empty for a proof."""
        if self.problem and self.too_large:
            return (
                f"{self.name} is wrong for {self.checked} (this case is too large to check): "
                f"{_title(self.problem)}. {self.problem.what}"
            )
        if self.problem:
            return wrong_for_this_case(self.name, self.problem, self.checked)
        if self.too_large:
            smaller = f" It is right for {self.checked}." if self.checked else ""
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
        return self.judgement.problem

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
            figures={**report.figures, "correct": self.correct, "warning": self.warning},
            tone=report.tone if self.correct else "bad",
        )

    def warned(self, text: str) -> str:
        """`text`, under the warning if there is one."""
        return f"{'✗ ' * (not self.correct)}{self.warning}\n{text}" if self.warning else text


def is_too_large(schedule: Schedule) -> bool:
    ranks, chunks = schedule.ranks, len(schedule.cuts) - 1
    return ranks * max(len(schedule.ops.kind), ranks * min(chunks, ranks)) > MAX_WORK and not schedule.fault


def judge_schedule(schedule: Schedule) -> Judgement:
    if is_too_large(schedule):
        return Judgement(schedule.name, too_large=True)
    return Judgement(schedule.name, next(iter(diagnose(schedule)), None), schedule.case)


def wrong_for_this_case(algorithm: object, problem: Problem, case: str = "") -> str:
    """'half_a_ring is wrong for this case: a contribution is lost. ...', the same wherever it is said."""
    case = f"this case ({case})" if case else "this case"
    if problem.kind == "unsupported":
        return f"{algorithm} is not defined for {case}: {problem.what}"
    return f"{algorithm} is wrong for {case}: {_title(problem)}. {problem.what}"


def _title(problem: Problem) -> str:
    return problem.title[0].lower() + problem.title[1:]
