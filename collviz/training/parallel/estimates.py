"""`estimate_training`: the time and memory of one step under one layout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Picture, Report, Reported, Share, Table
from collviz.basics.units import format_size, format_time, whole_number
from collviz.basics.wording import count
from collviz.hardware.gpus import GPUS, Gpu, get_gpu
from collviz.hardware.presets import NetworkLike, NetworkOptions, place, usual_network
from collviz.models.architectures import ModelLike, get_architecture
from collviz.models.quantisation import with_weight_bits
from collviz.training.parallel.drawing import TASKS, Drawing, TrainingTimeline, spans_at
from collviz.training.parallel.graph import StepGraph
from collviz.training.parallel.layout import Job, Layout
from collviz.training.parallel.memory import Memory, checkpointed_to_fit, peak_memory
from collviz.training.parallel.work import CALIBRATED, Calibration, Costs

_USUAL_SEQUENCE = 4096
_MAX_LAYER_PASSES = 200_000
_SPANS = 50_000
PARTS = {
    "compute": "compute",
    "optimiser": "the optimiser",
    "tensor": "tensor-parallel communication",
    "expert": "the experts' all-to-all",
    "pipeline": "sends between stages",
    "data": "data-parallel communication",
    "bubble": "the pipeline's bubble",
}


@dataclass(frozen=True, repr=False)
class TrainingEstimate(Reported):
    """One optimiser step, modelled."""

    job: Job
    calibration: Calibration = CALIBRATED

    @property
    def layout(self) -> Layout:
        return self.job.layout

    @cached_property
    def seconds(self) -> float:
        return StepGraph(self._costs).seconds()

    @cached_property
    def memory(self) -> Memory:
        """Of the fullest GPU."""
        return peak_memory(self.job)

    @cached_property
    def parts(self) -> dict[str, float]:
        """Where the busiest stage's time goes. They add up to `seconds`, so communication counts only where exposed."""
        alone = StepGraph(self._costs, data_parallel=False)
        stage, unshared = alone.busiest(), alone.seconds()
        parts = {kind: self.job.micro_batches * each for kind, each in alone.work(stage)._asdict().items()}
        parts["optimiser"] = self._costs.optimiser(stage)
        parts["bubble"] = max(0.0, unshared - sum(parts.values())) * (self.layout.pipeline > 1)
        parts["data"] = max(0.0, self.seconds - unshared)
        return {kind: parts[kind] for kind in PARTS}

    @cached_property
    def timeline(self) -> TrainingTimeline:
        """The whole step, on one rank of each stage. `animate` plays it."""
        job = self.job
        each = job.model.layers if job.reduces_every_pass else job.chunks
        if (size := job.micro_batches * each) > _MAX_LAYER_PASSES:
            raise InputError(
                f"This step has {size:,} forward passes, and a timeline holds {_MAX_LAYER_PASSES:,}. "
                "Use a smaller global batch."
            )
        return self._drawn(job.micro_batches, _SPANS)

    def sketch(self, spans: int = _SPANS) -> TrainingTimeline:
        """The timeline in about this many spans. If need be it has fewer micro-batches, and says so."""
        job = self.job
        once = spans_at(job, 0, TASKS)
        room, group = (spans - once) // (spans_at(job, 1, TASKS) - once), job.layout.pipeline
        whole = job.micro_batches <= max(room, group)
        return self._drawn(job.micro_batches if whole else max(room // group, 1) * group, spans)

    def _drawn(self, micro_batches: int, spans: int) -> TrainingTimeline:
        job, memory, costs = self.job, self.memory, self._costs
        title, notes = f"{job.model}, {job.describe()}", []
        if micro_batches < job.micro_batches:
            shorter = replace(job, global_batch=job.global_batch // job.micro_batches * micro_batches)
            costs = Costs(shorter, self.calibration)
            title += f", shortened to {micro_batches:,} of {job.micro_batches:,} micro-batches"
            notes.append(
                f"Only {micro_batches:,} of the {job.micro_batches:,} micro-batches are drawn: the whole step takes "
                f"{format_time(self.seconds)} and holds {format_size(memory.peak)}."
            )
        overflow = f"A GPU would hold {format_size(memory.peak)}, and has {format_size(memory.capacity)}."
        return Drawing(costs, spans).timeline(
            title, setting(job).rstrip("."), notes, overflow * (not memory.fits)
        )

    @cached_property
    def _costs(self) -> Costs:
        return Costs(self.job, self.calibration)

    def figures(self) -> dict[str, Any]:
        memory = self.memory._asdict() | {"peak": self.memory.peak, "fits": self.memory.fits}
        return {"layout": self.layout._asdict(), "seconds": self.seconds, "memory": memory}

    def tables(self) -> list[Table]:
        times = [
            (PARTS[kind], format_time(s), Share(s / self.seconds)) for kind, s in self.parts.items() if s
        ]
        memory = self.memory
        sizes = {**memory.kinds, "peak": memory.peak}
        held = [
            (kind, format_size(size), f"{size / memory.capacity:.0%}") for kind, size in sizes.items() if size
        ]
        return [
            Table(["time goes to", "modelled", "share"], times),
            Table(["the fullest GPU holds", "modelled", f"of {format_size(memory.capacity)}"], held),
        ]

    def report(self) -> Report:
        job, memory = self.job, self.memory
        # Only the model's own state is beyond doubt. The rest depends on the framework.
        certain = memory.weights + memory.gradients + memory.optimiser > memory.capacity
        divided = replace(job, layout=self.layout._replace(sequence_parallel=True))
        hint = "With sequence_parallel=True it would. " * (not memory.fits and peak_memory(divided).fits)
        overflow = (
            f"It {'does not' if certain else 'may not'} fit: a GPU would hold {format_size(memory.peak)}, and has "
            f"{format_size(memory.capacity)}. {hint}`collviz plan` lists the layouts that fit."
        )
        step = f"{format_time(self.seconds)} a step{'' if memory.fits else ' if it fitted'}, modelled"
        batches = f"Each rank runs {job.micro_batches:,} × {count(self.layout.micro_batch, 'sequence')}"
        return Report(
            f"{job.model}, {job.describe()}: {step}",
            [
                Picture("step.estimate_figure", self, "The step's work and memory over time, modelled"),
                *self.tables(),
                Aside(
                    f"{setting(job)} {batches}; recomputation: {job.recomputation()}; overlap: {self.layout.overlap}."
                ),
            ],
            [overflow * (not memory.fits), *cautions(job)],
            self.figures() | {"parts": self.parts},
            "note" if memory.fits else "bad",
        )


def setting(job: Job) -> str:
    return (
        f"{count(job.global_batch, 'sequence')} of {count(job.sequence, 'token')} a step, "
        f"in {job.arithmetic_bits} bits with Adam, on {job.gpu}: {job.cluster.describe(job.ranks)}."
    )


def cautions(job: Job) -> list[str]:
    model, longest = job.model, job.model.longest or job.model.positions
    found = [*model.notes, *(job.cluster.fit.warnings if job.cluster.fit else ())]
    if longest and job.sequence > longest:
        found.append(f"{model} takes at most {longest:,} tokens, not {job.sequence:,}.")
    if job.dated and not job.fused_attention:
        found.append(
            "Attention is taken to be unfused, as it was for such jobs. With FlashAttention, give fused_attention=True."
        )
    if model.quantised_bits:
        found.append("The config is of a quantised model. This is for training all its weights in 16 bits.")
    if model.dense_layers:
        found.append("The dense layers and the layers of experts are timed as one average layer.")
    if model.experts:
        found.append(
            "Times with experts are rough: routing is taken to be balanced, and published steps are often 20% off."
        )
    return found


def job_for(
    model: ModelLike,
    network: NetworkLike,
    gpu: Gpu | str | None,
    ranks: int | None,
    global_batch: int | None,
    sequence: int | None,
    options: NetworkOptions,
) -> Job:
    """The job that a user's arguments describe, with the default layout."""
    shape, device = get_architecture(model), None if gpu is None else get_gpu(gpu)
    if shape.latent and shape.latent.index_size:
        raise InputError(
            f"{shape} has sparse attention, whose indexer is trained apart with a loss of its own. That is not "
            "modelled, so only its inference can be estimated."
        )
    shape = with_weight_bits(shape, 16)
    if network is None:
        network = usual_network(device or GPUS["h100"])
    cluster, ranks = place(network, ranks, options)
    if cluster.is_torus:
        raise InputError("Training is modelled on switched fabrics, and not on a ring or torus.")
    device = device or cluster.gpu
    if device is None:
        raise InputError(
            f"{cluster.name or 'This network'} does not say which GPU it has. Give one, such as h100."
        )
    if sequence is None:
        sequence = min(_USUAL_SEQUENCE, shape.longest or shape.positions or _USUAL_SEQUENCE)
    return Job(
        shape,
        replace(cluster, gpu=device),
        device,
        ranks,
        whole_number(ranks if global_batch is None else global_batch, "global_batch", most=10**9),
        whole_number(sequence, "sequence", most=10**8),
        Layout(),
    )


def estimate_training(
    model: ModelLike,
    *,
    network: NetworkLike = None,
    gpu: Gpu | str | None = None,
    ranks: int | None = None,
    tensor: int = 1,
    pipeline: int = 1,
    virtual_stages: int = 1,
    expert: int = 1,
    zero: int = 0,
    shard: int | None = None,
    micro_batch: int = 1,
    global_batch: int | None = None,
    sequence: int | None = None,
    recompute: str = "none",
    sequence_parallel: bool = False,
    schedule: str = "1f1b",
    overlap: str | None = None,
    fused_attention: bool | None = None,
    arithmetic_bits: int = 16,
    **options: Unpack[NetworkOptions],
) -> TrainingEstimate:
    """Model one training step: `.seconds`, where they go (`.parts`), `.memory` and `.timeline`.

    model: a built-in's name, or a Hugging Face config as a path or dict.
    network: by default, the GPU's usual cluster. `options` are those of `get_network`.
    tensor, pipeline: the degrees. The data-parallel degree is what remains of `ranks`.
    virtual_stages: chunks of layers on each stage. Above 1, the pipeline is interleaved.
    expert: over how many of a stage's ranks the experts are spread.
    zero: ZeRO's stage, from 0 to 3. FSDP is 3.
    shard: data-parallel ranks in each of ZeRO's groups. By default all; fewer is HSDP.
    micro_batch, global_batch: in sequences. By default a step has one for each rank.
    sequence: tokens in each. By default 4,096, or the most that the model takes.
    recompute: "none", "selective" (attention's scores, and a gated MLP's second product) or "full".
        With ZeRO-2 or 3, "selective" also recomputes as many whole layers as it takes to fit.
    schedule: "1f1b" or "gpipe".
    overlap: the collectives that run beside compute: "none", "data", or "all" for the tensor-parallel ones too.
        By default "all" with ZeRO-0 or 1 on NVLink from Hopper on, as Megatron can, and otherwise "data".
    fused_attention: whether the scores stay out of memory, as with FlashAttention.
        By default they do, except for GPT-2's design on a GPU before Hopper without ZeRO.
    arithmetic_bits: 16, or 8 for the layers' products in FP8. Memory and messages are taken to stay as in 16 bits.
    """
    if arithmetic_bits not in (8, 16):
        raise InputError(f"arithmetic_bits must be 16 or 8, not {arithmetic_bits!r}.")
    layout = Layout(
        tensor,
        pipeline,
        virtual_stages,
        expert,
        zero,
        shard,
        micro_batch,
        recompute,
        sequence_parallel,
        schedule,
        "data" if overlap is None else overlap,
    ).checked()
    job = job_for(model, network, gpu, ranks, global_batch, sequence, options)
    job = replace(job, layout=layout, arithmetic_bits=arithmetic_bits)
    job = replace(job, fused_attention=not job.dated if fused_attention is None else fused_attention)
    if overlap is None:
        job = job.with_usual_overlap()
    if obstacle := job.obstacle():
        raise InputError(f"This layout is impossible: {obstacle}")
    return TrainingEstimate(checkpointed_to_fit(job))
