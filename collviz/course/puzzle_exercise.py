"""An exercise with many right answers: a function returns a plan, which must be legal and cheap enough."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from collviz.basics.wording import count
from collviz.course.exercise import Exercise, Outcome
from collviz.course.function_exercise import NOT_A_FUNCTION, brief, first_fault

_ROUNDING = 1e-6


@dataclass(kw_only=True, eq=False)
class PuzzleExercise(Exercise):
    """The answer is called with each of `cases`, and `cost(plan, *case)` must not pass `target(*case)`.

    `cost` raises a ValueError that says why a plan is illegal. Without `target`, the solution's cost is the
    target. `measure` puts a cost into words, as in "takes {} ms".
    """

    solution: Callable[..., Any]
    cases: Sequence[tuple[Any, ...]]
    cost: Callable[..., float]
    target: Callable[..., float] | None = None
    measure: str = "costs {}"

    def _judge(self, answer: Any) -> Outcome:
        if not callable(answer):
            return self._failed(NOT_A_FUNCTION)
        if fault := first_fault(answer, self.solution, self.cases, self._missed):
            return self._failed(fault)
        return Outcome(
            self,
            "passed",
            f"It meets the target in {count(len(self.cases), 'case')} out of {len(self.cases)}.",
        )

    def _missed(self, plan: Any, ours: Any, case: tuple[Any, ...]) -> str:
        try:
            cost = self.cost(plan, *copy.deepcopy(case))
        except ValueError as error:
            return f"gives `{brief(plan)}`, which will not do: {error}"
        except (TypeError, LookupError, ArithmeticError):
            return f"gives `{brief(plan)}`, which is not of the form that the exercise asks for."
        target = self.target(*case) if self.target else self.cost(ours, *case)
        if cost <= target + abs(target) * _ROUNDING:
            return ""
        # As few digits as tell the two apart.
        digits = next((n for n in range(4, 9) if f"{cost:.{n}g}" != f"{target:.{n}g}"), 9)
        measured = self.measure.format(f"{cost:.{digits}g}")
        return f"gives `{brief(plan)}`. **That {measured}, and the target is {target:.{digits}g}.**"
