"""Tells a profiler's trace from a flight recorder's dump, and both from other files, by how they begin."""

from __future__ import annotations

import json
import re
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

from collviz.basics.errors import InputError

JobFile = Literal["trace", "dump"]

HEAD_BYTES = 262_144
GZIP = b"\x1f\x8b"
TITLES: dict[JobFile, str] = {"trace": "a PyTorch profiler trace", "dump": "a flight-recorder dump"}
_TRACE = re.compile(r'"(traceEvents"\s*:|distributedInfo"\s*:\s*\{|deviceProperties"\s*:\s*\[)')
_DUMP = re.compile(r"pg_status|pg_config|profiling_name")


def job_file_kind(start: bytes) -> JobFile | None:
    """`start` is the file's first HEAD_BYTES, or more. It may be gzipped."""
    head = start[:HEAD_BYTES]
    if head.startswith(GZIP):
        # The very start of a damaged file may still unpack, and its reader can then name the damage.
        with suppress(zlib.error):
            for most in (1024, HEAD_BYTES):
                head = zlib.decompressobj(wbits=31).decompress(start[:HEAD_BYTES], most)
    is_pickle = head.startswith(b"\x80")
    text = head.decode("latin-1" if is_pickle else json.detect_encoding(head), "replace")
    is_object = text.lstrip().startswith("{")
    if is_object and _TRACE.search(text):
        return "trace"
    return "dump" if (is_pickle or is_object) and _DUMP.search(text) else None


def refuse_job_file(start: bytes, name: object = "This") -> None:
    """For the readers of other files: points to the one that can read this."""
    if kind := job_file_kind(start):
        raise InputError(f"{name} is {TITLES[kind]}. Open it with `collviz diagnose`, or cv.diagnose.")


def refuse_job_path(path: Path) -> None:
    """The same for a file, or for a folder with such a file among its first few."""
    with suppress(OSError):
        for file in filter(Path.is_file, islice(path.iterdir(), 50) if path.is_dir() else [path]):
            with file.open("rb") as opened:
                refuse_job_file(opened.read(HEAD_BYTES), file)
