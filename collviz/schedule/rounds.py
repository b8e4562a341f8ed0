"""When each message can move, if every message takes one tick. These ticks are the steps that users see."""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from collviz.schedule.schedule import COPY, Schedule

NEVER = -1


@dataclass(frozen=True)
class Rounds:
    """Ticks count from 0. A message moves between the tick `moves[op]` and the next.

    A step is `posted` at one tick and `done` at a later one, or at the same if it only copies. Whatever a
    deadlock keeps from happening is NEVER.
    """

    posted: list[int]
    done: list[int]
    moves: list[int]
    # The steps that finish, each after every step whose result it needs.
    order: list[int]
    count: int

    @property
    def complete(self) -> bool:
        return len(self.order) == len(self.done)


_known: WeakKeyDictionary[Schedule, Rounds] = WeakKeyDictionary()


def rounds_of(schedule: Schedule) -> Rounds:
    if schedule not in _known:
        _known[schedule] = _play(schedule)
    return _known[schedule]


def _play(schedule: Schedule) -> Rounds:
    kind, step_of = schedule.ops.kind.tolist(), schedule.ops.step.tolist()
    partner, first_op = schedule.partner.tolist(), schedule.steps.first_op.tolist()
    first_steps = set(schedule.steps.first_of_rank.tolist())
    steps = len(first_op) - 1
    posted, done, waiting = [NEVER] * steps, [NEVER] * steps, [0] * steps
    moves = [NEVER] * len(kind)
    order: list[int] = []

    ready = sorted(first_steps - {steps})
    tick = 0
    while True:
        moving: list[int] = []
        for step in ready:  # grows while it is read, as steps that only copy finish at once
            posted[step] = tick
            for op in range(first_op[step], first_op[step + 1]):
                if kind[op] != COPY:
                    waiting[step] += 1
                    if partner[op] >= 0 and posted[step_of[partner[op]]] != NEVER:
                        moving += (op, partner[op])
            if not waiting[step]:
                done[step] = tick
                order.append(step)
                if step + 1 not in first_steps:
                    ready.append(step + 1)
        if not moving:
            return Rounds(posted, done, moves, order, tick)
        finished = []
        for op in moving:
            moves[op] = tick
            waiting[step_of[op]] -= 1
            if not waiting[step_of[op]]:
                finished.append(step_of[op])
        tick += 1
        finished.sort()
        for step in finished:
            done[step] = tick
        order += finished
        ready = [step + 1 for step in finished if step + 1 not in first_steps]


def step_number(schedule: Schedule, op: int) -> int:
    """The step, counted from 1, in which users see `op` happen or get stuck."""
    rounds, step = rounds_of(schedule), schedule.ops.step[op]
    if rounds.moves[op] != NEVER:
        return rounds.moves[op] + 1
    if schedule.ops.kind[op] == COPY and rounds.done[step] != NEVER:
        return max(rounds.done[step], 1)
    return rounds.posted[step] + 1


def problem_place(schedule: Schedule, op: int) -> str:
    """'step 3 (allgather)'."""
    label = schedule.label(schedule.ops.step[op])
    return f"step {step_number(schedule, op)}" + (f" ({label})" if label else "")
