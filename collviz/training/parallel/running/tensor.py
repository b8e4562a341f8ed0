"""Tensor parallelism (Shoeybi et al. 2019), and sequence parallelism on top of it (Korthikanti et al. 2022).

Attention is a sum over heads, and an MLP is a sum over hidden neurons. Each rank takes some of the terms, for the
whole batch, and a collective adds them up.
"""

from __future__ import annotations

from torch import Tensor

from collviz.training.parallel.running.mirrors import mirrored, unchanged
from collviz.training.parallel.running.model import Unit, attention, embed, loss, mlp, norm
from collviz.training.parallel.running.trainer import Trainer


class TensorParallel(Trainer):
    """The naive way: between the blocks, every rank holds the same activations and repeats the same work."""

    split = ("qkv", "out", "up", "down")

    def enter(self, x: Tensor) -> Tensor:
        """Every rank uses x, so its gradient is the sum of theirs."""
        return mirrored(x, forward=unchanged, backward=self.peers.allreduce)

    def leave(self, terms: Tensor) -> Tensor:
        return mirrored(terms, forward=self.peers.allreduce, backward=unchanged)

    def through(self, layers: list[Unit], x: Tensor) -> Tensor:
        for unit in layers:
            x = x + self.leave(attention(unit, self.enter(norm(x, unit["attention_norm"]))))
            x = x + self.leave(mlp(unit["up"], unit["down"], self.enter(norm(x, unit["mlp_norm"]))))
        return x

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        embedding, *layers, head = self.own
        whole = loss(head, self.through(layers, embed(embedding, tokens)), targets)
        whole.backward()
        return whole.item() / self.peers.size


class SequenceParallel(TensorParallel):
    """Each allreduce is cut into its two halves. Between them, a rank holds only its stretch of the sequence."""

    def enter(self, x: Tensor) -> Tensor:
        return mirrored(x, forward=self.peers.allgather, backward=self.peers.reduce_scatter)

    def leave(self, terms: Tensor) -> Tensor:
        return mirrored(terms, forward=self.peers.reduce_scatter, backward=self.peers.allgather)

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        peers, (embedding, *layers, head) = self.peers, self.own
        x = self.through(layers, peers.block(embed(embedding, tokens)).clone())
        share = loss(head, x, peers.block(targets)) / peers.size
        share.backward()
        self.sum_shared_gradients()
        return share.item()
