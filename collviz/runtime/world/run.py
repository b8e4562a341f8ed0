"""What `World.run` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.display import Displayed
from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.schedule.schedule import Schedule
from collviz.schedule.timeline import Timeline


class Overrun(NamedTuple):
    """A step, counted from 1, that a rank could not finish by the emulated network's deadline."""

    rank: int
    step: int
    # In the network's time.
    seconds: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Displayed):
    """One collective on real processes. `outputs` has each rank's result."""

    outputs: list[Any]
    op: str
    dtype: str
    timeline: Timeline
    pids: tuple[int, ...]
    # Flat copies of the arrays given, if the vector has at most 4,096 elements.
    inputs: list[np.ndarray] | None
    # For each rank and chunk, the value that the chunk's first element began with, or NaN if it was unset.
    samples: np.ndarray
    # Whether the checker finds a mistake in the algorithm, for this number of ranks and this length.
    wrong: bool
    # On an emulated network: real seconds per second of the network's, and the deadlines that were missed.
    slowdown: float = 1.0
    overruns: tuple[Overrun, ...] = ()

    _card = "run"

    @property
    def schedule(self) -> Schedule:
        return self.timeline.schedule

    @property
    def seconds(self) -> float:
        """From when the ranks set out until the last one finished, without the copies in and out."""
        return self.timeline.seconds

    @property
    def lateness(self) -> str:
        """A sentence on the overruns, if there were any."""
        if not self.overruns:
            return ""
        worst = max(self.overruns, key=lambda overrun: overrun.seconds)
        return (
            f"This machine missed {count(len(self.overruns), 'deadline')}, the worst by "
            f"{format_time(worst.seconds)} (rank {worst.rank}, step {worst.step}). "
            "A larger slowdown leaves it more time."
        )

    def __str__(self) -> str:
        return f"{self.timeline}\n{self.lateness}".strip()

    __repr__ = __str__
