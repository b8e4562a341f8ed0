"""A vector too large for the cache is run a slice at a time, so that each slice is fetched from memory once.

Slice j holds the j-th part of every chunk. So each element takes the same path as in the Schedule itself,
and the results have the same bits.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

import numpy as np

from collviz.runtime.transports.owners import has_owners
from collviz.runtime.transports.plan import keeps_positions
from collviz.schedule.collectives import Span, block
from collviz.schedule.schedule import Ops, Schedule, Steps

# Up to this much over all ranks, a typical last-level cache holds the lot.
_CACHED_BYTES = 16 << 20
_SLICE_BYTES = 2 << 20
# Below this, a message's wait costs more than the cache saves.
_MESSAGE_BYTES = 512 << 10
_MOST_OPS = 50_000


def slices_for(schedule: Schedule, width: int) -> int:
    size, messages, ops = schedule.length * width, schedule.messages, schedule.ops
    if size * schedule.ranks <= _CACHED_BYTES or not len(messages.length):
        return 1
    if not keeps_positions(schedule) or has_owners(schedule, width):
        return 1
    typical = int(np.median(messages.length)) * width
    return max(1, min(size // _SLICE_BYTES, typical // _MESSAGE_BYTES, _MOST_OPS // len(ops.kind)))


def sliced(schedule: Schedule, slices: int) -> Schedule:
    """Every rank goes through all its steps for the first slice, then for the second, and so on."""
    if slices == 1:
        return schedule
    ops, steps, cuts = schedule.ops, schedule.steps, schedule.cuts

    def part(spans: tuple[Span, ...], index: int) -> tuple[Span, ...]:
        edges = [cuts[bisect_left(cuts, start) : bisect_left(cuts, stop) + 1] for start, stop in spans]
        chunks = [chunk for run in edges for chunk in pairwise(run)]
        parts = [(low, *block(high - low, slices, index)) for low, high in chunks]
        return tuple((low + start, low + stop) for low, start, stop in parts if start < stop)

    def repeated(rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each new row, the old row and the slice."""
        index, row = np.divmod(np.argsort(np.tile(rank, slices), kind="stable"), len(rank))
        return row, index

    (op_row, op_slice), (step_row, _) = repeated(ops.rank), repeated(steps.rank)
    ops_per_step = np.diff(steps.first_op)[step_row]
    return replace(
        schedule,
        ops=Ops(*(column[op_row] for column in ops))._replace(
            step=np.repeat(np.arange(len(step_row)), ops_per_step),
            piece=ops.piece[op_row] + op_slice * len(schedule.pieces),
        ),
        steps=Steps(
            steps.rank[step_row],
            steps.label[step_row],
            steps.bare[step_row],
            np.cumsum([0, *ops_per_step]),
            steps.first_of_rank * slices,
        ),
        pieces=tuple(part(spans, index) for index in range(slices) for spans in schedule.pieces),
    )
