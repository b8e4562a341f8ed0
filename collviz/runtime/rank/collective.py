"""One collective call on one rank, prepared once so that repeating it costs almost nothing."""

from __future__ import annotations

import hashlib
import struct
import time
from collections.abc import Callable
from typing import NamedTuple

from collviz.basics.errors import RunError
from collviz.basics.wording import count, numbered
from collviz.runtime.rank.pacing import Clock
from collviz.runtime.transports.arithmetic import Action
from collviz.runtime.transports.interface import Route, Task
from collviz.runtime.transports.memory import Memory, Place
from collviz.runtime.transports.plan import Space
from collviz.runtime.transports.signals import NOTE_BYTES, Signals

_NOTE = struct.Struct(f"8s6qd{NOTE_BYTES - 64}s")
_NOWHERE = Place(0, 0)


class Note(NamedTuple):
    """What a rank tells the others as it enters a collective."""

    signature: bytes
    description: str
    data: Place = _NOWHERE
    work: Place = _NOWHERE
    time: float = 0.0

    def pack(self) -> bytes:
        return _NOTE.pack(self.signature, *self.data, *self.work, self.time, self.description.encode())


def agreed(notes: bytes) -> list[Note]:
    """Every rank's note. If they are not all in the same collective, every rank raises the same error."""
    read = [
        Note(signature, text.rstrip(b"\0").decode(errors="ignore"), Place(*at[:3]), Place(*at[3:]), when)
        for signature, *at, when, text in _NOTE.iter_unpack(notes)
    ]
    calls: dict[bytes, list[int]] = {}
    for rank, note in enumerate(read):
        calls.setdefault(note.signature, []).append(rank)
    if len(calls) > 1:
        each = [f"{numbered('rank', ranks)} entered {read[ranks[0]].description}" for ranks in calls.values()]
        raise RunError(f"The ranks disagree about which collective this is: {'; '.join(each)}.")
    return read


def barrier(signals: Signals) -> float:
    """Wait for every rank, and return when the last one came."""
    note = Note(b"barrier", "a barrier", time=time.perf_counter())
    return max(note.time for note in agreed(signals.meet(note.pack())))


class Call:
    def __init__(
        self,
        task: Task,
        route: Route,
        rank: int,
        memory: Memory,
        signals: Signals | None,
        places: tuple[Place, Place],
        *,
        poisoned: bool,
        clock: Clock | None,
    ) -> None:
        """`signals` is None between machines, where ranks cannot see each other's notes."""
        self.clock = clock
        self._task, self._route, self._memory, self._signals = task, route, memory, signals
        schedule, arithmetic, space, _ = task
        self.description = f"{schedule.name[:60]} ({arithmetic.op} of {_elements(task)})"
        signature = hashlib.blake2b(schedule.digest + repr(arithmetic).encode(), digest_size=8).digest()
        self._note = Note(signature, self.description, *places).pack()
        self._notes = b""
        self._steps: Callable[[], None]
        self._before: list[Action] = []
        self._after: list[Action] = []
        given = schedule.input_span(rank)
        if poisoned:
            unset = [(0, given[0]), (given[1], space.length), (space.length, space.length + route.work)]
            self._before += [arithmetic.poison(space.at(*span)) for span in unset if span[0] < span[1]]
        if arithmetic.op == "average":
            wanted = space.at(*schedule.output_span(rank))
            before, self._after = arithmetic.averaging(space.at(*given), wanted, schedule.ranks)
            self._before += before
        if signals is None:
            self._bind([])

    def __call__(self) -> None:
        signals = self._signals
        if signals is not None and (notes := signals.meet(self._note)) != self._notes:
            self._bind(agreed(notes))
            self._notes = notes
        for function, arguments in self._before:
            function(*arguments)
        if self.clock is not None:
            self._memory.settle()
            self.clock.start(barrier(signals) if signals else time.perf_counter())
        self._steps()
        for function, arguments in self._after:
            function(*arguments)

    def _bind(self, notes: list[Note]) -> None:
        def space_of(peer: int) -> Space:
            data, work = (self._memory.view(place) for place in (notes[peer].data, notes[peer].work))
            return self._task.space._replace(data=data, work=work)

        self._steps = self._route.bind(self._task, space_of)


def _elements(task: Task) -> str:
    return count(task.schedule.length, f"{task.arithmetic.dtype} element")
