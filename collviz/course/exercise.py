"""What every kind of exercise shares: hints one at a time, a solution, and the outcome of a check."""

from __future__ import annotations

import ast
import inspect
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from collviz.basics.report import Code, Folded, Part, Picture, Prose, Report, Reported, Tone
from collviz.schedule.checker import Verdict

Status = Literal["passed", "failed", "unanswered"]


@dataclass(frozen=True, repr=False)
class Note(Reported):
    """A short card: a hint, a solution or a remark."""

    title: str
    text: str
    code: str = ""

    def report(self) -> Report:
        return Report(self.title, [Code(self.code.splitlines()), Prose(self.text)], tone="note")


@dataclass(frozen=True, repr=False)
class Outcome(Reported):
    """The result of checking an answer. It is true if the answer passed."""

    exercise: Exercise
    status: Status
    message: str
    # The checker's verdict on an algorithm, which `collviz.animate` can play.
    verdict: Verdict | None = None
    # How an answer that still has a `...` fails. The learner may have written beside it, and forgotten it.
    so_far: Outcome | None = None
    # Tables and pictures that bear the message out.
    evidence: Sequence[Part] = ()

    def __bool__(self) -> bool:
        return self.status == "passed"

    @property
    def timeline(self) -> Any:
        """What the picture among the evidence shows, for `collviz.animate`. None if there is none."""
        return next((part.subject for part in self.evidence if isinstance(part, Picture)), None)

    @property
    def headline(self) -> str:
        words = {"passed": "Solved", "failed": "Not yet", "unanswered": "Your turn"}
        return f"{words[self.status]}: {self.exercise.title}"

    def _findings(self) -> list[Part]:
        verdict = self.verdict.report().parts if self.verdict is not None else ()
        return [Prose(self.message), *verdict, *self.evidence]

    def report(self) -> Report:
        exercise = self.exercise
        parts = self._findings()
        if self.so_far is not None:
            parts.append(Folded("What the check says so far", self.so_far._findings()))
        if self:
            code = exercise.solution_code().splitlines()
            parts += [
                Prose(exercise.explanation),
                bool(code) and Folded("Compare with our solution", [Code(code)]),
            ]
        else:
            parts.append(exercise.hint_chain())
        tones: dict[Status, Tone] = {"passed": "good", "failed": "bad", "unanswered": "plain"}
        return Report(self.headline, parts, tone=tones[self.status])


@dataclass(kw_only=True, eq=False)
class Exercise(ABC):
    title: str
    solution: Any
    hints: Sequence[str]
    # Shown once it is solved or revealed: the point of the exercise.
    explanation: str
    # A challenge is optional: leaving it open does not count against the learner.
    challenge: bool = False
    # Set by the Lesson that holds it.
    name: str = ""

    @abstractmethod
    def _judge(self, answer: Any) -> Outcome: ...

    def check(self, answer: Any) -> Outcome:
        """Judge `answer`. A wrong one, even one that raises or never returns, gives an Outcome too."""
        if answer is ...:
            return self._unanswered()
        if answer is None:
            advice = "Is a `return` missing? To check a function, give its name without brackets."
            return Outcome(self, "unanswered", f"The answer is `None`. {advice}")
        outcome = self._judge(answer)
        return self._unanswered(outcome) if not outcome and _has_placeholder(answer) else outcome

    def solution_code(self) -> str:
        function = _function_in(self.solution)
        return textwrap.dedent(inspect.getsource(function)).rstrip() if function else ""

    def reveal(self) -> Note:
        answer = "" if self.solution_code() else f"**{self.solution}**. "
        return Note(f"Solution: {self.title}", answer + self.explanation, self.solution_code())

    def hint_chain(self, then: Folded | None = None) -> Folded:
        """Each hint is folded inside the one before, so that they open one at a time."""
        call = f'lesson.solution("{self.name}")' if self.name else "exercise.reveal()"
        chain = then or Folded("Still stuck?", [Prose(f"Run `{call}` in a new cell.")])
        for number, hint in reversed(list(enumerate(self.hints, 1))):
            chain = Folded(f"Hint {number} of {len(self.hints)}", [Prose(hint), chain])
        return chain

    def _unanswered(self, so_far: Outcome | None = None) -> Outcome:
        return Outcome(
            self, "unanswered", "Replace every `...` in the cell above, and run it again.", so_far=so_far
        )

    def _failed(self, message: str, verdict: Verdict | None = None) -> Outcome:
        return Outcome(self, "failed", message, verdict)


def _function_in(answer: Any) -> Callable[..., Any] | None:
    function = getattr(answer, "function", answer)
    return function if inspect.isfunction(function) else None


def _has_placeholder(answer: Any) -> bool:
    function = _function_in(answer)
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function))))) if function else []
    except (OSError, SyntaxError):
        return False
    # In x[..., 0] the dots are NumPy's.
    indices = {part for node in nodes if isinstance(node, ast.Tuple) for part in node.elts}
    return any(isinstance(node, ast.Constant) and node.value is ... and node not in indices for node in nodes)
