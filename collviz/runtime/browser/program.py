"""The peer-memory transport's plan for every rank, laid out in one block of memory."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, cast

from collviz.runtime.transports.arithmetic import Action, Arithmetic
from collviz.runtime.transports.interface import Task
from collviz.runtime.transports.peer_memory import PeerMemoryRoute
from collviz.runtime.transports.plan import Space
from collviz.runtime.transports.signals import Signals, count_word, fence
from collviz.schedule.schedule import Schedule

# Wait for a word to reach a count, do the actions, then raise the own word to a count. 0 stands for none.
Line = tuple[int, int, Sequence[Action], int]
_JAVASCRIPT_LACKS = ("float16", "bfloat16")


def tick() -> None:
    """Marks the end of a step among a Line's actions."""


class _Written(Arithmetic):
    """Writes each move down for rank.js. Its memory is ranges, whose slices know where they begin."""

    def move(self, into: Any, source: Any, reduce: bool = False) -> Action:
        return tuple, (self.op if reduce else "copy", into.start, source.start, len(into))


class Program:
    def __init__(self, schedule: Schedule, due: Sequence[float] | None) -> None:
        self.schedule = schedule
        # Planning asks nothing of the signals but whose they are.
        owners = (cast(Signals, SimpleNamespace(rank=rank)) for rank in range(schedule.ranks))
        self._routes = [PeerMemoryRoute(owner, None, schedule, due) for owner in owners]
        self.work = [route.work for route in self._routes]

    def size(self, width: int) -> int:
        return (self.schedule.ranks * self.schedule.length + sum(self.work)) * width

    def spaces(self, memory: Any, width: int) -> list[Space]:
        """Each rank's part of `memory`, which has `size` bytes."""
        length = self.schedule.length
        cuts = list(accumulate((n * width for work in self.work for n in (length, work)), initial=0))
        return [
            Space(memory[start:middle], memory[middle:stop], length, width)
            for start, middle, stop in zip(cuts[:-1:2], cuts[1::2], cuts[2::2], strict=True)
        ]

    def lines(self, rank: int, arithmetic: Arithmetic, spaces: list[Space]) -> list[Line]:
        task = Task(self.schedule, arithmetic, spaces[rank], tick)
        bound: Any = self._routes[rank].bind(task, spaces.__getitem__)
        return [
            (word, needed, [action for action in actions if action[0] is not fence], reached)
            for word, needed, actions, reached, _ in bound.args[-1]
        ]

    def suits_workers(self, arithmetic: Arithmetic) -> bool:
        """Whether rank.js can do its arithmetic, which does not reach to 16-bit floats or rounded messages."""
        return arithmetic.dtype not in _JAVASCRIPT_LACKS and not self.schedule.lossy

    def written(self, rank: int, arithmetic: Arithmetic) -> str:
        """One rank's part, as rank.js reads it."""
        spaces = self.spaces(range(self.size(arithmetic.width)), arithmetic.width)
        lines = [
            (word, needed, [arguments or ["tick"] for _, arguments in actions], reached)
            for word, needed, actions, reached in self.lines(
                rank, _Written(arithmetic.dtype, arithmetic.op), spaces
            )
        ]
        return json.dumps({"dtype": arithmetic.dtype, "own": count_word(rank), "lines": lines})
