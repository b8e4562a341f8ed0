"""Turns the checker's symbolic contents into the Looks and Holdings of a Storyboard."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from collviz.schedule.contents import Content, Segment, Term
from collviz.schedule.rounds import step_number
from collviz.schedule.schedule import Schedule
from collviz.views.storyboard.model import MAX_DETAILED_RANKS, Holding, Look, Stripes

SAMPLES = 4
UNSET_HOLDING = 0


class Numbers(NamedTuple):
    """`read(rank, start, stop)` gives a rank's input at those positions, and `fold` combines two."""

    read: Callable[[int, int, int], np.ndarray]
    fold: np.ufunc = np.add
    operator: str = "+"
    samples: int = SAMPLES  # how many can be read from the start of each chunk


def friendly_numbers(schedule: Schedule) -> Numbers:
    """Single digits to add in one's head; where nothing is added, numbers that say where they began."""

    def read(rank: int, start: int, stop: int) -> np.ndarray:
        position = np.arange(start, stop) % 1000
        if schedule.collective.reduces:
            return (position * 2 + rank * (position % 3 + 1)) % 9 + 1
        if schedule.collective.exchanges:
            return (10 if schedule.length <= 10 else 100) * (rank + 1) + position
        return position + 1

    return Numbers(read)


def _format(value: np.generic) -> str:
    number = value.item()
    text = str(int(number)) if abs(number) < 1e6 and number == int(number) else f"{number:.3g}"
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


class _Sample(NamedTuple):
    """The first `length` elements of `content` from `position` on."""

    content: Content
    position: int
    length: int

    @property
    def ingredients(self) -> list[_Sample]:
        """What arrived, then what it was added to."""
        content, position, length = self
        if content.incoming is None or content.before is None:
            return []
        arrived = _Sample(content.incoming, position + content.moved, length)
        return [arrived, _Sample(content.before, position, length)] if content.added else [arrived]


