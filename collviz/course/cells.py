"""Reading notebooks, and finding the course's calls in their cells."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from collviz.basics.errors import InputError
from collviz.basics.files import read_text

MAX_BYTES = 100_000_000
LOADS = re.compile(r"""load_lesson\(\s*["'](\w+)["']""")
HANDOUTS = re.compile(r"""\bhandout\(\s*('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")
CHECKS = re.compile(r"""lesson\.check\(\s*["'](\w+)["'],\s*(\w+)\s*\)""")
REVEALS = re.compile(r"""^[^#\n]*\.solution\(\s*["'](\w+)["']""", re.MULTILINE)
_IS_CODE = {"code": True, "markdown": False, "raw": False}


class Cell(NamedTuple):
    code: str
    # The plain text of the outputs that were saved with it.
    saved_text: str


def code_cells(path: Path) -> list[Cell]:
    text = read_text(path, max_bytes=MAX_BYTES)
    try:
        return [
            Cell("".join(cell["source"]), "\n".join(map(_plain_text, cell.get("outputs", []))))
            for cell in json.loads(text)["cells"]
            if _IS_CODE[cell["cell_type"]]
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        cause = (
            "a web page"
            if text.lstrip().startswith("<")
            else "damaged or cut short"
            if text.strip()
            else "empty"
        )
        raise InputError(f"{path.name} is not a notebook: it is {cause}.") from None


def _plain_text(output: dict[str, Any]) -> str:
    return "".join(output.get("data", {}).get("text/plain", output.get("text", "")))
