"""Reads an instructor's file."""

from __future__ import annotations

import linecache
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

from collviz.basics.errors import CollvizError, InputError
from collviz.basics.files import read_text
from collviz.course.borrowing import SOLUTIONS
from collviz.course.homework.tasks import Homework, Task
from collviz.course.lesson import Lesson

MAX_BYTES = 5_000_000


def load_homework(path: Path) -> Homework:
    """The file's one Homework. A plain Lesson will do too, at a point for each exercise."""
    if path.suffix.lower() != ".py":
        raise InputError(
            f"The lesson is your own Python file, with the solutions in it, and not {path.name}."
        )
    module = _run(path)
    values = vars(module).values()
    found: list[Homework | Lesson] = [v for v in values if isinstance(v, Homework)]
    found = found or [v for v in values if isinstance(v, Lesson)]
    if len(set(found)) != 1:
        raise InputError(f"{path} must define one `lesson = Homework(...)`, and it has {len(set(found))}.")
    if isinstance(found[0], Homework):
        return found[0]
    # The docstring is not used, since its author did not write it for students.
    return Homework(path.stem, *(Task(name, "", exercise) for name, exercise in found[0].exercises.items()))


def _run(path: Path) -> ModuleType:
    text, file = read_text(path, max_bytes=MAX_BYTES).replace("\xa0", " "), str(path.resolve())
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    module = ModuleType(f"{SOLUTIONS}homework")
    module.__file__ = file
    sys.path.append(str(path.resolve().parent))
    sys.modules[module.__name__] = module  # dataclasses look for it while the file runs
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        cause = error if isinstance(error, CollvizError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from None
    finally:
        del sys.modules[module.__name__]
    return module
