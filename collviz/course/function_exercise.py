"""An exercise whose answer is an ordinary function, compared with the solution on varied inputs."""

from __future__ import annotations

import copy
import numbers
import traceback
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from collviz.course.borrowing import Spy, collviz_call, does_not_count
from collviz.course.exercise import Exercise, Outcome
from collviz.schedule.problem import Mistake
from collviz.schedule.watchdog import Watchdog

_SHOWN_CHARACTERS = 240
NOT_A_FUNCTION = "Pass the function itself, by its name, without calling it."


@dataclass(kw_only=True, eq=False)
class FunctionExercise(Exercise):
    """`inputs(rng)` draws one tuple of arguments. Numbers must agree within the relative `tolerance`."""

    solution: Callable[..., Any]
    inputs: Callable[[np.random.Generator], tuple[Any, ...]]
    trials: int = 30
    tolerance: float = 1e-6

    def _judge(self, answer: Any) -> Outcome:
        if not callable(answer):
            return self._failed(NOT_A_FUNCTION)
        rng = np.random.default_rng(0)
        # Shortest first, so that the failure shown is the easiest to follow by hand.
        trials = sorted((self.inputs(rng) for _ in range(self.trials)), key=lambda given: len(repr(given)))
        if fault := first_fault(answer, self.solution, trials, self._differs):
            return self._failed(fault)
        return Outcome(self, "passed", f"It gave the right result for all {self.trials} inputs tried.")

    def _differs(self, got: Any, expected: Any, _: tuple[Any, ...]) -> str:
        if _agree(got, expected, self.tolerance):
            return ""
        return f"gives `{brief(got)}`, but should give `{brief(expected)}`."


def first_fault(
    answer: Callable[..., Any],
    solution: Callable[..., Any],
    cases: Iterable[tuple[Any, ...]],
    judge: Callable[[Any, Any, tuple[Any, ...]], str],
) -> str:
    """The first call that goes wrong, or ''. `judge` is given both results and the arguments."""
    ours, theirs = Spy(solution, collviz_call), Spy(answer, collviz_call)
    with closing(Watchdog()) as watchdog:
        for arguments in cases:
            expected = ours.run(solution, *copy.deepcopy(arguments))
            fault = ""
            try:
                with watchdog:
                    got = theirs.run(answer, *copy.deepcopy(arguments))
            except Mistake:
                fault = "never returns, or takes too long. Does a loop fail to end, or try too many things?"
            except (Exception, SystemExit) as error:
                fault = _raised(error, answer)
            if borrowed := theirs.beyond(ours):
                advice = "It is a good way to check your result, but work the result out yourself."
                return does_not_count(borrowed, advice)
            if not fault and (fault := judge(got, expected, arguments)) and got is None:
                fault += " Is a `return` missing?"
            if fault:
                return f"`{getattr(answer, '__name__', 'f')}({', '.join(map(brief, arguments))})` {fault}"
    return ""


def _raised(error: BaseException, answer: Callable[..., Any]) -> str:
    file = getattr(getattr(answer, "__code__", None), "co_filename", None)
    own = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file and frame.line
    ]
    where = f", at `{own[-1].line}`" if own else ""
    advice = " If another cell defines it, run that cell first." * isinstance(error, NameError)
    return f"raises {type(error).__name__}: {str(error).rstrip('.')}{where}.{advice}"


def brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    with np.printoptions(precision=4, threshold=24):
        text = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + " …"


def _agree(got: Any, expected: Any, tolerance: float) -> bool:
    got, expected = (value.tolist() if hasattr(value, "tolist") else value for value in (got, expected))
    if isinstance(expected, dict):
        same_keys = isinstance(got, dict) and got.keys() == expected.keys()
        return same_keys and all(_agree(got[key], expected[key], tolerance) for key in expected)
    if isinstance(expected, list | tuple):
        same_length = isinstance(got, list | tuple | range) and len(got) == len(expected)
        return same_length and all(_agree(a, b, tolerance) for a, b in zip(got, expected, strict=True))
    if isinstance(expected, float) and isinstance(got, numbers.Real):
        return bool(np.isclose(float(got), expected, rtol=tolerance, atol=0 if expected else 1e-12))
    return isinstance(got, numbers.Number | type(expected)) and (got == expected) is True
