"""Reading users' files however they were saved, and writing ours without ever leaving half of one."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from collviz.schedule.errors import InputError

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


def read_text(path: PathLike, *, max_bytes: int) -> str:
    """The text of a user's file, or an InputError that says why not."""
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path} is larger than {max_bytes / 1e6:g} MB, the limit for this kind of file.")
    return decode_text(raw)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a draft file with the same suffix, which takes the place of `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f".collviz-{secrets.token_hex(4)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        cause = error.strerror if target.parent.is_dir() else f"there is no folder {Path(path).parent}"
        raise InputError(f"Cannot write {path}: {cause}.") from None
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)
