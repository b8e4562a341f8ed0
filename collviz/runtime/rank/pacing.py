"""Clocks a rank's steps, and on an emulated network holds each until its deadline."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_SLEEP = 0.1


class Pace(NamedTuple):
    """Real seconds from the start: when each op's message is due to begin, and each step to end."""

    due: list[float]
    step_end: list[float]
    slowdown: float

    @property
    def seconds(self) -> float:
        return max(self.step_end, default=0.0)


class Overrun(NamedTuple):
    """A step, counted from 1, that a rank could not finish by the emulated network's deadline."""

    rank: int
    step: int
    # In the network's time.
    seconds: float


class Clock:
    def __init__(self, deadlines: Sequence[float], longest: float) -> None:
        """`longest` is how long the whole run is meant to last."""
        self._deadlines = deadlines
        self.longest = longest
        self.origin = 0.0
        # When the rank set out, then when it finished each step.
        self.times: list[float] = []

    def start(self, origin: float) -> None:
        self.origin, self.times = origin, [time.perf_counter()]

    def tick(self) -> None:
        if self._deadlines:
            # Deadlines count from one origin, so that oversleeping does not add up from step to step.
            deadline = self.origin + self._deadlines[len(self.times) - 1]
            while (left := deadline - time.perf_counter()) > 0:
                time.sleep(min(left, _LONGEST_SLEEP))
        self.times.append(time.perf_counter())
