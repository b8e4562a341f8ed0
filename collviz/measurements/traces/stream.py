"""A trace's events, one at a time, so that a file far larger than memory can be read.

ijson is imported late, since the tuner and `fit` load this file and must work without it in a browser.
"""

from __future__ import annotations

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.files import explained
from collviz.basics.job_files import GZIP

MAX_BYTES = 8 * 10**9  # of one file, unpacked
MAX_EVENT_BYTES = 16 * 10**6
MAX_PACKING = 400  # real traces shrink 10 to 40 times
# The parser's memory grows with the square of the depth.
MAX_DEPTH = 1000
_CHUNK = 65_536
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH_CHANGE = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")

Advance = Callable[[int], None]


class _Source:
    """What the parser reads from: UTF-8, unpacked, and held to the limits."""

    def __init__(self, path: Path, file: io.BufferedReader, advance: Advance) -> None:
        self.path, self.file, self.advance = path, file, advance
        unpacked = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        self.text = io.TextIOWrapper(unpacked, json.detect_encoding(unpacked.peek(4)), "replace", newline="")
        self.bytes = self.since_event = self.depth = 0
        self.ended = False

    def read(self, size: int) -> bytes:
        chunk = self.text.read(size).encode()
        self.ended = bool(size) and not chunk
        self.bytes += len(chunk)
        if self._deepest(chunk) > MAX_DEPTH:
            self.refuse(f"is nested more than {MAX_DEPTH:,} deep")
        self.since_event += len(chunk)
        if self.since_event > MAX_EVENT_BYTES:
            self.refuse(f"has more than {MAX_EVENT_BYTES // 10**6} MB in one event, or between two")
        if self.bytes > max(MAX_EVENT_BYTES, MAX_PACKING * self.file.tell()):
            self.refuse(f"unpacks to more than {MAX_PACKING} times its size")
        if self.bytes > MAX_BYTES:
            raise too_large(self.path)
        self.advance(self.file.tell())
        return chunk

    def _deepest(self, chunk: bytes) -> int:
        """Brackets in names count too, so the count starts again whenever an event has been read."""
        before = self.depth if self.since_event else 0
        # [ and { differ in one bit. Few of them cannot do harm, which spares nearly every chunk the count.
        if (
            not self.since_event
            and np.count_nonzero(np.frombuffer(chunk, np.uint8) | 32 == 123) < 3 * MAX_DEPTH
        ):
            self.depth = 0
            return 0
        depths = before + np.cumsum(
            np.frombuffer(b"\0" + chunk.translate(_DEPTH_CHANGE, _NOT_BRACKETS), np.int8)
        )
        self.depth = int(depths[-1])
        return int(depths.max())

    def refuse(self, fault: str) -> NoReturn:
        raise InputError(f"{self.path} {fault}. That is past the limit, and no profiler writes such a file.")


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds more than {MAX_BYTES // 10**9} GB, the limit for a trace. Profile fewer steps, and leave "
        "out with_stack."
    )


@contextmanager
def _opened(path: Path, advance: Advance = lambda _: None) -> Iterator[_Source]:
    import ijson

    cut_off = f"{path} is cut off. Its rank may have died while writing it, or the copy is incomplete."
    with explained("read", path), path.open("rb") as file:
        try:
            yield (source := _Source(path, file, advance))
        except EOFError:
            raise InputError(cut_off) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}.") from None
        except (ijson.JSONError, UnicodeDecodeError) as error:
            if source.ended:
                raise InputError(cut_off) from None
            reason = str(error).partition("\n")[0].strip(" .")[:100]
            raise InputError(
                f"{path} is not valid JSON, within its first {source.bytes:,} bytes: {reason}."
            ) from None


def events(path: Path, advance: Advance) -> Iterator[Any]:
    """`advance` is told how many of the file's bytes have been read."""
    import ijson

    with _opened(path, advance) as source:
        for event in ijson.items(source, "traceEvents.item", use_float=True, buf_size=_CHUNK):
            source.since_event = 0
            yield event


def header(path: Path, *, to_the_end: bool = False) -> dict[str, Any]:
    """What the profiler writes before the events. Another tool may have moved it behind them."""
    import ijson

    builder, has_events = ijson.ObjectBuilder(), False
    with _opened(path) as source:
        for prefix, event, value in ijson.parse(source, use_float=True, buf_size=4096):
            if prefix.startswith("traceEvents"):
                has_events, source.since_event = True, 0
                if not to_the_end:
                    break
            else:
                builder.event(event, value)
    if not has_events:
        raise InputError(f"{path} has no traceEvents, so it is not a PyTorch profiler trace.")
    return dict(builder.value)
