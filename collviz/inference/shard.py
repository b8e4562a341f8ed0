"""One rank's part of a Qwen2 or Mixtral decoder. With one rank, it is the whole model."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention, silu

from collviz.inference.seams import Seam, rms_norm
from collviz.models.architecture import Architecture
from collviz.models.splitting import kv_heads_each

ROPE_BASE = 10_000.0
# Given the embedded tokens, makes the seam that ends every block of one pass.
OpenSeam = Callable[[Tensor], Callable[[Tensor, Tensor | None, Tensor], Tensor]]


class Layer:
    """The first products of a block are split by outputs and the last by inputs, so nothing passes between."""

    def __init__(self, model: Architecture, weights: dict[str, Tensor], rank: int, ranks: int) -> None:
        size, heads = model.head_size, model.heads // ranks
        first_kv = rank * model.kv_heads // ranks
        queries = slice(rank * heads * size, (rank + 1) * heads * size)
        keys = slice(first_kv * size, (first_kv + kv_heads_each(model, ranks)) * size)
        self.head_size = size
        self.q, self.k, self.v = (
            [
                weights[f"self_attn.{letter}_proj.{part}"][rows]
                for part in ["weight", "bias"][: 1 + model.qkv_bias]
            ]
            for letter, rows in zip("qkv", (queries, keys, keys), strict=True)
        )
        self.output = weights["self_attn.o_proj.weight"][:, queries].contiguous()
        if not model.experts:
            units = slice(rank * model.intermediate // ranks, (rank + 1) * model.intermediate // ranks)
            self.gate, self.up = weights["mlp.gate_proj.weight"][units], weights["mlp.up_proj.weight"][units]
            self.down = weights["mlp.down_proj.weight"][:, units].contiguous()
        self.attention_gain = weights["input_layernorm.weight"]
        self.mlp_gain = weights["post_attention_layernorm.weight"]
        # Keys and values of every token so far: batch, KV heads, tokens, head size.
        self.cache: tuple[Tensor, Tensor] | None = None

    def attend(self, rows: Tensor, batch: int, turn: tuple[Tensor, Tensor], visible: Tensor) -> Tensor:
        q, k, v = (
            linear(rows, *projection)
            .unflatten(1, (-1, self.head_size))
            .unflatten(0, (batch, len(visible)))
            .transpose(1, 2)
            for projection in (self.q, self.k, self.v)
        )
        q, k = _rotate(q, *turn), _rotate(k, *turn)
        if self.cache:
            k, v = torch.cat([self.cache[0], k], dim=2), torch.cat([self.cache[1], v], dim=2)
        self.cache = k, v
        k, v = (shared.repeat_interleave(q.shape[1] // k.shape[1], dim=1) for shared in (k, v))
        return scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2).flatten(0, 1)

    def expand(self, rows: Tensor) -> Tensor:
        return silu(linear(rows, self.gate)) * linear(rows, self.up)


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = heads.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def layer_weights(model: Architecture, weights: dict[str, Tensor]) -> list[dict[str, Tensor]]:
    """Each layer's, by their names within it."""
    return [
        {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
        for prefix in (f"model.layers.{index}." for index in range(model.layers))
    ]


class Shard:
    """Every rank keeps the whole embedding and output tables, so the layers' allreduces are the only ones.

    A model with experts has one of `mixtures` in place of each layer's MLP.
    """

    def __init__(
        self,
        model: Architecture,
        weights: dict[str, Tensor],
        rank: int = 0,
        ranks: int = 1,
        mixtures: Sequence[Callable[[Tensor], Tensor]] = (),
    ) -> None:
        self.embedding, self.head = weights["model.embed_tokens.weight"], weights["lm_head.weight"]
        self.layers = [Layer(model, own, rank, ranks) for own in layer_weights(model, weights)]
        self.mixtures = mixtures
        self.gains = [layer.attention_gain for layer in self.layers] + [weights["model.norm.weight"]]
        self.frequencies = ROPE_BASE ** -(torch.arange(0, model.head_size, 2).double() / model.head_size)
        self.position = 0

    def forward(self, tokens: Tensor, open_seam: OpenSeam = Seam) -> Tensor:
        """Logits for these next tokens of each sequence, as batch × tokens × vocabulary."""
        batch, length = tokens.shape
        seen = torch.arange(self.position + length)
        new, self.position = seen[self.position :], len(seen)
        embedded = self.embedding[tokens.flatten()]
        angles = new[:, None] * self.frequencies
        turn = angles.cos().to(embedded), angles.sin().to(embedded)
        visible = (seen <= new[:, None]).to(embedded.device)

        seam = open_seam(embedded)
        rows = rms_norm(embedded, self.gains[0], out=torch.empty_like(embedded))
        for index, (layer, next_gain) in enumerate(zip(self.layers, self.gains[1:], strict=True)):
            rows = seam(layer.attend(rows, batch, turn, visible), layer.output, layer.mlp_gain)
            if self.mixtures:
                rows = seam(self.mixtures[index](rows), None, next_gain)
            else:
                rows = seam(layer.expand(rows), layer.down, next_gain)
        return linear(rows, self.head).unflatten(0, (batch, length))

    def generate(
        self,
        prompt: Tensor,
        steps: int,
        open_seam: OpenSeam = Seam,
        agree: Callable[[Tensor], Tensor] = torch.clone,
    ) -> tuple[Tensor, Tensor]:
        """Prefill, then `steps` decode steps that each take the likeliest token. Returns tokens and logits."""
        tokens, logits = [prompt], [self.forward(prompt, open_seam)]
        for _ in range(steps):
            tokens.append(agree(logits[-1][:, -1:].argmax(dim=-1)))
            logits.append(self.forward(tokens[-1], open_seam))
        return torch.cat(tokens, dim=1), torch.cat(logits, dim=1)
