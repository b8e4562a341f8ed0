"""Runs inside a student's kernel, and checks the answers against its own copy of the lesson."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from collviz.course.borrowing import SOLUTIONS
from collviz.course.cells import CHECKS, code_cells
from collviz.course.folder import SOURCE
from collviz.course.lesson import load_lesson


class Probe:
    """`report` is called after every cell, so a later hang or crash loses nothing."""

    def __init__(self, lesson: str, results: str) -> None:
        self._theirs, self._ours = load_lesson(lesson), load_lesson.__wrapped__(lesson)
        self._results = Path(results)
        self._checked: dict[str, Any] = {}
        code = "\n".join(cell.code for cell in code_cells(SOURCE / f"{lesson}.ipynb"))
        self._variables = dict(CHECKS.findall(code))

    def report(self, namespace: dict[str, Any] | None = None) -> None:
        """With the notebook's `namespace`, also find answers whose call to `lesson.check` was deleted."""
        found = {name: namespace[v] for name, v in self._variables.items() if namespace and v in namespace}
        for name, answer in (found | self._theirs._answers).items():
            if name in self._ours.exercises and (
                name not in self._checked or self._checked[name] is not answer
            ):
                self._checked[name] = answer
                exercise = self._ours.exercises[name]
                outcome = exercise.check(answer)
                # Handing in the lesson's own object is another way of revealing it.
                home = getattr(getattr(answer, "function", answer), "__module__", None) or ""
                copied = home.startswith(SOLUTIONS)
                detail = outcome.message if outcome.status == "failed" else ""
                self._write(exercise=name, status=outcome.status, detail=detail, revealed=copied)

    def _write(self, **result: object) -> None:
        with self._results.open("a", encoding="utf-8") as file:
            file.write(json.dumps(result) + "\n")
