"""A traced step as a graph of tasks, so that it can be run again with other times for its collectives.

A trace shows when each collective was issued, but not which work needed it. Where the device stood idle until
one ended, that is taken as the place. Those stalls are cut out, which leaves the rank's own time.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from collviz.measurements.traces.intervals import Intervals
from collviz.measurements.traces.job import TracedJob
from collviz.measurements.traces.rank_trace import Operation, RankTrace, Step
from collviz.training.step import Task, schedule

# Assumed: a GPU that was held up by a collective resumes within this time. Otherwise it waited for its host.
_RESUMES_WITHIN = 200e-6
_MOST_STEPS, _MOST_RANKS = 15, 256


@dataclass(frozen=True)
class Backward:
    """A step's last backward pass under DDP, on the host's clock."""

    start: float
    end: float
    buckets: list[Operation]


class Replay:
    """One step of one rank."""

    def __init__(self, trace: RankTrace, step: Step) -> None:
        self.trace, self.step = trace, step
        self.operations = [each for each in trace.operations if step.start <= each.start < step.end]
        self.backward = self._last_backward()
        self._ready = np.minimum(
            trace.reached([each.issued for each in self.operations]), [each.start for each in self.operations]
        ).clip(step.start)
        ends = np.array([each.end for each in self.operations]).clip(max=step.end)
        buckets = set(self.backward.buckets if self.backward else ())
        # DDP waits for no bucket until backward has ended.
        done = float(trace.reached(self.backward.end)) if self.backward else step.start
        earliest = np.where([each in buckets for each in self.operations], done, self._ready)
        working = trace.working
        after = np.searchsorted(working.starts, ends)
        idle_since = np.maximum(np.append(-np.inf, working.ends)[after], earliest)
        resumed = np.append(working.starts, step.end)[after].clip(max=step.end)
        stalled = (idle_since < ends) & ((resumed - ends < _RESUMES_WITHIN) | (not trace.on_gpu))
        self._stalls = Intervals(idle_since[stalled], ends[stalled])
        self._needed = np.where(stalled, ends, np.maximum(ends, self._deadlines(buckets, done)))

    def own(self, times: Any) -> np.ndarray:
        """The rank's own time since the step began, at these times of the trace."""
        return np.asarray(times - self._stalls.until(times) - self.step.start)

    @property
    def own_seconds(self) -> float:
        return float(self.own(self.step.end))

    def seconds(self, time_of: Callable[[Operation], float]) -> float:
        """The step, if each collective took this long and never waited for another rank."""
        count = len(self.operations)
        moments = np.concatenate([self._ready, self._needed, [self.step.end]])
        order = np.argsort(moments, kind="stable")
        tasks: dict[Hashable, Task] = {}
        for place, work in zip(
            order.tolist(), np.diff(self.own(moments[order]), prepend=0).tolist(), strict=True
        ):
            tasks["work", place] = Task("compute", ("device",), max(work, 0.0))
            if place < count:
                each = self.operations[place]
                # Gloo's threads share one link. NCCL's streams are taken not to slow one another.
                lane = "link" if self.trace.backend == "gloo" else each.lane
                tasks[place] = Task(each.collective, (lane,), time_of(each), (("work", place),))
            elif place < 2 * count:
                tasks["wait", place] = Task("compute", ("device",), 0.0, (place - count,))
        return schedule(tasks).seconds

    def _last_backward(self) -> Backward | None:
        forward, backward = self.trace.phases["forward"], self.trace.phases["backward"]
        later = [step.issued for step in self.trace.steps if step.issued > self.step.issued]
        begin, end = (self.step.issued if self.trace.steps else -np.inf), min(later, default=np.inf)
        passes = forward.ends[(forward.ends > begin) & (forward.ends < end)]
        if not len(passes) or not (inside := (backward.starts > passes[-1]) & (backward.starts < end)).any():
            return None
        allreduces = [
            each for each in self.operations if each.collective == "allreduce" and each.issued > passes[-1]
        ]
        # A bucket is launched by a gradient's hook.
        launched = backward.holds([each.issued for each in allreduces])
        buckets = [each for each, is_bucket in zip(allreduces, launched, strict=True) if is_bucket]
        return Backward(backward.starts[inside][0], backward.ends[inside][-1], buckets) if buckets else None

    def _deadlines(self, buckets: set[Operation], backward_end: float) -> np.ndarray:
        """By when a collective that held nothing up is taken to be needed."""
        optimisers = np.append(self.trace.reached(self.trace.phases["optimiser"].starts), np.inf)
        deadlines = np.minimum(optimisers[np.searchsorted(optimisers, self._ready)], self.step.end)
        next_gather = np.inf
        for place, each in reversed(list(enumerate(self.operations))):
            if each in buckets:
                deadlines[place] = backward_end
            elif each.collective == "allgather":
                # FSDP fetches one layer ahead.
                deadlines[place], next_gather = min(deadlines[place], next_gather), self._ready[place]
        return np.asarray(deadlines)


def replays(job: TracedJob) -> list[Replay]:
    """For each step, that of the rank with the most work of its own, which is the one that sets the pace."""
    traces = list(job.traces.values())
    traces = traces[:: -(-len(traces) // _MOST_RANKS)]
    return [
        max(
            (
                Replay(trace, next((s for s in trace.steps if s.number == number), trace.whole))
                for trace in traces
            ),
            key=lambda replay: replay.own_seconds,
        )
        for number in [*job.steps][-_MOST_STEPS:] or [-1]
    ]
