"""Graded papers as spreadsheets: a row for each exercise, and totals for a gradebook."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from collviz.basics.files import replacing
from collviz.course.grading.marking import Paper
from collviz.course.grading.submissions import Student


class Row(NamedTuple):
    student: str
    notebook: str
    lesson: str = ""
    exercise: str = ""
    # passed, failed, unanswered or not reached; or, for a whole file, not graded.
    result: str = "not graded"
    solution_revealed: bool = False
    note: str = ""
    # None where it does not count: a file that was not graded, or a duplicate.
    points: float | None = None
    out_of: float | None = None


def rows_of(paper: Paper) -> list[Row]:
    who, notes = (paper.submission.student.name, paper.submission.file), [*paper.remarks, *paper.notes]
    if not paper.homework:
        return [Row(*who, note="; ".join(notes))]
    return [
        Row(
            *who,
            paper.homework.title,
            name,
            mark.result,
            mark.revealed,
            "; ".join(filter(None, [mark.detail, *notes])),
            *((mark.points, task.points) if paper.counts else ()),
        )
        for name, task in paper.homework.tasks.items()
        for mark in [paper.marks[name]]
        # An optional challenge has a row only once it is tried.
        if task.points or mark.result in ("passed", "failed")
    ] or [Row(*who, paper.homework.title, result="unanswered", note="; ".join(notes))]


def by_student(papers: Iterable[Paper]) -> dict[Student, list[Paper]]:
    grouped: dict[Student, list[Paper]] = {}
    for paper in papers:
        grouped.setdefault(paper.submission.student, []).append(paper)
    return grouped


def system_of(papers: Iterable[Paper]) -> str:
    """ "canvas" or "moodle" if the files' names are theirs, or else ''."""
    return next(filter(None, (paper.submission.student.system for paper in papers)), "")


def totals(papers: Sequence[Paper], system: str) -> list[Sequence[object]]:
    """A row for each student. With nothing graded, the total is blank: a zero is the instructor's to give."""
    possible = dict(sorted({p.homework.title: p.homework.points for p in papers if p.homework}.items()))
    rows: list[Sequence[object]] = [["student", *possible, "note"]]
    if system == "canvas":
        rows = [["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *possible]]
        rows.append(["Points Possible", "", "", "", "", *possible.values()])
    elif system == "moodle":
        rows = [
            [
                "Identifier",
                "Full name",
                "Grade",
                "Maximum Grade",
                "Last modified (grade)",
                "Feedback comments",
            ]
        ]
    for student, own in by_student(papers).items():
        earned = {p.homework.title: p.points for p in own if p.homework and p.counts}
        scores = [earned.get(title) for title in possible]
        if system == "canvas":
            login = "" if student.id else student.name
            rows.append([student.name, int(student.id) if student.id else "", "", login, "", *scores])
        elif system == "moodle":
            grade = sum(earned.values()) if earned else None
            # Moodle shows a comment to the student as HTML, so it quotes nothing of theirs.
            comment = "" if earned else "No notebook for this assignment could be read."
            identifier = student.id and f"Participant {student.id}"
            rows.append([identifier, student.name, grade, sum(possible.values()), "", comment])
        else:
            notes = (note for p in own if p.counts for note in (p.remarks if p.homework else p.notes))
            rows.append([student.name, *scores, "; ".join(notes)])
    return rows


def write_csv(rows: Iterable[Sequence[object]], path: Path) -> None:
    # The byte-order mark tells Excel that this is UTF-8.
    with (
        replacing(path) as draft,
        draft.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> str:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula, or as a number such as 007."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if not isinstance(cell, str):
        return "" if cell is None else str(round(cell, 6)).removesuffix(".0")  # type: ignore[call-overload]
    number_like = cell[:1].isdigit() and "_" not in cell and not cell.endswith(".ipynb")
    return f"'{cell}" if number_like or cell.lstrip().startswith(("=", "+", "-", "@")) else cell
