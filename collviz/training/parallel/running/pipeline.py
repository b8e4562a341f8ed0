"""Pipelines (Narayanan et al. 2021). Each rank holds some layers, and micro-batches pass from one to the next.

GPipe, 1F1B and the interleaved pipeline differ only in the order of each rank's passes, which is in ../pipelines.py.
Here the ranks move in ticks: each runs its next pass if the input for it has come, and then all hand over what they
made, in one uneven all-to-all.
"""

from __future__ import annotations

from functools import cached_property
from typing import cast

import torch
from torch import Tensor

from collviz.schedule.job_timeline import Work
from collviz.training.parallel.layout import Layout
from collviz.training.parallel.pipelines import Pass, passes
from collviz.training.parallel.running.model import Model, forward, tensors
from collviz.training.parallel.running.orders import Orders
from collviz.training.parallel.running.trainer import Trainer


class Pipeline(Trainer):
    """The layers are cut into chunks. In the built-in orders, rank r holds chunks r, r + ranks, and so on."""

    @cached_property
    def orders(self) -> Orders:
        task = self.task
        schedule = "gpipe" if task.scheme == "gpipe" else "1f1b"
        layout = Layout(pipeline=task.ranks, virtual_stages=task.virtual_stages, schedule=schedule)
        return task.orders or Orders(
            [passes(layout, rank, task.micro_batches) for rank in range(task.ranks)], task.micro_batches
        )

    def cut(self, model: Model) -> Model:
        """The embedding goes with the first chunk, and the head with the last."""
        layers, chunks = self.task.layers, self.orders.chunks
        chunk_of = [0, *(layer * chunks // layers for layer in range(layers)), chunks - 1]
        mine = [i for i, chunk in enumerate(chunk_of) if self.orders.stage_of[chunk] == self.peers.rank]
        self.chunk_of = [chunk_of[i] for i in mine]
        return [model[i] for i in mine]

    def units(self, chunk: int) -> Model:
        return [unit for unit, its in zip(self.own, self.chunk_of, strict=True) if its == chunk]

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        task, diary, self.loss = self.task, self.peers.diary, 0.0
        self.targets = targets.chunk(task.micro_batches, 1)
        self.inbox = {
            Pass("forward", i, 0): part for i, part in enumerate(tokens.chunk(task.micro_batches, 1))
        }
        # From a forward pass until its backward. This is the memory that 1F1B saves.
        self.kept: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}
        run = {"forward": self.forward_pass, "backward": self.backward_pass, "weights": self.weights_pass}
        for tick in self.orders.ticks:
            made = None
            if mine := tick.get(self.peers.rank):
                diary.begin(cast(Work, mine.direction), "", mine.micro_batch, self.orders.visit(mine.chunk))
                made = run[mine.direction](mine)
                diary.begin("copy", "handing over")
            self.inbox |= self.hand_over(tick, made)
        return self.loss

    def forward_pass(self, one: Pass) -> Tensor:
        entering = self.inbox.pop(one).requires_grad_(one.chunk > 0)
        leaving = forward(self.units(one.chunk), entering, self.targets[one.micro_batch])
        self.kept[one.micro_batch, one.chunk] = entering, leaving
        if one.chunk == self.orders.chunks - 1:
            self.loss += leaving.item() / self.task.micro_batches
            self.inbox[one._replace(direction="backward")] = torch.full_like(
                leaving, 1 / self.task.micro_batches
            )
        return leaving.detach()

    def backward_pass(self, one: Pass) -> Tensor | None:
        if self.orders.split:
            return self.input_pass(one)
        entering, leaving = self.kept.pop((one.micro_batch, one.chunk))
        leaving.backward(self.inbox.pop(one))
        return entering.grad

    def input_pass(self, one: Pass) -> Tensor | None:
        """The half of backward that the chunk before is waiting for (Qi et al. 2023)."""
        entering, leaving = self.kept[one.micro_batch, one.chunk]
        slope = self.inbox[one._replace(direction="weights")] = self.inbox.pop(one)
        return torch.autograd.grad(leaving, entering, slope, retain_graph=True)[0] if one.chunk else None

    def weights_pass(self, one: Pass) -> None:
        """The half that nobody waits for."""
        _, leaving = self.kept.pop((one.micro_batch, one.chunk))
        leaving.backward(self.inbox.pop(one), inputs=tensors(self.units(one.chunk)))

    def hand_over(self, tick: dict[int, Pass], made: Tensor | None) -> dict[Pass, Tensor]:
        """Send what this rank made to the next chunk's rank, and return what arrives, by the pass that needs it."""
        task, me = self.task, self.peers.rank
        counts, expected = torch.zeros(task.ranks, task.ranks, dtype=torch.int64), []
        for rank, done in tick.items():
            then = done._replace(chunk=done.chunk + (1 if done.direction == "forward" else -1))
            if done.direction != "weights" and (to := self.orders.stage_of.get(then.chunk)) is not None:
                counts[rank, to] = 1
                expected += [then] * (to == me)
        if not counts.any():
            return {}
        nothing = torch.empty(
            0, task.sequence, task.batch // task.micro_batches, task.width, dtype=torch.float64
        )
        rows = made[None] if made is not None and counts[me].any() else nothing
        return {
            then: row.clone() for then, row in zip(expected, self.peers.alltoallv(rows, counts), strict=True)
        }
