"""An algorithm on a few ranks, drawn large: a card for each rank, with its numbers, and chunks that travel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import format_size
from collviz.simulator.simulation import Simulation
from collviz.views.film import seating
from collviz.views.film.boards import bytes_sent, status
from collviz.views.film.chunks import beads, card_shapes, chunk_shapes
from collviz.views.film.motion import SMALLEST_TEXT, STAGE, around, between, eased, faded
from collviz.views.film.shots import Drawing
from collviz.views.stills.picture import arrow
from collviz.views.storyboard.assembly import assemble
from collviz.views.storyboard.ledger import Numbers
from collviz.views.storyboard.model import Part
from collviz.views.storyboard.shapes import Box, Label, Line, Rect, Shape

_MOST_RANKS = {"circle": 6, "rows": 8, "nodes": 8}
_MOST_CHUNKS, _MOST_NUMBERS = 8, 4
# Within a step, the chunks are under way between these shares of its time.
_LEAVING, _LANDING = 0.08, 0.8
_UNFOLLOWED = 0.16
# Any deeper, and a chunk would dip behind the caption.
_DEEPEST_BEND = 74


class Vectors:
    """A simulated algorithm. `numbers` has a row for each rank, and stands for its whole vector.

    `meter` is the full scale of a meter of what each rank has sent: in the layout "nodes", out of its node.
    """

    def __init__(
        self,
        run: Simulation,
        layout: str = "circle",
        *,
        numbers: Sequence[Sequence[float]] | None = None,
        meter: float = 0,
    ) -> None:
        schedule, ranks = run.schedule, run.schedule.ranks
        self._cuts = [cut / schedule.length for cut in schedule.cuts]
        self._columns = len(numbers[0]) if numbers else 0
        _refuse(run, layout, numbers)

        def read(rank: int, start: int, stop: int) -> np.ndarray:
            first = round(start / schedule.length * self._columns)
            return np.take(numbers[rank] if numbers else [0], range(first, first + stop - start), mode="wrap")

        self._story = story = assemble(
            schedule, timeline=run, numbers=Numbers(read), itemsize=run.itemsize, stage=STAGE[2:]
        )
        # A step that only copies is shown with the one before it.
        sending = [k for k, step in enumerate(story.steps) if any(m.src != m.dst for m in step.moves)]
        ends = [0, *(k - 1 for k in sending[1:]), story.last]
        self.last = len(sending)
        self._moves = [[m for m in story.steps[k].moves if m.src != m.dst] for k in [0, *sending]]
        self._held = [story.holdings_at(k) for k in ends]
        sent = bytes_sent(run, story, between_nodes=layout == "nodes")[ends]
        self._sent, self._meter = sent * self._columns / run.size if numbers else sent, meter
        self._cards = seating.circle(ranks) if layout == "circle" else seating.two_rows(ranks)
        self._scenery = seating.node_frames() if layout == "nodes" else []
        if not run.correct:
            self._scenery.append(Label(STAGE[0] + STAGE[2], 59, "✗ wrong", 22, "bad", "right", True))
        pairs = sorted({(move.src, move.dst) for moves in self._moves for move in moves})
        ring = layout == "circle" and all((dst, src) not in pairs for src, dst in pairs)
        self._links = {pair: seating.link(self._cards, *pair, ring=ring) for pair in pairs}

    @property
    def busiest(self) -> float:
        """The most that any rank's meter shows: a count of `numbers`, or without them bytes."""
        return float(self._sent[-1].max())

    def around(self, *ranks: int) -> Rect:
        """Where these ranks are, for the camera."""
        return around([Box(*self._cards[rank]) for rank in ranks])

    def at(self, step: int, *, only: int | None = None, links: bool = True) -> list[Shape]:
        """The ranks after a step, and at 0 before the first. With `only`, the other chunks are dim."""
        if not 0 <= step <= self.last:
            raise InputError(f"The pictures run from 0 to {self.last}, so there is none at {step}.")
        return self._picture(step, 1, only, links=links)

    def steps(self, first: int, last: int | None = None, *, only: int | None = None) -> Drawing:
        """Plays the steps from `first` to `last`. With `only`, that chunk alone travels."""
        timing = self._timing(first, last)

        def draw(share: float) -> list[Shape]:
            step, progress = timing(share)
            return [*self._picture(step, progress, only), status(f"step {step} of {self.last}")]

        return draw

    def following(self, chunk: int, first: int, last: int | None = None) -> Callable[[float], Rect]:
        """A focus that keeps up with a chunk through `steps(first, last)`."""
        timing = self._timing(first, last)

        def hop(step: int) -> Rect:
            moves = [m for m in self._moves[step] if any(part.source == chunk for part in m.parts)]
            ranks = [rank for move in moves for rank in (move.src, move.dst)]
            return self.around(*ranks or range(len(self._cards)))

        def focus(share: float) -> Rect:
            step, progress = timing(share)
            pairs = zip(hop(max(step - 1, first)), hop(step), strict=True)
            x, y, width, height = (between(a, b, eased(progress, 0, 0.6)) for a, b in pairs)
            return x, y, width, height

        return focus

    def _timing(self, first: int, last: int | None) -> Callable[[float], tuple[int, float]]:
        count = (last or first) - first + 1
        if not 1 <= first < first + count <= self.last + 1:
            raise InputError(f"The steps run from 1 to {self.last}, so not from {first} to {last or first}.")

        def timing(share: float) -> tuple[int, float]:
            whole = max(math.ceil(share * count) - 1, 0)
            return first + whole, share * count - whole

        return timing

    def _picture(self, step: int, progress: float, only: int | None, *, links: bool = True) -> list[Shape]:
        if only not in (None, *range(len(self._cuts) - 1)):
            raise InputError(f"The chunks run from 0 to {len(self._cuts) - 2}, so there is no chunk {only}.")
        shapes = self._scenery + [Line(way, "wire", 2.5) for _, way in self._links.values() if links]
        packets: list[Shape] = []
        travelled = eased(progress, _LEAVING, _LANDING)
        shown = [
            (m, parts)
            for m in self._moves[step]
            if (parts := [p for p in m.parts if only in (None, p.source)])
        ]
        for move, parts in shown:
            way = self._links[move.src, move.dst][1]
            shapes += faded(arrow(way, "arrow", 4), eased(progress, 0, 0.15) - eased(progress, 0.9, 1))
            if not _LEAVING < progress < _LANDING:
                continue
            if len(shown) > len(self._cards):  # so many chunks would bury one another
                packets += beads(
                    way, travelled, move.src, max(self._columns * len(parts) // (len(self._cuts) - 1), 1)
                )
            else:
                packets += [
                    shape for part in parts for shape in self._packet(move.src, move.dst, part, travelled)
                ]
        before = max(step - 1, 0)
        for rank, card in enumerate(self._cards):
            shapes += card_shapes(card, rank)
            if self._meter:
                shapes += self._gauge(card, self._sent[before, rank], self._sent[step, rank], travelled)
            for chunk in range(len(self._cuts) - 1):
                old, new = self._held[before][rank][chunk], self._held[step][rank][chunk]
                if only not in (None, chunk):
                    shapes += faded(
                        self._cell(self._slot(rank, chunk), self._held[0][rank][chunk]), _UNFOLLOWED
                    )
                    continue
                shapes += self._cell(self._slot(rank, chunk), new if progress >= _LANDING else old)
                if old != new and _LANDING <= progress < 1:
                    flash = Box(*self._slot(rank, chunk), "", "ink", 4, 5)
                    shapes += faded([flash], 1 - eased(progress, _LANDING, 1))
        return shapes + packets

    def _slot(self, rank: int, chunk: int) -> Rect:
        x, y, width, _ = self._cards[rank]
        left, right = (x + 8 + (width - 16) * cut for cut in self._cuts[chunk : chunk + 2])
        return left + 2, y + 36, right - left - 4, 52

    def _packet(self, src: int, dst: int, part: Part, share: float) -> list[Shape]:
        """Scratch is not drawn, so a chunk that uses it keeps its column."""
        source, target = (
            next((cell for cell in cells if cell < len(self._cuts) - 1), 0)
            for cells in [(part.source, part.target), (part.target, part.source)]
        )
        start, end = self._slot(src, source), self._slot(dst, target)
        across, down = self._links[src, dst][0]
        x, y = seating.along(start[:2], (across, min(down, _DEEPEST_BEND)), end[:2], share)
        rect = (x, y, start[2], start[3])
        return [Box(x - 2, y - 2, rect[2] + 4, rect[3] + 4, "ink", radius=6), *self._cell(rect, part.holding)]

    def _cell(self, rect: Rect, holding: int) -> list[Shape]:
        count = round(self._columns * (rect[2] + 4) / (self._cards[0][2] - 16))
        return chunk_shapes(rect, self._story.look(holding), len(self._cards), count)

    def _gauge(self, card: Rect, old: float, new: float, share: float) -> list[Shape]:
        x, y, width, height = card
        counted = new if share >= 1 else old
        text = f"sent {counted:g}" if self._columns else format_size(counted)
        filled = (width - 20) * between(old, new, share) / self._meter
        return [
            Label(x + width - 10, y + 19, text, SMALLEST_TEXT, "bad" if counted else "faint", "right", True),
            Box(x + 10, y + height - 11, filled, 6, "bad"),
        ]


def _refuse(run: Simulation, layout: str, numbers: Sequence[Sequence[float]] | None) -> None:
    schedule, ranks = run.schedule, run.schedule.ranks
    if layout not in _MOST_RANKS:
        raise unknown_name("layout", layout, _MOST_RANKS)
    if not 2 <= ranks <= _MOST_RANKS[layout] or len(schedule.cuts) - 1 > _MOST_CHUNKS:
        raise InputError(
            f"Vectors draws 2 to {_MOST_RANKS[layout]} ranks in the layout {layout}, with up to {_MOST_CHUNKS} "
            f"chunks, and this run has {ranks} and {len(schedule.cuts) - 1}. Board draws more, but smaller."
        )
    if layout == "nodes" and ranks != 2 * run.cluster.ranks_per_node:
        raise InputError("The layout nodes is for a run on two full nodes.")
    if numbers is None:
        return
    columns = {len(row) for row in numbers}
    if len(numbers) != ranks or len(columns) > 1 or not 1 <= max(columns) <= _MOST_NUMBERS:
        raise InputError(f"`numbers` needs {ranks} rows of the same length, from 1 to {_MOST_NUMBERS}.")
    if any((stop - start) * max(columns) % schedule.length for start, stop in pairwise(schedule.cuts)):
        raise InputError(
            f"{max(columns)} numbers do not divide among this run's {len(schedule.cuts) - 1} chunks."
        )
