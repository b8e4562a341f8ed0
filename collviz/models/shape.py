"""The sizes and switches that tell one decoder-only language model from another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Latent(NamedTuple):
    """Latent attention (DeepSeek-V2, 2024): every head's keys and values are made from one short vector."""

    query_rank: int  # 0 if the queries are made in one product
    kv_rank: int
    rotary: int  # the part of a key that carries its position, which all heads share
    value_size: int
    # Sparse attention (DeepSeek-V3.2): small heads score the whole context, and the best `index_top` are attended to.
    index_heads: int = 0
    index_size: int = 0
    index_top: int = 0

    @property
    def cached(self) -> int:
        """The numbers that attention keeps for a token."""
        return self.kv_rank + self.rotary


@dataclass(frozen=True, kw_only=True)
class Shape:
    """`family` is Hugging Face's `model_type`, or "chatglm2" for ChatGLM2 and later."""

    name: str
    family: str
    hidden: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    vocabulary: int
    experts: int = 0  # MLPs in a layer of experts, each `intermediate` wide, or 0 in a dense model
    top_k: int = 1  # how many of them a token visits
    shared_intermediate: int = 0  # the width of the shared experts, which every token visits as well
    dense_layers: frozenset[int] = frozenset()  # the layers of a mixture that have one MLP instead
    dense_intermediate: int = 0  # and its width
    latent: Latent | None = None
    qk_norm: bool = False  # where the family leaves it open
    tied: bool = False  # the output projection is the embedding table
    qkv_bias: bool = False
    output_bias: bool = False  # on the attention output
    mlp_bias: bool = False
    positions: int = 0  # rows of a learned position table
    window: int | None = None  # tokens that a sliding-window layer looks back
    windowed_layers: int = 0
    chunked: bool = False  # the window does not slide: a token sees back to the start of its own chunk
    dtype: str | None = None  # as the config gives it
    quantised_bits: int | None = None  # bits to a weight in the layers, if the config says it is quantised
    weight_only: bool = False  # its products still multiply in 16 bits
    kv_bits: int | None = None  # to a number in the KV cache, if the config says
    group_size: int | None = None  # inputs of a quantised matrix that share a scale
    scale_bits: float = 0.0  # what the scales add to each quantised weight
    unquantised: frozenset[str] = frozenset()  # the names of weights that keep their 16 bits
    longest: int | None = None  # the most tokens that the config allows for
    ignored: tuple[str, ...] = ()  # what the config holds that may matter, and is not modelled
    uncounted: tuple[str, ...] = ()  # parts of the checkpoint that are not the language model
    source: str = ""

    @property
    def gated(self) -> bool:
        """Whether the MLP has a gate, and so three matrices."""
        return self.family not in ("gpt2", "chatglm")

    @property
    def norm(self) -> str:
        return "LayerNorm" if self.family in ("gpt2", "chatglm") else "RMSNorm"

    @property
    def post_norms(self) -> bool:
        """Whether a block's output passes through a norm before it joins the residual."""
        return self.family in ("gemma2", "gemma3_text", "glm4", "olmo2", "olmo3")

    @property
    def expert_layers(self) -> int:
        return self.layers - len(self.dense_layers) if self.experts else 0

    def has_experts(self, layer: int) -> bool:
        return bool(self.experts) and layer not in self.dense_layers

    def mlp_width(self, *, experts: bool) -> int:
        """Of the MLP that every token visits, in a layer with experts or in one without."""
        return self.shared_intermediate if experts else self.dense_intermediate or self.intermediate
