"""What an instructor's file holds: prose, given code, and tasks with points and hidden cases."""

from __future__ import annotations

import keyword
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import cycle
from typing import Any

from collviz.basics.errors import InputError
from collviz.course.algorithm_exercise import AlgorithmExercise
from collviz.course.exercise import Exercise
from collviz.course.function_exercise import FunctionExercise

_TAKEN = ("lesson", "cv", "np", "handout")


def points(number: float) -> str:
    return f"{number:g} point{'s' * (number != 1)}"


@dataclass(frozen=True)
class Given:
    """A code cell that students get as it is: a function, or source text."""

    code: str | Callable[..., Any]


@dataclass(frozen=True)
class Task:
    """An exercise for `points`. The student's answer is the variable `name`, and `text` asks for it, in Markdown.

    hidden: cases tried only in grading: rank counts for an algorithm, tuples of arguments for a function.
    partial: the points for an answer that fails only a hidden case.
    """

    name: str
    text: str
    exercise: Exercise
    _: KW_ONLY
    points: float = 1
    hidden: Sequence[Any] = ()
    partial: float = 0

    def __post_init__(self) -> None:
        if not str(self.name).isidentifier() or keyword.iskeyword(self.name) or self.name in _TAKEN:
            raise InputError(
                f"A task's name becomes a variable of the student's, so it cannot be {self.name!r}."
            )
        if not isinstance(self.text, str) or not isinstance(self.exercise, Exercise):
            raise InputError(f'Write Task("{self.name}", "The question.", an exercise, points=...).')
        numbers = all(isinstance(number, int | float) for number in (self.points, self.partial))
        if not (numbers and 0 <= self.partial <= self.points < math.inf):
            raise InputError(f"{self.name}: `points` and `partial` are numbers, with 0 ≤ partial ≤ points.")
        self.hidden_exercise()

    def hidden_exercise(self) -> Exercise | None:
        """The same exercise, on the hidden cases alone."""
        exercise, cases = self.exercise, self.hidden
        if not cases:
            return None
        kinds = set(map(type, cases)) if isinstance(cases, Sequence) else set()
        if isinstance(exercise, AlgorithmExercise) and kinds == {int}:
            return replace(exercise, ranks=cases, options=())
        if isinstance(exercise, FunctionExercise) and kinds == {tuple}:
            turns = cycle(cases)
            return replace(exercise, inputs=lambda rng: next(turns), trials=len(cases))
        raise InputError(
            f"{self.name}: `hidden` lists rank counts for an AlgorithmExercise, such as [19, 32], or tuples of "
            "arguments for a FunctionExercise, such as [(1, 64), (2, 0)]. Other exercises have no cases."
        )


class Homework:
    """A title, and then the notebook from top to bottom: Markdown text, `Given` code and `Task`s."""

    def __init__(self, title: str, *parts: str | Given | Task) -> None:
        if not isinstance(title, str) or not title.strip() or "\n" in title.strip():
            raise InputError("A Homework begins with its title, on one line.")
        for part in parts:
            if not isinstance(part, str | Given | Task):
                raise InputError(f"A Homework's parts are text, Given and Task, not {type(part).__name__}.")
        self.title, self.parts = title.strip(), parts
        self.tasks: dict[str, Task] = {}
        for task in (part for part in parts if isinstance(part, Task)):
            if self.tasks.setdefault(task.name, task) is not task:
                raise InputError(f"Two tasks are called {task.name!r}.")
        if not self.tasks:
            raise InputError("A Homework needs at least one Task.")

    @property
    def points(self) -> float:
        return sum(task.points for task in self.tasks.values())
