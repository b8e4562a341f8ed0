"""Which file is whose, in a folder as Canvas or Moodle downloads it, or as an instructor fills it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from collviz.basics.errors import InputError

NOTEBOOKS = (".ipynb", ".ipynb.json", ".ipynb.txt")
# What students hand in by mistake.
_OTHER_WORK = (".py", ".pdf", ".html", ".zip", ".docx")
_CANVAS = re.compile(r"(?P<name>[^_]+)_(?:(?:LATE|late)_)?(?P<id>[1-9]\d*)_[1-9]\d{2,}_.+")
_MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_.*")
_COPY = re.compile(r"(?: ?\(\d+\)|-Copy\d+| - Copy| copy)$")


class Student(NamedTuple):
    name: str
    # "canvas" or "moodle", and the number that it knows the student by.
    system: str = ""
    id: str = ""


class Submission(NamedTuple):
    student: Student
    path: Path
    # The path within the folder.
    file: str


def find_submissions(
    folder: Path, suffixes: tuple[str, ...] = NOTEBOOKS, ours: Collection[Path] = ()
) -> list[Submission]:
    """Files with these `suffixes`, and other work from students who have none. `ours` are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Put the students' work in one, and unpack any archives.")
    skipped, paths = {os.path.realpath(path) for path in ours}, []
    for parent, folders, files in os.walk(folder, onerror=_refuse_to_skip):
        for names in (folders, files):
            # Hidden folders hold Jupyter's checkpoints, and __MACOSX holds the debris of a zip made on a Mac.
            names[:] = [
                name
                for name in names
                if not name.startswith((".", "__MACOSX", "__pycache__"))
                and os.path.realpath(Path(parent, name)) not in skipped
            ]
        paths += [Path(parent, name).relative_to(folder) for name in files]
    wanted = {path for path in paths if path.name.lower().endswith(suffixes)}
    if not wanted:
        kinds = ".ipynb or .py" if ".py" in suffixes else ".ipynb"
        raise InputError(f"There are no {kinds} files in {folder.resolve()}.")
    # One name such as ada_2026_101_ring.ipynb does not make a download from Canvas.
    canvas = 2 * sum(bool(_CANVAS.fullmatch(path.name)) for path in wanted) >= len(wanted)
    owners = {path: _owner(path, canvas) for path in sorted(paths)}
    served = {owners[path] for path in wanted}
    return [
        Submission(student, folder / path, path.as_posix())
        for path, student in owners.items()
        if path in wanted or (student not in served and (student.id or path.suffix.lower() in _OTHER_WORK))
    ]


def _refuse_to_skip(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}. A student's work may be in it.")


def _owner(path: Path, canvas: bool) -> Student:
    # A Mac spells ë as two characters, and a name from a zip may not be UTF-8 at all.
    parts = [unicodedata.normalize("NFC", part.encode(errors="replace").decode()) for part in path.parts]
    for part in parts:
        if found := _MOODLE.fullmatch(part):
            return Student(found["name"], "moodle", found["id"])
    if canvas and (found := _CANVAS.fullmatch(parts[-1])):
        return Student(found["name"], "canvas", found["id"])
    if len(parts) > 1:
        return Student(parts[0])
    stem = re.sub(r"(\.ipynb)?\.\w+$", "", parts[0], flags=re.IGNORECASE)
    return Student(_COPY.sub("", stem) or stem)
