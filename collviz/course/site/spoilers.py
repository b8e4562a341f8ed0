"""Which outputs would answer a question that the reader has only just been asked."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal

from collviz.course.cells import CHECKS

Spoils = Literal["prediction", "exercise", ""]

_HEADING = re.compile(r"^#{1,3} ", re.MULTILINE)
_DEFINED = re.compile(r"^(?:def |class )(\w+)|^ *(\w+(?:, *\w+)*) *= ", re.MULTILINE)
_TEXT = re.compile(r"""(?<!f)"[^"\n]*"|#.*""")


def spoilers(cells: Sequence[Any]) -> list[Spoils]:
    """For each cell, what its output gives away.

    A question is open to the end of its section, and a prediction at least until its experiment has shown
    something. A solution also shows wherever it is used later, or anything made from it: a player quotes its code.
    """
    found: list[Spoils] = []
    asked: Spoils = ""
    awaited, solutions = False, set[str]()
    for cell in cells:
        spoils: Spoils = ""
        if cell.cell_type != "code":
            asked = "" if _HEADING.search(cell.source) and not awaited else asked
        elif "lesson.predict(" in cell.source:
            asked, awaited = "prediction", True
        elif checks := CHECKS.findall(cell.source):
            asked = spoils = "exercise"
            solutions |= {variable for _, variable in checks}
        else:
            code = _TEXT.sub("", cell.source)
            if "lesson.yours(" in code or solutions & set(re.findall(r"(?<![\w.])\w+\b(?!=)", code)):
                spoils = "exercise"
                solutions |= set(re.findall(r"\w+", " ".join(map(" ".join, _DEFINED.findall(code)))))
            spoils = spoils or asked
            awaited = awaited and not cell.outputs
        found.append(spoils)
    return found
