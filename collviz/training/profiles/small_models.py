"""Two models that train on one core. Each function has the form that `file.py:function` asks for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

Made = tuple[nn.Module, Tensor, Callable[[Tensor], Tensor]]


def mlp() -> Made:
    """Twenty equal layers of 1 MiB each."""
    width, classes, batch = 512, 10, 256
    layers = [layer for _ in range(20) for layer in (nn.Linear(width, width), nn.Tanh())]
    for linear in layers[::2]:
        # torch's default would let the signal die out over so many layers.
        nn.init.orthogonal_(linear.weight)  # type: ignore[arg-type]
    model = nn.Sequential(*layers, nn.Linear(width, classes))
    return model, torch.randn(batch, width), partial(cross_entropy, target=torch.randint(classes, (batch,)))


class Transformer(nn.Module):
    def __init__(self, vocabulary: int, length: int, width: int, layers: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(length, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary, bias=False)
        self.head.weight = self.tokens.weight
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, text: Tensor) -> Tensor:
        mask = nn.Transformer.generate_square_subsequent_mask(text.shape[1], text.device)
        x = self.tokens(text) + self.positions(torch.arange(text.shape[1], device=text.device))
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return self.head(self.norm(x)).flatten(0, 1)


def transformer() -> Made:
    """A language model of six layers: many small tensors, and a tied embedding whose gradient comes last."""
    vocabulary, length, batch = 2048, 64, 4
    text = torch.randint(vocabulary, (batch, length + 1))
    model = Transformer(vocabulary, length, width=256, layers=6)
    return model, text[:, :-1], partial(cross_entropy, target=text[:, 1:].flatten())


def build(name: str) -> Made:
    """The same weights and batch every time, leaving the random state alone."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        return {"mlp": mlp, "transformer": transformer}[name]()
