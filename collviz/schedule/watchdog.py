"""Stops a function that loops without ever calling a verb. Tracing would triple the recording time."""

from __future__ import annotations

import _thread
import ctypes
import os
import site
import sys
import time
import traceback
from types import CodeType, FrameType
from typing import ClassVar

from collviz.schedule.problem import Mistake

CPU_SECONDS = 2.0
WAITING_SECONDS = 10.0
_POLL_SECONDS = 0.1
_LONGEST_PASS_SECONDS = 0.5
# An id of sys.monitoring that is not set aside for debuggers, coverage or profilers.
_TOOL = 4


class _Overdue(Mistake):
    def __init__(self) -> None:
        hint = "Check that the loop's variable changes on every pass, and that it moves towards its end."
        super().__init__("endless_loop", "keeps running and never reaches the end of the function.", hint)


class _ThreadWatchdog:
    """Raises a Mistake in the creating thread when one `with` block runs too long.

    An interrupt can land anywhere, even before `close`. So the watch also ends once the function that made it
    has ended, and uses bare threads and locks: an interrupt can leave those of `threading` locked for good.
    """

    def __init__(self) -> None:
        self._watched = _thread.get_ident()
        self._maker: FrameType | None = sys._getframe(1)
        self._lock, self._open = _thread.allocate_lock(), _thread.allocate_lock()
        self._turn: object | None = None
        self._open.acquire()
        _thread.start_new_thread(self._watch, ())

    def __enter__(self) -> None:
        self._turn = object()

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._turn = None

    def close(self) -> None:
        # Until the thread wakes, that frame would keep its callers' variables alive, such as a model's tensors.
        self._turn = self._maker = None
        self._open.release()

    def _maker_is_running(self) -> bool:
        top = sys._current_frames().get(self._watched)
        return top is not None and any(frame is self._maker for frame, _ in traceback.walk_stack(top))

    def _watch(self) -> None:
        try:
            self._poll()
        finally:
            self._maker = None  # its frame refers to this object, and the cycle would keep a recording alive

    def _poll(self) -> None:
        seen, polls, cpu_start = None, 0, 0.0
        while not self._open.acquire(timeout=_POLL_SECONDS) and self._maker_is_running():
            with self._lock:
                if self._turn is None or self._turn is not seen:
                    seen, polls, cpu_start = self._turn, 0, time.process_time()
                    continue
                # Counting polls, not clock time, forgives a machine that was asleep. Asking for CPU time
                # too forgives one that is busy.
                polls += 1
                waited = polls * _POLL_SECONDS
                if min(waited, time.process_time() - cpu_start) > CPU_SECONDS or waited > WAITING_SECONDS:
                    thread = ctypes.c_ulong(self._watched)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Overdue))
                    seen = None


if sys.platform == "emscripten":
    _LIBRARIES = (
        os.path.dirname(os.path.dirname(__file__)),
        os.path.dirname(traceback.__file__),
        *site.getsitepackages(),
        "<frozen",
    )

    class Watchdog:
        """A browser has no threads, so this looks at the clock whenever a user's loop goes round.

        Loops in libraries, and those that run while nothing is watched, switch their own event off.
        """

        _watching: ClassVar[list[Watchdog]] = []
        _some_are_off = False

        def __enter__(self) -> None:
            if Watchdog._some_are_off:
                Watchdog._some_are_off = False
                sys.monitoring.restart_events()
            self._spent, self._seen = 0.0, time.monotonic()
            self._watching.append(self)

        def __exit__(self, *error: object) -> None:
            self._watching.remove(self)

        def close(self) -> None:
            pass

        @classmethod
        def _jumped(cls, code: CodeType, source: int, target: int) -> object:
            if code.co_filename.startswith(_LIBRARIES):
                return sys.monitoring.DISABLE
            if not cls._watching:
                cls._some_are_off = True
                return sys.monitoring.DISABLE
            watch, now = cls._watching[-1], time.monotonic()
            # One long gap is a tab that was asleep.
            watch._spent += min(now - watch._seen, _LONGEST_PASS_SECONDS)
            watch._seen = now
            if watch._spent > CPU_SECONDS:
                raise _Overdue
            return None

    sys.monitoring.use_tool_id(_TOOL, "collviz")
    sys.monitoring.register_callback(_TOOL, sys.monitoring.events.JUMP, Watchdog._jumped)
    sys.monitoring.set_events(_TOOL, sys.monitoring.events.JUMP)
else:
    Watchdog = _ThreadWatchdog
