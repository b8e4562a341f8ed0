"""Where one rank's time went, over the whole file and in each step."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from collviz.measurements.traces.intervals import Intervals
from collviz.measurements.traces.rank_trace import RankTrace


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    """Measured seconds. `seconds` = `compute` + `exposed` + `copies` + `idle`."""

    rank: int
    step: int | None  # None for the whole file
    seconds: float
    compute: float
    overlapped: float  # communication during `compute`
    exposed: float  # the rest of the communication
    waiting: (
        float | None
    )  # the part of `exposed` spent waiting for a late rank; None if no peer's trace tells
    copies: float  # copies on a GPU, while it does nothing else
    idle: float
    on_gpu: bool
    steps: tuple[Breakdown, ...] = ()

    @property
    def communication(self) -> float:
        return self.overlapped + self.exposed

    @property
    def hidden(self) -> float | None:
        """The share of the communication during which the rank also computed."""
        return self.overlapped / self.communication if self.communication else None

    @property
    def overlap(self) -> float | None:
        """`hidden`, for a GPU's kernels. On a CPU the two may only take turns on a core, so it is None."""
        return self.hidden if self.on_gpu else None

    def figures(self) -> dict[str, Any]:
        keys = [each.name for each in fields(self) if each.name not in ("on_gpu", "steps")]
        keys.remove("step" if self.step is None else "rank")
        figures = {key: getattr(self, key) for key in [*keys, "communication", "overlap", "hidden"]}
        return figures | ({"steps": [step.figures() for step in self.steps]} if self.step is None else {})


def waits(trace: RankTrace) -> Intervals:
    """When a collective waited for a late rank."""
    waited = [each for each in trace.operations if each.waiting]
    return Intervals([each.start for each in waited], [each.start + (each.waiting or 0) for each in waited])


def break_down(rank: int, trace: RankTrace) -> Breakdown:
    windows = [trace.whole, *trace.steps]
    starts, ends = np.array([(window.start, window.end) for window in windows]).T
    computing, talking = trace.computing, trace.communicating
    compute, communication, either, busy, stalled = (
        each.within(starts, ends)
        for each in (computing, talking, computing | talking, trace.busy, computing | waits(trace))
    )
    columns = {
        "seconds": ends - starts,
        "compute": compute,
        "overlapped": compute + communication - either,
        "exposed": either - compute,
        "waiting": stalled - compute,
        "copies": busy - either,
        "idle": ends - starts - busy,
    }
    unknown = {} if any(each.waiting is not None for each in trace.operations) else {"waiting": None}
    rows: list[dict[str, Any]] = [
        dict(zip(columns, row, strict=True)) | unknown
        for row in np.array(list(columns.values())).round(12).clip(0).T.tolist()
    ]
    numbers = [None, *(step.number for step in trace.steps)]
    whole, *steps = (
        Breakdown(rank=rank, step=number, on_gpu=trace.on_gpu, **row)
        for number, row in zip(numbers, rows, strict=True)
    )
    return replace(whole, steps=tuple(steps))
