"""What `World.run` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from collviz.basics.report import Aside, Part, Report, Reported, Table, Verbatim
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count
from collviz.runtime.rank.arrays import to_numpy
from collviz.runtime.rank.pacing import Overrun
from collviz.schedule.schedule import Schedule
from collviz.schedule.timeline import Timeline

_RANKS_SHOWN, _VALUES_SHOWN = 8, 6


def unmeasured(schedule: Schedule) -> list[str]:
    """What this Schedule would save on real hardware, and a measured time cannot show."""
    reasons = {
        "move the rounded values at full width": schedule.lossy,
        "do the switch's adding and copying themselves": schedule.uses_switch,
    }
    return [
        f"Real ranks {why}, so a measured time shows no saving." for why, holds in reasons.items() if holds
    ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Reported):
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
    # With lossy messages: the root-mean-square error of the results, as a share of the exact ones.
    error: float | None = None
    # On an emulated network: real seconds per second of the network's, and the deadlines that were missed.
    slowdown: float = 1.0
    overruns: tuple[Overrun, ...] = ()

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

    @property
    def notes(self) -> list[str]:
        """Sentences on rounding, on what the time leaves out, and on overruns. Usually there are none."""
        notes = unmeasured(self.schedule) if self.timeline.kind == "measured" else []
        if self.error is not None:
            notes.insert(
                0, f"The results are off by {self.error * 100:.2g}% (root mean square, against float64)."
            )
        return [*notes, self.lateness] if self.overruns else notes

    def report(self) -> Report:
        schedule, timeline = self.schedule, self.timeline
        what = f"{format_size(timeline.size)} of {self.dtype}" + f", {self.op}" * schedule.collective.reduces
        columns = {"began with": self.inputs, "ended with": self.outputs}
        shown = {title: arrays for title, arrays in columns.items() if arrays}
        if schedule.collective.is_barrier:
            what, shown = "Signals alone", {}
        rows = [
            [rank, pid, *(_values(arrays[rank]) for arrays in shown.values())]
            for rank, pid in enumerate(self.pids[:_RANKS_SHOWN])
        ]
        parts: list[Part] = [
            Aside(f"{what}; {timeline.setting}."),
            Table(["rank", "process id", *shown], rows, "rr" + "l" * len(shown)),
            schedule.ranks > len(rows) and Aside(f"and {schedule.ranks - len(rows)} more, in .outputs"),
            *self.notes,
        ]
        return timeline.judged(
            Report(f"{schedule.name}: {format_time(self.seconds)}, {timeline.kind}", parts)
        )


def _values(array: Any) -> str:
    if array is None:
        return "nothing"
    flat = array.reshape(-1)
    shown = to_numpy(flat[:_VALUES_SHOWN])
    words = [f"{value:.6g}" if isinstance(value, np.floating) else str(value) for value in shown]
    return Verbatim(f"[{', '.join(words + ['…'] * (len(flat) > len(shown)))}]")
