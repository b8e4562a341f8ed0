"""A layout's scheduled step as a JobTimeline: its tasks cut into layers and collectives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from collviz.schedule.job_timeline import Call, JobTimeline, Span
from collviz.training.parallel.exchanges import Exchange, exchanges
from collviz.training.parallel.graph import StepGraph
from collviz.training.parallel.groups import Group, _as_seen_by
from collviz.training.parallel.holding import UnitTimes, held_by
from collviz.training.parallel.layout import Job
from collviz.training.parallel.pipelines import Pass
from collviz.training.parallel.weights import WEIGHT_BYTES, layer_weights, outer_weights
from collviz.training.parallel.work import Costs, Work
from collviz.training.step import Tasks, Times

Unit = int | str  # a layer, "embedding", "head", "send"; or "all" for a whole pass
# How finely a pass is cut: at each collective, at each layer, or only where the scheduler cut it.
COLLECTIVES, LAYERS, TASKS = range(3)
_LANES = {"tensor": "tensor", "expert": "experts", "pipeline": "compute"}
_STREAMS = ["compute", "tensor", "experts", "shards", "replicas"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainingTimeline(JobTimeline):
    """It also has the scheduler's `tasks` by name, with their `starts` and `ends`."""

    tasks: Tasks
    starts: Times
    ends: Times


class _Piece(NamedTuple):
    """A part of a compute task."""

    stream: str
    seconds: float
    label: str
    call: Call | None = None
    opens: Unit | None = None  # the unit whose first piece it is


def spans_at(job: Job, micro_batches: int, grain: int) -> int:
    """About how many spans a step is cut into."""
    waits, layers, shared = exchanges(job, "forward", "layer"), job.model.layers, job.data > 1
    finest = len(waits) * (1 + bool(job.recomputed) / 2) + 2 if waits else 1
    each = finest if grain == COLLECTIVES else 1 + len({one.kind for one in waits})
    every_pass = shared * layers * (job.reduces_every_pass + 2 * job.gathers_every_pass)
    cut = layers if grain < TASKS or every_pass else job.chunks
    return int(
        micro_batches * (2 * (cut * each + job.chunks) + every_pass) + 2 * shared * layers * (1 + each)
    )


