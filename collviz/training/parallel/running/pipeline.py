"""Pipelines (Narayanan et al. 2021). Each rank holds some layers, and micro-batches pass from one to the next.

GPipe, 1F1B and the interleaved pipeline differ only in the order of each rank's passes, which is in ../pipelines.py.
Here the ranks move in ticks: each runs its next pass if the input for it has come, and then all hand over what they
made, in one uneven all-to-all.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from collviz.basics.errors import InputError
from collviz.training.parallel.layout import Layout
from collviz.training.parallel.pipelines import Pass, passes
from collviz.training.parallel.running.model import Model, forward
from collviz.training.parallel.running.trainer import Trainer


def successor(done: Pass, chunks: int) -> Pass:
    """The pass that takes this one's result. After a micro-batch's last, that is in chunk -1."""
    if done.direction == "backward":
        return done._replace(chunk=done.chunk - 1)
    return (
        done._replace(chunk=done.chunk + 1)
        if done.chunk + 1 < chunks
        else done._replace(direction="backward")
    )


def ticks(orders: Sequence[Sequence[Pass]], chunks: int) -> Iterator[dict[int, Pass]]:
    """For each tick, the pass that each busy rank runs. The ranks left out are the bubble."""
    queues = [deque(order) for order in orders]
    ready = {one for one in orders[0] if one.direction == "forward" and one.chunk == 0}
    while any(queues):
        tick = {rank: queue.popleft() for rank, queue in enumerate(queues) if queue and queue[0] in ready}
        if not tick:
            raise InputError("This order of passes deadlocks: every rank is waiting for another.")
        ready |= {successor(done, chunks) for done in tick.values()}
        yield tick


class Pipeline(Trainer):
    """The layers are cut into chunks, and rank r holds chunks r, r + ranks, and so on."""

    @property
    def chunks(self) -> int:
        return self.task.ranks * self.task.virtual_stages

    def cut(self, model: Model) -> Model:
        """The embedding goes with the first chunk, and the head with the last."""
        each = self.task.layers // self.chunks
        chunk_of = [0, *(layer // each for layer in range(self.task.layers)), self.chunks - 1]
        mine = [i for i, chunk in enumerate(chunk_of) if chunk % self.peers.size == self.peers.rank]
        self.chunk_of = [chunk_of[i] for i in mine]
        return [model[i] for i in mine]

    def find_gradients(self, tokens: Tensor, targets: Tensor) -> float:
        task, diary, self.loss = self.task, self.peers.diary, 0.0
        schedule = "gpipe" if task.scheme == "gpipe" else "1f1b"
        layout = Layout(pipeline=task.ranks, virtual_stages=task.virtual_stages, schedule=schedule)
        orders = [passes(layout, rank, task.micro_batches) for rank in range(task.ranks)]
        self.targets = targets.chunk(task.micro_batches, 1)
        self.inbox = {
            Pass("forward", i, 0): part for i, part in enumerate(tokens.chunk(task.micro_batches, 1))
        }
        # From a forward pass until its backward. This is the memory that 1F1B saves.
        self.kept: dict[tuple[int, int], tuple[Tensor, Tensor]] = {}
        for tick in ticks(orders, self.chunks):
            made = None
            if mine := tick.get(self.peers.rank):
                going = mine.direction == "forward"
                diary.begin(
                    "forward" if going else "backward", "", mine.micro_batch, mine.chunk // task.ranks
                )
                made = self.forward_pass(mine) if going else self.backward_pass(mine)
                diary.begin("copy", "handing over")
            self.inbox |= self.hand_over(tick, made)
        return self.loss

    def forward_pass(self, one: Pass) -> Tensor:
        units = [unit for unit, chunk in zip(self.own, self.chunk_of, strict=True) if chunk == one.chunk]
        entering = self.inbox.pop(one).requires_grad_(one.chunk > 0)
        leaving = forward(units, entering, self.targets[one.micro_batch])
        self.kept[one.micro_batch, one.chunk] = entering, leaving
        if one.chunk == self.chunks - 1:
            self.loss += leaving.item() / self.task.micro_batches
            self.inbox[successor(one, self.chunks)] = torch.full_like(leaving, 1 / self.task.micro_batches)
        return leaving.detach()

    def backward_pass(self, one: Pass) -> Tensor | None:
        entering, leaving = self.kept.pop((one.micro_batch, one.chunk))
        leaving.backward(self.inbox.pop(one))
        return entering.grad

    def hand_over(self, tick: dict[int, Pass], made: Tensor | None) -> dict[Pass, Tensor]:
        """Send what this rank made to the next chunk's rank, and return what arrives, by the pass that needs it."""
        task, me = self.task, self.peers.rank
        counts, expected = torch.zeros(task.ranks, task.ranks, dtype=torch.int64), []
        for rank, done in tick.items():
            then = successor(done, self.chunks)
            if then.chunk not in (-1, done.chunk):
                counts[rank, then.chunk % task.ranks] = 1
                expected += [then] * (then.chunk % task.ranks == me)
        if not counts.any():
            return {}
        nothing = torch.empty(
            0, task.sequence, task.batch // task.micro_batches, task.width, dtype=torch.float64
        )
        rows = made[None] if made is not None and counts[me].any() else nothing
        return {
            then: row.clone() for then, row in zip(expected, self.peers.alltoallv(rows, counts), strict=True)
        }
