"""Data parallelism, and ZeRO's three stages (Rajbhandari et al. 2020). Each rank takes a part of the batch.

An allreduce is a reduce-scatter and then an allgather. ZeRO does the update between the two, where each rank has
only its own shard, and then stops keeping what it does not need: Adam's moments, the gradients, and the weights.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from collviz.training.parallel.running.model import Model, Unit, forward, new_model, tensors
from collviz.training.parallel.running.peers import Peers
from collviz.training.parallel.running.task import Task
from collviz.training.parallel.running.trainer import Trainer, gradient


class DataParallel(Trainer):
    """The naive way: every rank holds everything, and makes the very same update."""

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        peers = self.peers
        loss = forward(self.own, peers.block(tokens, axis=1), peers.block(targets, axis=1)) / peers.size
        loss.backward()
        self.sum_shared_gradients()
        return loss.item()


class Zero1(Trainer):
    """A rank updates one shard of each unit, so it needs Adam's moments for that shard alone."""

    def __init__(self, task: Task, peers: Peers) -> None:
        super().__init__(task, peers)
        model = new_model(task)
        self.shapes = [{name: weight.shape for name, weight in unit.items()} for unit in model]
        self.wholes = [self.flatten(unit).requires_grad_() for unit in model]
        self.shards = tensors(self.own)
        self.settle()

    def settle(self) -> None:
        """The shards are parts of the wholes, and take no memory of their own."""
        for shard, whole in zip(self.shards, self.wholes, strict=True):
            shard.data = self.peers.block(whole.data)

    def cut(self, model: Model) -> Model:
        return [{"shard": self.peers.block(self.flatten(unit))} for unit in model]

    def flatten(self, unit: Unit) -> Tensor:
        """One vector, padded so that it divides among the ranks."""
        flat = torch.cat([weight.flatten() for weight in unit.values()])
        return F.pad(flat, (0, -len(flat) % self.peers.size))

    def unit(self, i: int) -> Unit:
        """Unit i's weights, as views of its vector."""
        sizes = [shape.numel() for shape in self.shapes[i].values()]
        parts = self.wholes[i][: sum(sizes)].split(sizes)
        return {
            name: part.view(shape) for (name, shape), part in zip(self.shapes[i].items(), parts, strict=True)
        }

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        """One unit at a time, so that the later stages can act in between."""
        x, targets = self.peers.block(tokens, axis=1), self.peers.block(targets, axis=1)
        passes = []
        for i, whole in enumerate(self.wholes):
            whole.grad = None
            entering = x.detach().requires_grad_(i > 0)
            self.fetch(i)
            x = forward([self.unit(i)], entering, targets)
            self.release(i)
            passes.append((entering, x))
        slope: Tensor | None = torch.full_like(x, 1 / self.peers.size)
        for i in reversed(range(len(passes))):
            entering, leaving = passes.pop()
            self.fetch(i)
            leaving.backward(slope)
            self.release(i)
            self.ledger.note("gradients", self.wholes[i].grad)
            self.reduce(i)
            slope = entering.grad
        return x.item() / self.peers.size

    def fetch(self, i: int) -> None:
        """The weights are always here."""

    def release(self, i: int) -> None:
        """And they stay."""

    def reduce(self, i: int) -> None:
        whole = gradient(self.wholes[i])
        self.shards[i].grad = self.peers.block(whole).copy_(self.peers.reduce_scatter(whole))

    def update(self) -> None:
        super().update()
        for shard, whole in zip(self.shards, self.wholes, strict=True):
            whole.data.copy_(self.peers.allgather(shard))


class Zero2(Zero1):
    """Once a unit's gradient is summed, a rank keeps only its shard of it."""

    def reduce(self, i: int) -> None:
        self.shards[i].grad = self.peers.reduce_scatter(gradient(self.wholes[i]))
        self.ledger.note("gradients", self.shards[i].grad)
        self.wholes[i].grad = None


class Zero3(Zero2):
    """A unit's weights are whole only while it computes. That costs a second allgather, for backward."""

    def settle(self) -> None:
        for i in range(len(self.wholes)):
            self.release(i)

    def fetch(self, i: int) -> None:
        whole = self.wholes[i]
        whole.untyped_storage().resize_(whole.nbytes)
        whole.data.copy_(self.peers.allgather(self.shards[i]))
        self.ledger.note("weights", whole)

    def release(self, i: int) -> None:
        # Autograd keeps the tensor for backward, so deleting it would free nothing. Take its memory away instead.
        self.wholes[i].untyped_storage().resize_(0)

    def update(self) -> None:
        """No allgather: the next forward pass fetches the new weights."""
        Trainer.update(self)
