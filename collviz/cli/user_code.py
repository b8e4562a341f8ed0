"""Loads `file.py:function` from a user's file."""

from __future__ import annotations

import linecache
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import read_text, user_path

MAX_BYTES = 5_000_000


def is_file_reference(text: str) -> bool:
    return ":" in text or text.endswith(".py")


def load_object(reference: str) -> Any:
    """Run the file as an import would, and return the object named after the colon."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"Name a function in the file, as in {reference.removesuffix(':')}:my_function.")
    names = vars(run_file(user_path(file)))
    if name not in names:
        functions = [key for key, value in names.items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{file}: {unknown_name('function', name, functions)}")
    return names[name]


def run_file(path: Path) -> ModuleType:
    if path.suffix == ".ipynb":
        raise InputError(f"{path} is a notebook. Copy the function into a .py file.")
    # Code pasted from a web page is often indented with no-break spaces.
    text, file = read_text(path, max_bytes=MAX_BYTES).replace("\xa0", " "), str(path.resolve())
    # Verdicts quote the source from here. No modification time means that it is never reloaded.
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    # The module does not stay in sys.modules, so that its functions are sent to ranks by value.
    module = ModuleType("__collviz_user__")
    module.__file__ = file
    sys.path.insert(0, str(path.resolve().parent))
    sys.modules[module.__name__] = module  # dataclasses look for it while the file runs
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        where = str(path if error.filename in (file, None) else error.filename)
        where += f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{where}: {error.msg}.\n  {(error.text or '').strip()}".strip()) from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
        ]
        where = f"{path}, line {lines[-1]}," if lines else str(path)
        raise InputError(f"{where} fails on import with {type(error).__name__}: {error}") from None
    finally:
        del sys.modules[module.__name__]
    return module
