"""Finds a job's traces or dumps among the files and folders that a user names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.files import explained, user_path
from collviz.basics.job_files import HEAD_BYTES, JobFile, job_file_kind
from collviz.basics.wording import count

MAX_FILES = 20_000
_WANTED = "a PyTorch profiler trace (JSON with traceEvents, plain or gzipped) nor a flight-recorder dump"


def kind_of(path: Path) -> JobFile | None:
    with explained("read", path), path.open("rb") as file:
        return job_file_kind(file.read(HEAD_BYTES))


def find_job_files(paths: Iterable[Any]) -> tuple[JobFile, list[Path]]:
    """A file that is named must be a trace or a dump. In a folder, other files are passed over."""
    found: dict[JobFile, dict[Path, Path]] = {}
    for given in (each for item in paths for each in (item if isinstance(item, list | tuple) else [item])):
        for file, kind in _job_files_at(user_path(given)):
            found.setdefault(kind, {}).setdefault(file.resolve(), file)
    if not found:
        raise InputError("Name the traces or the dumps of a job: its files, or their folder.")
    if len(found) > 1:
        trace, dump = (next(iter(found[kind].values())) for kind in ("trace", "dump"))
        raise InputError(
            f"There are both traces, such as {trace}, and flight-recorder dumps, such as {dump}. They answer "
            "different questions, so name the files of one kind."
        )
    ((kind, files),) = found.items()
    return kind, list(files.values())


def holds_traces(path: Any) -> bool:
    """Whether this is the path of a trace, or of a folder with one."""
    if not isinstance(path, str | os.PathLike) or not os.path.exists(place := os.path.expanduser(path)):
        return False
    files = _files_in(Path(place), nested=False) if os.path.isdir(place) else [Path(place)]
    return any(file.is_file() and kind_of(file) == "trace" for file in files)


def _job_files_at(path: Path) -> list[tuple[Path, JobFile]]:
    if not path.is_dir():
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot read {path}: it is a pipe or a device. Save it as a file first.")
        if not (kind := kind_of(path)):
            raise InputError(f"{path} is {f'neither {_WANTED}' if path.stat().st_size else 'empty'}.")
        return [(path, kind)]
    for nested in (False, True):
        files = _files_in(path, nested=nested)
        if found := [(file, kind) for file in files if (kind := kind_of(file))]:
            _refuse_damaged(files, dict(found))
            return found
    if not files:
        raise InputError(f"There are no files in {path}.")
    raise InputError(f"Among the {count(len(files), 'file')} in {path} there is neither {_WANTED}.")


def _refuse_damaged(files: list[Path], found: dict[Path, JobFile]) -> None:
    """A file that is named like the others is a rank's, even if too little of it is left to tell."""
    kinds = {re.sub(r"\d+", "0", file.name): kind for file, kind in found.items()}
    for file in files:
        kind = None if file in found else kinds.get(re.sub(r"\d+", "0", file.name))
        # An empty dump is as good as none, and the report says so first.
        if kind and (kind == "trace" or file.stat().st_size):
            raise InputError(
                f"{file} is named like the {kind}s beside it, but it is cut off, damaged or something else. "
                "Leave it out to read the others."
            )


def _files_in(folder: Path, *, nested: bool) -> list[Path]:
    """Its own files or, if `nested`, also those one level down, as when each node has a folder."""
    with explained("read", folder):
        entries = [*folder.iterdir(), *(folder.glob("[!.]*/*") if nested else ())]
    if len(entries) > MAX_FILES:
        raise InputError(f"{folder} holds more than {MAX_FILES:,} files, which is the limit.")
    return sorted(entry for entry in entries if entry.is_file() and not entry.name.startswith("."))
