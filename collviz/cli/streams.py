"""Standard output and error while a command runs: names cannot steer the terminal, and writing may fail."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from collviz.basics.wording import printable


class OutputLost(BaseException):
    """Standard output is full or closed. No handler of a file's or an algorithm's errors should catch this."""


class _Checked:
    def __init__(self, stream: TextIO, *, essential: bool) -> None:
        self._stream, self._essential = stream, essential

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._failure_noted():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._failure_noted():
            self._stream.flush()

    @contextmanager
    def _failure_noted(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes once more as it exits, and would fail again.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._essential:
                raise OutputLost(error.strerror) from error


class _Printable(_Checked):
    @property
    def rich_proxied_file(self) -> _Checked:
        """Rich writes here, so its styles get through. Text that is given to Rich must be made printable."""
        return _Checked(self._stream, essential=self._essential)

    def write(self, text: str) -> int:
        # Other libraries' progress bars stay legible, but cannot overwrite a line.
        super().write(printable(text.replace("\r\n", "\n").replace("\r", "\n")))
        return len(text)


def _guard(stream: TextIO | None, *, essential: bool) -> Any:
    # A legacy Windows code page cannot write µ or ✓, which should not end the command.
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="replace")
    return _Printable(stream or io.StringIO(), essential=essential)


@contextmanager
def guarded_output() -> Iterator[None]:
    with redirect_stdout(_guard(sys.stdout, essential=True)) as output:
        try:
            yield
        finally:
            output.flush()


def guarded_errors() -> redirect_stderr[Any]:
    return redirect_stderr(_guard(sys.stderr, essential=False))