class Drawing:
    """It is cut as finely as about `spans` spans allow."""

    def __init__(self, costs: Costs, spans: int) -> None:
        job = self._job = costs.job
        self._costs, self._graph = costs, StepGraph(costs)
        self._grain = next(
            (g for g in (COLLECTIVES, LAYERS) if spans_at(job, job.micro_batches, g) <= spans), TASKS
        )
        self._pieces, self._call = cache(self._pieces_of), cache(self._call_in)
        self._weights_call = cache(self._call_on_weights)
        self._parts = cache(lambda direction, chunk: dict(self._graph._parts(direction, chunk)))
        self._spans: list[Span] = []
        self._times: UnitTimes = {}
        self._edges: dict[Pass, list[int]] = {}  # the first and last of each pass's spans that compute

    def timeline(self, title: str, setting: str, notes: list[str], warning: str) -> TrainingTimeline:
        job, step = self._job, self._graph.timeline(self._job.micro_batches)
        for name, task in step.tasks.items():
            self._add(name, task.kind, task.streams[0], step.starts[name], step.ends[name])
        order = sorted(range(len(self._spans)), key=lambda index: _STREAMS.index(self._spans[index].stream))
        places, stages = {index: place for place, index in enumerate(order)}, job.layout.pipeline
        feeds = []
        for (direction, batch, chunk), (first, _) in self._edges.items():
            if source := self._edges.get(
                Pass(direction, batch, chunk + (-1 if direction == "forward" else 1))
            ):
                feeds.append((places[source[1]], places[first]))
        return TrainingTimeline(
            kind="modelled",
            title=title,
            setting=setting,
            spans=[self._spans[index] for index in order],
            feeds=feeds,
            memory=[held for stage in range(stages) for held in held_by(job, stage, self._times)],
            capacity=job.gpu.memory,
            names={stage: f"stage {stage}" if stages > 1 else "each rank" for stage in range(stages)},
            notes=[*notes, *self._simplified()],
            warning=warning,
            tasks=step.tasks,
            starts=step.starts,
            ends=step.ends,
        )

    def _simplified(self) -> Iterator[str]:
        job = self._job
        if self._grain > COLLECTIVES and exchanges(job, "forward", "layer"):
            yield "The collectives that a layer or pass waits for are drawn as one."
        if job.layout.overlap == "all" and job.layout.tensor > 1:
            yield "Of tensor-parallel collectives, only what compute waits for is drawn."

    def _add(self, name: Any, kind: str, stream: Any, start: float, end: float) -> None:
        stage, spans, computes = stream[0], self._spans, kind in ("forward", "backward")
        if kind == "optimiser":
            spans.append(Span(stage, "compute", start, end, "optimiser"))
            return
        direction, batch, chunk, *named = name if computes else name[1:]
        one, shown = Pass(direction, batch, chunk), batch if self._job.micro_batches > 1 else None
        # The task that ends a pass has the pass's own name.
        unit = named[0] if named else next(reversed(self._parts(direction, chunk)))
        if not computes:
            label = f"{'weights' if kind == 'allgather' else 'gradients'} of {_named(unit)}"
            lane, call = (
                "replicas" if kind == "allreduce" else "shards",
                self._weights_call(kind, unit, stage),
            )
            spans.append(Span(stage, lane, start, end, "communication", label, shown, call))
            self._times[kind, *one, unit] = [start, end]
            return
        if not named and ("compute", *one, "all") not in self._times:
            unit = "all"
        times = self._times.setdefault(("compute", *one, "all"), [start, end])
        times[1], visit = end, chunk // self._job.layout.pipeline
        for lane, seconds, label, waited, opens in self._pieces(direction, chunk, unit):
            if opens is not None:
                times = self._times["compute", *one, opens] = [start, end]
            times[1] = stop = min(start + seconds, end)
            if seconds and waited:
                spans.append(Span(stage, lane, start, stop, "communication", label, shown, waited))
            elif seconds:
                self._edges.setdefault(one, [len(spans), 0])[1] = len(spans)
                spans.append(Span(stage, lane, start, stop, direction, label, shown, None, visit))
            start = stop

    def _pieces_of(self, direction: str, chunk: int, unit: Unit) -> list[_Piece]:
        parts, layers = self._parts(direction, chunk), self._job.layers_in(chunk)
        if unit == "send":
            sent = exchanges(self._job, direction, "send")[0]
            what = "activations" if direction == "forward" else "gradients of activations"
            return [_Piece("compute", parts[unit].pipeline, what, Call("sendrecv", round(sent.size)))]
        if unit != "all":
            first, *others = self._cut(direction, unit, _named(unit), parts[unit])
            return [first._replace(opens=unit), *others]
        if self._grain < TASKS:
            return [piece for name in parts for piece in self._pieces(direction, chunk, name)]
        label = f"layers {layers[0]} to {layers[-1]}" if len(layers) > 1 else _named(layers[0])
        work = Work(*map(sum, zip(*parts.values(), strict=True)))
        send = self._pieces(direction, chunk, "send") if "send" in parts else []
        return [*self._cut(direction, 0, label, work), *send]

    def _cut(self, direction: str, unit: Unit, label: str, work: Work) -> list[_Piece]:
        """Compute is shared evenly between the blocks, and each kind of waiting between its collectives."""
        job, part = self._job, "layer" if isinstance(unit, int) else unit
        waits = exchanges(job, direction, part)
        if self._grain > COLLECTIVES:
            lumps = {one.kind: one for one in waits}.values()
            lumped = f"with the others of {label}"
            return [
                _Piece("compute", work.compute, label),
                *(self._wait(one, work, 1, lumped) for one in lumps),
            ]
        if part == "layer" and direction == "backward" and job.recomputed:
            waits = exchanges(job, "forward", "recomputed") + waits
        order = _with_compute(waits, forward=direction == "forward")
        return [
            self._wait(one, work, sum(other.kind == one.kind for other in waits), label)
            if one
            else _Piece("compute", work.compute / order.count(None), label)
            for one in order
        ]

    def _wait(self, one: Exchange, work: Work, among: int, label: str) -> _Piece:
        call = self._call(one.collective, one.group, one.size, f"{one.kind}-parallel")
        if one.kind == "tensor" and self._job.layout.overlap == "all":
            label += ", as far as it is exposed"
        return _Piece(_LANES[one.kind], getattr(work, one.kind) / among, label, call)

    def _call_on_weights(self, collective: str, unit: Unit, stage: int) -> Call:
        """With experts, the task is two collectives. This is the larger."""
        held = layer_weights(self._job) if isinstance(unit, int) else outer_weights(self._job, stage)
        pairs = [(h.replicas, h.own) if collective == "allreduce" else (h.shards, h.parameters) for h in held]
        group, parameters = max(pairs, key=lambda pair: (pair[0].ranks > 1, pair[1]))
        return self._call(collective, group, WEIGHT_BYTES * parameters, "data-parallel")

    def _call_in(self, collective: str, group: Group, size: float, name: str) -> Call:
        seen = _as_seen_by(group, self._job.cluster, self._job.ranks)
        return Call(collective, round(size), group.ranks, name, seen)


def _with_compute(waits: list[Exchange], *, forward: bool) -> list[Exchange | None]:
    """None is compute. It comes before a sum, and between the two all-to-alls around the experts."""
    order: list[Exchange | None] = []
    routed = 0
    for one in waits:
        routed += one.kind == "expert"
        follows = (
            routed % 2 == 0 or (forward and not order)
            if one.kind == "expert"
            else one.collective != "allgather"
        )
        order += [None] * follows + [one]
    unsplit_attention = not forward and bool(waits) and waits[-1].kind == "expert"
    return order + [None] * (unsplit_attention or None not in order)


def _named(unit: Unit) -> str:
    return f"layer {unit}" if isinstance(unit, int) else f"the {unit}"
