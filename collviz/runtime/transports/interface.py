"""What a transport is given, and what it must do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple, Protocol

from collviz.runtime.transports.arithmetic import Action, Arithmetic
from collviz.runtime.transports.plan import Move, Space, StepPlan, aligned
from collviz.runtime.transports.quantising import round_in_place
from collviz.schedule.schedule import Schedule
from collviz.schedule.wires import WIRES


class Task(NamedTuple):
    """One rank's part in a collective."""

    schedule: Schedule
    arithmetic: Arithmetic
    space: Space
    # Called at the end of each step.
    tick: Callable[[], None] | None

    def actions(self, moves: Sequence[Move], spaces: dict[int, Space]) -> list[Action]:
        return [
            self.arithmetic.move(into, source, move.reduce)
            for move in moves
            for into, source in aligned(move, spaces[move.owner], self.space)
        ]

    def rounding(self, step: StepPlan) -> list[Action]:
        """What to do before anything else in a step: round what it sends in a lossy format."""
        schedule, dtype = step.schedule, self.arithmetic.dtype
        sent = groupby((int(schedule.ops.wire[op]), schedule.spans(op)) for op in step.sends)
        return [
            (round_in_place, (WIRES[wire], dtype, [self.space.at(*span) for span in spans]))
            for (wire, spans), _ in sent
            if wire and spans
        ]


class Route(Protocol):
    """A Schedule, worked out for one rank on one transport. It does not depend on the type of the elements."""

    # The elements of scratch and spare room that it needs.
    work: int

    def bind(self, task: Task, space_of: Callable[[int], Space]) -> Callable[[], None]:
        """The function that runs it. `space_of` gives a peer's memory, for transports that can read it."""


# Makes the Route for a Schedule. The second argument is when each op's message is due, if that is known.
Transport = Callable[[Schedule, Sequence[float] | None], Route]
