"""The picture. Each rank has a row: its tokens, then a lane for each expert. The step's timeline is below."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import format_time
from collviz.basics.wording import count, printable
from collviz.inference.expert_step import ExpertStep
from collviz.views.storyboard.experts.acts import COMBINED, DISPATCHED, WORKED, acts_of, finished, waiters
from collviz.views.storyboard.flipbook import FOREVER, Flipbook, Sheet, Sprite
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Shape, rank_colour, text_width

MAX_RANKS, MAX_LANES, MAX_VISITS = 8, 32, 2048
_SECONDS, _SMALLEST_TEXT = 18, 7


def assemble_experts(step: ExpertStep) -> Flipbook:
    routing, acts = step.routing, acts_of(step)
    return Flipbook(
        title="Tokens and their experts",
        subtitle=", ".join(
            map(count, (routing.tokens, routing.experts, routing.ranks), ("token", "expert", "rank"))
        ),
        note=printable(f"Times are modelled, for {step.setting}. The all-to-alls play slowly."),
        seconds=_SECONDS,
        telling=acts[2].end if waiters(step) else DISPATCHED,
        acts=acts,
        sheets=[sheet_of(step, 960, 410, 12), sheet_of(step, 560, 520, 12)],
    )


def sheet_of(
    step: ExpertStep, width: float, height: float, lettering: float, *, strict: bool = False
) -> Sheet:
    """If `strict`, words that would have to be smaller than `lettering` are left out."""
    routing = step.routing
    lanes = routing.ranks * np.bincount(routing.placement).max()
    if routing.ranks > MAX_RANKS or lanes > MAX_LANES or routing.chosen.size > MAX_VISITS:
        raise InputError(
            f"The picture holds {MAX_RANKS} ranks, {MAX_LANES} experts that are evenly placed, and {MAX_VISITS:,} "
            "visits. For more, animate cv.estimate_experts(routing).timeline."
        )
    stage = _Stage(step, width, height, lettering, lettering if strict else _SMALLEST_TEXT)
    return Sheet(
        width,
        height,
        [
            *stage.scenery(),
            *sorted(stage.tokens(), key=lambda sprite: len(sprite.path)),
            *stage.experts(),
            *stage.timeline(),
        ],
    )


def _grid(things: int, width: float, height: float, largest: float) -> tuple[int, float]:
    """The number of lines that makes square cells largest, and their side."""
    sides = [min(height / lines, width / math.ceil(things / lines), largest) for lines in range(1, 17)]
    return sides.index(max(sides)) + 1, max(sides)


class _Stage:
    def __init__(self, step: ExpertStep, width: float, height: float, text: float, smallest: float) -> None:
        self.step, self.routing, self.text, self.smallest = step, step.routing, text, smallest
        routing, self.width, self.wide = step.routing, width, width > 50 * text
        self.bar = min(text + 2, 56 / routing.ranks)
        self.top, self.bottom = 1.7 * text, height - routing.ranks * self.bar - 3.3 * text
        self.row = (self.bottom - self.top) / routing.ranks
        self.own = [np.flatnonzero(routing.placement == rank).tolist() for rank in range(routing.ranks)]
        self.lane = min((self.row - 8) / max(map(len, self.own)), 64)
        # From left to right: the rank's name, its tokens, the wires, the queues, the experts and the results.
        self.home = text_width("rank 0", text) + 12
        self.exit = self.home + 0.15 * width
        self.entry = self.exit + 0.09 * width
        self.box = text_width("expert 00" if self.wide else "00", text) + 6
        self.length = (width - self.entry - self.box - 12) / 2
        self.mouth = self.entry + self.length + 4
        self.lines, self.cell = _grid(max(routing.visits), self.length, self.lane - 2, 24)
        self.done = finished(step)

    def middle(self, rank: int) -> float:
        return self.top + (rank + 0.5) * self.row

    def level(self, expert: int) -> float:
        rank = self.routing.placement[expert]
        return self.middle(rank) + (self.own[rank].index(expert) - (len(self.own[rank]) - 1) / 2) * self.lane

    def shift(self, expert: int) -> tuple[float, float]:
        """When it works. A rank's time is shared among its experts by their visits."""
        rank, visits = self.routing.placement[expert], self.routing.visits
        before = sum(visits[other] for other in self.own[rank] if other < expert)
        pace = (self.done[rank] - DISPATCHED) / max(self.routing.loads[rank], 1)
        return DISPATCHED + before * pace, DISPATCHED + (before + visits[expert]) * pace

    def words(self, x: float, y: float, text: str, room: float, fill: str, bold: bool = False) -> list[Shape]:
        return [Label(x, y, text, min(room, self.text), fill, bold=bold)] * (room >= self.smallest)

    def scenery(self) -> Iterator[Sprite]:
        text, y = self.text, self.text * 0.75
        shapes: list[Shape] = [
            Label((self.home + self.exit) / 2, y, "tokens", text, "faint"),
            Label(self.mouth - 4, y, "queues", text, "faint", "right"),
            Label(self.mouth + self.box + 4, y, "results", text, "faint", "left"),
        ]
        shapes += [Label(self.mouth + self.box / 2, y, "e", text, "faint")] * (not self.wide)
        for rank in range(self.routing.ranks):
            top, height = self.top + rank * self.row + 2, self.row - 4
            shapes += [
                Box(0, top, self.exit + 4, height, "panel", radius=6),
                Box(self.entry - 4, top, self.width - self.entry + 4, height, "panel", radius=6),
                Label(6, self.middle(rank), f"rank {rank}", text, "ink", "left", True),
            ]
        yield Sprite(shapes)
        wanted = np.zeros((self.routing.ranks, self.routing.experts), int)
        np.add.at(wanted, (self.routing.homes[:, None], self.routing.chosen), 1)
        for (rank, expert), rows in np.ndenumerate(wanted):
            ends = [(self.exit + 4, self.middle(rank)), (self.entry - 4, self.level(expert))]
            wire = Line(ends, rank_colour(rank), 0.6 + 3.4 * float(rows / wanted.max()) ** 2, fade=0.45)
            yield from [Sprite([wire])] * bool(rows)

    def chip(self, token: int, side: float, *, result: bool = False) -> list[Shape]:
        """A token is square and a result round, in the colour of its home."""
        fill, side = rank_colour(self.routing.homes[token]), side * 0.9
        label = printable(self.routing.labels[token]).strip()[:2]
        size = side * (0.72 if len(label) < 2 else 0.55)
        chip = Box(-side / 2, -side / 2, side, side, fill, radius=side / 2 if result else side / 7)
        return [
            chip,
            *[Label(0, 0, label, size, f"on-{fill}", bold=True)] * bool(label and size >= self.smallest),
        ]

    def tokens(self) -> Iterator[Sprite]:
        routing, queued = self.routing, [0] * self.routing.experts
        most = int(np.bincount(routing.homes).max())
        lines, side = _grid(most, self.exit - self.home, self.row - 6, 36)
        columns = math.ceil(most / lines)
        for token, (rank, chosen) in enumerate(
            zip(routing.homes.tolist(), routing.chosen.tolist(), strict=True)
        ):
            line, column = divmod(place := int((routing.homes[:token] == rank).sum()), columns)
            home = self.home + (column + 0.5) * side, self.middle(rank) + (line - (lines - 1) / 2) * side
            there, delay = ((0, *home),), 0.4 * place / most
            # Where there is room, its experts are written beneath it.
            choice, size = ",".join(map(str, sorted(chosen))), side
            if (room := min(side / 3.3, side / text_width(choice, 1))) >= self.smallest:
                yield Sprite(self.words(home[0], home[1] + 0.33 * side, choice, room, "faint"))
                home, size = (home[0], home[1] - 0.16 * side), 0.7 * side
                there = ((0, *home),)
            yield Sprite([_gap(size)], there)
            for expert in chosen:
                yield from self.visit(token, expert, queued[expert], home, delay)
                queued[expert] += 1
            yield Sprite(self.chip(token, size), there, end=DISPATCHED * (delay + 0.01))
            yield Sprite(
                self.chip(token, size, result=True), there, WORKED + (COMBINED - WORKED) * (delay + 0.59)
            )

    def visit(self, token: int, expert: int, place: int, home: Point, delay: float) -> Iterator[Sprite]:
        """A queue slides through its expert like a conveyor belt."""
        cell, (start, end), level = self.cell, self.shift(expert), self.level(expert)
        column, line = divmod(place, self.lines)
        columns = math.ceil(self.routing.visits[expert] / self.lines)
        y = level + (line - (self.lines - 1) / 2) * cell
        queued = self.mouth - 2 - (column + 0.5) * cell, y
        served = self.mouth + self.box + 2 + (columns - column - 0.5) * cell, y
        taken, given = (start + (end - start) * (column + k) / columns for k in (0, 1))
        wire = [(self.exit, self.middle(self.routing.homes[token])), (self.entry, level)]
        leaves, returns = DISPATCHED * delay, WORKED + (COMBINED - WORKED) * delay
        back = returns + 0.6 * (COMBINED - WORKED)
        out = _flight([home, *wire, queued], leaves, leaves + 0.6 * DISPATCHED)
        belt = (start, *queued), (given, queued[0] + (column + 1) * cell, y)
        for shown in [(0, leaves + 0.6 * DISPATCHED), (COMBINED, FOREVER)]:
            yield Sprite([_gap(cell)], ((0, *queued),), *shown)
        yield Sprite(self.chip(token, cell), (*out, *belt), leaves + 1e-4, given)
        belt = (taken, served[0] - (columns - column) * cell, y), (end, *served)
        path = *belt, *_flight([served, *wire[::-1], home], returns, back)
        yield Sprite(self.chip(token, cell, result=True), path, taken + 1e-4, back)

    def experts(self) -> Iterator[Sprite]:
        routing, tall = self.routing, self.lane - 2
        for expert, visits in enumerate(routing.visits):
            y, (start, end) = self.level(expert), self.shift(expert)
            x, name = self.mouth + self.box / 2, f"expert {expert}" if self.wide else str(expert)
            box = Box(self.mouth, y - tall / 2, self.box, tall, "card", "edge", 1, 4)
            idle = [box, *self.words(x, y, name, tall, "ink")]
            yield from [Sprite(idle, end=start + 1e-4), Sprite(idle, start=end)] if visits else [Sprite(idle)]
            busy = [replace(box, fill="arrow"), *self.words(x, y, name, tall, "paper", True)]
            yield Sprite(busy, start=start + 1e-4, end=end)
            if tall >= self.smallest:
                size = min(tall, self.text)
                tally = Label(self.mouth + self.box + 8, y, count(visits, "visit"), size, "faint", "left")
                yield Sprite([tally], end=start + 1e-4 if visits else COMBINED)
                yield Sprite([tally], start=COMBINED)
        slowest = int(np.argmax(self.step.working))
        for rank in waiters(self.step):
            words = f"waits for rank {slowest}" if self.wide else "waits"
            label = Label(
                self.entry + self.length / 2, self.middle(rank), words, self.text * 1.15, "bad", bold=True
            )
            yield Sprite([label], start=max(self.done[rank], DISPATCHED + 1e-4) - 1e-5, end=WORKED + 1e-4)

    def timeline(self) -> Iterator[Sprite]:
        step, text, bar = self.step, self.text, self.bar
        top, across = self.bottom + 1.7 * text, self.width - self.home
        bottom, last = top + bar * self.routing.ranks, step.seconds - step.combine

        def x(seconds: float) -> float:
            return self.home + across * seconds / step.seconds

        shapes: list[Shape] = []
        for span in step.timeline.spans:
            left, y, width = x(span.start), top + span.rank * bar, x(span.end) - x(span.start)
            fill, ink, name = {
                "compute": ("arrow", "paper", "works"),
                "waiting": ("slot", "bad", "waits"),
            }.get(span.kind, ("rank10", "", ""))
            shapes.append(Box(left, y, width, bar - 1.5, fill))
            if name and width > (room := text_width(name, text) + 6):
                shapes += self.words(left + room / 2, y + bar / 2 - 0.75, name, bar - 3, ink)
        for rank in range(self.routing.ranks):
            shapes += self.words(self.home / 2, top + (rank + 0.5) * bar, f"rank {rank}", bar - 3, "faint")
        above, below, even = top - 0.7 * text, bottom + 0.9 * text, x(step.even_seconds)
        total, evenly = (
            f"{format_time(step.seconds)}, modelled",
            f"even loads: {format_time(step.even_seconds)}",
        )
        shapes += [Label(self.home, above, "dispatch", text, "faint", "left")] * bool(step.dispatch)
        shapes += [Label(self.width, above, "combine", text, "faint", "right")] * bool(step.combine)
        shapes += [Label(self.width, below, total, text, "ink", "right", True)]
        if even < self.width - text_width(total, text) - 8:
            shapes.append(Line([(even, top - 4), (even, below + text / 2)], "good", 2, dashed=True))
            side = even - 6 > text_width(evenly, text)
            shapes.append(
                Label(even + 6 - 12 * side, below, evenly, text, "good", "right" if side else "left", True)
            )
        yield Sprite(shapes)
        stops = zip((0, DISPATCHED, WORKED, COMBINED), (0, step.dispatch, last, step.seconds), strict=True)
        playhead: list[Shape] = [
            Line([(0, top - 3), (0, bottom + 2)], colour, w) for colour, w in [("paper", 5), ("ink", 2)]
        ]
        yield Sprite(playhead, tuple((at, x(seconds), 0) for at, seconds in stops), end=COMBINED)


def _gap(side: float) -> Box:
    """The place of a token that is elsewhere."""
    return Box(-0.43 * side, -0.43 * side, 0.86 * side, 0.86 * side, "", "edge", 1, side / 7)


def _flight(points: list[Point], start: float, end: float) -> tuple[tuple[float, float, float], ...]:
    """Along the points, at an even pace."""
    lengths = np.cumsum([0, *map(math.dist, points, points[1:])])
    return tuple(
        (start + (end - start) * float(far / lengths[-1]), *at)
        for far, at in zip(lengths, points, strict=True)
    )
