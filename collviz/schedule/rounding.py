"""What a Schedule does to the last bits: how often lossy messages round a value, and whether ranks agree."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass

import numpy as np

from collviz.basics.wording import count, join
from collviz.schedule.contents import Content, Execution, Segment
from collviz.schedule.schedule import Schedule
from collviz.schedule.wires import WIRES, Wire


@dataclass(frozen=True)
class Rounding:
    """On `ranks` ranks, messages in the formats `wires` round a contribution at most `times` times."""

    ranks: int
    wires: tuple[str, ...]
    times: int
    # Whether the ranks that end with an element all added and rounded it alike. None if each has its own.
    same_bits: bool | None

    def __str__(self) -> str:
        often = {1: "once", 2: "twice"}.get(self.times, f"{self.times} times")
        text = (
            f"Messages travel as {join(self.wires)}. With {count(self.ranks, 'rank')}, a contribution is "
            f"rounded at most {often} on its way"
        )
        if self.same_bits is None:
            return f"{text}."
        return f"{text}, and the ranks {'end' if self.same_bits else 'may not end'} with the same bits."


def rounding_of(schedule: Schedule) -> Rounding:
    """For a Schedule that runs to its end."""
    execution = _RoundedExecution(schedule)
    memories = execution.run().memories
    ends = [memory.read(*schedule.output_span(rank)) for rank, memory in enumerate(memories)]
    same_bits = None
    if schedule.collective.wanted == "all" and not schedule.collective.exchanges:
        same_bits = schedule.collective.is_barrier or all(
            theirs.content.order == content.order
            for start, stop, content in ends[0]
            for memory in memories[1:]
            for theirs in memory.read(start, stop)
        )
    wires = tuple(WIRES[number].name for number in np.unique(schedule.ops.wire).tolist() if number)
    times = max((execution.times.get(segment.content.order, 0) for end in ends for segment in end), default=0)
    return Rounding(schedule.ranks, wires, times, same_bits)


class _RoundedExecution(Execution):
    """A rounded content gets an `order` of its own, so that equal orders still mean equal bits."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        # For each order, the most roundings that any of its contributions has been through.
        self.times: dict[int, int] = {}
        self._wire = schedule.ops.wire.tolist()
        self._on_grid: set[tuple[object, ...]] = set()

    def _post(self, step: int) -> None:
        memory = self.memories[self._rank[step]]
        for op in range(self._first_op[step], self._first_op[step + 1]):
            if wire := WIRES.get(self._wire[op]):
                segments = [segment for span in self.schedule.spans(op) for segment in memory.read(*span)]
                # Elements that share a scale are rounded together, so the whole message decides their bits.
                for together in [segments] if wire.block else [[segment] for segment in segments]:
                    for segment in self._rounded(wire, together):
                        memory.write(*segment)
        super()._post(step)

    def _rounded(self, wire: Wire, segments: list[Segment]) -> list[Segment]:
        """What changes. Rounding again in the same way changes nothing."""
        if (key := _identity(wire, segments)) in self._on_grid:
            return []
        rounded = []
        for start, stop, before in segments:
            content = copy(before)
            content.order = self._order_of((before.order, key))
            self.times[content.order] = self.times.get(before.order, 0) + 1
            rounded.append(Segment(start, stop, content))
        self._on_grid.add(_identity(wire, rounded))
        return rounded

    def _sum(self, before: Content, terms: dict[tuple[int, int], int], order: int) -> Content:
        total = super()._sum(before, terms, order)
        self.times[total.order] = max(self.times.get(before.order, 0), self.times.get(order, 0))
        return total

    def _order_of(self, key: tuple[object, ...]) -> int:
        return self._orders.setdefault(key, self.schedule.ranks + len(self._orders))


def _identity(wire: Wire, segments: list[Segment]) -> tuple[object, ...]:
    """Equal for values that `wire` rounds alike, wherever they lie."""
    if not wire.block:
        return wire.name, segments[0].content.order
    runs: list[tuple[int, int, int]] = []
    for start, stop, content in segments:
        shift = min(content.terms, default=(0, 0))[1]
        if runs and runs[-1][1:] == (start + shift, content.order):
            start = runs.pop()[0] - shift
        runs.append((start + shift, stop + shift, content.order))
    return wire.name, *runs
