"""The step graph of a layout, with one rank standing for each stage of the pipeline.

A stage has three streams. "compute" runs the passes, with the collectives and sends that they wait for. "shards"
gathers weights and scatters gradients, and "replicas" sums gradients between copies.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from collviz.training.parallel.pipelines import Pass, passes
from collviz.training.parallel.weights import WEIGHT_BYTES, Held, layer_weights, outer_weights
from collviz.training.parallel.work import Costs, Work
from collviz.training.step import StepTimeline, Task, schedule

Named = tuple[Hashable, Task]
_DIRECTIONS = ("forward", "backward")


class _Unit(NamedTuple):
    """A layer, the embedding or the head: the seconds of a pass through it, and of the collectives on its weights."""

    name: int | str
    seconds: float
    allgather: float = 0.0
    reduce_scatter: float = 0.0
    allreduce: float = 0.0


class _Turn(NamedTuple):
    """One compute task, and whether its unit's weights are gathered before it and the gradients reduced after."""

    name: tuple[Any, ...]
    unit: _Unit
    after: tuple[Hashable, ...]  # the other stage's pass that feeds it
    gathers: bool
    reduces: bool


class StepGraph:
    """Without `data_parallel`, the collectives on weights and gradients are left out."""

    def __init__(self, costs: Costs, data_parallel: bool = True) -> None:
        self._costs, self._job, self._layout = costs, costs.job, costs.job.layout
        self._exchanges = data_parallel and costs.job.ranks > costs.job.layout.pipeline
        self._layer = self._collectives(layer_weights(self._job))
        self._units = {
            (direction, chunk): self._units_of(direction, chunk)
            for direction in _DIRECTIONS
            for chunk in range(self._job.chunks)
        }
        self._whole = {
            key: [_Unit("all", sum(u.seconds for u in units))] for key, units in self._units.items()
        }

    def seconds(self) -> float:
        """Once the pipeline is full, each micro-batch adds the same time, so only the first few are scheduled."""
        stages, wanted = self._layout.pipeline, self._job.micro_batches
        few = min(wanted, 2 * stages)
        seconds = self.timeline(few).seconds
        if wanted == few:
            return seconds
        if self._exchanges and self._job.reduces_every_pass:
            more = min(wanted, few + stages)
            return seconds + (wanted - few) * (self.timeline(more).seconds - seconds) / (more - few)
        # GPipe runs all the forwards and then all the backwards, each at the pace of its own slowest stage.
        phases = [[one] for one in _DIRECTIONS] if self._layout.schedule == "gpipe" else [list(_DIRECTIONS)]
        steady = sum(max(sum(self.work(stage, phase)) for stage in range(stages)) for phase in phases)
        return seconds + (wanted - few) * steady

    def busiest(self) -> int:
        return max(range(self._layout.pipeline), key=lambda stage: sum(self.work(stage)))

    def work(self, stage: int, directions: Sequence[str] = _DIRECTIONS) -> Work:
        """Of one micro-batch, forward and backward."""
        parts = [
            work
            for direction in directions
            for chunk in self._job.chunks_on(stage)
            for _, work in self._parts(direction, chunk)
        ]
        return Work(*map(sum, zip(*parts, strict=True)))

    def timeline(self, micro_batches: int) -> StepTimeline:
        queues = [deque(self._stage(stage, micro_batches)) for stage in range(self._layout.pipeline)]
        # Listed after all that they wait for, the tasks are scheduled in one pass.
        tasks: dict[Hashable, Task] = {}
        while any(queues):
            listed = len(tasks)
            for queue in queues:
                while queue and all(map(tasks.__contains__, queue[0][1].after)):
                    name, task = queue.popleft()
                    tasks[name] = task
            assert len(tasks) > listed, "The built-in schedules never deadlock."
        return schedule(tasks)

    def _stage(self, stage: int, micro_batches: int) -> Iterator[Named]:
        compute = (stage, "compute")
        shards, replicas = (
            (compute if self._layout.overlap == "none" else (stage, name),) for name in ("shards", "replicas")
        )
        previous: tuple[Hashable, ...] = ()
        reduced: dict[str, Hashable] = {}
        for turns in self._passes(stage, micro_batches):
            for index, turn in enumerate(turns):
                fetched, finished = self._around(turns, index)
                for wanted in fetched:
                    if wanted.gathers:
                        gather = Task("allgather", shards, wanted.unit.allgather, previous)
                        yield ("allgather", *wanted.name), gather
                after = turn.after + (("allgather", *turn.name),) * turn.gathers
                yield turn.name, Task(turn.name[0], (compute,), turn.unit.seconds, after)
                previous = (turn.name,)
                for done in finished:
                    ready: tuple[Hashable, ...] = previous
                    for kind, stream in [("reduce_scatter", shards), ("allreduce", replicas)] * done.reduces:
                        if seconds := getattr(done.unit, kind):
                            reduced[kind] = (kind, *done.name)
                            yield reduced[kind], Task(kind, stream, seconds, ready)
                            ready = (reduced[kind],)
        update = Task("optimiser", (compute,), self._costs.optimiser(stage), tuple(reduced.values()))
        yield ("optimiser", stage), update

    def _around(self, turns: list[_Turn], index: int) -> tuple[list[_Turn], list[_Turn]]:
        """Of a pass's turns, those whose gathers are issued as one starts, and those that are reduced as it ends."""
        if self._layout.in_pytorch and not self._job.reduces_every_pass:
            # In a pipeline, FSDP2 goes through a chunk's modules at once, the root first.
            modules = sorted(
                turns, key=lambda turn: turn.unit.name if isinstance(turn.unit.name, int) else -1
            )
            return modules if index == 0 else [], modules if index == len(turns) - 1 else []
        # Otherwise the next unit's gather goes ahead of this one's reduce-scatter. None is issued for another pass.
        return turns[index + (index > 0) : index + 2], [turns[index]]

    def _passes(self, stage: int, micro_batches: int) -> Iterator[list[_Turn]]:
        job = self._job
        for one in passes(self._layout, stage, micro_batches):
            forward = one.direction == "forward"
            # ZeRO-1 and 2 gather the updated weights once, which hides behind the next step's first forward.
            first = self._layout.zero > 0 and forward and one.micro_batch == 0
            last = one.micro_batch == micro_batches - 1
            gathers = self._exchanges and (job.gathers_every_pass or first)
            reduces = self._exchanges and not forward and (job.reduces_every_pass or last)
            units = (self._units if gathers or reduces else self._whole)[one.direction, one.chunk]
            source = one.chunk - 1 if forward else one.chunk + 1
            after: tuple[Hashable, ...] = (Pass(one.direction, one.micro_batch, source),) * (
                0 <= source < self._job.chunks
            )
            turns = []
            for unit in units:
                # The task that ends a pass has the pass's own name.
                name = one if unit is units[-1] else (*one, unit.name)
                turns.append(_Turn(name, unit, after, gathers and unit.allgather > 0, reduces))
                after = ()
            yield turns

    def _parts(self, direction: str, chunk: int) -> list[tuple[int | str, Work]]:
        costs, first, last = self._costs, chunk == 0, chunk == self._job.chunks - 1
        parts: list[tuple[int | str, Work]] = [("embedding", costs.embedding[direction])] * first
        parts += [(layer, costs.layer[direction]) for layer in self._job.layers_in(chunk)]
        parts += [("head", costs.head[direction])] * last
        if direction == "forward":
            return parts + [("send", costs.send)] * (not last)
        return parts[::-1] + [("send", costs.send)] * (not first)

    def _units_of(self, direction: str, chunk: int) -> list[_Unit]:
        units = []
        for name, work in self._parts(direction, chunk):
            unit = _Unit(name, sum(work), *(self._layer if isinstance(name, int) else ()))
            # Without a pipeline, the embedding and the head are one root. A root stays gathered for backward.
            if name == "embedding" or (name == "head" and self._layout.pipeline > 1):
                gather, *sums = self._collectives(outer_weights(self._job, chunk % self._layout.pipeline))
                unit = _Unit(name, sum(work), gather * (direction == "forward"), *sums)
            units.append(unit)
        return units

    def _collectives(self, weights: list[Held]) -> tuple[float, float, float]:
        job = self._job
        gather, scatter = (
            sum(held.shards.seconds(job, collective, WEIGHT_BYTES * held.parameters) for held in weights)
            for collective in ("allgather", "reduce_scatter")
        )
        return (
            gather,
            scatter,
            sum(held.replicas.seconds(job, "allreduce", WEIGHT_BYTES * held.own) for held in weights),
        )
