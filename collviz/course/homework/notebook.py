"""The students' notebook. Nothing of the instructor's file enters it but what is named here."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from pprint import pformat
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from collviz.basics.errors import InputError
from collviz.basics.units import format_time
from collviz.basics.wording import number_list
from collviz.course.algorithm_exercise import AlgorithmExercise
from collviz.course.homework.handout import VERSION, public_part
from collviz.course.homework.tasks import Given, Homework, Task, points
from collviz.course.number_exercise import NumberExercise
from collviz.schedule.algorithm import Algorithm

_MARKER = re.compile(r"^([ \t]+)#\s*solution:?\s*$", re.IGNORECASE | re.MULTILINE)
_LIMITS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "rounds": ("rounds", str),
    "messages": ("messages of the busiest rank", str),
    "traffic": ("vectors moved by the busiest rank", "{:.3g}".format),
    "seconds": ("modelled time", format_time),
}
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_SET_UP = """\
# Run this cell first. It sets up the checks.
import numpy as np

import collviz as cv
from collviz.course import handout

lesson = handout({title!r}, {tasks}, version={version})"""


def students_notebook(homework: Homework) -> nbformat.NotebookNode:
    for task in homework.tasks.values():
        _require_solvable(task)
    public = {name: public_part(task.exercise) for name, task in homework.tasks.items()}
    tasks = pformat(public, width=110, compact=True, sort_dicts=False)
    try:
        ast.literal_eval(tasks)
    except (ValueError, SyntaxError):
        raise InputError(
            "Options and targets go into the notebook, so they must be numbers or text. Give a network by its name."
        ) from None
    set_up = _SET_UP.format(title=homework.title, tasks=tasks, version=VERSION)
    cells = [
        new_markdown_cell(f"# {homework.title}\n\n{points(homework.points)} in all."),
        new_code_cell(set_up, metadata={"jupyter": {"source_hidden": True}}),
    ]
    for part in homework.parts:
        if isinstance(part, Task):
            cells += [new_markdown_cell(_question(part, public[part.name])), new_code_cell(_stub(part))]
        elif isinstance(part, Given):
            cells.append(new_code_cell(_given(part, homework)))
        else:
            cells.append(new_markdown_cell(inspect.cleandoc(part)))
    cells.append(new_code_cell("lesson.progress()"))
    return new_notebook(cells=cells, metadata={"kernelspec": _KERNEL})


def _require_solvable(task: Task) -> None:
    for exercise, cases in [(task.exercise, "check"), (task.hidden_exercise(), "hidden cases")]:
        try:
            outcome = exercise.check(exercise.solution) if exercise else None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"Your solution to {task.name} fails its own {cases}, with {cause}") from None
        if outcome is not None and not outcome:
            raise InputError(f"Your solution to {task.name} fails its own {cases}. {outcome.message}")


def _question(task: Task, public: dict[str, Any]) -> str:
    lines = [f"### {task.exercise.title} ({points(task.points)})", inspect.cleandoc(task.text)]
    if ranks := public.get("ranks"):
        more = " Grading also tries other numbers of ranks." * bool(task.hidden)
        lines.append(f"The check proves it for {number_list(ranks)} ranks.{more}")
    if route := public.get("route"):
        lines.append(f"Here {route[0]}.")
    tables = {name: table for name, table in public.get("target", {}).items() if name in _LIMITS}
    if tables:
        rows = [["At most, for this many ranks", *map(str, next(iter(tables.values())))]]
        rows.append(["---"] * len(rows[0]))
        rows += [[_LIMITS[name][0], *map(_LIMITS[name][1], table.values())] for name, table in tables.items()]
        lines.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    if setting := public.get("target", {}).get("setting"):
        keywords = ", ".join(f"{name}={value!r}" for name, value in setting.items())
        lines.append(f"The time is that of `cv.simulate({task.name}, ranks=p, {keywords})`.")
    return "\n\n".join(filter(None, lines))


def _stub(task: Task) -> str:
    solution, name = task.exercise.solution, task.name
    check = f'lesson.check("{name}", {name})'
    if isinstance(task.exercise, NumberExercise) or not callable(solution):
        unit = getattr(task.exercise, "dimension", "number") != "number"
        return f"{name} = ...{'  # as text, with its unit' * unit}\n\n{check}"
    function = solution.function if isinstance(solution, Algorithm) else solution
    settings = solution.settings if isinstance(task.exercise, AlgorithmExercise) else {}
    parameters = [
        each.replace(annotation=each.empty, default=settings.get(each.name, each.default))
        for each in inspect.signature(function).parameters.values()
    ]
    above = f'@cv.algorithm("{solution.collective.name}")\n' if isinstance(solution, Algorithm) else ""
    stub = f"{above}def {name}{inspect.Signature(parameters)}:\n{_opening(function)}\n\n\n{check}"
    try:
        ast.parse(stub)
    except SyntaxError as error:
        raise InputError(
            f"The students' part of {name} is not Python ({error.msg}). Put `# solution` between two "
            "statements, and give parameters only plain defaults."
        ) from None
    return stub


def _opening(function: Any) -> str:
    """The body down to a line `# solution`, and `...` for the rest. Without that line, all of it is secret."""
    source = _source(function) if inspect.isfunction(function) and function.__name__ != "<lambda>" else ""
    if not (marker := _MARKER.search(source)):
        return "    ..."
    first = ast.parse(source).body[0].body[0].lineno - 1  # type: ignore[attr-defined]
    lines = source[: marker.start()].splitlines()
    while first and (first > len(lines) or lines[first - 1].lstrip().startswith("#")):
        first -= 1
    return "\n".join([*lines[first:], f"{marker[1]}..."])


def _source(function: Any) -> str:
    return textwrap.dedent(inspect.getsource(function)).strip()


def _given(given: Given, homework: Homework) -> str:
    if isinstance(given.code, str):
        return textwrap.dedent(given.code).strip()
    function = getattr(given.code, "function", given.code)
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        raise InputError(f"Given takes source text or a function made with `def`, not {given.code!r}.")
    for name, task in homework.tasks.items():
        if function is getattr(task.exercise.solution, "function", task.exercise.solution):
            raise InputError(f"Given({function.__name__}) would hand out the solution to {name}.")
    return _source(function)
