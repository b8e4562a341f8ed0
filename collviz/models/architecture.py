"""The shape of a decoder-only language model, and the weights that follow from it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from collviz.basics.wording import join


class Weight(NamedTuple):
    """One parameter, named and shaped as `model.named_parameters()` gives it."""

    name: str
    shape: tuple[int, ...]
    # "embedding" (a table that is looked up), "matrix" (multiplied by every token), "bias", "norm" or "experts".
    kind: str
    # The decoder layer that it belongs to, if any.
    layer: int | None = None

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A decoder. `family` is Hugging Face's `model_type`, or "chatglm2" for ChatGLM2 and later."""

    name: str
    family: str
    hidden: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    vocabulary: int
    experts: int = 0  # MLPs in each layer, each `intermediate` wide, or 0 in a dense model
    top_k: int = 1  # how many of them a token visits
    tied: bool = False  # the output projection is the embedding table
    qkv_bias: bool = False
    output_bias: bool = False  # on the attention output
    mlp_bias: bool = False
    positions: int = 0  # rows of a learned position table
    window: int | None = None  # tokens that a sliding-window layer looks back
    windowed_layers: int = 0
    dtype: str | None = None  # as the config gives it
    quantised_bits: int | None = None  # bits to a weight in the layers, if the config says it is quantised
    group_size: int | None = None  # inputs of a quantised matrix that share a scale
    scale_bits: float = 0.0  # what the scales add to each quantised weight
    unquantised: frozenset[str] = frozenset()  # the names of weights that keep their 16 bits
    longest: int | None = None  # the most tokens that the config allows for
    ignored: tuple[str, ...] = ()  # what the config holds that may matter, and is not modelled
    source: str = ""

    @property
    def gated(self) -> bool:
        """Whether the MLP has a gate, and so three matrices."""
        return self.family not in ("gpt2", "chatglm")

    @property
    def norm(self) -> str:
        return "LayerNorm" if self.family in ("gpt2", "chatglm") else "RMSNorm"

    @cached_property
    def weights(self) -> tuple[Weight, ...]:
        """Every parameter in registration order. A tied table appears once, as the embedding."""
        names = _OUTER_NAMES.get(self.family, _OUTER_NAMES["llama"])
        found = [Weight(f"{names.embedding}.weight", (self.vocabulary, self.hidden), "embedding")]
        if self.positions:
            found.append(Weight("transformer.wpe.weight", (self.positions, self.hidden), "embedding"))
        block = list(_BLOCKS.get(self.family, _llama_block)(self))
        for layer in range(self.layers):
            found += [Weight(f"{names.layers}.{layer}.{w.name}", w.shape, w.kind, layer) for w in block]
        found += _norm(self, names.norm)
        if not self.tied:
            found += _linear(names.head, self.hidden, self.vocabulary, False)
        return tuple(found)

    @cached_property
    def parameters(self) -> int:
        return sum(weight.elements for weight in self.weights)

    @cached_property
    def quantised_shares(self) -> tuple[float, ...]:
        """The share of weights that is quantised, in the products into and out of attention, and then the MLP."""
        every, quantised = [0] * 4, [0] * 4
        for weight in self.weights:
            if weight.kind == "matrix" and weight.layer is not None:
                product = 2 * (".mlp." in weight.name) + (weight.name.split(".")[-2] in _OUTPUTS)
                every[product] += weight.elements
                quantised[product] += weight.elements * (weight.name not in self.unquantised)
        return tuple(part / whole for part, whole in zip(quantised, every, strict=True))

    @property
    def notes(self) -> list[str]:
        names = [*self.ignored[:8], *[f"{len(self.ignored) - 8:,} more"] * (len(self.ignored) > 8)]
        return [f"Ignored in the config, though it may change the answer: {join(names)}."] * bool(names)

    def __str__(self) -> str:
        return self.name


