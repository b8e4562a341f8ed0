"""Reading users' files however they were saved, and writing ours without ever leaving half of one."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from collviz.basics.errors import InputError
from collviz.basics.job_files import refuse_job_path

PathLike = str | os.PathLike[str]


def decode_text(raw: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, or else Windows-1252. Lines end in a newline."""
    head = raw[:400]
    if raw[:2] in (b"\xff\xfe", b"\xfe\xff"):
        text = raw.decode("utf-16", errors="replace")
    elif head.count(0) > len(head) // 3 > 0:
        text = raw.decode("utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be", "replace")
    else:
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = raw.removeprefix(b"\xef\xbb\xbf").decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def explained(verb: str, path: PathLike) -> Iterator[None]:
    """Turns the system's refusal into an InputError: 'Cannot read x: Permission denied.'"""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from None


def user_path(path: PathLike, verb: str = "read") -> Path:
    """`path` with ~ expanded. It need not exist, but `is_dir`, `resolve` and their like will not raise on it."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Cannot {verb} {path!r}: it is not a path.")
    with explained(verb, path), suppress(FileNotFoundError, NotADirectoryError):
        try:
            found = Path(os.path.expanduser(path))
            found.stat()
        except ValueError as error:
            raise InputError(f"Cannot {verb} {path}: {error}.") from None
    # A file may be called ~draft.csv, but a mistyped home folder should not be made in the working one.
    first = found.parts[0] if found.parts else ""
    if first.startswith("~") and not (found.suffix and found.name == first) and not os.path.lexists(first):
        raise InputError(f"Cannot {verb} {path}: there is no home folder {first}.")
    return found


def make_folder(path: PathLike) -> Path:
    """The folder, with ~ expanded, made if it is missing."""
    verb = "use the folder"
    folder = user_path(path, verb)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"Cannot {verb} {path}: it is a file.")
    with explained(verb, path):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    return folder


def read_text(path: PathLike, *, max_bytes: int) -> str:
    """The text of a user's file, or an InputError that says why not."""
    refuse_job_path(user_path(path))
    with explained("read", path), user_path(path).open("rb") as file:
        raw = file.read(max_bytes + 1)
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes / 1e6:g} MB, the limit for this kind of file.")
    return decode_text(raw)


def check_writable(path: PathLike) -> None:
    """Fails now, and not after minutes of work."""
    _new_draft(path)[0].unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a draft file with the same suffix, which takes the place of `path` only if the block succeeds."""
    draft, target = _new_draft(path)
    try:
        with explained("write", path):
            yield draft
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _new_draft(path: PathLike) -> tuple[Path, Path]:
    """An empty file beside the one that `path` leads to, and that one."""
    with explained("write", path):
        target = user_path(path, "write").resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        # Renaming a draft would get round the file's own permissions.
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
        draft = target.with_name(f".collviz-{secrets.token_hex(4)}{target.suffix}")
        draft.touch(exist_ok=False)
    return draft, target
