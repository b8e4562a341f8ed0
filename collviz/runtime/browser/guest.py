"""A rank that runs Python for `World.call`: in a Web Worker of its own, or in the World's interpreter."""

from __future__ import annotations

import io
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, cast

import numpy as np

from collviz.basics.errors import InputError, RunError
from collviz.runtime.browser.program import Program
from collviz.runtime.processes.channel import pack
from collviz.runtime.processes.observing import failure
from collviz.runtime.rank.backends import Setup
from collviz.runtime.rank.engine import Engine
from collviz.runtime.rank.rank import Rank
from collviz.runtime.transports.interface import Task
from collviz.runtime.transports.memory import Arena, HostMemory
from collviz.runtime.transports.plan import Space
from collviz.runtime.transports.signals import Signals
from collviz.schedule.schedule import Schedule


class Guest:
    def __init__(self, number: int, setup: Setup) -> None:
        # rank.js's Meeting for the job in hand, if this is a Web Worker.
        self.meeting: Any = None
        memory = HostMemory(Arena(), 1)
        engine = Engine(number, setup.ranks, memory, memory, self._route, cast(Signals, self))
        self.rank = Rank(engine, setup.backend, "cpu", setup.emulation)

    def answer(self, job: bytes, meeting: Any = None) -> tuple[bytes, bool]:
        """Do a pickled (function, arguments). Returns the pickled (message, printed), and whether it failed."""
        self.meeting = meeting
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
            try:
                function, arguments = pickle.loads(job)
                message: tuple[str, Any] = ("done", pack(function(self.rank, *arguments)))
            except (Exception, SystemExit) as error:
                message = ("failed", failure(error))
        printed = {"stdout": out.getvalue(), "stderr": errors.getvalue()}
        return pickle.dumps((message, printed)), message[0] == "failed"

    def meet(self, note: bytes) -> bytes:
        """As Signals.meet, which is all that an Engine asks of its signals."""
        if self.meeting is None:
            raise InputError(
                "This page cannot share memory, so its ranks run in turn, and one cannot wait for another "
                "inside World.call. World.run works."
            )
        notes = self.meeting.meet(note.hex())
        if isinstance(notes, str):
            raise RunError(notes)
        return notes.to_bytes()

    def _route(self, schedule: Schedule, due: Sequence[float] | None) -> _Route:
        return _Route(self, Program(schedule, due))


class _Route:
    """Python's memory cannot be shared, so the vector is copied to memory that can, and back."""

    def __init__(self, guest: Guest, program: Program) -> None:
        self._guest, self._program = guest, program
        self.work = program.work[guest.rank.rank]

    def bind(self, task: Task, space_of: Callable[[int], Space]) -> Callable[[], None]:
        program, rank, width = self._program, self._guest.rank.rank, task.space.width
        if not program.suits_workers(task.arithmetic):
            raise InputError("In a browser, only World.run takes 16-bit floats and rounded messages.")
        written, size = program.written(rank, task.arithmetic), program.size(width)
        shared = program.spaces(range(size), width)[rank]

        def run() -> None:
            meeting = self._guest.meeting
            pairs: list[tuple[np.ndarray, Any]] = [
                (own[: len(there)], meeting.bytes(there.start, there.stop, size))
                for own, there in ((task.space.data, shared.data), (task.space.work, shared.work))
                if there
            ]
            for own, there in pairs:
                there.assign(own)
            meeting.perform(written, task.tick)
            for own, there in pairs:
                there.assign_to(own)

        return run


def in_worker(number: int, setup: Any, now: Callable[[], float]) -> Callable[[Any, Any], Any]:
    """What rank.js calls for each job."""
    from pyodide.ffi import to_js

    # Each worker's own clock begins when the worker does, and the ranks compare their times.
    time.perf_counter = now
    guest = Guest(number, pickle.loads(setup.to_bytes()))
    return lambda job, meeting: to_js(guest.answer(job.to_bytes(), meeting))
