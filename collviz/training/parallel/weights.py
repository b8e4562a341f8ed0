"""The parameters that one rank works with, and the ranks that hold copies of them."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from collviz.models.architecture import Architecture
from collviz.models.attending import attention_matrices
from collviz.training.parallel.groups import Group
from collviz.training.parallel.layout import Job

# Of a weight, and of its gradient.
WEIGHT_BYTES = 2


class Held(NamedTuple):
    """Parameters that ZeRO divides among `shards`. Each shard has copies on `replicas`."""

    parameters: float
    shards: Group
    replicas: Group

    @property
    def own(self) -> float:
        return self.parameters / self.shards.ranks


def layer_weights(job: Job, sparse: float | None = None) -> list[Held]:
    """Of the average layer, among layers of which the share `sparse` have experts. By default, among all."""
    model, tensor, expert = job.model, job.layout.tensor, job.layout.expert
    sparse = model.expert_layers / model.layers if sparse is None else sparse
    without, beside, experts, _ = _counts(model)
    dense, experts = without + sparse * (beside - without), sparse * experts
    # Ranks may hold copies of a KV head, and all make the whole of a latent vector.
    here, whole = (sum(map(math.prod, attention_matrices(model, ranks))) for ranks in (tensor, 1))
    dense_here = _split(job, dense, _norms(model, 0)) + here - whole / tensor
    if expert == 1:
        return [_held(dense_here + experts / tensor, job.data, job.shards, tensor)]
    # Experts are spread whole over a stage's ranks, so fewer ranks hold copies of each.
    copies = job.data * tensor // expert
    shards = copies // math.gcd(copies, job.data // job.shards) if job.layout.zero else 1
    return [_held(dense_here, job.data, job.shards, tensor), _held(experts / expert, copies, shards, expert)]


def outer_weights(job: Job, stage: int) -> list[Held]:
    """The embedding and the head. The last stage of a pipeline has its own copy of a tied table."""
    model, last = job.model, job.layout.pipeline - 1
    outer, table = _counts(model)[-1], model.vocabulary * model.hidden
    norm = _norms(model, None)
    first = _split(job, outer - norm - table * (not model.tied), 0)
    final = _split(job, norm + table * (last > 0 or not model.tied), norm)
    return [_held(first * (stage == 0) + final * (stage == last), job.data, job.shards, job.layout.tensor)]


def stage_weights(job: Job, stage: int) -> list[Held]:
    layers = [layer for chunk in job.chunks_on(stage) for layer in job.layers_in(chunk)]
    average = layer_weights(job, sum(map(job.model.has_experts, layers)) / len(layers))
    inner = [held._replace(parameters=len(layers) * held.parameters) for held in average]
    return inner + outer_weights(job, stage)


def _split(job: Job, parameters: float, norms: int) -> float:
    """Each tensor-parallel rank has the whole of the norms."""
    return (parameters - norms) / job.layout.tensor + norms


@lru_cache(maxsize=16)
def _norms(model: Architecture, layer: int | None) -> int:
    return sum(weight.elements for weight in model.weights if (weight.kind, weight.layer) == ("norm", layer))


def _held(parameters: float, copies: int, shards: int, stride: int) -> Held:
    return Held(parameters, Group(shards, stride), Group(copies // shards, stride * shards))


@lru_cache(maxsize=16)
def _counts(model: Architecture) -> tuple[float, float, float, int]:
    """The parameters of a dense layer, of a layer of experts without them, of those experts, and outside the layers."""
    inside = [weight for weight in model.weights if weight.layer is not None]
    total = sum(weight.elements for weight in inside)
    dense = sum(weight.elements for weight in inside if not model.has_experts(weight.layer or 0))
    sparse_layers, experts = max(1, model.expert_layers), model.expert_parameters
    return (
        dense / max(1, model.layers - model.expert_layers),
        (total - dense - experts) / sparse_layers,
        experts / sparse_layers,
        model.parameters - total,
    )
