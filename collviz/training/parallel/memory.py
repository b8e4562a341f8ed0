"""The fullest GPU's peak: ZeRO's states (Rajbhandari et al. 2020) and activations (Korthikanti et al. 2022)."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from collviz.models.attending import widths
from collviz.models.kernels import ACTIVATION_BYTES
from collviz.training.parallel.layout import Job
from collviz.training.parallel.pipelines import in_flight
from collviz.training.parallel.weights import WEIGHT_BYTES, layer_weights, outer_weights, stage_weights

# A 32-bit copy of the weight, and Adam's two moments.
OPTIMISER_BYTES = 12
# Unsharded gradients are accumulated in 32 bits, as in Megatron.
WHOLE_GRADIENT_BYTES = 4
# Assumed: a logit, with the copies that the loss makes; what any job needs; and backward's temporaries, as a share
# of what one layer keeps.
LOGIT_BYTES, WORKSPACE, TEMPORARIES = 8, 2**28, 0.25
# A job that needs more than this share of the memory fits only if it is tuned.
TIGHT = 0.9


class Caching(NamedTuple):
    """The freed blocks that the allocator keeps. benchmarks/training.py fits these to published peaks."""

    of_activations: float
    of_room: float  # at most, since it gives blocks back when memory runs short


CACHING = Caching(0.75, 0.25)


class Memory(NamedTuple):
    """Bytes on one GPU. `gathered` is what ZeRO holds unsharded for the layers at work.

    `cached` is what the allocator reserves beyond the job's needs. It counts in the peak, and never stops a fit.
    """

    weights: int
    gradients: int
    optimiser: int
    gathered: int
    activations: int
    logits: int
    workspace: int
    cached: int
    capacity: int

    @property
    def kinds(self) -> dict[str, int]:
        return {kind: size for kind, size in self._asdict().items() if kind != "capacity"}

    @property
    def peak(self) -> int:
        return sum(self.kinds.values())

    @property
    def fits(self) -> bool:
        return self.peak <= self.capacity

    @property
    def tight(self) -> bool:
        return self.peak - self.cached > TIGHT * self.capacity


def checkpointed_to_fit(job: Job) -> Job:
    """PyTorch's selective checkpointing also takes whole layers. If the job needs that, take enough to leave room."""
    if job.layout.recompute != "selective" or not job.layout.in_pytorch or peak_memory(job).fits:
        return job
    layers = bisect_left(
        range(job.model.layers), True, key=lambda n: not peak_memory(replace(job, checkpointed=n)).tight
    )
    leaner = replace(job, checkpointed=layers)
    return leaner if peak_memory(leaner).fits else job


def peak_memory(job: Job, caching: Caching = CACHING) -> Memory:
    stages = range(job.layout.pipeline)
    # With equal chunks of like layers, no stage holds more than one of the two ends.
    candidates = (
        stages if job.model.layers % job.chunks or job.model.dense_layers else {stages[0], stages[-1]}
    )
    return max((stage_memory(job, stage, caching) for stage in candidates), key=lambda memory: memory.peak)


def stage_memory(job: Job, stage: int, caching: Caching = CACHING) -> Memory:
    layout, held = job.layout, stage_weights(job, stage)
    whole, own = sum(part.parameters for part in held), sum(part.own for part in held)
    layer, outer = (
        WEIGHT_BYTES * sum(part.parameters for part in parts if part.shards.ranks > 1)
        for parts in (layer_weights(job, bool(job.model.experts)), outer_weights(job, stage))
    )
    # One layer's gradients wait to be scattered. ZeRO-3 also has the root, that layer and the next.
    gathered = {2: layer, 3: outer + 3 * layer}.get(layout.zero, 0)
    if layout.in_pytorch and not job.reduces_every_pass:
        # The whole stage's gradients, and with ZeRO-3 its weights.
        gathered = (
            (layout.zero - 1) * WEIGHT_BYTES * sum(part.parameters for part in held if part.shards.ranks > 1)
        )

    layers = in_flight(layout, stage, job.micro_batches) * max(
        len(job.layers_in(c)) for c in job.chunks_on(stage)
    )
    # The layer that is being made again holds all its activations.
    at_work = kept_by_layer(job, "none")
    activations = layers * kept_by_layer(job, layout.recompute) + at_work * bool(job.recomputed)
    losses = (stage == layout.pipeline - 1) * (job.micro_batches if layout.schedule == "gpipe" else 1)
    needed = Memory(
        weights=round(WEIGHT_BYTES * (own if layout.zero >= 3 else whole)),
        gradients=round(WEIGHT_BYTES * own if layout.zero >= 2 else WHOLE_GRADIENT_BYTES * whole),
        optimiser=round(OPTIMISER_BYTES * own),
        gathered=round(gathered),
        activations=round(activations),
        logits=round(losses * LOGIT_BYTES * job.tokens * job.model.vocabulary / layout.tensor),
        workspace=round(WORKSPACE + TEMPORARIES * at_work),
        cached=0,
        capacity=job.gpu.memory,
    )
    # Sequence parallelism gathers whole activations and frees them. Without it they are kept, out of the same reserve.
    divided = layers * kept_by_layer(
        replace(job, layout=layout._replace(sequence_parallel=True)), layout.recompute
    )
    spare = caching.of_activations * divided - (layers * kept_by_layer(job, layout.recompute) - divided)
    return needed._replace(
        cached=round(max(0, min(spare, caching.of_room * (needed.capacity - needed.peak))))
    )


def kept_by_layer(job: Job, recompute: str) -> float:
    """The bytes that the average layer keeps from a micro-batch's forward for its backward."""
    model, tensor = job.model, job.layout.tensor
    between = job.tokens * model.hidden / job.sequence_split
    if recompute == "full":
        return ACTIVATION_BYTES * between
    heads = model.heads / tensor
    attention = 2 * sum(widths(model, tensor))
    if model.latent:
        attention += 2 * (model.latent.query_rank + model.latent.cached) / job.sequence_split
    # A gated MLP has two products, the activation and the gated result. Selective recomputation keeps the first.
    widened = 2 if not model.gated else 1 if recompute == "selective" else 4
    sparse = (
        model.top_k * (widened * model.intermediate + 2 * model.hidden) + widened * model.shared_intermediate
    )
    mlp: float = widened * model.mlp_width(experts=False)
    mlp += (sparse - mlp) * model.expert_layers / model.layers
    # The inputs of two norms and two blocks. Dropout's two masks belong to the time before fused attention.
    kept = between * (4 * ACTIVATION_BYTES + 2 * (not model.gated and not job.fused_attention))
    kept += ACTIVATION_BYTES * job.tokens * (attention + mlp / tensor)
    if recompute == "none":
        # A fused kernel keeps one 32-bit sum in place of each row of scores.
        return kept + job.tokens * heads * (4 if job.fused_attention else 5 * job.sequence)
    return kept + job.checkpointed / model.layers * (ACTIVATION_BYTES * between - kept)
