"""Schedules in which each rank owns one chunk: it adds up the others' parts of it, and then hands the sum back.

Nobody else writes that chunk meanwhile. So on shared memory the owner can both read and write its peers' parts, a
block at a time while they are in its cache. Each vector then crosses the memory bus once, and ranks wait only twice.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from collviz.runtime.transports.arithmetic import Action
from collviz.runtime.transports.interface import Task
from collviz.runtime.transports.plan import Space, keeps_positions
from collviz.schedule.schedule import Schedule

_LEAST_BYTES = 1 << 20
# Two blocks fit in a core's own cache.
_BLOCK_BYTES = 128 << 10


def has_owners(schedule: Schedule, width: int) -> bool:
    """Whether it has this form, as allreduce/two_shot does, and a vector long enough to gain by it."""
    ops, messages, first_step = schedule.ops, schedule.messages, schedule.steps.first_of_rank
    if (
        schedule.length * width < _LEAST_BYTES
        or (np.diff(first_step) != 2).any()
        or not keeps_positions(schedule)
    ):
        return False
    adds, second = ops.reduce[messages.recv], ops.step > first_step[ops.rank]
    if schedule.uses_switch or (second[messages.send] == adds).any() or (second[messages.recv] == adds).any():
        return False
    owners = np.where(adds, messages.dst, messages.src)
    owned = set(zip(owners.tolist(), ops.piece[messages.send].tolist(), strict=True))
    spans = sorted(span for _, piece in owned for span in schedule.pieces[piece])
    one_each = sorted(owner for owner, _ in owned) == list(range(schedule.ranks))
    return one_each and all(stop <= start for (_, stop), (start, _) in pairwise(spans))


def owners_work(task: Task, rank: int, spaces: dict[int, Space]) -> list[Action]:
    """The same additions in the same order as the Schedule's, so the results have the same bits."""
    schedule, arithmetic, own, _ = task
    ops, messages = schedule.ops, schedule.messages
    adds = ops.reduce[messages.recv]
    receives = np.sort(messages.recv[adds & (messages.dst == rank)])
    sends = messages.send[~adds & (messages.src == rank)]
    block, actions = _BLOCK_BYTES // own.width, []
    for start, stop in schedule.spans([*receives, *sends][0]):
        for span in pairwise([*range(start, stop, block), stop]):
            mine = own.at(*span)
            actions += [
                arithmetic.move(mine, spaces[peer].at(*span), True) for peer in ops.peer[receives].tolist()
            ]
            actions += [arithmetic.move(spaces[peer].at(*span), mine) for peer in ops.peer[sends].tolist()]
    return actions
