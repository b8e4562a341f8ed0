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
from collviz.schedule.schedule import Schedule

Basis = Literal["measured", "emulated", "modelled"]
# Times that differ by less than this share of the whole differ only by rounding.
_TIE = 1e-9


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
        """The chain of messages, first to last, each of which held up the next.

        Ranks in lockstep give many such chains. This is the one that most often follows the data.
        """
        if not len(self.message_end):
            return []
        last, before, follows_data = self._causes()
        ends = np.flatnonzero(self.step_end >= self.seconds * (1 - _TIE))
        at, scores = ends, np.zeros(len(ends), int)
        while (going := at >= 0).any():
            scores += going & follows_data[at]
            at = np.where(going, before[at], -1)
        path, step = [], ends[scores.argmax()]
        while step >= 0:
            path.append(int(last[step]))
            step = before[step]
        return [message for message in reversed(path) if message >= 0]

    def _causes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each step: the message that ended it, the step which that one waited for (-1 for none), and
        whether it was a receive that waited for its sender."""
        schedule, tie = self.schedule, self.seconds * _TIE
        sender, receiver = (
            schedule.ops.step[ops] for ops in (schedule.messages.send, schedule.messages.recv)
        )
        steps = np.arange(len(self.step_end))
        ended, last = np.zeros(len(steps)), np.full(len(steps), -1)
        for side in (sender, receiver):
            np.maximum.at(ended, side, self.message_end)
        for side in (sender, receiver):  # in a tie, the receive
            closing = np.flatnonzero(self.message_end >= ended[side] - tie)
            last[side[closing]] = closing
        sender, receiver = (np.where(last >= 0, side[last], steps) for side in (sender, receiver))
        later = np.where(self.step_start[sender] >= self.step_start[receiver] - tie, sender, receiver)
        is_first = later == schedule.steps.first_of_rank[schedule.steps.rank[later]]
        return last, np.where(is_first, -1, later - 1), (receiver == steps) & (later != steps)

    @cached_property
    def late_start(self) -> tuple[int, float] | None:
        """The rank that was modelled to begin last, and when. Real ranks never begin quite together."""
        if self.kind != "modelled" or not len(self.step_start):
            return None
        ranks, firsts = np.unique(self.schedule.steps.rank, return_index=True)
        starts = self.step_start[firsts]
        return (int(ranks[starts.argmax()]), float(starts.max())) if starts.max() > starts.min() else None

    def report(self) -> Report:
        case = f"{format_size(self.size)} on {count(self.schedule.ranks, 'rank')}; {self.setting}."
        lanes = Picture(
            "lanes.lanes_figure", self, f"When each rank sends, {self.kind}, and the critical path"
        )
        headline = f"{self.schedule.name}: {format_time(self.seconds)}, {self.kind}"
        return self.judged(Report(headline, [Aside(case), lanes], tone="note"))
