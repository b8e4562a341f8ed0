"""Expert parallelism. Each rank holds some of the experts and takes a part of the batch, and the tokens travel.

dispatch.py has their journey. The naive version, in which every expert sees every token, is `mixture` in model.py.
"""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from collviz.training.parallel.running.dispatch import Courier
from collviz.training.parallel.running.mirrors import mirrored
from collviz.training.parallel.running.model import Unit, attention, embed, loss, mlp, norm, route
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
        placement = torch.arange(peers.size).repeat_interleave(len(unit["up"]))
        courier = Courier(peers.rank, peers.size, placement, peers.allgather, self.send)
        returned = courier.visit(rows, chosen, lambda k, own: mlp(unit["up"][k], unit["down"][k], own))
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
