"""When everything in a Schedule happened, and whether those times were measured, emulated or modelled."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from collviz.basics.report import Aside, Picture, Report, Reported
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count
from collviz.schedule.judgement import Judged, Judgement, judge_schedule
from collviz.schedule.schedule import SEND, Schedule

Basis = Literal["measured", "emulated", "modelled"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Timeline(Judged, Reported):
    """Times in seconds from the start, per row of `schedule.steps` and of `schedule.messages`."""

    kind: Basis
    schedule: Schedule
    itemsize: int
    # Where the times come from, as a phrase: "4 processes on 2 cores, through shared memory".
    setting: str
    step_start: np.ndarray
    step_end: np.ndarray
    message_start: np.ndarray
    message_end: np.ndarray
    # The verdict, where the Schedule need not or cannot be checked itself.
    known: Judgement | None = None

    @classmethod
    def from_steps(
        cls, kind: Basis, schedule: Schedule, itemsize: int, setting: str, start: np.ndarray, end: np.ndarray
    ) -> Timeline:
        """For ranks that clock only their steps: a message lasts while both of its steps are open."""
        sender, receiver = (
            schedule.ops.step[ops] for ops in (schedule.messages.send, schedule.messages.recv)
        )
        begun = np.maximum(start[sender], start[receiver])
        return cls(
            kind=kind,
            schedule=schedule,
            itemsize=itemsize,
            setting=setting,
            step_start=start,
            step_end=end,
            message_start=begun,
            message_end=np.maximum(begun, np.minimum(end[sender], end[receiver])),
        )

    @cached_property
    def judgement(self) -> Judgement:
        return self.known or judge_schedule(self.schedule)

    @property
    def seconds(self) -> float:
        """When the last rank finished."""
        return float(self.step_end.max(initial=0.0))

    @property
    def size(self) -> int:
        """Bytes of the whole vector."""
        return self.schedule.length * self.itemsize

    @cached_property
    def critical_path(self) -> list[int]:
        """The chain of messages, first to last, each of which held up the next."""
        schedule, ops = self.schedule, self.schedule.ops
        path: list[int] = []
        step = int(self.step_end.argmax()) if len(self.step_end) else -1
        visited = set()
        while step >= 0 and step not in visited:
            visited.add(step)
            rows = np.array([op for op in schedule.ops_of(step) if schedule.partner[op] >= 0], np.int32)
            if len(rows):
                sends = np.where(ops.kind[rows] == SEND, rows, schedule.partner[rows])
                own = np.searchsorted(schedule.messages.send, sends)
                last = int(self.message_end[own].argmax())
                path.append(int(own[last]))
                other = int(ops.step[schedule.partner[rows[last]]])
                step = other if self.step_start[other] > self.step_start[step] else step
            step = step - 1 if step > schedule.steps.first_of_rank[schedule.steps.rank[step]] else -1
        return path[::-1]

    def report(self) -> Report:
        case = f"{format_size(self.size)} on {count(self.schedule.ranks, 'rank')}; {self.setting}."
        lanes = Picture(
            "lanes.lanes_figure", self, f"When each rank sends, {self.kind}, and the critical path"
        )
        headline = f"{self.schedule.name}: {format_time(self.seconds)}, {self.kind}"
        return self.judged(Report(headline, [Aside(case), lanes], tone="note"))
