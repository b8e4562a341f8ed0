"""Every lesson has the course's form, runs untouched, and can be solved."""

import re

import nbformat
import pytest

from collviz.course import load_lesson
from collviz.course.folder import notebooks
from collviz.course.lesson import lesson_names
from tests.support.notebooks import faults_in_running

NOTEBOOKS = {path.stem: path for path in notebooks()}
# test_shortcuts.py tries the solutions that are code, as a learner would type them.
NUMBERS = [
    (lesson, name)
    for lesson in lesson_names()
    for name, exercise in load_lesson(lesson).exercises.items()
    if not exercise.solution_code()
]


def text_of(name, kind):
    return "\n".join(
        cell.source for cell in nbformat.read(NOTEBOOKS[name], 4).cells if cell.cell_type == kind
    )


@pytest.mark.parametrize("name", [name for name in NOTEBOOKS if not name.startswith("00")])
def test_form(name):
    lesson, prose, code = load_lesson(name), text_of(name, "markdown"), text_of(name, "code")
    assert 20 <= int(re.search(r"(\d+)\s+minutes", prose)[1]) <= 35
    assert "## What to remember" in prose and "## Read on" in prose
    assert sum(not exercise.challenge for exercise in lesson.exercises.values()) >= 2 and lesson.predictions
    assert set(re.findall(r'lesson\.check\(\s*"(\w+)"', code)) == set(lesson.exercises)
    assert set(re.findall(r'lesson\.predict\("(\w+)"', code)) == set(lesson.predictions)
    assert all(exercise.hints for exercise in lesson.exercises.values())


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_last_exercise_is_the_challenge(name):
    *others, (key, last) = load_lesson(name).exercises.items()
    assert last.challenge and not any(exercise.challenge for _, exercise in others)
    assert "## Challenge" in text_of(name, "markdown") and f'lesson.check("{key}"' in text_of(name, "code")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_committed_clean_and_linked_to_lessons_that_exist(name):
    notebook = nbformat.read(NOTEBOOKS[name], 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert "widgets" not in notebook.metadata
    assert set(re.findall(r"\]\((\w+)\.ipynb\)", text_of(name, "markdown"))) <= set(NOTEBOOKS)


@pytest.mark.parametrize(("lesson", "name"), NUMBERS)
def test_the_right_number_passes_and_no_trap_does(lesson, name):
    exercise = load_lesson(lesson).exercises[name]
    outcome = exercise.check(exercise.solution)
    assert outcome, repr(outcome)
    assert not any(exercise.check(trap) for trap in exercise.traps)


@pytest.mark.lesson
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_run_all_on_the_untouched_lesson(name, tmp_path):
    notebook = nbformat.read(NOTEBOOKS[name], 4)
    assert faults_in_running(notebook, tmp_path) == []
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    for exercise in load_lesson(name).exercises.values():
        assert f"Your turn: {exercise.title}" in shown
