"""Each family's parameters, with the names, shapes and order that transformers gives them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from collviz.models.shape import Latent, Shape


class Weight(NamedTuple):
    """One parameter, named and shaped as `model.named_parameters()` gives it."""

    name: str
    shape: tuple[int, ...]
    # "embedding" (a table that is looked up), "matrix" (multiplied by every token), "bias", "norm", "router",
    # "experts" (a stack, with a matrix for each routed expert) or "expert biases".
    kind: str
    # The decoder layer that it belongs to, if any.
    layer: int | None = None

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


def weights_of(m: Shape) -> Iterator[Weight]:
    names = _OUTER_NAMES.get(m.family, _OUTER_NAMES["llama"])
    yield Weight(f"{names.embedding}.weight", (m.vocabulary, m.hidden), "embedding")
    if m.positions:
        yield Weight("transformer.wpe.weight", (m.positions, m.hidden), "embedding")
    dense = list(_BLOCKS.get(m.family, _llama_block)(m))
    sparse = list(_llama_block(m, experts=True)) if m.experts else []
    for layer in range(m.layers):
        for w in sparse if m.has_experts(layer) else dense:
            yield Weight(f"{names.layers}.{layer}.{w.name}", w.shape, w.kind, layer)
    yield from _norm(m, names.norm)
    if not m.tied:
        yield from _linear(names.head, m.hidden, m.vocabulary, False)


class _Names(NamedTuple):
    embedding: str
    layers: str
    norm: str
    head: str = "lm_head"


_OUTER_NAMES = {
    "llama": _Names("model.embed_tokens", "model.layers", "model.norm"),
    "gpt2": _Names("transformer.wte", "transformer.h", "transformer.ln_f"),
    "chatglm": _Names("transformer.word_embeddings", "transformer.layers", "transformer.final_layernorm"),
    "chatglm2": _Names(
        "transformer.embedding.word_embeddings",
        "transformer.encoder.layers",
        "transformer.encoder.final_layernorm",
        "transformer.output_layer",
    ),
}


def _linear(name: str, inputs: int, outputs: int, bias: bool, *, flipped: bool = False) -> Iterator[Weight]:
    yield Weight(f"{name}.weight", (inputs, outputs) if flipped else (outputs, inputs), "matrix")
    if bias:
        yield Weight(f"{name}.bias", (outputs,), "bias")


def _norm(model: Shape, name: str, width: int | None = None) -> Iterator[Weight]:
    for part in ["weight", "bias"] if model.norm == "LayerNorm" else ["weight"]:
        yield Weight(f"{name}.{part}", (width or model.hidden,), "norm")


_USUAL_NORMS = ("input", "post_attention")
_NORMS = {
    **dict.fromkeys(["gemma2", "gemma3_text"], (*_USUAL_NORMS, "pre_feedforward", "post_feedforward")),
    **dict.fromkeys(["olmo2", "olmo3"], ("post_attention", "post_feedforward")),
    "glm4": (*_USUAL_NORMS, "post_self_attn", "post_mlp"),
}


def _llama_block(m: Shape, experts: bool = False) -> Iterator[Weight]:
    """Llama's layer, and the departures from it of the families that copied it."""
    yield from _latent_attention(m, m.latent) if m.latent else _attention(m)
    mlp = "feed_forward" if m.family == "llama4_text" else "mlp"
    if experts:
        yield from _experts(m, mlp)
        mlp += ".shared_expert" if m.family == "llama4_text" else ".shared_experts"
    if width := m.mlp_width(experts=experts):
        yield from _gated_mlp(m, mlp, width)
    for place in _NORMS.get(m.family, _USUAL_NORMS):
        yield from _norm(m, f"{place}_layernorm")


def _attention(m: Shape) -> Iterator[Weight]:
    queries, keys = m.heads * m.head_size, m.kv_heads * m.head_size
    output = _linear("self_attn.o_proj", queries, m.hidden, m.output_bias)
    if m.family == "gpt_oss":
        yield Weight("self_attn.sinks", (m.heads,), "bias")
    if m.family == "phi3":
        yield from output
        yield from _linear("self_attn.qkv_proj", m.hidden, queries + 2 * keys, m.qkv_bias)
    else:
        for letter, width in [("q", queries), ("k", keys), ("v", keys)]:
            yield from _linear(f"self_attn.{letter}_proj", m.hidden, width, m.qkv_bias)
        yield from output
    across_heads = m.family in ("olmo2", "olmo3", "minimax_m2")
    if across_heads or m.qk_norm or m.family in ("qwen3", "qwen3_moe", "gemma3_text"):
        yield from _norm(m, "self_attn.q_norm", queries if across_heads else m.head_size)
        yield from _norm(m, "self_attn.k_norm", keys if across_heads else m.head_size)


