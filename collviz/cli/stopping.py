"""Stopping a long command without leaving drafts, temporary folders or kernels behind."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tidy_when_terminated() -> Iterator[None]:
    """Treat SIGTERM as Ctrl+C. Not for ranks: one that is blocked inside torch would never run the handler."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
