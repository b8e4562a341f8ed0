"""What is kept of one rank's trace. Times are seconds on its own clock, since its `origin`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from collviz.measurements.traces.intervals import Intervals


class Work(NamedTuple):
    """Kernels, copies or a CPU's operators, as columns. `name` and `lane` are places in `RankTrace.words`."""

    start: np.ndarray
    end: np.ndarray
    issued: np.ndarray  # when the host asked for it
    name: np.ndarray
    lane: np.ndarray


@dataclass(slots=True, eq=False)
class Operation:
    """One rank's part in one collective. What the trace does not say is None."""

    collective: str
    start: float
    end: float
    issued: float
    lane: str
    size: int | None = None  # bytes of the whole vector
    ranks: int | None = None
    members: tuple[int, ...] | None = None
    group: str = ""
    # Found by matching it with its peers': the wait for the last of them, and the time that the transfer needed.
    waiting: float | None = None
    transfer: float | None = None

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 9)


class Step(NamedTuple):
    """From `start` to `end` on the device, which may lag behind the host that began it at `issued`."""

    number: int
    start: float
    end: float
    issued: float


class Gradient(NamedTuple):
    issued: float
    elements: int
    bytes: int
    dtype: str


@dataclass(eq=False, kw_only=True)
class RankTrace:
    source: str
    origin: float
    rank: int | None
    world_size: int | None
    backend: str
    host: str | None
    device: str | None  # the GPU's name
    on_gpu: bool
    groups: list[tuple[int, ...]]  # the members of each process group that this rank is in
    words: list[str]
    compute: Work
    copies: Work
    operations: list[Operation]
    steps: list[Step]
    phases: dict[str, Intervals]  # on the host: DDP's "forward", "backward" and "optimiser"
    gradients: list[Gradient]
    # When each matrix product or convolution began on a CPU, and the elements of its inputs (1 if unrecorded).
    products: tuple[np.ndarray, np.ndarray]
    unseen: int  # collectives that the host asked NCCL for, and whose kernels are not in the trace

    @cached_property
    def computing(self) -> Intervals:
        return Intervals(self.compute.start, self.compute.end)

    @cached_property
    def communicating(self) -> Intervals:
        return Intervals([each.start for each in self.operations], [each.end for each in self.operations])

    @cached_property
    def working(self) -> Intervals:
        return self.computing | Intervals(self.copies.start, self.copies.end)

    @cached_property
    def busy(self) -> Intervals:
        return self.working | self.communicating

    @cached_property
    def whole(self) -> Step:
        """All the steps and all the work, as one."""
        edges = [*self.busy.starts[:1], *self.busy.ends[-1:]]
        edges += [edge for step in self.steps for edge in (step.start, step.end)]
        return Step(0, float(min(edges)), float(max(edges)), 0.0)

    def reached(self, issued: Any) -> np.ndarray:
        """When the device had done the computing that the host had asked for by each of these times."""
        order = np.argsort(self.compute.issued, kind="stable")
        done = np.append(-np.inf, np.maximum.accumulate(self.compute.end[order]))
        lagging = done[np.searchsorted(self.compute.issued[order], issued)]
        return np.asarray(np.maximum(issued, lagging) if self.on_gpu else issued, float)

    def step_numbers(self, issued: Any) -> np.ndarray:
        """The step in which the host was at each of these times, or -1 before the first."""
        places = np.searchsorted([step.issued for step in self.steps], issued, "right")
        return np.asarray(np.array([-1, *(step.number for step in self.steps)])[places])
