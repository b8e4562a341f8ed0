"""A lesson's questions and exercises, by name, and how far the learner has got."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from collviz.basics.errors import unknown_name
from collviz.course.borrowing import SOLUTIONS
from collviz.course.exercise import Exercise, Note, Outcome
from collviz.course.folder import SOURCE
from collviz.course.prediction import Prediction
from collviz.views.reopened import explain_name_errors


class Lesson:
    """What a notebook calls to ask its questions and check its exercises."""

    def __init__(
        self,
        *,
        predictions: Mapping[str, Prediction] | None = None,
        exercises: Mapping[str, Exercise] | None = None,
    ) -> None:
        self.predictions, self.exercises = dict(predictions or {}), dict(exercises or {})
        for name, exercise in self.exercises.items():
            exercise.name = name
        self._answers: dict[str, Any] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._revealed: set[str] = set()
        self._hints_given: Counter[str] = Counter()

    def predict(self, name: str) -> Prediction:
        """Show a prediction question."""
        if name not in self.predictions:
            raise unknown_name("prediction", name, self.predictions)
        return self.predictions[name]

    def check(self, name: str, answer: Any) -> Outcome:
        """Check an answer to an exercise."""
        self._outcomes[name] = self._exercise(name).check(answer)
        self._answers[name] = answer
        return self._outcomes[name]

    def hint(self, name: str) -> Note:
        """The next hint for an exercise."""
        hints = self._exercise(name).hints
        if self._hints_given[name] == len(hints):
            return Note("No more hints", f'Run `lesson.solution("{name}")` to see a solution.')
        self._hints_given[name] += 1
        return Note(f"Hint {self._hints_given[name]} of {len(hints)}", hints[self._hints_given[name] - 1])

    def solution(self, name: str) -> Note:
        """Reveal the solution of an exercise."""
        note = self._exercise(name).reveal()
        self._revealed.add(name)
        return note

    def yours(self, name: str, *, otherwise: Any = None) -> Any:
        """The learner's answer if it passed; until then `otherwise`, or the solution, so that later cells run."""
        exercise = self._exercise(name)
        if self._outcomes.get(name):
            return self._answers[name]
        print(f'"{exercise.title}" is not solved yet, so ours stands in. Solve it, then run this cell again.')
        return exercise.solution if otherwise is None else otherwise

    def solved(self, name: str) -> bool:
        """Whether the last check of an exercise passed."""
        self._exercise(name)
        return bool(self._outcomes.get(name))

    def progress(self) -> Note:
        """Which exercises are solved."""
        ordinary = {name: exercise for name, exercise in self.exercises.items() if not exercise.challenge}
        left = [exercise.title for name, exercise in ordinary.items() if not self.solved(name)]
        challenges = " ".join(
            f"You have solved the challenge: {exercise.title}."
            if self.solved(name)
            else f"The challenge is optional: {exercise.title}."
            for name, exercise in self.exercises.items()
            if exercise.challenge
        )
        if not ordinary:
            return Note("This lesson has no exercises to finish", challenges)
        text = f"Still open: {' · '.join(left)}." if left else "That is all of them. Well done."
        return Note(
            f"{len(ordinary) - len(left)} of {len(ordinary)} exercises solved", f"{text} {challenges}".strip()
        )

    def _exercise(self, name: str) -> Exercise:
        if name not in self.exercises:
            raise unknown_name("exercise", name, self.exercises)
        return self.exercises[name]


def lesson_names() -> list[str]:
    return sorted(path.stem for path in (SOURCE / "solutions").glob("*.py"))


@cache
def load_lesson(name: str) -> Lesson:
    """The questions and exercises of a lesson of the course, such as "02_build_the_ring"."""
    if name not in lesson_names():
        raise unknown_name("lesson", name, lesson_names())
    explain_name_errors()
    spec = spec_from_file_location(SOLUTIONS + name, SOURCE / "solutions" / f"{name}.py")
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.lesson
