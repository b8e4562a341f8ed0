"""The source text behind each verb, kept so that verdicts and pictures can quote it."""

from __future__ import annotations

import inspect
import re
import textwrap
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from types import CodeType

_CELL_FILE = re.compile(r"ipykernel_\d+|<ipython-input")
# The file name of code that collviz compiled itself, which has no source to look for.
NO_FILE = "<collviz>"
_BUILT_IN = str(PurePath(__file__).parent.parent / "algorithms")


@dataclass(frozen=True)
class Source:
    """One function. `file` has no folder, so exports do not reveal where it was; it is '' for a cell."""

    name: str
    file: str
    first_line: int
    lines: tuple[str, ...]

    @classmethod
    def of(cls, code: CodeType) -> Source:
        if code.co_filename == NO_FILE:
            return cls(code.co_name, "", 1, ())
        return (
            _built_in(code, code.co_filename) if code.co_filename.startswith(_BUILT_IN) else cls._read(code)
        )

    @classmethod
    def _read(cls, code: CodeType) -> Source:
        try:
            lines, first = inspect.getsourcelines(code)
        except (OSError, SyntaxError, TypeError):
            lines, first = [], code.co_firstlineno
        file = "" if _CELL_FILE.search(code.co_filename) else PurePath(code.co_filename).name
        # Decorators are left out: a built-in's holds its whole description.
        skip = next(
            (i for i, line in enumerate(lines) if line.lstrip().startswith(f"def {code.co_name}(")), 0
        )
        text = textwrap.dedent("".join(lines[skip:]))
        return cls(code.co_name, file, max(first, 1) + skip, tuple(text.splitlines()))


@cache
def _built_in(code: CodeType, file: str) -> Source:
    """Reading a function takes longer than a small recording. Equal code may stand in two files."""
    return Source._read(code)


@dataclass(frozen=True)
class Site:
    """One line of a function, numbered as in its file or cell."""

    source: Source
    line: int

    @property
    def code(self) -> str:
        index = self.line - self.source.first_line
        return self.source.lines[index].strip() if 0 <= index < len(self.source.lines) else ""

    @property
    def place(self) -> str:
        file = f"{self.source.file}, " if self.source.file else ""
        return f"{file}line {self.line}, in {self.source.name}"

    def __str__(self) -> str:
        return f"{self.place}: {self.code}" if self.code else self.place
