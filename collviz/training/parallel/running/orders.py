"""Each stage's order of passes: read from a user's function, checked for gaps, and followed as far as it goes."""

from __future__ import annotations

import reprlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, product
from numbers import Integral
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.wording import count, join
from collviz.training.parallel.pipelines import Pass

# Called with the stage, the number of stages and the number of micro-batches.
PipelineSchedule = Callable[[int, int, int], Iterable[tuple[Any, ...]]]
# If there are passes for the "weights", backward finds only the gradient that the chunk before is waiting for.
DIRECTIONS = {"F": "forward", "B": "backward", "W": "weights"}
MOST_CHUNKS_EACH = 8
_NAMED = 4


class Orders:
    """The layers are cut into equal chunks. A chunk lives on the stage that lists its passes."""

    def __init__(self, by_stage: Sequence[Sequence[Pass]], micro_batches: int) -> None:
        self.by_stage, self.stages, self.micro_batches = by_stage, len(by_stage), micro_batches
        self.stage_of = {one.chunk: stage for stage, order in enumerate(by_stage) for one in order}
        self.chunks = max(self.stages, max(self.stage_of, default=0) + 1)
        self.split = any(one.direction == "weights" for one in chain(*by_stage))

    def needs(self, one: Pass) -> Pass | None:
        """The pass whose result this one takes."""
        if one.direction == "forward":
            return one._replace(chunk=one.chunk - 1) if one.chunk else None
        if one.direction == "weights":
            return one._replace(direction="backward")
        last = one.chunk == self.chunks - 1
        return one._replace(direction="forward") if last else one._replace(chunk=one.chunk + 1)

    @cached_property
    def ticks(self) -> list[dict[int, Pass]]:
        """For each tick, the pass that each busy stage runs, until all have finished or are stuck."""
        queues, ticks = [deque(dict.fromkeys(order)) for order in self.by_stage], []
        done: set[Pass | None] = {None}
        while tick := {s: q.popleft() for s, q in enumerate(queues) if q and self.needs(q[0]) in done}:
            done.update(tick.values())
            ticks.append(tick)
        return ticks

    @cached_property
    def stuck(self) -> dict[int, Pass]:
        """For each stage that never finishes, the pass that it cannot start."""
        done = {one for tick in self.ticks for one in tick.values()}
        left = ([one for one in order if one not in done] for order in self.by_stage)
        return {stage: passes[0] for stage, passes in enumerate(left) if passes}

    def visit(self, chunk: int) -> int:
        """How many earlier chunks its stage has."""
        return sum(other < chunk and stage == self.stage_of[chunk] for other, stage in self.stage_of.items())

    def name(self, one: Pass) -> str:
        """'F3', with its chunk unless each stage simply has its own."""
        plain = self.chunks == self.stages and all(chunk == s for chunk, s in self.stage_of.items())
        return f"{one.direction[0].upper()}{one.micro_batch}" + f" of chunk {one.chunk}" * (not plain)

    def faults(self) -> Iterator[str]:
        """Whatever keeps the lists from holding every pass exactly once."""
        for stage, order in enumerate(self.by_stage):
            if shared := [one.chunk for one in order if self.stage_of[one.chunk] != stage]:
                yield (
                    f"Stages {stage} and {self.stage_of[shared[0]]} both run chunk {shared[0]}. Its weights are on "
                    "one stage, which must run all of its passes."
                )
            if not order:
                yield f"Stage {stage} runs no passes."
            if repeated := [one for one, times in Counter(order).items() if times > 1]:
                yield f"Stage {stage} runs {self._some(repeated)} more than once."
        directions = list(DIRECTIONS.values())[: 2 + self.split]
        for stage, order in enumerate(self.by_stage):
            chunks, listed = sorted({one.chunk for one in order}), set(order)
            wanted = map(Pass._make, product(directions, range(self.micro_batches), chunks))
            if missing := [one for one in wanted if one not in listed]:
                yield (
                    f"Stage {stage} never runs {self._some(missing)}. Every micro-batch needs "
                    f"{'an F, a B and a W' if self.split else 'a forward and a backward pass'} on every stage."
                )
        for chunk in sorted(set(range(self.chunks)) - set(self.stage_of)):
            yield f"No stage runs chunk {chunk}."

    def _some(self, passes: Sequence[Pass]) -> str:
        more = len(passes) - _NAMED
        return join([*map(self.name, passes[:_NAMED]), count(more, "other") * (more > 0)][: len(passes)])


def read_orders(schedule: PipelineSchedule, stages: int, micro_batches: int) -> Orders:
    if not callable(schedule):
        raise InputError(
            "A schedule is a function of (stage, stages, micro_batches). Pass it by its name, without calling it."
        )
    most = 2 * len(DIRECTIONS) * MOST_CHUNKS_EACH * micro_batches
    by_stage = []
    for stage in range(stages):
        given: Any = schedule(stage, stages, micro_batches)
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError(
                f"For stage {stage} the schedule gives {reprlib.repr(given)}, and must give a list of passes, "
                f'such as [("F", 0), ("B", 0)].{" Is a return missing?" * (given is None)}'
            )
        if len(items := list(islice(given, most + 1))) > most:
            raise InputError(f"Stage {stage} has over {most:,} passes. Does a loop fail to end?")
        by_stage.append([_as_pass(item, stage, stages, micro_batches) for item in items])
    return Orders(by_stage, micro_batches)


def _as_pass(item: Any, stage: int, stages: int, micro_batches: int) -> Pass:
    listed = f"Stage {stage} lists {reprlib.repr(item)}"
    match item:
        case [("F" | "B" | "W") as letter, Integral() as batch]:
            chunk: Any = stage
        case [("F" | "B" | "W") as letter, Integral() as batch, Integral() as chunk]:
            pass
        case _:
            raise InputError(
                f'{listed}, which is not a pass. Write ("F", 3) for the forward pass of micro-batch 3, and '
                '("B", 3) for its backward pass.'
            )
    for number, limit, what in [
        (int(batch), micro_batches, f"the {micro_batches} micro-batches"),
        (int(chunk), MOST_CHUNKS_EACH * stages, "chunks"),
    ]:
        if not 0 <= number < limit:
            raise InputError(f"{listed}, but {what} are numbered from 0 to {limit - 1}.")
    return Pass(DIRECTIONS[letter], int(batch), int(chunk))
