"""The `lesson` of a student's homework notebook, which checks what can be checked without a key.

`public_part` and `handout` are the two ends of one format. Functions travel as tables of their values, since
their source may be the answer to another task.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.report import Folded, Prose
from collviz.course.algorithm_exercise import AlgorithmExercise, Route, Target
from collviz.course.borrowing import Call, Spy
from collviz.course.exercise import Exercise, Note, Outcome
from collviz.course.lesson import Lesson
from collviz.course.number_exercise import NumberExercise
from collviz.schedule.algorithm import algorithm

VERSION = 1


def public_part(exercise: Exercise) -> dict[str, Any]:
    """All that a student may know of an exercise, as plain data."""
    public: dict[str, Any] = {"title": exercise.title, "hints": list(exercise.hints)}
    if type(exercise) is NumberExercise:
        public["dimension"] = exercise.dimension
    if type(exercise) is not AlgorithmExercise:
        return public
    solution, ranks = exercise.solution, list(exercise.ranks)
    options = list(map(dict, exercise.options))
    public |= {"collective": solution.collective.name, "ranks": ranks}
    public |= {"settings": solution.settings, "options": options}
    public |= {"lossy": exercise.lossy, "in_switch": exercise.in_switch}
    cases = [*((p, {}) for p in ranks), *((max(ranks), each) for each in options)]
    if target := exercise.target:
        limits = {limit.name: getattr(target, limit.name) for limit in fields(target)}
        public["target"] = {
            name: {p: _plain(limit(p)) for p in ranks if p > 1} if callable(limit) else limit
            for name, limit in limits.items()
            if limit is not None
        }
    if route := exercise.route:
        masks = {}
        for p, each in cases:
            settings = solution.settings | each
            pairs = (pair for pair in range(p * p) if route.allows(*divmod(pair, p), p, **settings))
            masks[_case(p, settings)] = f"{sum(1 << pair for pair in pairs):x}"
        public["route"] = [route.rule, masks]
    lent = {
        _case(p, each): sorted({str(call.kind) for call in exercise.lent(p, each).calls}) for p, each in cases
    }
    public["built_ins"] = {case: kinds for case, kinds in lent.items() if kinds}
    return {key: value for key, value in public.items() if value}


def _plain(number: Any) -> Any:
    return number.item() if hasattr(number, "item") else number


def _case(ranks: int, options: Mapping[str, Any]) -> str:
    return " ".join([str(ranks), *(f"{name}={options[name]!r}" for name in sorted(options))])


class _Keyless(Exercise):
    def solution_code(self) -> str:
        return ""

    def reveal(self) -> Note:
        return Note(self.title, "This is homework, so the notebook holds no solution.")

    def hint_chain(self, then: Folded | None = None) -> Folded:
        return super().hint_chain(Folded("Still stuck?", [Prose("Ask your instructor.")]))


@dataclass(kw_only=True, eq=False)
class _OpenAlgorithm(_Keyless, AlgorithmExercise):
    built_ins: Mapping[str, list[str]] = field(default_factory=dict)

    def lent(self, ranks: int, options: Mapping[str, Any]) -> Spy:
        spy = Spy(None, lambda frame: None)
        spy.calls = [Call(kind, kind) for kind in self.built_ins.get(_case(ranks, options), [])]
        return spy


@dataclass(kw_only=True, eq=False)
class _Sealed(_Keyless):
    """Only the form of the answer can be checked, so that no point is lost to a missing unit."""

    dimension: Any = None

    def check(self, answer: Any) -> Outcome:
        outcome = super().check(answer)
        return _Noted(self, "unanswered", outcome.message) if outcome.message == _LATER else outcome

    def _judge(self, answer: Any) -> Outcome:
        if self.dimension:
            itself = NumberExercise(
                title=self.title, solution=answer, dimension=self.dimension, hints=[], explanation=""
            )
            if not (outcome := itself.check(answer)):
                return self._failed(outcome.message)
        return self._failed(_LATER)


_LATER = "Whether it is right is checked when you hand in the notebook. Test it yourself until then."


class _Noted(Outcome):
    @property
    def headline(self) -> str:
        return f"Answer noted: {self.exercise.title}"


class _Handout(Lesson):
    def progress(self) -> Note:
        left = [
            exercise.title
            for name, exercise in self.exercises.items()
            if not (self.solved(name) or isinstance(self._outcomes.get(name), _Noted))
        ]
        title = f"{len(self.exercises) - len(left)} of {len(self.exercises)} tasks ready to hand in"
        return Note(
            title, f"Still open: {' · '.join(left)}" if left else "Save the notebook, and hand it in."
        )

    def hint(self, name: str) -> Note:
        exercise = self._exercise(name)
        return exercise.reveal() if self._hints_given[name] == len(exercise.hints) else super().hint(name)

    def yours(self, name: str, *, otherwise: Any = None) -> Any:
        self._exercise(name)
        return self._answers.get(name) if self.solved(name) or otherwise is None else otherwise


def handout(title: str, tasks: Mapping[str, Mapping[str, Any]], *, version: int = VERSION) -> Lesson:
    """The `lesson` of a homework notebook. `collviz assign` writes this call."""
    if version > VERSION:
        raise InputError(f"{title} was made by a newer collviz. Upgrade yours.")
    return _Handout(exercises={name: _exercise(**public) for name, public in tasks.items()})


def _exercise(collective: str = "", hints: Any = (), **public: Any) -> Exercise:
    if not collective:
        return _Sealed(solution=None, explanation="", hints=hints, **public)
    settings = public.pop("settings", {})

    def blank(comm: Any, data: Any) -> None: ...

    solution = algorithm(collective)(blank)
    blank.__kwdefaults__ = settings
    if target := public.get("target"):
        limits: dict[str, Any] = {k: v if k == "setting" else v.get for k, v in target.items()}
        public["target"] = Target(**limits)
    if route := public.get("route"):
        rule, masks = route[0], {case: int(mask, 16) for case, mask in route[1].items()}
        public["route"] = Route(
            rule, lambda source, to, p, **given: masks[_case(p, given)] >> source * p + to & 1
        )
    return _OpenAlgorithm(solution=solution, explanation="", hints=hints, **public)
