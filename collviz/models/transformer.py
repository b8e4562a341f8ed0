"""One GPU's part of a decoder that is split by heads, MLP units and experts: the kernels of a pass, and its memory."""

from __future__ import annotations

from typing import NamedTuple

from collviz.hardware.gpus import Gpu
from collviz.models.architecture import Architecture
from collviz.models.attending import (
    attention_kernels,
    attention_matrices,
    cached_numbers,
    cached_tokens,
    widths,
)
from collviz.models.kernels import ACTIVATION_BYTES, Kernel, memory_pass, narrowing, product
from collviz.models.routing import Spread, load_of

# The residual add and norm read the sum and the residual, and write the residual and the result.
NORM_PASSES = 4
# Assumed: what an engine needs on a GPU for its activations, CUDA graphs and communication buffers, and the share of
# the memory that it is allowed by default.
WORKING_ROOM, USUAL_SHARE = 2 * 2**30, 0.9


class Memory(NamedTuple):
    """Bytes on each GPU, except `kv_per_token`, which is one token's keys and values in the unsplit model."""

    weights: int
    kv_cache: int
    capacity: int
    kv_per_token: int
    kv_copies: int  # how many GPUs hold each KV head, or each latent vector

    @property
    def held(self) -> int:
        return self.weights + self.kv_cache

    @property
    def needed(self) -> int:
        return self.held + WORKING_ROOM

    @property
    def fits(self) -> bool:
        return self.needed <= self.capacity

    @property
    def tight(self) -> bool:
        return self.needed > USUAL_SHARE * self.capacity


class _Matrix(NamedTuple):
    inputs: float
    outputs: float
    bits: float  # to a weight, on average
    layers: int  # that have it


def forward_kernels(
    model: Architecture,
    ranks: int,
    batch: int,
    new: int,
    context: int,
    weight_bits: int = 16,
    kv_bits: int = 16,
    arithmetic_bits: int = 16,
    spread: Spread | None = None,
) -> list[Kernel]:
    """A pass over the last `new` of each sequence's `context` tokens, ending with the logits of the very last.

    The two residual adds and norms of a layer are left out, since they may be fused with an allreduce.
    `ranks` is the tensor-parallel degree. Without a `spread`, the same GPUs split every expert.
    """
    spread = spread or Spread(ranks, 1, ranks)
    own = spread.own(batch)
    tokens = own * new
    found = [
        kernel
        for matrix in _matrices(model, ranks, weight_bits)
        for kernel in _multiplied(tokens, matrix, weight_bits, arithmetic_bits)
    ]
    found.append(_passed(tokens, 2 * sum(widths(model, ranks)), model.layers))
    found += [_passed(tokens, (2 + model.gated) * width / ranks, layers) for width, layers in _mlps(model)]
    if layers := model.expert_layers:
        load = load_of(model, spread, batch * new)
        found += expert_kernels(
            model, spread, load.busiest_visits, load.busiest_touched, weight_bits, arithmetic_bits
        )
        found += [
            product(tokens, model.hidden, model.experts).repeated(layers),
            # The router's choice, and the weighted sum of what the experts return.
            _passed(tokens, model.experts, layers),
            _passed(load.busiest_visits + tokens, model.hidden, layers),
        ]
    found += attention_kernels(model, ranks, own, new, context, kv_bits)
    return [*found, product(own, model.hidden, model.vocabulary / ranks)]


def expert_kernels(
    model: Architecture, spread: Spread, visits: float, touched: float, weight_bits: int, arithmetic_bits: int
) -> list[Kernel]:
    """In every layer of experts, a GPU serves `visits` with `touched` of its experts."""
    found = [_passed(visits, 3 * model.intermediate / spread.split, model.expert_layers)]
    for matrix in _expert_matrices(model, spread, weight_bits):
        rounding, stack = _multiplied(visits, matrix, weight_bits, arithmetic_bits, touched)
        # A stack is one long kernel, which keeps up with memory unless it has to widen each weight.
        found += [rounding, stack._replace(packed=stack.packed and stack.bits == 16)]
    return found


def _multiplied(
    rows: float, matrix: _Matrix, weight_bits: int, arithmetic_bits: int, stacked: float = 1
) -> list[Kernel]:
    """One kernel multiplies `stacked` matrices, each by its own part of the rows."""
    # A matrix that most layers leave in 16 bits is multiplied in 16 bits.
    bits = arithmetic_bits if matrix.bits < (weight_bits + 16) / 2 else 16
    stack = product(rows / stacked, matrix.inputs, matrix.outputs, matrix.bits, bits).repeated(stacked)
    both = narrowing(rows, matrix.inputs, bits), stack._replace(launches=1)
    return [kernel.repeated(matrix.layers) for kernel in both]


def _passed(rows: float, width: float, layers: int) -> Kernel:
    return memory_pass(rows * width * ACTIVATION_BYTES).repeated(layers)


def memory_of(
    model: Architecture,
    gpu: Gpu,
    ranks: int,
    batch: int,
    context: int,
    weight_bits: int,
    kv_bits: int = 16,
    spread: Spread | None = None,
) -> Memory:
    spread = spread or Spread(ranks, 1, ranks)
    in_products = sum(
        w.elements for w in model.weights if w.kind in ("matrix", "experts") and w.layer is not None
    )
    experts = spread.held(model) * _bytes(_expert_matrices(model, spread, weight_bits))
    # The tables, norms, routers and biases stay in 16 bits, and are taken to be split like the rest.
    others = 2 * (model.parameters - in_products) / ranks
    return Memory(
        weights=round(_bytes(_matrices(model, ranks, weight_bits)) + experts + others),
        kv_cache=spread.own(batch)
        * cached_tokens(model, context)
        * cached_numbers(model, ranks)
        * kv_bits
        // 8,
        capacity=gpu.memory,
        kv_per_token=model.layers * cached_numbers(model, 1) * kv_bits // 8,
        kv_copies=ranks if model.latent else max(1, ranks // model.kv_heads),
    )


def _bytes(matrices: list[_Matrix]) -> float:
    return sum(matrix.layers * matrix.inputs * matrix.outputs * matrix.bits / 8 for matrix in matrices)


def _stored(model: Architecture, bits: int, share: float) -> float:
    return share * (bits + model.scale_bits) + (1 - share) * 16


def _mlps(model: Architecture) -> list[tuple[int, int]]:
    """The widths of the MLPs that every token visits, each with the number of layers that have it."""
    dense = model.mlp_width(experts=False), model.layers - model.expert_layers
    return [mlp for mlp in (dense, (model.shared_intermediate, model.expert_layers)) if all(mlp)]


def _matrices(model: Architecture, ranks: int, bits: int) -> list[_Matrix]:
    """Those that every token is multiplied by."""
    into, out, up, down = (_stored(model, bits, share) for share in model.quantised_shares)
    *first, last = attention_matrices(model, ranks)
    found = [*(_Matrix(*matrix, into, model.layers) for matrix in first), _Matrix(*last, out, model.layers)]
    for width, layers in _mlps(model):
        found.append(_Matrix(model.hidden, (1 + model.gated) * width / ranks, up, layers))
        found.append(_Matrix(width / ranks, model.hidden, down, layers))
    return found


def _expert_matrices(model: Architecture, spread: Spread, bits: int) -> list[_Matrix]:
    """A GPU's slice of one routed expert."""
    units, stored = model.intermediate / spread.split, _stored(model, bits, model.quantised_experts)
    sizes = [(model.hidden, 2 * units), (units, model.hidden)]
    return [_Matrix(*size, stored, model.expert_layers) for size in sizes]
