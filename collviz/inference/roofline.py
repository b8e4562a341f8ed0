"""One GPU's own work in a forward pass, and its memory. A kernel takes as long as its arithmetic or its bytes."""

from __future__ import annotations

from typing import NamedTuple

from collviz.inference.assumptions import ACTIVATION_BYTES, KERNELS_PER_LAYER, LAUNCH
from collviz.inference.kernels import Deployment
from collviz.models.architecture import Architecture
from collviz.models.splitting import kv_heads_each


class Work(NamedTuple):
    """What one GPU does in all the kernels of one kind."""

    flops: float
    bytes: float


class Memory(NamedTuple):
    """Bytes on each GPU, except `kv_per_token`, which is one token's keys and values in the unsplit model."""

    weights: int
    kv_cache: int
    capacity: int
    kv_per_token: int
    kv_copies: int  # how many GPUs hold each KV head

    @property
    def fits(self) -> bool:
        return self.weights + self.kv_cache <= self.capacity


def _matrices(model: Architecture, ranks: int) -> list[tuple[float, float]]:
    """The inputs and outputs of one GPU's part of each product in a layer."""
    queries, keys = model.heads * model.head_size / ranks, kv_heads_each(model, ranks) * model.head_size
    units = model.intermediate / ranks
    expanded = (1 + model.gated) * units
    return [
        (model.hidden, queries + 2 * keys),
        (queries, model.hidden),
        (model.hidden, expanded),
        (units, model.hidden),
    ]


def _weight_bytes(model: Architecture, ranks: int, bits: int) -> list[float]:
    """Of each of `_matrices`, averaged over the layers."""
    return [
        inputs * outputs * (share * (bits + model.scale_bits) + (1 - share) * 16) / 8
        for (inputs, outputs), share in zip(_matrices(model, ranks), model.quantised_shares, strict=True)
    ]


def _reaches(model: Architecture, context: int) -> list[tuple[int, int]]:
    """Numbers of layers, each with how many tokens they keep."""
    windowed = model.windowed_layers
    return [(model.layers - windowed, context), (windowed, min(context, model.window or context))]


def _kv_bytes(model: Architecture, heads: int) -> int:
    """Of one token in one layer."""
    return 2 * heads * model.head_size * ACTIVATION_BYTES


def work_of(
    model: Architecture, ranks: int, batch: int, new: int, context: int, weight_bits: int
) -> list[Work]:
    """A pass over the last `new` of each sequence's `context` tokens."""
    tokens, work = batch * new, []
    sizes = _weight_bytes(model, ranks, weight_bits)
    for (inputs, outputs), size in zip(_matrices(model, ranks), sizes, strict=True):
        moved = size + tokens * (inputs + outputs) * ACTIVATION_BYTES
        work.append(Work(model.layers * 2 * tokens * inputs * outputs, model.layers * moved))
    queries = model.heads * model.head_size / ranks
    for layers, reach in _reaches(model, context):
        # A token attends to itself and to those before it, so the first tokens of a prompt see fewer.
        short = max(0, reach - (context - new) - 1)
        pairs = batch * (new * reach - short * (short + 1) / 2)
        cache = batch * max(reach, new) * _kv_bytes(model, kv_heads_each(model, ranks))
        work.append(
            Work(layers * 4 * pairs * queries, layers * (cache + 2 * tokens * queries * ACTIVATION_BYTES))
        )
    activated = tokens * (2 + model.gated) * model.intermediate / ranks * ACTIVATION_BYTES
    # Only each sequence's last token needs logits.
    head = model.vocabulary * model.hidden / ranks
    return [*work, Work(0, model.layers * activated), Work(2 * batch * head, head * ACTIVATION_BYTES)]


def own_seconds(deployment: Deployment, work: list[Work]) -> tuple[float, float, float]:
    """Arithmetic; the further time that kernels wait for memory; and their launches."""
    times = [(w.flops / deployment.gpu.matmul_flops, w.bytes / deployment.memory_bandwidth) for w in work]
    waiting = sum(max(0.0, moving - computing) for computing, moving in times)
    return (
        sum(computing for computing, _ in times),
        waiting,
        deployment.model.layers * KERNELS_PER_LAYER * LAUNCH,
    )


def memory_of(deployment: Deployment, batch: int, context: int, weight_bits: int) -> Memory:
    model, ranks = deployment.model, deployment.ranks
    in_products = model.layers * sum(inputs * outputs for inputs, outputs in _matrices(model, 1))
    # The tables, norms and biases stay in 16 bits, and are taken to be split like the rest.
    weights = (
        model.layers * sum(_weight_bytes(model, ranks, weight_bits))
        + (model.parameters - in_products) * 2 / ranks
    )
    kept = batch * sum(layers * reach for layers, reach in _reaches(model, context))
    return Memory(
        weights=round(weights),
        kv_cache=kept * _kv_bytes(model, kv_heads_each(model, ranks)),
        capacity=deployment.gpu.memory,
        kv_per_token=model.layers * _kv_bytes(model, model.kv_heads),
        kv_copies=max(1, ranks // model.kv_heads),
    )
