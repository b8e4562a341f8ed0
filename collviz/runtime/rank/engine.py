"""A rank's machinery: its memory, its transport, and the calls that it has prepared."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from collviz.runtime import limits
from collviz.runtime.rank.collective import Call
from collviz.runtime.rank.pacing import Clock, Pace
from collviz.runtime.rank.slicing import sliced, slices_for
from collviz.runtime.transports.arithmetic import Arithmetic
from collviz.runtime.transports.interface import Task, Transport
from collviz.runtime.transports.memory import HostMemory, Memory, Place
from collviz.runtime.transports.plan import Space
from collviz.runtime.transports.signals import Signals
from collviz.schedule.schedule import Schedule
from collviz.schedule.source import Source

if TYPE_CHECKING:
    from collviz.runtime.rank.emulation import Emulation
    from collviz.schedule.algorithm import Algorithm
    from collviz.schedule.problem import Problem

_T = TypeVar("_T")


class Recent(OrderedDict[Hashable, Any]):
    """A cache that forgets what was used longest ago."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def recall(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key in self:
            self.move_to_end(key)
        else:
            self[key] = make()
            if len(self) > self._limit:
                self.popitem(last=False)
        return self[key]


class Order(NamedTuple):
    """A Schedule that is known to finish, with all else that a rank needs to run it."""

    schedule: Schedule
    # The checker's objection, if any. It may then read unset memory, which must not look like an answer.
    problem: Problem | None
    pace: Pace | None = None

    @classmethod
    def of(cls, schedule: Schedule, *, proved: bool) -> Order:
        from collviz.schedule.diagnose import diagnose
        from collviz.schedule.progress import require_runnable

        require_runnable(schedule)
        problem = None if proved else next(iter(diagnose(schedule)), None)
        # Ranks have no use for the source, and options need not be picklable.
        bare = replace(schedule, options={}, sites=(), calls=(), source=Source("", "", 0, ()), printed={})
        return cls(bare, problem)

    @classmethod
    def record(
        cls, algorithm: Algorithm, ranks: int, length: int, width: int, emulation: Emulation | None
    ) -> Order:
        from collviz.schedule.record import record
        from collviz.schedule.repair import explain

        schedule = record(emulation.fitted(algorithm) if emulation else algorithm, ranks, length)
        order = cls.of(schedule, proved=algorithm.about is not None)
        if order.problem:
            order = order._replace(problem=explain(schedule)[0])
        return order._replace(pace=emulation.forecast(schedule, width).pace) if emulation else order


class Engine:
    def __init__(
        self,
        rank: int,
        ranks: int,
        host: HostMemory,
        memory: Memory,
        transport: Transport,
        signals: Signals | None,
        *,
        slicing: bool = False,
    ) -> None:
        self._slicing = slicing
        self.rank, self.ranks, self.memory, self.signals = rank, ranks, memory, signals
        self.host, self.transport = host, transport
        # For `Rank` to find a call again from the very arguments that it was given.
        self.shortcuts: dict[Hashable, tuple[Call, object]] = {}
        self._routes, self._calls = Recent(256), Recent(256)
        self._rooms: dict[str, Any] = {}
        self._free_at_start = limits.free_memory()

    def allocate(self, size: int) -> Any:
        # The other ranks are about to ask for the same, and must all come to the same answer.
        if self.memory is self.host:
            sharing = self.ranks if self.signals else 1
            limits.require_memory(
                sharing * (self.host.held + size), "The ranks' buffers", free=self._free_at_start
            )
        return self.memory.allocate(size)

    def room(self, purpose: str, size: int) -> Any:
        """Shared bytes that are kept between calls, and grow when they have to."""
        old = len(self._rooms.get(purpose, ()))
        if max(size, 1) > old:
            self.forget_calls()
            self._rooms.pop(purpose, None)
            self._rooms[purpose] = self.allocate(max(size, old * 3 // 2, 4096))
        return self._rooms[purpose]

    def place_of(self, raw: Any) -> Place:
        place = self.memory.locate(raw)
        assert place is not None
        return place

    def prepare(self, order: Order, arithmetic: Arithmetic, data: Place, *, clocked: bool = False) -> Call:
        schedule, pace = order.schedule, order.pace
        # A clocked run must show the steps as they were written.
        slices = slices_for(schedule, arithmetic.width) if self._slicing and not (clocked or pace) else 1
        # An emulated network may deliver in another order for another size of element.
        key = (schedule.digest, pace and (arithmetic.width, pace.seconds), slices)

        def make() -> Call:
            route = self._routes.recall(
                key, lambda: self.transport(sliced(schedule, slices), pace and pace.due)
            )
            work = self.place_of(self.room("work", route.work * arithmetic.width))
            # Fresh views, so that a prepared call does not keep a user's buffer from being freed.
            space = Space(self.memory.view(data), self.memory.view(work), schedule.length, arithmetic.width)
            deadlines = [pace.step_end[step] for step in schedule.steps_of(self.rank)] if pace else ()
            clock = Clock(deadlines, pace.seconds if pace else 0.0) if clocked or pace else None
            task = Task(schedule, arithmetic, space, clock.tick if clock else None)
            return Call(
                task,
                route,
                self.rank,
                self.memory,
                self.signals,
                (data, work),
                poisoned=order.problem is not None,
                clock=clock,
            )

        return self._calls.recall((key, schedule.name, arithmetic, data, clocked), make)

    def use(self, transport: Transport) -> None:
        self.transport = transport
        self._routes.clear()
        self.forget_calls()

    def forget_calls(self) -> None:
        self._calls.clear()
        self.shortcuts.clear()
