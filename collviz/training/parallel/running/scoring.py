"""`check_pipeline`: whether a schedule can run, and its bubble and memory, in round figures."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import cast

from collviz.basics.report import Aside, Bullets, Part, Picture, Report, Reported, Table
from collviz.basics.units import format_time, whole_number
from collviz.schedule.job_timeline import Held, JobTimeline, Span, Work
from collviz.training.parallel.pipelines import Pass
from collviz.training.parallel.running.orders import Orders, PipelineSchedule, read_orders
from collviz.training.step import Deadlock, StepTimeline, Task, schedule

# For one micro-batch, and one stage's share of the layers.
FORWARD_SECONDS, KEPT_BYTES = 1e-3, 2**30
_SETTING = (
    "in round figures, a micro-batch takes 1 ms forward and 2 ms backward on a stage, and leaves 1 GiB of "
    "activations there in between; sends take no time, and never block"
)
_CHANGES = {False: {"forward": 1, "backward": -1}, True: {"forward": 1, "weights": -1}}


class PipelineScore(Reported):
    """`correct` says whether every pass runs once, and `problem` why not.

    `seconds` is the modelled step, and `bubble` the share of it for which the average stage is idle. Both are None
    unless it is correct. `in_flight[stage]` is the most micro-batches whose activations it holds at once.
    `timeline` is the step as far as it gets, for `animate`.
    """

    def __init__(self, name: str, orders: Orders) -> None:
        self._name, self._orders, self._share = name, orders, orders.stages / orders.chunks
        self._cycle: list[str] = []
        self.fault = next(orders.faults(), "")
        if not self.fault:
            try:
                self._step = self._timed([one for order in orders.by_stage for one in order])
            except Deadlock:
                self.fault, self._cycle = "It deadlocks.", _cycle(orders)
        if self.fault:
            self._step = self._timed([one for tick in orders.ticks for one in tick.values()])
        self.correct, self.problem = not self.fault, " ".join([self.fault, *self._cycle])
        work = 3 * FORWARD_SECONDS * orders.micro_batches
        self.seconds = self._step.seconds if self.correct else None
        self.bubble = max(0.0, 1 - work / self.seconds) if self.seconds else None
        changes = _CHANGES[orders.split]
        ran = ([one for one in dict.fromkeys(order) if one in self._step.tasks] for order in orders.by_stage)
        self.in_flight = [
            self._share * max(accumulate((changes.get(one.direction, 0) for one in order), initial=0))
            for order in ran
        ]

    def __bool__(self) -> bool:
        return self.correct

    def _timed(self, passes: list[Pass]) -> StepTimeline:
        orders = self._orders
        tasks: dict[Hashable, Task] = {}
        for one in passes:
            seconds = FORWARD_SECONDS * self._share * (1 + (one.direction == "backward" and not orders.split))
            needed = orders.needs(one)
            tasks[one] = Task(
                one.direction, (orders.stage_of[one.chunk],), seconds, (needed,) if needed else ()
            )
        return schedule(tasks)

    @cached_property
    def timeline(self) -> JobTimeline:
        orders, step = self._orders, self._step
        ran = [one for order in orders.by_stage for one in dict.fromkeys(order) if one in step.tasks]
        places = {one: place for place, one in enumerate(ran)}
        spans = [self._span(one) for one in ran]
        feeds = [
            (places[needed], place)
            for one, place in places.items()
            if (needed := orders.needs(one)) and spans[places[needed]].rank != spans[place].rank
        ]
        end = step.seconds + max(3 * FORWARD_SECONDS, step.seconds / 3)
        for stage, one in orders.stuck.items():
            free = max((span.end for span in spans if span.rank == stage), default=0.0)
            spans.append(Span(stage, "compute", free, end, "waiting", f"cannot start {orders.name(one)}"))
        last = "weights" if orders.split else "backward"
        memory = [
            Held(
                orders.stage_of[one.chunk],
                "activations",
                KEPT_BYTES * self._share,
                step.starts[one],
                step.ends.get(one._replace(direction=last), math.inf),
            )
            for one in ran
            if one.direction == "forward"
        ]
        return JobTimeline(
            kind="modelled",
            title=self._title + ", as far as it gets" * bool(orders.stuck),
            setting=_SETTING,
            spans=spans,
            feeds=feeds,
            memory=memory,
            names={stage: f"stage {stage}" for stage in range(orders.stages)},
            marks=[(step.seconds, "stuck for good")] * bool(orders.stuck),
            warning=self.problem,
        )

    def _span(self, one: Pass) -> Span:
        orders, step = self._orders, self._step
        stage = orders.stage_of[one.chunk]
        visit = orders.visit(one.chunk)
        label = f"chunk {one.chunk}" * (orders.chunks > orders.stages)
        start, end = step.starts[one], step.ends[one]
        return Span(
            stage, "compute", start, end, cast(Work, one.direction), label, one.micro_batch, None, visit
        )

    @property
    def _title(self) -> str:
        return f"{self._name}, {self._orders.stages} stages and {self._orders.micro_batches} micro-batches"

    def findings(self) -> list[Part]:
        """What a card shows below its headline."""
        picture = Picture(
            "step.step_figure", replace(self.timeline, warning=""), "Each stage's passes over time"
        )
        stages = [f"stage {stage}" for stage in range(self._orders.stages)]
        held = Table(["", *stages], [["most micro-batches in flight", *(f"{n:g}" for n in self.in_flight)]])
        return [Bullets(self._cycle), picture, self.correct and held]

    def report(self) -> Report:
        figures = {
            name: getattr(self, name) for name in ("correct", "problem", "seconds", "bubble", "in_flight")
        }
        headline = self.fault
        if self.seconds:
            headline = f"{format_time(self.seconds)} a step, modelled, of which {self.bubble:.0%} is bubble."
        parts = [*self.findings(), Aside(f"{_SETTING[0].upper()}{_SETTING[1:]}.")]
        return Report(f"{self._title}. {headline}", parts, (), figures, "good" if self else "bad")


def _cycle(orders: Orders) -> list[str]:
    """Of the stages that are stuck first. `Deadlock` may name passes that are never even reached."""
    steps: dict[int, str] = {}
    stage = min(orders.stuck)
    while stage not in steps:
        needed = orders.needs(waiting := orders.stuck[stage])
        assert needed
        other = orders.stage_of[needed.chunk]
        text = f"Stage {stage} cannot start {orders.name(waiting)} until "
        text += f"{'it' if other == stage else f'stage {other}'} has run {orders.name(needed)}"
        if orders.stuck[other] != needed:
            text += f", which comes after {orders.name(orders.stuck[other])} in that stage's list"
        steps[stage], stage = f"{text}.", other
    return list(steps.values())[list(steps).index(stage) :]


def check_pipeline(schedule: PipelineSchedule, stages: int = 4, micro_batches: int = 8) -> PipelineScore:
    """Check a pipeline's schedule for deadlock and for missing or repeated passes, and score its bubble and memory.

    `schedule(stage, stages, micro_batches)` lists that stage's passes in order: ("F", i) is the forward pass of
    micro-batch i, and ("B", i) its backward pass. A third number says which chunk of the layers it is of, if a stage
    has several. With ("W", i), the weights' half of each backward pass is a pass of its own.
    """
    stages = whole_number(stages, "stages", least=2, most=32)
    orders = read_orders(schedule, stages, whole_number(micro_batches, "micro_batches", most=128))
    return PipelineScore(getattr(schedule, "__name__", "A schedule"), orders)
