"""An exercise whose answer is a pipeline's schedule, which is checked, drawn and scored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part
from collviz.course.exercise import Exercise, Outcome
from collviz.course.function_exercise import NOT_A_FUNCTION, brief, first_fault
from collviz.training.parallel.running.orders import Orders, read_orders
from collviz.training.parallel.running.scoring import PipelineScore

_ROUNDING = 1e-9


@dataclass(kw_only=True, eq=False)
class PipelineExercise(Exercise):
    """The answer is a schedule for `check_pipeline`, and is tried on each of `cases`: (stages, micro-batches).

    The targets are `bubble(stages, micro_batches)` and `in_flight(stage, stages, micro_batches)`. A stage may have
    up to `chunks_each` chunks, and passes for the weights only if `split`.
    """

    cases: Sequence[tuple[int, int]]
    bubble: Callable[[int, int], float]
    in_flight: Callable[[int, int, int], float] | None = None
    chunks_each: int = 1
    split: bool = False

    def _judge(self, answer: Any) -> Outcome:
        if not callable(answer):
            return self._failed(NOT_A_FUNCTION)
        scores = []
        for stages, micro_batches in self.cases:
            case = _case(stages, micro_batches)
            try:
                orders = _orders_of(answer, stages, micro_batches)
            except InputError as error:
                return self._failed(f"{case}: {error}")
            scores.append(score := PipelineScore(getattr(answer, "__name__", "Your schedule"), orders))
            if fault := score.fault or self._missed(score, orders):
                return Outcome(self, "failed", f"{case}: {fault}", evidence=_evidence(score))
        message = (
            f"It runs to the end and meets the target in all {len(self.cases)} cases. "
            f"{_case(*self.cases[0])}, the bubble is {scores[0].bubble:.0%} of the step."
        )
        return Outcome(self, "passed", message, evidence=_evidence(scores[0]))

    def _missed(self, score: PipelineScore, orders: Orders) -> str:
        stages, micro_batches = orders.stages, orders.micro_batches
        if orders.chunks > self.chunks_each * stages:
            return f"It cuts the layers into {orders.chunks} chunks, and the limit is {self.chunks_each * stages}."
        if orders.split and not self.split:
            return 'In this exercise backward is one pass, so use only "F" and "B".'
        for stage, held in enumerate(score.in_flight):
            if self.in_flight and held > (limit := self.in_flight(stage, stages, micro_batches)) + _ROUNDING:
                return (
                    f"It runs, but **stage {stage} has {held:g} micro-batches in flight at once, and the target is "
                    f"{limit:g}.**"
                )
        if score.bubble and score.bubble > (target := self.bubble(stages, micro_batches)) + _ROUNDING:
            return f"It runs, but **the bubble is {score.bubble:.1%} of the step, and the target is {target:.1%}.**"
        return ""


def _case(stages: int, micro_batches: int) -> str:
    return f"With {stages} stages and {micro_batches} micro-batch{'es' * (micro_batches > 1)}"


def _evidence(score: PipelineScore) -> list[Part]:
    return [*score.findings(), Aside("Times and memory are modelled, in round figures.")]


def _orders_of(answer: Any, stages: int, micro_batches: int) -> Orders:
    """It is called under the guards that any answer gets."""
    lists = []

    def keep(got: Any, *_: Any) -> str:
        lists.append(got)
        return (
            ""
            if isinstance(got, list | tuple)
            else f"gives `{brief(got)}`, and should give a list of passes."
        )

    calls = [(stage, stages, micro_batches) for stage in range(stages)]
    if fault := first_fault(answer, lambda *_: None, calls, keep):
        raise InputError(fault)
    return read_orders(lambda stage, *_: lists[stage], stages, micro_batches)