_OUTPUTS = ("o_proj", "dense", "c_proj", "down_proj", "dense_4h_to_h")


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


def _norm(model: Architecture, name: str, width: int | None = None) -> Iterator[Weight]:
    for part in ["weight", "bias"] if model.norm == "LayerNorm" else ["weight"]:
        yield Weight(f"{name}.{part}", (width or model.hidden,), "norm")


def _llama_block(m: Architecture) -> Iterator[Weight]:
    """Llama's layer, and the small departures from it of the families that copied it."""
    queries, keys = m.heads * m.head_size, m.kv_heads * m.head_size
    output = _linear("self_attn.o_proj", queries, m.hidden, m.output_bias)
    if m.family == "phi3":
        yield from output
        yield from _linear("self_attn.qkv_proj", m.hidden, queries + 2 * keys, m.qkv_bias)
    else:
        for letter, width in [("q", queries), ("k", keys), ("v", keys)]:
            yield from _linear(f"self_attn.{letter}_proj", m.hidden, width, m.qkv_bias)
        yield from output
    if m.family == "qwen3":
        yield from _norm(m, "self_attn.q_norm", m.head_size)
        yield from _norm(m, "self_attn.k_norm", m.head_size)
    yield from _experts(m) if m.experts else _gated_mlp(m)
    extra = ["pre_feedforward", "post_feedforward"] if m.family == "gemma2" else []
    for place in ["input", "post_attention", *extra]:
        yield from _norm(m, f"{place}_layernorm")


def _gated_mlp(m: Architecture) -> Iterator[Weight]:
    if m.family in ("phi3", "glm"):
        yield from _linear("mlp.gate_up_proj", m.hidden, 2 * m.intermediate, m.mlp_bias)
    else:
        yield from _linear("mlp.gate_proj", m.hidden, m.intermediate, m.mlp_bias)
        yield from _linear("mlp.up_proj", m.hidden, m.intermediate, m.mlp_bias)
    yield from _linear("mlp.down_proj", m.intermediate, m.hidden, m.mlp_bias)


def _experts(m: Architecture) -> Iterator[Weight]:
    """The router, and all the experts' matrices in two stacks."""
    yield from _linear("mlp.gate", m.hidden, m.experts, False)
    yield Weight("mlp.experts.gate_up_proj", (m.experts, 2 * m.intermediate, m.hidden), "experts")
    yield Weight("mlp.experts.down_proj", (m.experts, m.hidden, m.intermediate), "experts")


def _gpt2_block(m: Architecture) -> Iterator[Weight]:
    yield from _norm(m, "ln_1")
    yield from _linear("attn.c_attn", m.hidden, 3 * m.hidden, True, flipped=True)
    yield from _linear("attn.c_proj", m.hidden, m.hidden, True, flipped=True)
    yield from _norm(m, "ln_2")
    yield from _linear("mlp.c_fc", m.hidden, m.intermediate, True, flipped=True)
    yield from _linear("mlp.c_proj", m.intermediate, m.hidden, True, flipped=True)


def _chatglm_block(m: Architecture) -> Iterator[Weight]:
    attention = "attention" if m.family == "chatglm" else "self_attention"
    fused = (m.heads + 2 * m.kv_heads) * m.head_size
    yield from _norm(m, "input_layernorm")
    yield from _linear(f"{attention}.query_key_value", m.hidden, fused, m.qkv_bias)
    yield from _linear(f"{attention}.dense", m.heads * m.head_size, m.hidden, m.output_bias)
    yield from _norm(m, "post_attention_layernorm")
    yield from _linear("mlp.dense_h_to_4h", m.hidden, (1 + m.gated) * m.intermediate, m.mlp_bias)
    yield from _linear("mlp.dense_4h_to_h", m.intermediate, m.hidden, m.mlp_bias)


_BLOCKS = {"gpt2": _gpt2_block, "chatglm": _chatglm_block, "chatglm2": _chatglm_block}
