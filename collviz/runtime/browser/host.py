"""What stands in for a World's processes and shared memory in a browser."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count as counter
from typing import Any, Self

import numpy as np

from collviz.basics.errors import RunError
from collviz.basics.wording import count, numbered
from collviz.runtime import limits
from collviz.runtime.browser.guest import Guest
from collviz.runtime.browser.program import Program
from collviz.runtime.browser.turns import take_turns
from collviz.runtime.processes.crew import Listener
from collviz.runtime.processes.progress import Progress
from collviz.runtime.rank.backends import Setup
from collviz.runtime.rank.collective import Call
from collviz.runtime.rank.engine import Order, Recent
from collviz.runtime.transports.arithmetic import Arithmetic
from collviz.runtime.transports.interface import Task
from collviz.runtime.transports.memory import Arena, HostMemory, Place
from collviz.runtime.world import jobs
from collviz.runtime.world.run import Run

# About what a worker takes with Python and NumPy.
_PYTHON_BYTES = 120 << 20
_worker_numbers = counter(1)


@dataclass
class _Steps:
    """A Route whose steps are given."""

    work: int
    steps: Callable[[], None]

    def bind(self, task: Task, space_of: object) -> Callable[[], None]:
        return self.steps


def _starter() -> Any:
    """What workers.js leaves on a page that can share memory between Web Workers."""
    try:
        from js import collvizWorkers
    except ImportError:
        return None
    return collvizWorkers


def setting(ranks: int, *, in_turn: bool = False) -> str:
    if in_turn or not _starter():
        return f"{count(ranks, 'rank')} in turn in one interpreter, with no network between them"
    return f"{count(ranks, 'Web Worker')} on {count(limits.cores(), 'core')}, through shared memory"


class BrowserHost:
    """Has the methods of a Host, and is its own crew."""

    def __init__(self, setup: Setup) -> None:
        if setup.with_torch:
            raise ModuleNotFoundError(
                "This World needs PyTorch, which a browser does not have.", name="torch"
            )
        self.setup, self.timeout, self.reserved = setup, setup.timeout, 0
        self.pids: tuple[int, ...] = ()
        self._starter, self.setting = _starter(), setting(setup.ranks)
        self._workers: Any = None
        self._guests: list[Guest] = []
        self._programs = Recent(64)
        self._took_turns = False

    @property
    def running(self) -> bool:
        return bool(self.pids)

    def crew(self) -> Self:
        if not self.running:
            ranks = self.setup.ranks
            if not self._starter:
                self.pids = (os.getpid(),) * ranks
            elif workers := self._starter.start(ranks):
                self._workers, self.pids = workers, tuple(next(_worker_numbers) for _ in range(ranks))
            else:
                raise RunError(f"The browser would not start {count(ranks, 'Web Worker')}.")
        return self

    def vectors(self, size: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each rank's bytes, which also serve as their own address."""
        return [(raw, raw) for raw in (np.zeros(size, np.uint8) for _ in range(self.setup.ranks))]

    def do(
        self, function: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], listener: Listener
    ) -> list[Any]:
        self.crew()
        if function is jobs.run_order:
            order, dtype, op, _ = arguments[0]
            return self._run(order, Arithmetic(dtype, op), [each[-1] for each in arguments])
        return self._call([pickle.dumps((function, each)) for each in arguments], listener)

    def labelled(self, run: Run) -> Run:
        """The latest run, with its times called what they are."""
        timeline = run.timeline
        if self.setup.emulation:
            ranks = "ranks in turn in one interpreter" if self._took_turns else "Web Workers"
            timeline = replace(timeline, setting=timeline.setting.replace("real processes", ranks))
        elif self._took_turns:
            timeline = replace(timeline, kind="emulated", setting=setting(self.setup.ranks, in_turn=True))
        return replace(
            run, timeline=timeline, pids=(os.getpid(),) * len(run.pids) if self._took_turns else run.pids
        )

    def stop(self) -> None:
        if self._workers:
            self._workers.stop()
        self._workers, self._guests, self.pids = None, [], ()

    def _run(self, pickled: bytes, arithmetic: Arithmetic, vectors: list[np.ndarray]) -> list[Any]:
        order: Order = pickle.loads(pickled)
        schedule, pace, ranks = order.schedule, order.pace, range(len(vectors))
        program = self._programs.recall(pickled, lambda: Program(schedule, pace and pace.due))
        memory = np.zeros(program.size(arithmetic.width), np.uint8)
        spaces = program.spaces(memory, arithmetic.width)
        deadlines = [[pace.step_end[step] for step in schedule.steps_of(r)] if pace else [] for r in ranks]
        self._took_turns = not (self._workers and program.suits_workers(arithmetic))
        clocks: list[Any] = []

        def steps() -> None:
            if self._took_turns:
                clocks.extend(take_turns([program.lines(r, arithmetic, spaces) for r in ranks], deadlines))
            else:
                clocks.extend(
                    self._on_workers(memory, [program.written(r, arithmetic) for r in ranks], deadlines)
                )

        # A Call readies its rank's memory, runs the steps and finishes the result. Each encloses the others.
        whole: Callable[[], None] = steps
        enclose = partial(Call, poisoned=order.problem is not None, clock=None)
        for rank, space in enumerate(spaces):
            space.data[:] = vectors[rank]
            task, route = Task(schedule, arithmetic, space, None), _Steps(program.work[rank], whole)
            whole = enclose(task, route, rank, HostMemory(Arena(), 1), None, (Place(0, 0), Place(0, 0)))
        whole()
        for vector, space in zip(vectors, spaces, strict=True):
            vector[:] = space.data
        return clocks

    def _on_workers(self, memory: np.ndarray, written: list[str], deadlines: list[list[float]]) -> list[Any]:
        from pyodide.ffi import to_js

        shared = self._workers.share(len(memory))
        shared.assign(memory)
        clocks = self._workers.run(shared, to_js(written), to_js(deadlines), self.timeout)
        if not clocks:
            self.stop()
            raise RunError(f"The Web Workers did not finish within the timeout of {self.timeout:g} s.")
        shared.assign_to(memory)
        return clocks.to_py()

    def _call(self, packed: list[bytes], listener: Listener) -> list[Any]:
        ranks = self.setup.ranks
        if self._workers:
            from pyodide.ffi import to_js

            limits.require_memory(ranks * _PYTHON_BYTES, f"Python on {count(ranks, 'Web Worker')}")
            given = self._workers.call(to_js(pickle.dumps(self.setup)), to_js(packed), self.timeout)
            answers = [answer.to_bytes() for answer in given]
        else:
            self._guests = self._guests or [Guest(rank, self.setup) for rank in range(ranks)]
            answers = [guest.answer(job)[0] for guest, job in zip(self._guests, packed, strict=True)]
        progress = Progress(ranks, self.timeout)
        for rank, answer in enumerate(answers):
            if answer:
                message, printed = pickle.loads(answer)
                progress.note(rank, message)
                for stream, text in printed.items():
                    listener(rank, stream, text)
        if not progress.busy and not progress.failures:
            return [pickle.loads(progress.results[rank]) for rank in range(ranks)]
        if progress.busy:
            self.stop()
        if not progress.failures:
            raise RunError(
                f"No answer came from {numbered('rank', sorted(progress.busy))}: Python did not start there, or "
                "the result was over 64 MiB."
            )
        error = progress.explain({})
        error.restarted = bool(progress.busy)
        raise error
