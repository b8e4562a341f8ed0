"""What each rank does for `Decoder.generate`, and the single unsplit pass that it is held against."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from collviz.algorithms.lookup import AlgorithmLike
from collviz.inference.generation import Choices
from collviz.inference.mixture import Mixture, SpreadMixture, courier_of
from collviz.inference.routing import dealt
from collviz.inference.seams import open_seam, shared_buffer
from collviz.inference.shard import Shard, layer_weights
from collviz.inference.strategies import Strategy
from collviz.models.architecture import Architecture

if TYPE_CHECKING:
    from collviz.runtime.rank.rank import Rank


class Request(NamedTuple):
    model: Architecture
    weights: dict[str, Tensor]
    prompt: Tensor
    steps: int
    favour: Tensor  # for each expert
    strategy: Strategy | None  # if attention is split
    alltoallv: AlgorithmLike


class Answer(NamedTuple):
    tokens: Tensor
    logits: Tensor
    allreduces: Counter[int]  # in each pass
    choices: list[list[Tensor]]  # of the tokens that this rank routed, by layer and pass


def serve(rank: Rank | None, request: Request) -> Answer:
    """On each rank; or with none, unsplit."""
    model, weights, prompt, steps, favour, strategy, alltoallv = request
    if rank:
        weights = {name: w.detach().to(rank.device) for name, w in weights.items()}
        prompt = prompt.to(rank.device)
    sparse = layer_weights(model, weights) if model.experts else []
    if rank and sparse:
        courier = courier_of(rank, model.experts, alltoallv)
        mixtures: list[Mixture] = [
            SpreadMixture(model, w, favour, courier, split=bool(strategy)) for w in sparse
        ]
    else:
        mixtures = [Mixture(model, own, favour) for own in sparse]

    counts = Counter[int]()
    if rank and strategy:
        shard = Shard(model, weights, rank.rank, rank.size, mixtures)
        buffer = shared_buffer(rank, prompt.numel(), model.hidden, shard.embedding.dtype)

        def counted_seam(residual: Tensor) -> Callable[..., Tensor]:
            seam, number = open_seam(strategy, residual, rank, buffer), len(counts)

            def call(*arguments: Tensor) -> Tensor:
                counts[number] += 1
                return seam(*arguments)

            return call

        # Rank 0 chooses each token: an algorithm that rounds differently on each rank could split a near tie.
        tokens, logits = shard.generate(prompt, steps, counted_seam, partial(rank.run, "broadcast/binomial"))
    else:
        # A rank with no sequence still goes through every pass, since its experts have work.
        own = prompt[torch.as_tensor(dealt(len(prompt), rank.size) == rank.rank)] if rank else prompt
        tokens, logits = Shard(model, weights, mixtures=mixtures).generate(own, steps)
    return Answer(tokens.cpu(), logits.cpu(), counts, [mixture.choices for mixture in mixtures])


def unsplit_logits(request: Request, tokens: Tensor, choices: Choices | None) -> Tensor:
    model, mixtures = request.model, []
    for own, passes in zip(
        layer_weights(model, request.weights), choices.chosen if choices else [], strict=False
    ):
        by_sequence = [torch.as_tensor(chosen).unflatten(0, (len(tokens), -1)) for chosen in passes]
        mixtures.append(Mixture(model, own, request.favour, torch.cat(by_sequence, dim=1).flatten(0, 1)))
    return Shard(model, request.weights, mixtures=mixtures).forward(tokens)
