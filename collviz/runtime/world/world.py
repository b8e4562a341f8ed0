"""`World`: real processes, kept between runs."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count as counter
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part, Report, Reported, Table
from collviz.basics.units import Quantity, parse_time, whole_number
from collviz.runtime import limits
from collviz.runtime.processes import starting
from collviz.runtime.processes.channel import pack
from collviz.runtime.processes.crew import Listener
from collviz.runtime.rank import backends
from collviz.runtime.rank.backends import Setup
from collviz.runtime.transports.arithmetic import op_named
from collviz.runtime.transports.memory import Arena
from collviz.runtime.world import jobs
from collviz.runtime.world.host import Host
from collviz.runtime.world.printing import LinePrinter
from collviz.runtime.world.run import Run
from collviz.runtime.world.runner import Runner

if TYPE_CHECKING:
    from collviz.hardware.faults import SlowLinks, SlowRanks
    from collviz.hardware.presets import NetworkLike

_T = TypeVar("_T")
# A notebook keeps whatever a cell has shown, so forgotten Worlds can outlive their names.
_IDLE_WORLDS = 8
_worlds: weakref.WeakSet[World] = weakref.WeakSet()
_uses = counter()


class World(Reported):
    """`ranks` processes on this machine. They end on `close`, or when the World or its program does.

    In a browser they are Web Workers or, if the page cannot share memory, take turns in one interpreter.

    backend: "shm" (shared memory), "gloo" (torch.distributed's messages) or "cuda" (GPUs).
    distributed: load torch on the ranks and set up torch.distributed, for `call`.
    timeout: how long a rank may wait for another before that is an error.
    network: pace every message as this network would, `slowdown` times slower. By default the slowdown is
        chosen for each run. `slow_ranks` and `slow_links` are as in `simulate`.
    """

    def __init__(
        self,
        ranks: int,
        *,
        backend: str = "shm",
        distributed: bool = False,
        timeout: Quantity = 30,
        network: NetworkLike = None,
        slowdown: float | None = None,
        slow_ranks: SlowRanks | None = None,
        slow_links: SlowLinks | None = None,
    ) -> None:
        self.ranks = whole_number(ranks, "ranks", most=limits.MAX_RANKS)
        self.backend = backends.backend_named(backend)
        seconds = timeout_seconds(timeout)
        self._emulation = None
        if network is not None:
            from collviz.runtime.rank.emulation import Emulation

            self._emulation = Emulation.of(network, self.ranks, slowdown, slow_ranks, slow_links)
        elif slowdown is not None or slow_ranks or slow_links:
            raise InputError('Only an emulated network can be slowed. Name one, as in network="tcp-10g".')
        setup = Setup(
            self.ranks, backend, bool(distributed), starting.portable(), seconds, Arena(), self._emulation
        )
        self._host = _host_for(setup)
        self._runner = Runner(self._host, self.setting)
        self._lock = threading.Lock()
        self._has_variables, self._last_use, self._owner = False, 0, os.getpid()
        self._finalizer = weakref.finalize(self, self._host.stop)
        _rest_forgotten_worlds()
        _worlds.add(self)
        try:
            with self._in_use():
                self._host.crew()
        except BaseException:
            self.close()
            raise

    @property
    def pids(self) -> tuple[int, ...]:
        """Each rank's process id. They change if the ranks have to be started afresh."""
        self._require_open()
        if self._host.running:
            return self._host.crew().pids
        with self._in_use():
            return self._host.crew().pids

    @property
    def closed(self) -> bool:
        return not self._finalizer.alive

    @property
    def setting(self) -> str:
        """'4 processes on 2 cores, through shared memory'."""
        return self._host.setting

    def run(self, algorithm: AlgorithmLike, arrays: Any = None, *, op: str = "sum") -> Run:
        """Run a collective on one NumPy array or torch tensor per rank. The arrays are left as they were.

        `op` is sum, prod, min, max or average. An algorithm that would hang is refused with the reason. One
        that only computes the wrong thing runs, so that its numbers can be seen. A barrier takes no arrays.
        """
        chosen, op = get_algorithm(algorithm), op_named(op)
        with self._in_use():
            return self._host.labelled(self._runner.run(chosen, arrays, op))

    def call(self, function: Callable[..., _T], /, *arguments: Any, **keywords: Any) -> list[_T]:
        """Call `function(rank, *arguments, **keywords)` on every rank at once, and return the results.

        What the ranks print is printed here, and an exception on any of them becomes a RunError.
        """
        printer = LinePrinter()
        try:
            return self._call(printer, function, arguments, keywords)
        finally:
            printer.finish()

    def close(self) -> None:
        """End the processes and free their memory."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a World cannot be sent to a rank; use the function's `rank` argument there")

    def report(self) -> Report:
        if self.closed:
            return Report("A closed World", [Aside("Its processes have ended.")])
        parts: list[Part] = [Table(["rank", *range(self.ranks)], [["process id", *self.pids]])]
        if self._emulation:
            parts.append(Aside(f"Emulating {self._emulation.cluster.describe(self.ranks)}."))
        return Report(f"A World of {self.setting}", parts)

    def __str__(self) -> str:
        return f"<{'closed ' * self.closed}World of {self.setting}>"

    def _call(
        self,
        listener: Listener,
        function: Callable[..., _T],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> list[_T]:
        if not callable(function):
            raise InputError(f"World.call takes a function of `rank`, not {type(function).__name__}.")
        try:
            call = pack((function, arguments, keywords))
        except (TypeError, AttributeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise InputError(
                f"The function, or something that it uses, cannot be sent to the ranks: {error}."
            ) from None
        with self._in_use():
            self._has_variables = True
            return self._host.do(jobs.call_function, [(os.getcwd(), sys.path, call)] * self.ranks, listener)

    def _do(self, job: Callable[..., _T], *arguments: Any) -> list[_T]:
        """Like `call`, for functions of collviz's own that leave no variables worth keeping."""
        with self._in_use():
            return self._host.do(job, [arguments] * self.ranks, LinePrinter())

    def _require_open(self) -> None:
        if self.closed:
            raise InputError(
                "This World has been closed. Make a new one: run the line with cv.World(...) again."
            )
        if os.getpid() != self._owner:
            raise InputError("A World can be used only by the process that made it.")

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        # A forked copy's lock may be held by a thread that was not copied.
        self._require_open()
        with self._lock:
            self._require_open()
            self._last_use = next(_uses)
            yield


def _host_for(setup: Setup) -> Host:
    if not limits.IN_BROWSER:
        return Host(setup)
    from collviz.runtime.browser.host import BrowserHost

    return cast(Host, BrowserHost(setup))


def timeout_seconds(timeout: Quantity) -> float:
    if not 0 < (seconds := parse_time(timeout)) <= 1e7:
        raise InputError(f"timeout must be more than zero and at most 10,000,000 s, not {timeout!r}.")
    return seconds


def _rest_forgotten_worlds() -> None:
    """Stop the ranks of the Worlds unused for longest, if they hold no variables. They restart when used."""
    idle = [world for world in list(_worlds) if world._host.running and not world._has_variables]
    for world in sorted(idle, key=lambda world: -world._last_use)[_IDLE_WORLDS - 1 :]:
        if world._lock.acquire(blocking=False):
            try:
                world._host.stop()
            finally:
                world._lock.release()
