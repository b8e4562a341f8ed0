"""The unsplit transformer: plain functions of its weights, so that each scheme can cut those as it likes.

A model is a list of units: the embedding, the layers and the head. Activations are (sequence, batch, width), which
makes a stretch of the sequence one block of memory.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from collviz.training.parallel.running.task import EXPERTS_PER_TOKEN, VOCABULARY, Task

Unit = dict[str, Tensor]
Model = list[Unit]


def new_model(task: Task) -> Model:
    """The same on every rank."""
    generator, width = torch.Generator().manual_seed(0), task.width
    experts = [task.experts] if task.experts else []

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float64) / width**0.5

    def new_layer() -> Unit:
        return {
            "attention_norm": 1 + random(width),
            "qkv": random(task.heads, 3, width // task.heads, width),
            "out": random(task.heads, width // task.heads, width),
            "mlp_norm": 1 + random(width),
            "up": random(*experts, 4 * width, width),
            "down": random(*experts, 4 * width, width),
        } | ({"router": random(task.experts, width)} if experts else {})

    return [
        {"tokens": random(VOCABULARY, width), "positions": random(task.sequence, 1, width)},
        *(new_layer() for _ in range(task.layers)),
        {"norm": 1 + random(width), "head": random(VOCABULARY, width)},
    ]


def new_batch(task: Task, step: int) -> tuple[Tensor, Tensor]:
    """Tokens and the tokens that follow them. Each sequence counts upwards, so there is something to learn."""
    first = torch.randint(VOCABULARY, (task.batch,), generator=torch.Generator().manual_seed(step))
    text = (first + torch.arange(task.sequence + 1)[:, None]) % VOCABULARY
    return text[:-1], text[1:]


def tensors(model: Model) -> list[Tensor]:
    return [tensor for unit in model for tensor in unit.values()]


def embed(unit: Unit, tokens: Tensor) -> Tensor:
    return unit["tokens"][tokens] + unit["positions"]


def norm(x: Tensor, scale: Tensor) -> Tensor:
    return F.layer_norm(x, scale.shape, scale)


def attention(unit: Unit, x: Tensor) -> Tensor:
    """A sum over the heads that `unit` has."""
    heads = F.linear(x, unit["qkv"].flatten(0, 2)).unflatten(-1, unit["qkv"].shape[:3])
    query, key, value = heads.permute(3, 1, 2, 0, 4)  # each (batch, head, sequence, head's width)
    mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
    return mixed.permute(2, 0, 1, 3).flatten(2) @ unit["out"].flatten(0, 1)


def mlp(up: Tensor, down: Tensor, x: Tensor) -> Tensor:
    """A sum over the hidden neurons, each of which is a row of `up` and a row of `down`."""
    return F.gelu(F.linear(x, up)) @ down


def route(unit: Unit, x: Tensor) -> tuple[Tensor, Tensor]:
    """How much each token makes of its experts, and which they are."""
    return F.linear(x, unit["router"]).softmax(-1).topk(EXPERTS_PER_TOKEN)


def mixture(unit: Unit, x: Tensor) -> Tensor:
    """The naive way: every expert sees every token, and counts for nothing where it was not chosen."""
    gates, chosen = route(unit, x)
    total = torch.zeros_like(x)
    for expert, (up, down) in enumerate(zip(unit["up"], unit["down"], strict=True)):
        total = total + (gates * (chosen == expert)).sum(-1, keepdim=True) * mlp(up, down, x)
    return total


def layer(unit: Unit, x: Tensor) -> Tensor:
    x = x + attention(unit, norm(x, unit["attention_norm"]))
    normed = norm(x, unit["mlp_norm"])
    return x + (mixture(unit, normed) if "router" in unit else mlp(unit["up"], unit["down"], normed))


def loss(unit: Unit, x: Tensor, targets: Tensor) -> Tensor:
    logits = F.linear(norm(x, unit["norm"]), unit["head"])
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


def forward(units: Model, x: Tensor, targets: Tensor) -> Tensor:
    """Through consecutive units. The embedding takes tokens, and the head gives the loss."""
    for unit in units:
        x = (
            embed(unit, x)
            if "tokens" in unit
            else loss(unit, x, targets)
            if "head" in unit
            else layer(unit, x)
        )
    return x
