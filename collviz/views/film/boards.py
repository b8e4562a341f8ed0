"""Storyboards on a film's stage: one algorithm step by step, or several in a race."""

from __future__ import annotations

import math

import numpy as np

from collviz.basics.units import format_size, format_time
from collviz.simulator.simulation import Simulation
from collviz.views.film.charts import TIE
from collviz.views.film.motion import MARGIN, STAGE
from collviz.views.film.shots import Drawing
from collviz.views.stills.pages import WIDTH
from collviz.views.stills.picture import lanes_picture, picture, step_at
from collviz.views.storyboard.assembly import assemble
from collviz.views.storyboard.lanes import race_lanes
from collviz.views.storyboard.model import LANDING, Storyboard
from collviz.views.storyboard.shapes import Box, Label, Shape, moved, rank_colour

_METER_WIDTH = 200
# When several steps play in a row, each rests on its result for the last part of its time.
_MOVING_SHARE = 0.78
_LANES_ZOOM = 1.3


def status(text: str) -> Label:
    return Label(WIDTH - MARGIN, 28, text, 22, "accent", "right", True)


def _storyboard(run: Simulation, layout: str, width: float, height: float) -> Storyboard:
    return assemble(run.schedule, timeline=run, itemsize=run.itemsize, layout=layout, stage=(width, height))


def bytes_sent(run: Simulation, story: Storyboard, *, between_nodes: bool) -> np.ndarray:
    """By the end of each step, from each rank."""
    sizes = np.diff(run.schedule.cuts) * run.itemsize
    node = run.cluster.ranks_per_node if between_nodes else 1
    sent = np.zeros((story.last + 1, story.ranks))
    for number, step in enumerate(story.steps):
        for move in step.moves:
            if move.src // node != move.dst // node:
                sent[number, move.src] += sum(sizes[part.source] for part in move.parts)
    return sent.cumsum(axis=0)


class Board:
    """A simulated algorithm, with a meter of the bytes that each rank has sent if `meter` is its full scale.

    With `between_nodes`, the meter counts only what leaves a rank's node.
    """

    def __init__(
        self, run: Simulation, layout: str, *, meter: float = 0, between_nodes: bool = False
    ) -> None:
        self.story = _storyboard(run, layout, STAGE[2] - (_METER_WIDTH + 20) * bool(meter), STAGE[3])
        self.last = self.story.last
        self._scale, self._title = meter, "Sent to other nodes" if between_nodes else "Sent so far"
        self.sent = bytes_sent(run, self.story, between_nodes=between_nodes)

    @property
    def busiest(self) -> float:
        """The most that the meter shows for any rank."""
        return self.sent[-1].max()

    def at(self, moment: float) -> list[Shape]:
        step = self.story.steps[step_at(self.story, moment)]
        drawn = picture(self.story, self.story.arrangements[0], moment)
        title = status(step.title + f" · {step.phase}" * bool(step.phase))
        return [*moved(drawn, *STAGE[:2]), title, *(self._meter(moment) if self._scale else [])]

    def steps(self, first: int, last: int | None = None) -> Drawing:
        """Plays the steps from `first` to `last`."""
        count = (last or first) - first + 1

        def draw(share: float) -> list[Shape]:
            whole, part = divmod(share * count, 1)
            return self.at(first - 1 + whole + (part if count == 1 else min(part / _MOVING_SHARE, 1)))

        return draw

    def _meter(self, moment: float) -> list[Shape]:
        before, ranks = math.floor(moment), self.story.ranks
        progress = min((moment - before) / LANDING, 1)
        sent = self.sent[before] + (self.sent[min(before + 1, self.last)] - self.sent[before]) * progress
        pitch = min((STAGE[3] - 56) / ranks, 64)
        left, height = STAGE[0] + STAGE[2] - _METER_WIDTH, ranks * pitch + 52
        top, room = STAGE[1] + (STAGE[3] - height) / 2, _METER_WIDTH - 28
        shapes: list[Shape] = [
            Box(left, top, _METER_WIDTH, height, "panel", radius=12),
            Label(left + _METER_WIDTH / 2, top + 22, self._title, 16, bold=True),
        ]
        for rank, size in enumerate(sent.tolist()):
            y = top + 54 + rank * pitch
            shapes += [
                Label(left + 14, y, f"rank {rank}", 16, "faint", "left"),
                Label(left + 14 + room, y, format_size(size), 16, "ink", "right", True),
                Box(left + 14, y + 12, room, pitch * 0.27, "slot", radius=3),
                Box(left + 14, y + 12, room * size / self._scale, pitch * 0.27, rank_colour(rank), radius=3),
            ]
        return shapes


def race(entrants: dict[str, tuple[Simulation, str]]) -> Drawing:
    """Each name has a simulation and a layout. They run side by side on one clock, over their lanes."""
    left, top, width, height = STAGE
    runs = [run for run, _ in entrants.values()]
    lanes = race_lanes([*runs], list(entrants), width / _LANES_ZOOM, 44 + 20 * len(runs))
    bottom, pitch = top + height - lanes.height * _LANES_ZOOM, (width + 16) / len(runs)
    boards = [_storyboard(run, layout, pitch - 16, bottom - top - 34) for run, layout in entrants.values()]

    def draw(share: float) -> list[Shape]:
        now = lanes.seconds * share
        shapes = moved(lanes_picture(lanes, now), left, bottom, _LANES_ZOOM)
        for place, (name, run, board) in enumerate(zip(entrants, runs, boards, strict=True)):
            x, done = left + place * pitch, now >= run.seconds
            shapes += moved(picture(board, board.arrangements[0], now, clock=True), x, top + 30)
            winning = done and run.seconds <= TIE * min(other.seconds for other in runs)
            title = name + f": {format_time(run.seconds)}" * done
            shapes.append(
                Label(x + (pitch - 16) / 2, top + 12, title, 19, "good" if winning else "ink", bold=True)
            )
        return [*shapes, status(f"{format_time(now)} {runs[0].kind}")]

    return draw
