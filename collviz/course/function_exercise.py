"""An exercise whose answer is an ordinary function, compared with the solution on varied inputs."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from collviz.course.borrowing import Spy, collviz_call, does_not_count
from collviz.course.exercise import Exercise, Outcome
from collviz.schedule.problem import Mistake
from collviz.schedule.watchdog import Watchdog

_SHOWN_CHARACTERS = 240


@dataclass(kw_only=True, eq=False)
class FunctionExercise(Exercise):
    """`inputs(rng)` draws one tuple of arguments. Numbers must agree within the relative `tolerance`."""

    solution: Callable[..., Any]
    inputs: Callable[[np.random.Generator], tuple[Any, ...]]
    trials: int = 30
    tolerance: float = 1e-6

    def _judge(self, answer: Any) -> Outcome:
        if not callable(answer):
            return self._failed("Pass the function itself, by its name, without calling it.")
        rng = np.random.default_rng(0)
        # Shortest first, so that the failure shown is the easiest to follow by hand.
        trials = sorted((self.inputs(rng) for _ in range(self.trials)), key=lambda given: len(repr(given)))
        ours, theirs = Spy(self.solution, collviz_call), Spy(answer, collviz_call)
        with closing(Watchdog()) as watchdog:
            for arguments in trials:
                expected = ours.run(self.solution, *copy.deepcopy(arguments))
                fault = ""
                try:
                    with watchdog:
                        got = theirs.run(answer, *copy.deepcopy(arguments))
                except Mistake:
                    fault = "never returns. Does a loop fail to end?"
                except (Exception, SystemExit) as error:
                    fault = f"raises {type(error).__name__}: {error}"
                if borrowed := theirs.beyond(ours):
                    advice = "It is a good way to check your result, but work the result out yourself."
                    return self._failed(does_not_count(borrowed, advice))
                if not fault and not _agree(got, expected, self.tolerance):
                    advice = " Is a `return` missing?" if got is None else ""
                    fault = f"gives `{_brief(got)}`, but should give `{_brief(expected)}`.{advice}"
                if fault:
                    name = getattr(answer, "__name__", "f")
                    return self._failed(f"`{name}({', '.join(map(_brief, arguments))})` {fault}")
        return Outcome(self, "passed", f"It gave the right result for all {self.trials} inputs tried.")


def _brief(value: Any) -> str:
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
    return (got == expected) is True
