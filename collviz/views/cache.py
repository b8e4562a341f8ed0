"""The folder that keeps drawn scenes and spoken sentences from one render to the next."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from collviz.basics.errors import InputError
from collviz.basics.files import make_folder

MAX_BYTES = 2**30
_KEPT = "[0-9a-f]" * 64


def cached_file(digest: str, suffix: str) -> Path:
    """Where the file with this SHA-256 is kept. It may not exist yet."""
    path = _folder() / f"{digest}{suffix}"
    with suppress(OSError):
        os.utime(path)
    return path


def trim_cache() -> None:
    """Removes the files that were used longest ago."""
    with suppress(OSError):  # another render may be trimming too
        files = [(path.stat(), path) for path in _folder().glob(f"{_KEPT}.*")]
        total = 0
        for facts, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += facts.st_size
            if total > MAX_BYTES:
                path.unlink()


def _folder() -> Path:
    if chosen := os.environ.get("COLLVIZ_CACHE"):
        return make_folder(chosen)
    try:
        return make_folder(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "collviz"))
    except InputError:
        return Path(_until_exit().name)


@cache
def _until_exit() -> tempfile.TemporaryDirectory[str]:
    """A read-only home folder costs time, but does not stop a render."""
    return tempfile.TemporaryDirectory(prefix="collviz-")