class Ledger:
    def __init__(self, schedule: Schedule, numbers: Numbers, *, mark_strays: bool) -> None:
        self._schedule, self._mark_strays = schedule, mark_strays
        # A barrier carries no numbers, and those shown would not be the rounded ones of lossy messages.
        plain = not (schedule.collective.is_barrier or schedule.lossy)
        self._numbers = numbers if plain and schedule.ranks <= MAX_DETAILED_RANKS else None
        self._samples = numbers.samples
        scratch = {
            edge for spans in schedule.pieces for span in spans for edge in span if edge > schedule.length
        }
        self.edges = [*schedule.cuts, *sorted(scratch)]
        self.holdings = [Holding(0, 0, -1, -1, -1, -1)]
        self._looks = {Look((), "", (), False): 0}
        self._known: dict[_Sample, int] = {}
        self._values: dict[int, np.ndarray] = {}
        self._stripes: dict[tuple[int, bool], tuple[Stripes, ...]] = {}
        self._goals = self._goals_by_cell()

    @property
    def looks(self) -> list[Look]:
        return list(self._looks)

    @property
    def wanted(self) -> list[int]:
        return [len(goals) for goals in self._goals]

    def cell_at(self, position: int) -> int:
        return bisect_right(self.edges, position) - 1

    def cells_in(self, start: int, stop: int) -> range:
        return range(self.cell_at(start), bisect_left(self.edges, stop))

    def of_cell(self, rank: int, cell: int, segments: list[Segment]) -> int:
        """The holding that stands for a cell. Of mixed contents it shows one that is not yet right."""
        goal = self._goals[rank].get(cell)
        unfinished = (s for s in segments if len(segments) > 1 and s.content.terms != goal)
        return self.of_segment(next(unfinished, segments[0]))

    def of_segment(self, segment: Segment) -> int:
        wanted = _Sample(segment.content, segment.start, min(segment.stop - segment.start, self._samples))
        pending = [wanted]  # a loop, since a history can be deeper than Python's stack
        while pending:
            sample = pending[-1]
            if missing := [part for part in sample.ingredients if part not in self._known]:
                pending += missing
            elif pending.pop() not in self._known:
                self._known[sample] = self._enter(sample)
        return self._known[wanted]

    def of_sum(self, holdings: list[int]) -> int:
        """A holding for what a switch makes of these. No rank ever holds it."""
        looks, index = self.looks, len(self.holdings)
        parts = [looks[self.holdings[holding].look] for holding in holdings]
        stripes, numbers = tuple(sorted(run for part in parts for run in part.stripes)), tuple[str, ...]()
        values = [self._values[holding] for holding in holdings if holding in self._values]
        if self._numbers and len(values) == len(holdings) and len(set(map(len, values))) == 1:
            with np.errstate(all="ignore"):
                numbers = tuple(map(_format, self._numbers.fold.reduce(values)))
        look = self._looks.setdefault(Look(stripes, "", numbers, False), len(self._looks))
        self.holdings.append(Holding(look, 0, -1, -1, -1, -1))
        return index

    def _goals_by_cell(self) -> list[dict[int, dict[Term, int]]]:
        shared: dict[tuple[range, int], dict[Term, int]] = {}
        goals: list[dict[int, dict[Term, int]]] = [{} for _ in range(self._schedule.ranks)]
        for rank, cells in enumerate(goals):
            for start, stop, sources, shift in self._schedule.goals(rank):
                if (sources, shift) not in shared:
                    shared[sources, shift] = {(source, shift): 1 for source in sources}
                cells.update(dict.fromkeys(self.cells_in(start, stop), shared[sources, shift]))
        return goals

    def _enter(self, sample: _Sample) -> int:
        schedule, (content, position, _) = self._schedule, sample
        if not content.terms:
            return UNSET_HOLDING
        index, cell, written = len(self.holdings), self.cell_at(position), content.op >= 0
        rank = int(schedule.ops.rank[content.op]) if written else next(iter(content.terms))[0]
        arrived, kept = [*(self._known[part] for part in sample.ingredients), -1, -1][:2]
        look = Look(
            self._stripes_of(content.terms, position),
            self._label(content.terms, position),
            self._sample_numbers(sample, index, rank, kept, arrived),
            content.terms == self._goals[rank].get(cell),
        )
        step = step_number(schedule, content.op) if written else 0
        number = self._looks.setdefault(look, len(self._looks))
        self.holdings.append(Holding(number, step, rank, cell, kept, arrived))
        return index

    def _stripes_of(self, terms: dict[Term, int], position: int) -> tuple[Stripes, ...]:
        # Correct algorithms may park data anywhere, so only wrong ones have it marked as astray.
        strict = self._mark_strays and position < self._schedule.length
        strict = strict and not self._schedule.collective.exchanges
        if (id(terms), strict) not in self._stripes:
            flaws: dict[int, str] = {}
            for (rank, shift), times in terms.items():
                repeats = "" if times == 1 else f"×{times}" if times < 100 else "×99+"
                flaws[rank] = "≠" if (strict and shift) or rank in flaws else repeats
            runs: list[list[int]] = []
            for rank in sorted(flaws):
                if runs and runs[-1][1] == rank and flaws[rank - 1] == flaws[rank]:
                    runs[-1][1] += 1
                else:
                    runs.append([rank, rank + 1])
            self._stripes[id(terms), strict] = tuple(Stripes(a, b, flaws[a]) for a, b in runs)
        return self._stripes[id(terms), strict]

    def _label(self, terms: dict[Term, int], position: int) -> str:
        schedule = self._schedule
        if schedule.collective.reduces or schedule.collective.is_barrier or len(terms) > 1:
            return ""
        rank, shift = next(iter(terms))
        if schedule.collective.exchanges and schedule.ranks <= MAX_DETAILED_RANKS:
            return f"{rank}→{schedule.collective.block_of(rank, position + shift, schedule.ranks, schedule.length)}"
        return str(rank)

    def _sample_numbers(self, sample: _Sample, index: int, rank: int, *sources: int) -> tuple[str, ...]:
        if self._numbers is None:
            return ()
        _, position, length = sample
        values = [self._values[source] for source in sources if source in self._values]
        if len(values) == 2:
            with np.errstate(all="ignore"):
                values = [self._numbers.fold(*values)]
        self._values[index] = values[0] if values else self._numbers.read(rank, position, position + length)
        more = position + length < self.edges[self.cell_at(position) + 1]
        return (*map(_format, self._values[index]), *["…"] * more)
