"""From students' notebooks to rows of results, and from rows to a spreadsheet."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from collviz.basics.errors import InputError
from collviz.course.cells import LOADS, REVEALS, code_cells
from collviz.course.grading.execution import run_cells
from collviz.course.lesson import lesson_names, load_lesson

_NOTES_KEPT = 3


class Row(NamedTuple):
    student: str
    notebook: str
    lesson: str = ""
    exercise: str = ""
    # passed, failed, unanswered or not reached; or, for a whole file, not graded.
    result: str = "not graded"
    solution_revealed: bool = False
    note: str = ""


def find_notebooks(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Put the students' notebooks in one, and unpack any archives."
        )
    found = []
    for parent, folders, files in os.walk(folder, onerror=_refuse_to_skip):
        # Hidden folders hold Jupyter's checkpoints, and __MACOSX holds the debris of a zip made on a Mac.
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [
            Path(parent, name)
            for name in files
            if name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt")) and not name.startswith(".")
        ]
    if not found:
        raise InputError(f"There are no .ipynb files in {folder.resolve()}.")
    return sorted(found)


def _refuse_to_skip(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}. A student's work may be in it.")


def grade_notebook(path: Path, folder: Path, seconds: float) -> list[Row]:
    """One row for each exercise of the notebook's lesson. This executes the student's code."""
    relative = path.relative_to(folder)
    student = relative.parts[0] if len(relative.parts) > 1 else path.name[: path.name.lower().index(".ipynb")]
    blank = Row(student, relative.as_posix())
    try:
        cells = code_cells(path)
    except InputError as error:
        return [blank._replace(note=str(error))]
    code, saved = "\n".join(cell.code for cell in cells), "\n".join(cell.saved_text for cell in cells)
    lesson = next((name for name in LOADS.findall(code) if name in lesson_names()), None)
    if lesson is None:
        return [blank._replace(note="It loads no lesson that has exercises.")]

    results, notes = run_cells([cell.code for cell in cells], lesson, seconds)
    if len(notes) > _NOTES_KEPT:
        notes[_NOTES_KEPT - 1 : -1] = [f"{len(notes) - _NOTES_KEPT} more errors"]
    rows = []
    for name, exercise in load_lesson(lesson).exercises.items():
        result = results.get(name, {})
        revealed = result.get("revealed") or name in REVEALS.findall(code) or exercise.reveal().title in saved
        note = "; ".join(filter(None, [result.get("detail"), *notes]))
        rows.append(Row(*blank[:2], lesson, name, result.get("status", "not reached"), bool(revealed), note))
    return rows


def write_csv(rows: Iterable[Row], path: Path) -> None:
    # The byte-order mark tells Excel that this is UTF-8.
    with path.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(Row._fields)
        writer.writerows([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: object) -> str:
    """A leading apostrophe keeps a spreadsheet from reading a formula, or a number such as 007."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    text = str(cell)
    number_like = text[:1].isdigit() and "_" not in text and not text.endswith(".ipynb")
    return f"'{text}" if number_like or text.lstrip().startswith(("=", "+", "-", "@")) else text
