"""Stops a function that loops without ever calling a verb. Tracing would triple the recording time."""

from __future__ import annotations

import ctypes
import threading
import time

from collviz.schedule.problem import Mistake

CPU_SECONDS = 2.0
WAITING_SECONDS = 10.0
_POLL_SECONDS = 0.1


class _Overdue(Mistake):
    def __init__(self) -> None:
        hint = "Check that the loop's variable changes on every pass, and that it moves towards its end."
        super().__init__("endless_loop", "keeps running and never reaches the end of the function.", hint)


class Watchdog:
    """Raises a Mistake in the creating thread when one `with` block runs too long."""

    def __init__(self) -> None:
        self._watched = ctypes.c_ulong(threading.get_ident())
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._turn: object | None = None
        threading.Thread(target=self._watch, name="collviz-watchdog", daemon=True).start()

    def __enter__(self) -> None:
        self._turn = object()

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._turn = None

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        seen, polls, cpu_start = None, 0, 0.0
        while not self._closed.wait(_POLL_SECONDS):
            with self._lock:
                if self._turn is None or self._turn is not seen:
                    seen, polls, cpu_start = self._turn, 0, time.process_time()
                    continue
                # Counting polls, not clock time, forgives a machine that was asleep. Asking for CPU time
                # too forgives one that is busy.
                polls += 1
                waited = polls * _POLL_SECONDS
                if min(waited, time.process_time() - cpu_start) > CPU_SECONDS or waited > WAITING_SECONDS:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(self._watched, ctypes.py_object(_Overdue))
                    seen = None
