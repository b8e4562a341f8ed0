"""A Schedule as torch.distributed point-to-point calls: gloo on the host, NCCL between GPUs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from collviz.runtime.transports.arithmetic import Action
from collviz.runtime.transports.interface import Task
from collviz.runtime.transports.plan import Move, Space, Spans, StepPlan, cut_at, overlap
from collviz.schedule.schedule import Schedule


class _Step(StepPlan):
    """Pack what is scattered, post every message, wait for all, then apply the writes in the order written."""

    def __init__(self, schedule: Schedule, step: int) -> None:
        super().__init__(schedule, step)
        self.packing: list[Move] = []
        self.applying: list[Move] = []
        self.posts: list[tuple[Callable[..., Any], Spans, int]] = []
        for op in self.sends:
            spans = self._spans(op)
            if len(spans) > 1:
                self.packing.append(Move(self.rank, spans, spans := self.spare(op)))
            # Both ends know that an empty message is empty, so neither posts it.
            if spans:
                self.posts.append((dist.isend, spans, self.peer(op)))
        for op in self.writes:
            if op in self.copies:
                self.applying += self.copy(op)
            elif spans := self._spans(op):
                if len(spans) > 1 or schedule.ops.reduce[op] or overlap(spans, self._used_besides(op)):
                    spans = self.spare(op)
                    self.applying.append(self.write(op, self.rank, spans))
                self.posts.append((dist.irecv, spans, self.peer(op)))

    def _spans(self, op: int) -> Spans:
        return list(cut_at(self.schedule.length, self.schedule.spans(op)))

    def _used_besides(self, op: int) -> Spans:
        schedule = self.schedule
        pieces = [schedule.spans(other) for other in (*self.sends, *self.writes) if other != op]
        pieces += [schedule.pieces[schedule.ops.source[copy]] for copy in self.copies]
        return [span for piece in pieces for span in piece]


class MessageRoute:
    def __init__(
        self, group: Any, settle: Callable[[], None], schedule: Schedule, due: Sequence[float] | None
    ) -> None:
        self._group, self._settle = group, settle
        self._steps = [_Step(schedule, step) for step in schedule.steps_of(dist.get_rank())]
        self.work = max((step.extent for step in self._steps), default=schedule.length) - schedule.length

    def bind(self, task: Task, space_of: Callable[[int], Space]) -> Callable[[], None]:
        spaces = {dist.get_rank(): task.space}
        actions: list[Action] = []
        for step in self._steps:
            actions += task.rounding(step) + task.actions(step.packing, spaces)
            actions += self._exchanging(step, task.space)
            actions += task.actions(step.applying, spaces)
            if task.tick:
                actions += [(self._settle, ()), (task.tick, ())]
        return partial(_execute, actions)

    def _exchanging(self, step: _Step, space: Space) -> list[Action]:
        before: list[Action] = []
        after: list[Action] = []
        posts = []
        for verb, spans, peer in step.posts:
            tensor = posted = _tensor(space.at(*spans[0]))
            # gloo sends and receives only the host's memory.
            if tensor.is_cuda and dist.get_backend(self._group) == "gloo":
                with torch.inference_mode(False):
                    posted = torch.empty_like(tensor, device="cpu")
                if verb is dist.isend:
                    before.append((posted.copy_, (tensor,)))
                else:
                    after.append((tensor.copy_, (posted,)))
            posts.append(dist.P2POp(verb, posted, peer, self._group))
        return [*before, (exchange, (posts,)), *after] if posts else []


def _tensor(raw: Any) -> torch.Tensor:
    return torch.from_numpy(raw) if isinstance(raw, np.ndarray) else raw


def exchange(posts: list[Any]) -> None:
    for request in dist.batch_isend_irecv(posts):
        request.wait()


def _execute(actions: list[Action]) -> None:
    for function, arguments in actions:
        function(*arguments)
