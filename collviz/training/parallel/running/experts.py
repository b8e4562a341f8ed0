"""Expert parallelism. Each rank holds some of the experts and takes a part of the batch, and the tokens travel.

The naive version, in which every expert sees every token, is `mixture` in model.py.
"""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from collviz.training.parallel.running.mirrors import mirrored
from collviz.training.parallel.running.model import Unit, attention, embed, loss, mlp, norm, route
from collviz.training.parallel.running.task import EXPERTS_PER_TOKEN
from collviz.training.parallel.running.trainer import Trainer


class ExpertParallel(Trainer):
    split = ("up", "down")  # their first axis is the expert

    def send(self, rows: Tensor, counts: Tensor) -> Tensor:
        """The gradients go back the way that the rows came."""
        exchange = self.peers.alltoallv
        return mirrored(
            rows, forward=partial(exchange, counts=counts), backward=partial(exchange, counts=counts.T)
        )

    def mixture(self, unit: Unit, x: Tensor) -> Tensor:
        peers, rows = self.peers, x.flatten(0, 1)
        gates, chosen = route(unit, rows)

        # Tell everyone how many rows to expect: wanted[i, j, k] go from rank i to rank j's expert k.
        wanted = peers.allgather(chosen.flatten().bincount(minlength=self.task.experts))
        wanted = wanted.view(peers.size, peers.size, -1)
        counts = wanted.sum(-1)

        # Dispatch: a copy of each token for each of its experts, sorted by expert and so by rank.
        order = chosen.flatten().argsort(stable=True)
        arrived = self.send(rows[order // EXPERTS_PER_TOKEN], counts)

        # Compute: what came from each rank is sorted by expert.
        experts = torch.arange(len(unit["up"])).repeat(peers.size)
        expert_of = experts.repeat_interleave(wanted[:, peers.rank].flatten())
        results = torch.zeros_like(arrived)
        for expert, (up, down) in enumerate(zip(unit["up"], unit["down"], strict=True)):
            results[expert_of == expert] = mlp(up, down, arrived[expert_of == expert])

        # Combine: send the results home, undo the sorting, and weigh them.
        returned = self.send(results, counts.T)[order.argsort()].unflatten(0, gates.shape)
        return (gates[..., None] * returned).sum(1).view_as(x)

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        peers, (embedding, *layers, head) = self.peers, self.own
        x = embed(embedding, peers.block(tokens, axis=1))
        for unit in layers:
            x = x + attention(unit, norm(x, unit["attention_norm"]))
            x = x + self.mixture(unit, norm(x, unit["mlp_norm"]))
        share = loss(head, x, peers.block(targets, axis=1)) / peers.size
        share.backward()
        # An expert has seen all its tokens, from every rank. The rest of the model is data-parallel.
        self.sum_shared_gradients()
        return share.item()
