"""Mixtral's layer of experts: whole, or spread over ranks so that the tokens travel."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import linear, silu

from collviz.algorithms.lookup import AlgorithmLike
from collviz.inference.routing import dealt
from collviz.inference.seams import rounding
from collviz.models.architecture import Architecture
from collviz.training.parallel.running.dispatch import Courier

if TYPE_CHECKING:
    from collviz.runtime.rank.rank import Rank


class Mixture:
    """The unsplit model's. `favour` is added to the scores when experts are chosen, but not when they are weighed.

    A near tie can fall either way by rounding. Given the `precedent` of another run, it falls as it did there.
    """

    def __init__(
        self, model: Architecture, weights: dict[str, Tensor], favour: Tensor, precedent: Tensor | None = None
    ) -> None:
        self.model, self.favour, self.precedent = model, favour, precedent
        self.router = weights["mlp.gate.weight"]
        self.gate_up, self.down = weights["mlp.experts.gate_up_proj"], weights["mlp.experts.down_proj"]
        self.choices: list[Tensor] = []  # of each pass: tokens × top-k

    def __call__(self, rows: Tensor) -> Tensor:
        scores = linear(rows, self.router).to(torch.promote_types(rows.dtype, torch.float32))
        ranking = scores + self.favour.to(scores)
        if self.precedent is not None:
            tie = math.sqrt(self.model.layers) * rounding(rows.dtype) * scores.abs().amax(-1, keepdim=True)
            ranking = ranking.scatter_add(1, self.precedent, tie.expand(self.precedent.shape))
        chosen = ranking.topk(self.model.top_k).indices
        self.choices.append(chosen.cpu())
        gates = scores.gather(1, chosen).softmax(-1)
        return (gates[..., None] * self.visit(rows, chosen)).sum(1).to(rows.dtype)

    def visit(self, rows: Tensor, chosen: Tensor) -> Tensor:
        """What each row's experts make of it."""
        results = rows.new_zeros(*chosen.shape, rows.shape[1])
        for expert in chosen.unique().tolist():
            tokens, places = torch.where(chosen == expert)
            results[tokens, places] = self.expert(expert, rows[tokens])
        return results

    def expert(self, index: int, rows: Tensor) -> Tensor:
        gate, up = linear(rows, self.gate_up[index]).chunk(2, dim=-1)
        return linear(silu(gate) * up, self.down[index])


class SpreadMixture(Mixture):
    """This rank has only its own experts.

    If attention is `split`, every rank has every row. Each then sends only its share on their way, and gives zeros
    for the others, which the seam's allreduce fills in.
    """

    def __init__(
        self,
        model: Architecture,
        weights: dict[str, Tensor],
        favour: Tensor,
        courier: Courier,
        *,
        split: bool,
    ) -> None:
        super().__init__(model, weights, favour)
        self.courier, self.split, own = courier, split, courier.placement == courier.rank
        self.gate_up, self.down = self.gate_up[own], self.down[own]

    def __call__(self, rows: Tensor) -> Tensor:
        if not self.split:
            return super().__call__(rows)
        own = torch.as_tensor(dealt(len(rows), self.courier.ranks) == self.courier.rank)
        share = torch.zeros_like(rows)
        share[own] = super().__call__(rows[own])
        return share

    def visit(self, rows: Tensor, chosen: Tensor) -> Tensor:
        return self.courier.visit(rows, chosen, self.expert)


def courier_of(rank: Rank, experts: int, alltoallv: AlgorithmLike) -> Courier:
    def allgather(block: Tensor) -> Tensor:
        return rank.run("allgather/ring", block.repeat(rank.size))

    def exchange(rows: Tensor, counts: Tensor) -> Tensor:
        # The result is held against the unsplit model's, which says when it differs.
        return rank.run(alltoallv, rows, counts=counts.tolist(), allow_wrong=True)

    return Courier(rank.rank, rank.size, torch.as_tensor(dealt(experts, rank.size)), allgather, exchange)
