"""Whether an algorithm is right for the one case that is timed or shown, and the words that say so."""

from __future__ import annotations

from dataclasses import dataclass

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

    @property
    def correct(self) -> bool:
        return self.problem is None

    @property
    def proved(self) -> bool:
        return self.correct and not self.too_large

    @property
    def warning(self) -> str:
        """What to say before any time. It is empty for a proof."""
        if self.problem and self.too_large:
            return (
                f"{self.name} is wrong for {self.checked} (this case is too large to check): "
                f"{_briefly(self.problem)}"
            )
        if self.problem:
            return wrong_for_this_case(self.name, self.problem, self.checked)
        if self.too_large:
            smaller = f" It is right for {self.checked}." if self.checked else ""
            return f"{self.name} was not checked at this size, which is too large for the checker.{smaller}"
        return ""


def judge_schedule(schedule: Schedule) -> Judgement:
    chunks = len(schedule.cuts) - 1
    work = schedule.ranks * max(len(schedule.ops.kind), schedule.ranks * min(chunks, schedule.ranks))
    if work > MAX_WORK and not schedule.fault:
        return Judgement(schedule.name, too_large=True)
    return Judgement(schedule.name, next(iter(diagnose(schedule)), None), schedule.case)


def wrong_for_this_case(algorithm: object, problem: Problem, case: str = "") -> str:
    """'half_a_ring is wrong for this case: a contribution is lost. ...', the same wherever it is said."""
    return f"{algorithm} is wrong for this case{f' ({case})' if case else ''}: {_briefly(problem)}"


def _briefly(problem: Problem) -> str:
    return f"{problem.title[0].lower()}{problem.title[1:]}. {problem.what}"
