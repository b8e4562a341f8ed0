"""Loads `file.py:function` from a user's file."""

from __future__ import annotations

import linecache
import sys
import traceback
from contextlib import redirect_stdout
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from collviz.schedule.errors import InputError, unknown_name

MAX_BYTES = 5_000_000


def is_file_reference(text: str) -> bool:
    return ":" in text or text.endswith(".py")


def load_object(reference: str) -> Any:
    """Run the file as an import would, and return the object named after the colon."""
    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"Name a function in the file, as in {reference.removesuffix(':')}:my_function.")
    names = vars(_run(Path(file).expanduser()))
    if name not in names:
        functions = [key for key, value in names.items() if callable(value) and not key.startswith("_")]
        raise InputError(f"{file}: {unknown_name('function', name, functions)}")
    return names[name]


def _read(path: Path) -> str:
    if path.suffix == ".ipynb":
        raise InputError(f"{path} is a notebook. Copy the function into a .py file.")
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a Python file.")
    try:
        # Windows PowerShell's `>` writes UTF-16, and older editors there write code page 1252.
        return raw.decode("utf-16") if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else decode_source(raw)
    except (SyntaxError, UnicodeDecodeError):
        return raw.decode("cp1252", errors="replace")


def _run(path: Path) -> ModuleType:
    text, file = _read(path).replace("\r\n", "\n").replace("\xa0", " "), str(path.resolve())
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
        where = f"{error.filename if error.filename not in (file, None) else path}, line {error.lineno}"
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
