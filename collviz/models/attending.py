"""One GPU's part of attention, split by heads: its products, its kernels and what it caches."""

from __future__ import annotations

from collviz.models.architecture import Architecture
from collviz.models.kernels import Kernel, attention
from collviz.models.splitting import kv_heads_each


def widths(model: Architecture, ranks: int) -> tuple[float, float]:
    """Of one token's queries, and of its keys. Where values are of another size, the mean of the two stands in."""
    size = (model.head_size + model.latent.value_size) / 2 if model.latent else model.head_size
    return model.heads * size / ranks, kv_heads_each(model, ranks) * size


def attention_matrices(model: Architecture, ranks: int) -> list[tuple[float, float]]:
    """The inputs and outputs of each product, ending with the one that leaves attention."""
    if not (latent := model.latent):
        queries, keys = widths(model, ranks)
        return [(model.hidden, queries + 2 * keys), (queries, model.hidden)]
    # Every GPU makes the whole latent vector and the whole index, since all its heads need them.
    heads, index = model.heads / ranks, latent.index_heads * latent.index_size
    return [
        (model.hidden, latent.query_rank + latent.cached + latent.index_size + latent.index_heads),
        (latent.query_rank or model.hidden, heads * model.head_size + index),
        (latent.kv_rank, heads * (model.head_size - latent.rotary + latent.value_size)),
        (heads * latent.value_size, model.hidden),
    ]


def attention_kernels(
    model: Architecture, ranks: int, batch: int, new: int, context: int, kv_bits: int = 16
) -> list[Kernel]:
    """Those of all the layers, for the last `new` of each sequence's `context` tokens."""
    queries, keys = widths(model, ranks)
    if latent := model.latent:
        if new < context or 0 < latent.index_top < context:
            # The heads' matrices move to the queries' side, so that all heads attend to the latent vector itself.
            queries, keys = model.heads / ranks * (latent.cached + latent.kv_rank) / 2, latent.cached / 2
        found = [attention(batch, new, context, queries, keys, latent.index_top or None, kv_bits)]
        if size := latent.index_size:
            found.append(
                attention(batch, new, context, latent.index_heads * size / 2, size / 2, None, kv_bits)
            )
        return [kernel.repeated(model.layers) for kernel in found]
    whole, near = (attention(batch, new, context, queries, keys, w, kv_bits) for w in (None, model.window))
    if model.chunked and model.window and new == context:
        # Each chunk of a prompt is a prompt of its own. A decode step is taken to be at its chunk's end.
        chunks, rest = divmod(context, model.window)
        full = attention(batch * chunks, model.window, model.window, queries, keys, None, kv_bits)
        last = attention(batch, rest, rest, queries, keys, None, kv_bits)
        near = near._replace(flops=full.flops + last.flops)
    return [whole.repeated(model.layers - model.windowed_layers), near.repeated(model.windowed_layers)]


def cached_numbers(model: Architecture, ranks: int) -> int:
    """What a GPU keeps for one token in one layer. Splitting the heads does not divide a latent vector."""
    if model.latent:
        return model.latent.cached + model.latent.index_size
    return 2 * kv_heads_each(model, ranks) * model.head_size


def cached_tokens(model: Architecture, context: int) -> int:
    """Of one sequence, summed over the layers."""
    near = min(context, model.window or context)
    return (model.layers - model.windowed_layers) * context + model.windowed_layers * near
