"""What a stage holds at each moment of a scheduled step. At its fullest, that is the estimate's peak."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, product
from typing import Any

from collviz.schedule.job_timeline import Held
from collviz.training.parallel.layout import Job
from collviz.training.parallel.memory import kept_by_layer, stage_memory
from collviz.training.parallel.weights import WEIGHT_BYTES, layer_weights, outer_weights

# When a task begins and ends, by "compute" or its collective, and its direction, micro-batch, chunk and unit.
UnitTimes = dict[tuple[Any, ...], list[float]]


def held_by(job: Job, stage: int, times: UnitTimes) -> list[Held]:
    """The estimate adds up each kind's own peak. What those miss by coming at different times is workspace here."""
    memory = stage_memory(job, stage)
    steady = {
        kind: size
        for kind, size in memory.kinds.items()
        if kind not in ("activations", "logits", "workspace")
    }
    passing = list(_activations(job, stage, times, memory.logits))
    if job.reduces_every_pass:
        passing = [*_unsharded(job, times), *passing]
        root = sum(held.parameters for held in outer_weights(job, 0) if held.shards.ranks > 1)
        steady["gathered"] = round(WEIGHT_BYTES * root) * job.gathers_every_pass
        steady["weights"] -= round(sum(held.size for held in passing if held.kind == "weights"))
    steady["workspace"] = round(memory.peak - sum(steady.values()) - _peak(passing))
    return [*(Held(stage, kind, size) for kind, size in steady.items() if size > 0), *passing]


def _activations(job: Job, stage: int, times: UnitTimes, logits: int) -> Iterator[Held]:
    """Each is kept from the start of its forward to the end of its backward."""
    kept, at_work = round(kept_by_layer(job, job.layout.recompute)), round(kept_by_layer(job, "none"))
    logits //= job.micro_batches if job.layout.schedule == "gpipe" else 1
    for chunk, batch in product(job.chunks_on(stage), range(job.micro_batches)):
        layers = job.layers_in(chunk)
        going, returning = (("compute", direction, batch, chunk) for direction in ("forward", "backward"))
        by_layer = (*going, layers[0]) in times and (*returning, layers[0]) in times
        for unit in layers if by_layer else ["all"]:
            start, end = times[*going, unit][0], times[*returning, unit][1]
            layer = unit if isinstance(unit, int) else None
            yield Held(stage, "activations", kept * (1 if by_layer else len(layers)), start, end, layer)
        if job.recomputed:
            start, end = times[*returning, "all"]
            yield Held(stage, "activations", at_work, start, end)
        if chunk == job.chunks - 1:
            unit = "head" if by_layer else "all"
            yield Held(stage, "logits", logits, times[*going, unit][0], times[*returning, unit][1])


def _unsharded(job: Job, times: UnitTimes) -> Iterator[Held]:
    """A layer's weights are whole from its allgather until its pass ends, and its gradients while they scatter."""
    held = layer_weights(job)
    whole = round(WEIGHT_BYTES * sum(part.parameters for part in held if part.shards.ranks > 1))
    if job.gathers_every_pass:
        own = int(WEIGHT_BYTES * sum(part.own for part in held))
        yield from (Held(0, "weights", own, layer=layer) for layer in range(job.model.layers))
    for (kind, *name, layer), (start, end) in times.items():
        if isinstance(layer, int) and kind == "allgather" and job.gathers_every_pass:
            yield Held(0, "gathered", whole, start, times["compute", *name, layer][1], layer)
        elif isinstance(layer, int) and kind == "reduce_scatter":
            yield Held(0, "gradients", whole, start, end, layer)


def _peak(helds: list[Held]) -> float:
    changes: dict[float, float] = defaultdict(float)
    for held in helds:
        changes[held.start] += held.size
        changes[held.end] -= held.size
    return max(accumulate(changes[moment] for moment in sorted(changes)), default=0)
