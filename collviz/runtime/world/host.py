"""A World's processes and shared memory, which can be given up and got back."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from collviz.basics.errors import RunError
from collviz.basics.wording import count
from collviz.runtime import limits
from collviz.runtime.processes.crew import Crew, Listener
from collviz.runtime.rank.backends import Setup, setting
from collviz.runtime.transports.memory import Arena, HostMemory, Place
from collviz.runtime.world import jobs
from collviz.runtime.world.run import Run

# Private memory of one idle rank, by (portable, with torch), and of the libraries that forked ranks share.
_RANK_BYTES = {
    (False, False): 8 << 20,
    (False, True): 20 << 20,
    (True, False): 25 << 20,
    (True, True): 150 << 20,
}
_TORCH_BYTES = 150 << 20


class Host:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.timeout = setup, setup.timeout
        self.setting = (
            f"{setup.ranks} process{'es' * (setup.ranks > 1)} on {setting(setup.backend, setup.ranks)}"
        )
        self._crew: Crew | None = None
        self._memory: HostMemory | None = None
        self._vectors: list[tuple[np.ndarray, Place]] = []
        # The most bytes that the ranks have needed so far.
        self.reserved = 0

    @property
    def running(self) -> bool:
        return self._crew is not None and self._crew.running

    def crew(self) -> Crew:
        """The ranks, started if they are not running."""
        if not self.running:
            self.stop()
            setup, with_torch = self.setup, self.setup.with_torch
            limits.require_processes(setup.ranks)
            needed = setup.ranks * _RANK_BYTES[setup.portable, with_torch] + _TORCH_BYTES * with_torch
            limits.require_memory(
                needed, f"Starting {count(setup.ranks, 'rank')}", free=limits.free_for_processes()
            )
            try:
                arena = Arena.create(setup.ranks + 2, portable=setup.portable)
            except OSError as error:
                raise RunError(f"The system would not provide shared memory: {error}") from None
            self._memory = HostMemory(arena, setup.ranks + 1)
            self._crew = Crew(setup._replace(arena=arena))
        assert self._crew is not None
        return self._crew

    def do(
        self, function: Callable[..., Any], arguments: Sequence[tuple[Any, ...]], listener: Listener
    ) -> list[Any]:
        """Call `function(rank, *arguments[rank])` on every rank."""
        distinct = {id(each): each for each in arguments}
        packed = {
            key: pickle.dumps((function, each), pickle.HIGHEST_PROTOCOL) for key, each in distinct.items()
        }
        return self.crew().do([packed[id(each)] for each in arguments], listener, self.timeout)

    def vectors(self, size: int) -> list[tuple[np.ndarray, Place]]:
        """For each rank, `size` shared bytes and their place. They are reused from run to run."""
        self.crew()
        assert self._memory is not None
        if not self._vectors or len(self._vectors[0][0]) < size:
            if self._vectors:
                self.do(jobs.forget_calls, [()] * self.setup.ranks, lambda *_: None)
            self._vectors = []
            raws = [self._memory.allocate(max(size, 1 << 16)) for _ in range(self.setup.ranks)]
            self._vectors = [(raw, place) for raw in raws if (place := self._memory.locate(raw))]
        return [(raw[:size], place) for raw, place in self._vectors]

    def labelled(self, run: Run) -> Run:
        """The Runner's words for a run's times are right for processes."""
        return run

    def stop(self) -> None:
        crew, memory = self._crew, self._memory
        self._crew, self._memory, self.reserved = None, None, 0
        if crew:
            crew.stop()
        self._vectors = []
        if memory:
            memory.arena.close()
