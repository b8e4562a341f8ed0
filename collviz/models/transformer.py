"""One GPU's part of a decoder that is split by heads and MLP units: the kernels of a pass, and its memory."""

from __future__ import annotations

from typing import NamedTuple

from collviz.hardware.gpus import Gpu
from collviz.models.architecture import Architecture
from collviz.models.kernels import ACTIVATION_BYTES, Kernel, attention, memory_pass, narrowing, product
from collviz.models.splitting import kv_heads_each

# The residual add and norm read the sum and the residual, and write the residual and the result.
NORM_PASSES = 4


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


def forward_kernels(
    model: Architecture,
    ranks: int,
    batch: int,
    new: int,
    context: int,
    weight_bits: int = 16,
    kv_bits: int = 16,
    arithmetic_bits: int = 16,
) -> list[Kernel]:
    """A pass over the last `new` of each sequence's `context` tokens, ending with the logits of the very last.

    The two residual adds and norms of a layer are left out, since they may be fused with an allreduce.
    """
    tokens, (queries, keys) = batch * new, _widths(model, ranks)
    layer = []
    for inputs, outputs, stored in _matrices(model, ranks, weight_bits):
        # A matrix that most layers leave in 16 bits is multiplied in 16 bits.
        bits = arithmetic_bits if stored < (weight_bits + 16) / 2 else 16
        layer += [narrowing(tokens, inputs, bits), product(tokens, inputs, outputs, stored, bits)]
    rotated, activated = 2 * (queries + keys), (2 + model.gated) * model.intermediate / ranks
    layer += [memory_pass(tokens * width * ACTIVATION_BYTES) for width in (rotated, activated)]
    return [
        *(kernel.repeated(model.layers) for kernel in layer),
        *(
            attention(batch, new, context, queries, keys, window, kv_bits).repeated(n)
            for n, window in _windows(model)
        ),
        product(batch, model.hidden, model.vocabulary / ranks),
    ]


def memory_of(
    model: Architecture, gpu: Gpu, ranks: int, batch: int, context: int, weight_bits: int, kv_bits: int = 16
) -> Memory:
    in_products = model.layers * sum(inputs * outputs for inputs, outputs, _ in _matrices(model, 1, 16))
    layer = sum(inputs * outputs * bits / 8 for inputs, outputs, bits in _matrices(model, ranks, weight_bits))
    kept = batch * sum(layers * min(context, window or context) for layers, window in _windows(model))
    per_head = 2 * model.head_size * kv_bits // 8
    return Memory(
        # The tables, norms and biases stay in 16 bits, and are taken to be split like the rest.
        weights=round(model.layers * layer + (model.parameters - in_products) * 2 / ranks),
        kv_cache=kept * kv_heads_each(model, ranks) * per_head,
        capacity=gpu.memory,
        kv_per_token=model.layers * model.kv_heads * per_head,
        kv_copies=max(1, ranks // model.kv_heads),
    )


def _widths(model: Architecture, ranks: int) -> tuple[float, int]:
    """Of one token's queries, and of its keys."""
    return model.heads * model.head_size / ranks, kv_heads_each(model, ranks) * model.head_size


def _matrices(model: Architecture, ranks: int, bits: int) -> list[tuple[float, float, float]]:
    """The inputs, the outputs and the average bits to a weight of each product in a layer."""
    (queries, keys), units = _widths(model, ranks), model.intermediate / ranks
    inputs = [model.hidden, queries, model.hidden, units]
    outputs = [queries + 2 * keys, model.hidden, (1 + model.gated) * units, model.hidden]
    stored = [share * (bits + model.scale_bits) + (1 - share) * 16 for share in model.quantised_shares]
    return list(zip(inputs, outputs, stored, strict=True))


def _windows(model: Architecture) -> list[tuple[int, int | None]]:
    """Numbers of layers, each with how far back they look."""
    return [(model.layers - model.windowed_layers, None), (model.windowed_layers, model.window)]
