"""Messages over a pair of pipes. Only the two processes hold them, so nobody else can send a rank work."""

from __future__ import annotations

import io
import marshal
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from types import CodeType, ModuleType
from typing import IO, Any

Message = tuple[Any, ...]
CLOSED: Message = ("closed",)


def pack(value: object) -> bytes:
    """Pickle a user's value, with any functions and classes that exist only in this process."""
    try:
        import cloudpickle
    except ImportError:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: object) -> Any:
            # cloudpickle would drop the name of the code's file, without which a traceback cannot quote it.
            if isinstance(item, CodeType):
                return marshal.loads, (marshal.dumps(item),)
            # It also takes torch.backends, whose class is torch's own, for something other than a module.
            if isinstance(item, ModuleType) and type(item) is not ModuleType and item.__name__ in sys.modules:
                return import_module, (item.__name__,)
            return super().reducer_override(item)

    Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class Channel:
    """Threads do the reading and writing, so an interrupt never cuts a message and a full pipe never blocks."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], deliver: Callable[[Message], None]) -> None:
        self._outbox: SimpleQueue[Message] = SimpleQueue()
        self.send = self._outbox.put
        self._threads = [
            threading.Thread(target=_read, args=(incoming, deliver), name="collviz-read", daemon=True),
            threading.Thread(target=_write, args=(outgoing, self._outbox), name="collviz-write", daemon=True),
        ]

    def open(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """Call this once the other process has ended."""
        self.send(CLOSED)
        for thread in self._threads:
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join(0.2)


def _read(pipe: IO[bytes], deliver: Callable[[Message], None]) -> None:
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            deliver(pickle.load(pipe))
    deliver(CLOSED)


def _write(pipe: IO[bytes], outbox: SimpleQueue[Message]) -> None:
    with suppress(OSError), pipe:
        while (message := outbox.get()) is not CLOSED:
            pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
            pipe.flush()
            del message
