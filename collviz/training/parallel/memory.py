"""The fullest GPU's peak: ZeRO's states (Rajbhandari et al. 2020) and activations (Korthikanti et al. 2022)."""

from __future__ import annotations

from typing import NamedTuple

from collviz.models.kernels import ACTIVATION_BYTES
from collviz.models.splitting import kv_heads_each
from collviz.training.parallel.layout import Job
from collviz.training.parallel.pipelines import in_flight
from collviz.training.parallel.weights import WEIGHT_BYTES, layer_weights, outer_weights, stage_weights

# A 32-bit copy of the weight, and Adam's two moments.
OPTIMISER_BYTES = 12
# Unsharded gradients are accumulated in 32 bits, as in Megatron.
WHOLE_GRADIENT_BYTES = 4
# These three are calibrated on the Ultra-Scale Playbook's runs. A logit, with the copies that the loss makes:
LOGIT_BYTES = 8
# What any job needs, such as NCCL's buffers; and temporaries and the allocator's slack, as a share of activations.
WORKSPACE, SLACK = 2 * 2**30, 0.4


class Memory(NamedTuple):
    """Bytes on one GPU. `gathered` is what ZeRO holds unsharded for the layers at work."""

    weights: int
    gradients: int
    optimiser: int
    gathered: int
    activations: int
    logits: int
    workspace: int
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


def peak_memory(job: Job) -> Memory:
    stages = range(job.layout.pipeline)
    # With equal chunks, no stage holds more than one of the two ends.
    candidates = stages if job.model.layers % job.chunks else {stages[0], stages[-1]}
    return max((stage_memory(job, stage) for stage in candidates), key=lambda memory: memory.peak)


def stage_memory(job: Job, stage: int) -> Memory:
    layout, held = job.layout, stage_weights(job, stage)
    whole, own = sum(part.parameters for part in held), sum(part.own for part in held)
    layer, outer = (
        WEIGHT_BYTES * sum(part.parameters for part in parts if part.shards.ranks > 1)
        for parts in (layer_weights(job), outer_weights(job, stage))
    )
    # One layer's gradients wait to be scattered. ZeRO-3 also has the root, that layer and the next.
    gathered = {2: layer, 3: outer + 3 * layer}.get(layout.zero, 0)

    layers = in_flight(layout, stage, job.micro_batches) * max(
        len(job.layers_in(c)) for c in job.chunks_on(stage)
    )
    kept = layers * kept_by_layer(job, layout.recompute)
    # Under full recomputation, only the layer at work has more than its input.
    checkpoints, live = (kept, kept_by_layer(job, "none")) if layout.recompute == "full" else (0, kept)
    losses = (stage == layout.pipeline - 1) * (job.micro_batches if layout.schedule == "gpipe" else 1)
    return Memory(
        weights=round(WEIGHT_BYTES * (own if layout.zero >= 3 else whole)),
        gradients=round(WEIGHT_BYTES * own if layout.zero >= 2 else WHOLE_GRADIENT_BYTES * whole),
        optimiser=round(OPTIMISER_BYTES * own),
        gathered=round(gathered),
        activations=round(checkpoints + live),
        logits=round(losses * LOGIT_BYTES * job.tokens * job.model.vocabulary / layout.tensor),
        workspace=round(WORKSPACE + SLACK * live),
        capacity=job.gpu.memory,
    )


def kept_by_layer(job: Job, recompute: str) -> float:
    """The bytes that one layer keeps from a micro-batch's forward for its backward."""
    model, tensor = job.model, job.layout.tensor
    between = job.tokens * model.hidden / job.sequence_split
    if recompute == "full":
        return ACTIVATION_BYTES * between
    heads = model.heads / tensor
    attention = 2 * (heads + kv_heads_each(model, tensor)) * model.head_size
    # A gated MLP has two products, the activation and the gated result. Selective recomputation keeps the first.
    widened = 2 if not model.gated else 1 if recompute == "selective" else 4
    mlp = model.top_k * (widened * model.intermediate + 2 * model.hidden * bool(model.experts))
    # The inputs of two norms and two blocks. Models without a gate are older, and have two dropout masks too.
    kept = between * (4 * ACTIVATION_BYTES + 2 * (not model.gated))
    kept += ACTIVATION_BYTES * job.tokens * (attention + mlp / tensor)
    if recompute == "none":
        # A fused kernel keeps one 32-bit sum in place of each row of scores.
        kept += job.tokens * heads * (4 if job.fused_attention else 5 * job.sequence)
    return kept
