"""A page for each student. It holds no solution, and names no other student."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from collviz.basics.report import Tone
from collviz.basics.wording import sentence
from collviz.course.grading.marking import Mark, Paper
from collviz.course.grading.sheets import by_student
from collviz.course.homework.tasks import Task, points
from collviz.course.pages import write_page
from collviz.views import markup
from collviz.views.markup import Markup, paragraph, tag

_RESULTS: dict[str, tuple[Tone, str]] = {
    "passed": ("good", "Right."),
    "unanswered": ("plain", "Not answered: it still has its `...`."),
    "not reached": ("warning", "No answer was found. Its cell is missing, or did not run to its end."),
}
_STYLE = (
    "main{max-width:860px;margin:auto;padding:12px 16px 60px}h1,h2{line-height:1.2;overflow-wrap:anywhere}"
)


def write_feedback(papers: Sequence[Paper], folder: Path) -> None:
    taken: set[str] = set()
    for student, own in by_student(papers).items():
        stem = re.sub(r"[^\w-]+", "_", f"{student.name[:50]} {student.id}").strip("_-") or "student"
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        sections = map(_section, sorted(own, key=lambda paper: not (paper.homework and paper.counts)))
        content = tag("main", tag("h1", student.name), *sections)
        write_page(folder / f"{stem}.html", f"Feedback for {student.name}", _STYLE, content)


def _section(paper: Paper) -> Markup:
    file, homework = paper.submission.path.name, paper.homework
    if not homework:
        return markup.card(f"{file} was not graded", *map(paragraph, paper.notes), tone="bad")
    if not paper.counts:
        return markup.card(
            f"{file} does not count", paragraph("Another of your notebooks scores at least as much.")
        )
    mishaps = (paragraph(f"{sentence(note)}.") for note in paper.notes)
    return markup.join(
        [
            tag("h2", f"{homework.title} · {paper.points:g} of {points(homework.points)}"),
            paragraph(f"From {file}, run afresh from top to bottom.", faint=True),
            markup.card("While your notebook ran", *mishaps, tone="warning") if paper.notes else "",
            *(_task(task, paper.marks[name]) for name, task in homework.tasks.items()),
        ]
    )


def _task(task: Task, mark: Mark) -> Markup:
    tone, text = _RESULTS.get(mark.result, ("bad", mark.detail))
    score = f"{mark.points:g} of {task.points:g}" if task.points else "optional"
    why = paragraph(markup.prose(task.exercise.explanation)) if mark.result == "passed" else ""
    found = Markup(mark.evidence) or paragraph(markup.prose(text))
    return markup.card(f"{task.exercise.title}: {score}", found, why, tone=tone)
