"""The one model of a training step: tasks on streams, scheduled into a timeline."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from collviz.basics.errors import InputError


class Contention(NamedTuple):
    """A task that needs the processor of another stream, as gloo needs the cores that run backward."""

    stream: Hashable
    seconds: float  # what the task takes while that stream is at work
    stolen: float  # the part of `seconds` in which that stream makes no headway


class Task(NamedTuple):
    """It starts when it is first in line on each of its streams, and the tasks named in `after` have ended.

    A stream is any key, such as (rank, "compute"). An exchange between ranks is one task on a stream of each.
    """

    kind: str
    streams: tuple[Hashable, ...]
    seconds: float
    after: tuple[Hashable, ...] = ()
    contention: Contention | None = None


# By name. Each stream runs its tasks one at a time, in this order.
Tasks = Mapping[Hashable, Task]
Times = dict[Hashable, float]


class Deadlock(InputError):
    """Each of the tasks in `cycle` waits for the next, and the last is the first."""

    def __init__(self, cycle: list[Hashable]) -> None:
        super().__init__(f"The step deadlocks: {', which waits for '.join(map(str, cycle))}.")
        self.cycle = cycle


class Wait(NamedTuple):
    start: float
    end: float
    kind: str  # of the task whose end released the stream


@dataclass(frozen=True)
class StepTimeline:
    """When each task starts and ends, in seconds from the start of the step."""

    tasks: Tasks
    starts: Times
    ends: Times

    @property
    def seconds(self) -> float:
        return max(self.ends.values(), default=0.0)

    def waits(self, stream: Hashable) -> list[Wait]:
        """Whenever the stream stands idle before one of its tasks."""
        waits, free = [], 0.0
        for name, needs in _needs(self.tasks).items():
            if stream in self.tasks[name].streams:
                if self.starts[name] > free:
                    last = max(needs, key=self.ends.__getitem__)
                    waits.append(Wait(free, self.starts[name], self.tasks[last].kind))
                free = self.ends[name]
        return waits


def schedule(tasks: Tasks) -> StepTimeline:
    """Starts every task as early as it can, or raises Deadlock."""
    try:
        times = _in_one_pass(tasks)
    except KeyError:
        # Some task is listed before one that it waits for.
        times = _in_one_pass({name: tasks[name] for name in _runnable_order(tasks)})
    if any(task.contention for task in tasks.values()):
        times = _event_by_event(tasks)
    return StepTimeline(tasks, *times)


def _needs(tasks: Tasks) -> dict[Hashable, list[Hashable]]:
    """All that each task waits for, including those ahead of it on its streams."""
    needs = {}
    last: dict[Hashable, Hashable] = {}
    for name, task in tasks.items():
        needs[name] = [*task.after, *(last[stream] for stream in task.streams if stream in last)]
        last |= dict.fromkeys(task.streams, name)
    return needs


def _runnable_order(tasks: Tasks) -> list[Hashable]:
    try:
        return list(TopologicalSorter(_needs(tasks)).static_order())
    except CycleError as error:
        raise Deadlock(error.args[1][::-1]) from None


def _in_one_pass(tasks: Tasks) -> tuple[Times, Times]:
    """Without contention. Sliders schedule thousands of tasks at each move, so the loop makes no calls."""
    starts: Times = {}
    ends: Times = {}
    free: Times = {}
    for name, (_, streams, seconds, after, _) in tasks.items():
        start = 0.0
        for stream in streams:
            if stream in free and free[stream] > start:
                start = free[stream]
        for other in after:
            if ends[other] > start:
                start = ends[other]
        starts[name] = start
        ends[name] = end = start + seconds
        for stream in streams:
            free[stream] = end
    return starts, ends


def _event_by_event(tasks: Tasks) -> tuple[Times, Times]:
    """A task's pace depends on what runs beside it, so it is worked out anew whenever one ends."""
    starts: Times = {}
    ends: Times = {}
    left: dict[Hashable, float] = {}  # the share of each running task that is still to do
    now, queue = 0.0, TopologicalSorter(_needs(tasks))
    queue.prepare()
    while queue.is_active():
        for name in queue.get_ready():
            starts[name], left[name] = now, 1.0
        lengths = _side_by_side({name: tasks[name] for name in left})
        passed = min(left[name] * length for name, length in lengths.items())
        now += passed
        for name, length in lengths.items():
            if left[name] * length > passed:
                left[name] -= passed / length
            else:
                ends[name] = now
                del left[name]
                queue.done(name)
    return starts, ends


def _side_by_side(running: Tasks) -> Times:
    """How long each whole task would take, if these kept one another company throughout."""
    lengths = {name: task.seconds for name, task in running.items()}
    at_work = {stream: name for name, task in running.items() if task.seconds for stream in task.streams}
    for name, task in running.items():
        if task.contention and task.contention.stream in at_work:
            stream, seconds, stolen = task.contention
            lengths[name] = seconds
            lengths[at_work[stream]] *= seconds / (seconds - stolen) if seconds > stolen else math.inf
    return lengths