def _latent_attention(m: Shape, latent: Latent) -> Iterator[Weight]:
    queries, values = m.heads * m.head_size, m.heads * latent.value_size
    if latent.query_rank:
        yield from _linear("self_attn.q_a_proj", m.hidden, latent.query_rank, m.qkv_bias)
        yield from _norm(m, "self_attn.q_a_layernorm", latent.query_rank)
        yield from _linear("self_attn.q_b_proj", latent.query_rank, queries, False)
    else:
        yield from _linear("self_attn.q_proj", m.hidden, queries, False)
    yield from _linear("self_attn.kv_a_proj_with_mqa", m.hidden, latent.cached, m.qkv_bias)
    yield from _norm(m, "self_attn.kv_a_layernorm", latent.kv_rank)
    yield from _linear(
        "self_attn.kv_b_proj", latent.kv_rank, queries - m.heads * latent.rotary + values, False
    )
    yield from _linear("self_attn.o_proj", values, m.hidden, m.output_bias)
    if size := latent.index_size:
        yield from _linear("self_attn.indexer.wq_b", latent.query_rank, latent.index_heads * size, False)
        yield from _linear("self_attn.indexer.wk", m.hidden, size, False)
        yield from (
            Weight(f"self_attn.indexer.k_norm.{part}", (size,), "norm") for part in ("weight", "bias")
        )
        yield from _linear("self_attn.indexer.weights_proj", m.hidden, latent.index_heads, False)


def _gated_mlp(m: Shape, name: str, width: int) -> Iterator[Weight]:
    if m.family in ("phi3", "glm", "glm4"):
        yield from _linear(f"{name}.gate_up_proj", m.hidden, 2 * width, m.mlp_bias)
    else:
        yield from _linear(f"{name}.gate_proj", m.hidden, width, m.mlp_bias)
        yield from _linear(f"{name}.up_proj", m.hidden, width, m.mlp_bias)
    yield from _linear(f"{name}.down_proj", width, m.hidden, m.mlp_bias)


def _experts(m: Shape, name: str) -> list[Weight]:
    """The router, and all the routed experts' matrices in two stacks."""
    biased, flipped = m.family == "gpt_oss", m.family in ("gpt_oss", "llama4_text")
    router = [Weight(f"{name}.{'router' if flipped else 'gate'}.weight", (m.experts, m.hidden), "router")]
    router += [Weight(f"{name}.router.bias", (m.experts,), "bias")] * biased
    stacks = []
    for part, inputs, outputs in [
        ("gate_up", m.hidden, 2 * m.intermediate),
        ("down", m.intermediate, m.hidden),
    ]:
        matrix = (inputs, outputs) if flipped else (outputs, inputs)
        stacks.append(Weight(f"{name}.experts.{part}_proj", (m.experts, *matrix), "experts"))
        stacks += [Weight(f"{name}.experts.{part}_proj_bias", (m.experts, outputs), "expert biases")] * biased
    return router + stacks if m.family in ("mixtral", "gpt_oss", "minimax_m2") else stacks + router


def _gpt2_block(m: Shape) -> Iterator[Weight]:
    yield from _norm(m, "ln_1")
    yield from _linear("attn.c_attn", m.hidden, 3 * m.hidden, True, flipped=True)
    yield from _linear("attn.c_proj", m.hidden, m.hidden, True, flipped=True)
    yield from _norm(m, "ln_2")
    yield from _linear("mlp.c_fc", m.hidden, m.intermediate, True, flipped=True)
    yield from _linear("mlp.c_proj", m.intermediate, m.hidden, True, flipped=True)


def _chatglm_block(m: Shape) -> Iterator[Weight]:
    attention = "attention" if m.family == "chatglm" else "self_attention"
    fused = (m.heads + 2 * m.kv_heads) * m.head_size
    yield from _norm(m, "input_layernorm")
    yield from _linear(f"{attention}.query_key_value", m.hidden, fused, m.qkv_bias)
    yield from _linear(f"{attention}.dense", m.heads * m.head_size, m.hidden, m.output_bias)
    yield from _norm(m, "post_attention_layernorm")
    yield from _linear("mlp.dense_h_to_4h", m.hidden, (1 + m.gated) * m.intermediate, m.mlp_bias)
    yield from _linear("mlp.dense_4h_to_h", m.intermediate, m.hidden, m.mlp_bias)


_BLOCKS: dict[str, Callable[[Shape], Iterator[Weight]]] = {
    "gpt2": _gpt2_block,
    "chatglm": _chatglm_block,
    "chatglm2": _chatglm_block,
}
