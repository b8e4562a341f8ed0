"""From a student's notebook to a mark for each task."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from collviz.basics.errors import InputError
from collviz.basics.report import Prose
from collviz.course.borrowing import SOLUTIONS
from collviz.course.cells import CHECKS, HANDOUTS, LOADS, REVEALS, code_cells
from collviz.course.folder import SOURCE
from collviz.course.grading.examiner import Unjudged, examine, genuine
from collviz.course.grading.execution import run_cells
from collviz.course.grading.probe import Answers
from collviz.course.grading.submissions import NOTEBOOKS, Submission
from collviz.course.homework.loading import load_homework
from collviz.course.homework.tasks import Homework, Task
from collviz.course.lesson import lesson_names, load_lesson
from collviz.views.card import body

# An instructor's file, or the name of a built-in lesson.
Key = Path | str


class Mark(NamedTuple):
    # passed, failed, unanswered or not reached.
    result: str = "not reached"
    points: float = 0
    detail: str = ""
    # The checker's explanation, as HTML.
    evidence: str = ""
    revealed: bool = False


@dataclass(frozen=True)
class Paper:
    """One file, graded. If it could not be, it has no `homework`, and `notes` say why."""

    submission: Submission
    homework: Homework | None = None
    marks: dict[str, Mark] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    code: str = ""
    # For the instructor alone, since they may name other students.
    remarks: tuple[str, ...] = ()
    # False for a duplicate that another of the student's notebooks outdoes.
    counts: bool = True

    @property
    def points(self) -> float:
        return sum(mark.points for mark in self.marks.values())


@cache
def homework_of(key: Key) -> Homework:
    """A built-in lesson has a point for each exercise, and none for its optional challenge."""
    if isinstance(key, Path):
        return load_homework(key)
    exercises = load_lesson(key).exercises.items()
    return Homework(key, *(Task(name, "", each, points=int(not each.challenge)) for name, each in exercises))


def grade_notebook(submission: Submission, key: Key | None, seconds: float) -> Paper:
    """Without a `key`, against the built-in lesson that it loads. This executes the student's code."""
    try:
        if not submission.path.name.lower().endswith(NOTEBOOKS):
            raise InputError(f"{submission.path.name} is not a notebook. The .ipynb file is needed.")
        cells = code_cells(submission.path)
        code, saved = "\n".join(cell.code for cell in cells), "\n".join(cell.saved_text for cell in cells)
        key = _key_for(code, key)
    except InputError as error:
        return Paper(submission, notes=(str(error),))
    homework, built_in = homework_of(key), key if isinstance(key, str) else ""
    variables = {name: name for name in homework.tasks}
    if built_in:
        named = dict(CHECKS.findall("\n".join(cell.code for cell in code_cells(SOURCE / f"{key}.ipynb"))))
        variables = {name: named.get(name, "") for name in variables}
    parcels, notes = run_cells([cell.code for cell in cells], seconds, Answers, variables, built_in)
    results = examine(
        partial(_mark, key), {name: parcels[name] for name in variables if name in parcels}, seconds
    )
    marks = {}
    for name, task in homework.tasks.items():
        mark = results.get(name, Mark())
        mark = Mark("failed", detail=mark.reason) if isinstance(mark, Unjudged) else mark
        shown = bool(built_in) and (name in REVEALS.findall(code) or task.exercise.reveal().title in saved)
        marks[name] = mark._replace(revealed=mark.revealed or shown)
    return Paper(submission, homework, marks, tuple(notes), code)


def _key_for(code: str, key: Key | None) -> Key:
    if not code.strip():
        raise InputError("The notebook is empty: it has no code.")
    lessons, titles = [name for name in LOADS.findall(code) if name in lesson_names()], []
    for literal in HANDOUTS.findall(code):
        with suppress(SyntaxError, ValueError):
            titles.append(ast.literal_eval(literal))
    if key is None:
        if titles:
            raise InputError(f'It is the homework "{titles[0]}". Name your file for that with --lesson.')
        if not lessons:
            raise InputError("It loads no lesson that has exercises.")
        return lessons[0]
    homework = homework_of(key)
    if homework.title in titles + lessons:
        return key
    if titles or lessons:
        raise InputError(f'It is the notebook of "{(titles + lessons)[0]}", not of "{homework.title}".')
    # A student may have deleted the first cell, or copied the answers into a new notebook.
    names = "|".join(homework.tasks)
    if isinstance(key, Path) and re.search(rf"^(def\s+({names})\b|({names})\s*=)", code, re.MULTILINE):
        return key
    raise InputError(f'It is some other notebook, with none of the tasks of "{homework.title}".')


def _mark(key: Key, name: str, answer: Any) -> Mark:
    task, answer = homework_of(key).tasks[name], genuine(answer)
    # Handing in the lesson's own object is another way of revealing it.
    home = getattr(getattr(answer, "function", answer), "__module__", None) or ""
    outcome, points, where = task.exercise.check(answer), 0.0, ""
    if outcome and (hidden := task.hidden_exercise()):
        outcome, points, where = hidden.check(answer), task.partial, "It fails a hidden case. "
    if outcome.status != "failed":
        return Mark(outcome.status, task.points if outcome else points, revealed=home.startswith(SOLUTIONS))
    verdict = outcome.verdict
    evidence = body(
        [Prose(where + outcome.message), *(verdict.report().parts if verdict is not None else [])]
    )
    return Mark("failed", points, where + outcome.message, str(evidence), home.startswith(SOLUTIONS))


def settle_duplicates(papers: list[Paper]) -> list[Paper]:
    """Of a student's notebooks for one lesson, the best counts. The same work from two students is pointed out."""
    settled = []
    for paper in papers:
        others = [other for other in papers if paper.homework and other.homework is paper.homework]
        own = [other for other in others if other.submission.student == paper.submission.student]
        best, notes = max(own, key=lambda other: other.points, default=paper), []
        if best is not paper:
            notes.append(f"duplicate: not counted, since {best.submission.file} scores at least as much")
        elif len(own) > 1:
            notes.append(f"the best of this student's {len(own)} notebooks")
        twins = [
            other.submission.file
            for other in others
            if paper.points
            and other.code == paper.code
            and other.submission.student != paper.submission.student
        ]
        if twins:
            notes.append(
                f"exactly the same code as {twins[0]}{f' and {len(twins) - 1} more' * (len(twins) > 1)}"
            )
        settled.append(replace(paper, remarks=tuple(notes), counts=best is paper))
    return settled
