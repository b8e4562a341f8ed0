"""Training on one rank. Each scheme changes which weights a rank owns, and how it finds their gradients."""

from __future__ import annotations

import torch
from torch import Tensor

from collviz.training.parallel.running.diary import Diary
from collviz.training.parallel.running.model import Model, forward, new_model, tensors
from collviz.training.parallel.running.peers import Ledger, Peers
from collviz.training.parallel.running.task import Task

LEARNING_RATE, BETAS, EPSILON = 3e-3, (0.9, 0.999), 1e-8


class Trainer:
    """As it stands, this trains the unsplit model and talks to nobody."""

    split: tuple[
        str, ...
    ] = ()  # the weights that are cut along their first axis; every rank has all of the others

    def __init__(self, task: Task, peers: Peers) -> None:
        self.task, self.peers, self.ledger, self.steps = task, peers, Ledger(), 0
        self.own = [
            {name: weight.clone().requires_grad_() for name, weight in unit.items()}
            for unit in self.cut(new_model(task))
        ]
        self.moments = [weight.new_zeros(2, *weight.shape) for weight in tensors(self.own)]

    def cut(self, model: Model) -> Model:
        """The part of a whole model that this rank updates."""
        block = self.peers.block
        return [{name: block(w) if name in self.split else w for name, w in unit.items()} for unit in model]

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        """Set `.grad` of each weight in `own`, for the whole batch. Return this rank's share of the loss."""
        loss = forward(self.own, tokens, targets)
        loss.backward()
        return loss.item()

    def sum_shared_gradients(self) -> None:
        """For the weights that every rank has, if each rank has shown them only some of the tokens."""
        for weight in (w for unit in self.own for name, w in unit.items() if name not in self.split):
            weight.grad = self.peers.allreduce(gradient(weight))

    @torch.no_grad()
    def update(self) -> None:
        """Adam. It treats every number by itself, which is why it works on any part of the weights."""
        self.steps += 1
        for weight, (mean, square) in zip(tensors(self.own), self.moments, strict=True):
            mean.lerp_(gradient(weight), 1 - BETAS[0])
            square.lerp_(gradient(weight) ** 2, 1 - BETAS[1])
            spread = (square / (1 - BETAS[1] ** self.steps)).sqrt() + EPSILON
            weight -= LEARNING_RATE * mean / (1 - BETAS[0] ** self.steps) / spread

    def step(self, tokens: Tensor, targets: Tensor, diary: Diary | None = None) -> float:
        weights = tensors(self.own)
        for weight in weights:
            weight.grad = None
        self.ledger.note("weights", *weights)
        self.ledger.note("optimiser", *self.moments)
        with self.ledger.watching_activations():
            loss = self.find_gradients(tokens, targets)
        self.ledger.note("gradients", *(weight.grad for weight in weights))
        if diary:
            diary.begin("optimiser")
        self.update()
        return loss


def gradient(weight: Tensor) -> Tensor:
    assert weight.grad is not None
    return weight.grad
