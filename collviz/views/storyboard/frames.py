"""The inside of a card: where its cells go, and how much detail they have room for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from collviz.hardware.topology import Topology
from collviz.views.storyboard.model import MAX_DETAILED_RANKS, Frame, Move, Wait
from collviz.views.storyboard.shapes import Rect, text_width

_THINNEST_STRIPE = 1.4
_SMALLEST_DIGITS = 8
_BOLD_DIGIT_WIDTH = 0.69


@dataclass
class Cast:
    """What an arrangement has to make room for."""

    ranks: int
    chunks: int
    cells: int
    moves: list[list[Move]]  # by step, from step 1, without copies
    waits: list[Wait]
    longest_number: int  # in characters; 0 if there are no numbers
    ranks_per_node: int
    step_names: list[str]
    topology: Topology | None = None

    @cached_property
    def pairs(self) -> set[tuple[int, int]]:
        sent = {(move.src, move.dst) for moves in self.moves for move in moves}
        return sent | {(wait.rank, wait.peer) for wait in self.waits}

    @property
    def aspect(self) -> float:
        """The width of a card over its height that suits this many cells."""
        if self.cells == 1 or self.ranks > MAX_DETAILED_RANKS:
            return 1.2
        # From five ranks to eight, a ring runs out of height long before it runs out of width.
        return min(1.25 + 0.08 * self.cells, 2.2 if 4 < self.ranks <= 8 else 1.5 if self.ranks <= 4 else 1.65)


def frame(
    cast: Cast, width: float, height: float, *, titled: bool = True, shown: Sequence[int] | None = None
) -> Frame:
    shown = range(cast.cells) if shown is None else shown
    pad = min(max(min(width, height) * 0.065, 1), 9) if height >= 10 else 0
    header = (
        min(max(height * 0.2, 17 if height >= 44 else 13), 28)
        if titled and height >= 25 and width >= 20
        else 0
    )
    top = header or pad
    inner = (pad, top, width - 2 * pad, height - top - pad)
    detailed = cast.ranks <= MAX_DETAILED_RANKS
    # A card of the compact view is a small tile, in which the cells wrap like text.
    lines = 1 if detailed or not titled else max(round(math.sqrt(len(shown) * inner[3] / inner[2])), 1)
    named = cast.cells > 1 and inner[2] / len(shown) >= (13 if len(shown) <= 10 else 18) and inner[3] >= 46
    foot = 0 if not detailed else min(max(inner[3] * 0.17, 14), 20) if named or inner[3] >= 70 else 4
    rects = _cells(inner, shown, cast.chunks, lines, foot)
    _, _, cell_width, cell_height = next(iter(rects.values()), (0, 0, 1, 1))
    # Stripes side by side can be mistaken for chunks, so they are stacked wherever there is height.
    across = cell_width > 1.25 * cell_height and cell_height / cast.ranks < 4.5
    too_thin = (cell_width if across else cell_height) / cast.ranks < _THINNEST_STRIPE
    digits = min(cell_width * 0.9 / (max(cast.longest_number, 1) * _BOLD_DIGIT_WIDTH), cell_height - 5, 22)
    return Frame(
        width,
        height,
        [rects.get(cell) for cell in range(cast.cells)],
        "shaded" if too_thin or not detailed else "across" if across else "stacked",
        header,
        "rank " if text_width(f"rank {cast.ranks - 1}", header * 0.62 + 2) + 2 * header <= width + 12 else "",
        foot,
        digits if cast.longest_number and digits >= _SMALLEST_DIGITS else 0,
    )


def _cells(inner: Rect, shown: Sequence[int], chunks: int, lines: int, foot: float) -> dict[int, Rect]:
    left, top, width, height = inner
    columns = max(-(-len(shown) // lines), 1)
    lines = max(-(-len(shown) // columns), 1)
    parting = min(width * 0.04, 8) if lines == 1 and shown and shown[-1] >= chunks else 0
    pitch = (width - parting) / columns
    gap = min(pitch * 0.13, 6) if pitch >= 4 and height >= 10 else 0
    pitch += gap / columns
    tall = height / lines - foot - (gap if lines > 1 else 0)
    return {
        cell: (
            left + place % columns * pitch + parting * (cell >= chunks),
            top + place // columns * height / lines,
            pitch - gap,
            tall,
        )
        for place, cell in enumerate(shown)
    }
