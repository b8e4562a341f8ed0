"""`plan`: the layouts that fit a cluster, fastest first, and what limits the best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Unpack

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Code, Lead, Part, Report, Reported, Share, Strong, Table
from collviz.basics.units import format_size, format_time, whole_number
from collviz.basics.wording import count
from collviz.hardware.gpus import Gpu
from collviz.hardware.presets import NetworkLike, NetworkOptions
from collviz.models.architectures import ModelLike
from collviz.training.parallel.estimates import PARTS, TrainingEstimate, cautions, job_for, setting
from collviz.training.parallel.layout import Job, Layout
from collviz.training.parallel.memory import checkpointed_to_fit
from collviz.training.parallel.settings import settings_for

MAX_RANKS = 131_072
_MOST_TENSOR, _MOST_STAGES, _MOST_VIRTUAL, _MOST_CHUNKS = 16, 64, 4, 128
# A pipeline is deeper than usual only if each stage keeps a few layers.
_USUAL_STAGES, _FEWEST_LAYERS = 16, 4
_MICRO_BATCHES = (1, 2, 4, 8)
# Where layers do not divide evenly, the share of them that the shorter stages may lack.
_MOST_IDLE = 0.15
_SHOWN = 8
_REMEDIES = {
    "optimiser": "A larger global batch would spread it over more tokens.",
    "tensor": "It shrinks with a lower tensor degree, or a faster link inside the node.",
    "expert": "It shrinks when the experts are spread over fewer nodes.",
    "pipeline": "They shrink with fewer virtual stages, or a faster fabric.",
    "data": "Larger micro-batches would hide more of it.",
    "bubble": "A larger global batch would keep the pipeline full for longer.",
}


@dataclass(frozen=True, repr=False)
class Plan(Reported, Sequence[TrainingEstimate]):
    """The estimates of the layouts that fit, fastest first. `smallest` needs the least memory of all."""

    estimates: list[TrainingEstimate]
    smallest: TrainingEstimate

    def __len__(self) -> int:
        return len(self.estimates)

    def __getitem__(self, index: Any) -> Any:
        return self.estimates[index]

    def report(self) -> Report:
        job = self.smallest.job
        figures = {"layouts": [estimate.figures() for estimate in self]}
        if not self:
            memory = self.smallest.memory
            headline = f"No layout of {job.model} fits on {count(job.ranks, 'GPU')}"
            nearest = (
                f"The nearest is {job.describe()}, which needs {format_size(memory.peak)} on a GPU that has "
                f"{format_size(memory.capacity)}. Use more GPUs, larger ones, or shorter sequences."
            )
            return Report(
                headline, [nearest, self.smallest.tables()[1], Aside(setting(job))], (), figures, "bad"
            )
        best = self.estimates[0]
        header = ["layout", "micro-batch", "recompute", "step", "memory", "computing"]
        parts: list[Part] = [
            Table(header, [_row(estimate) for estimate in self.estimates[:_SHOWN]], "lrlrrr"),
            f"{count(len(self), 'layout')} can fit. The model is typically 5% to 20% off, so try the first few.",
            *best.tables(),
            Lead("What limits it", _limit(best)),
            Lead("A faster network", self._faster_network()),
        ]
        for framework, lines in settings_for(best.job).items():
            parts += [Strong(f"For {framework}:"), Code(lines)]
        step = f"{format_time(best.seconds)} a step, modelled"
        headline = f"{job.model} on {count(job.ranks, 'GPU')}: {best.job.describe()}, {step}"
        warnings = [*cautions(job), self._tightness()]
        return Report(headline, [*parts, Aside(setting(job))], warnings, figures, "note")

    def _tightness(self) -> str:
        if not self.estimates[0].memory.tight:
            return ""
        text = "The best layout leaves under a tenth of the memory free, which is within the model's error."
        if roomy := next((one for one in self.estimates if not one.memory.tight), None):
            text += (
                f" The fastest with more room is {roomy.job.describe()}, at {format_time(roomy.seconds)}"
                f" (micro-batch: {roomy.layout.micro_batch}; recomputation: {roomy.job.recomputation()})."
            )
        return text

    def _faster_network(self) -> str:
        best = self.estimates[0]
        cluster = best.job.cluster
        if best.job.ranks <= cluster.ranks_per_domain:
            return f"The job stays inside one {cluster.domain_noun}, so the fabric does not matter."
        doubled = cluster.with_fabric(cluster.fabric.adjusted(bandwidth=2 * cluster.fabric.bandwidth))
        seconds = TrainingEstimate(replace(best.job, cluster=doubled)).seconds
        return (
            f"With twice the bandwidth between nodes, this layout would take {format_time(seconds)}, which saves "
            f"{max(0, 1 - seconds / best.seconds):.1%}."
        )


def _row(estimate: TrainingEstimate) -> list[object]:
    layout, seconds = estimate.layout, estimate.seconds
    figures = (
        format_time(seconds),
        format_size(estimate.memory.peak),
        Share(estimate.parts["compute"] / seconds),
    )
    return [estimate.job.describe(), layout.micro_batch, estimate.job.recomputation(), *figures]


def _limit(best: TrainingEstimate) -> str:
    shares = {kind: seconds / best.seconds for kind, seconds in best.parts.items()}
    kind = max(_REMEDIES, key=shares.__getitem__)
    text = f"The GPUs compute for {shares['compute']:.0%} of the step."
    if shares[kind] >= 0.01:
        text += f" The largest loss is to {PARTS[kind]}, at {shares[kind]:.0%}. {_REMEDIES[kind]}"
    if best.layout.recompute != "none":
        roomy = TrainingEstimate(replace(best.job, layout=best.layout._replace(recompute="none")))
        text += (
            f" Memory forces recomputation: without it a step would take {format_time(roomy.seconds)}, "
            f"but need {format_size(roomy.memory.peak)}."
        )
    return text


def _divisors(number: int, most: int) -> list[int]:
    return [divisor for divisor in range(1, min(number, most) + 1) if number % divisor == 0]


def _layouts(job: Job) -> Iterator[Layout]:
    """Those worth trying, possible or not. Sequence parallelism and 1F1B save memory at next to no cost.

    A new job has fused attention, so none is tried that `estimate_training` would take for a dated one.
    """
    model = job.model
    deepest = min(_MOST_STAGES, max(_USUAL_STAGES, model.layers // _FEWEST_LAYERS))
    for tensor, stages in product(_divisors(job.ranks, _MOST_TENSOR), _divisors(job.ranks, deepest)):
        if job.ranks % (tensor * stages) or -model.layers % stages > _MOST_IDLE * model.layers:
            continue
        data = job.ranks // (tensor * stages)
        shardings: list[tuple[int, int | None]] = [(int(data > 1 or job.dated), None)]
        # ZeRO-2 and 3 would repeat their collectives for each of a pipeline's many micro-batches.
        if stages == 1 < data:
            domains = (job.cluster.ranks_per_domain * n // tensor for n in (1, 4, 16))
            shardings += [(0, None)] * (not job.dated)
            shardings += [(3, None), *((3, size) for size in domains if 1 < size < data)]
            # Of the frameworks, only DeepSpeed has ZeRO-2, and its settings cover data parallelism alone.
            shardings += [(2, None)] * (tensor == 1 and not model.experts)
        virtuals = [
            virtual
            for virtual in range(2, _MOST_VIRTUAL + 1)
            if model.layers % (stages * virtual) == 0 and stages * virtual <= _MOST_CHUNKS
        ]
        experts = _divisors(model.experts or 1, data * tensor)
        split = tensor > 1 and job.sequence % tensor == 0
        for virtual, expert, (zero, shard), batch in product(
            [1, *virtuals], experts, shardings, _MICRO_BATCHES
        ):
            yield Layout(tensor, stages, virtual, expert, zero, shard, batch, sequence_parallel=split)


def _least_recomputed(job: Job) -> TrainingEstimate:
    """With the least recomputation that fits, or else with the most."""
    for recompute in ("none", "selective", "full"):
        estimate = TrainingEstimate(
            checkpointed_to_fit(replace(job, layout=job.layout._replace(recompute=recompute)))
        )
        if estimate.memory.fits:
            break
    return estimate


def plan(
    model: ModelLike,
    *,
    network: NetworkLike = None,
    gpu: Gpu | str | None = None,
    ranks: int | None = None,
    global_batch: int | None = None,
    sequence: int | None = None,
    **options: Unpack[NetworkOptions],
) -> Plan:
    """The layouts that fit, fastest first: a list of what `estimate_training` gives, whose arguments these are."""
    job = job_for(model, network, gpu, ranks, global_batch, sequence, options)
    whole_number(job.ranks, "ranks", most=MAX_RANKS)
    jobs = [replace(job, layout=layout).with_usual_overlap() for layout in _layouts(job)]
    tried = [_least_recomputed(one) for one in jobs if not one.obstacle()]
    if not tried:
        raise InputError(
            f"No layout of {job.model} is possible on {count(job.ranks, 'rank')}. With data parallelism alone, "
            f"{job.obstacle()} Change the global batch or the ranks."
        )
    fitting = sorted(
        (one for one in tried if one.memory.fits), key=lambda one: (one.seconds, one.memory.peak)
    )
    return Plan(fitting, min(tried, key=lambda one: one.memory.peak))
