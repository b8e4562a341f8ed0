"""Any moment of a Storyboard as shapes, from back to front. The player's stage.js and traffic.js draw the same."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

from collviz.views.stills.cards import card_shapes, cell_shapes
from collviz.views.storyboard.model import (
    LANDING,
    Arrangement,
    Card,
    Lanes,
    Move,
    Route,
    Storyboard,
    route_key,
)
from collviz.views.storyboard.routing import PACKET_FOOT, PACKET_MARGIN, WAIT_SIZE, packet_cell
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Rect, Shape, rank_colour, text_width

_MOST_PACKETS = 64


class _Flight(NamedTuple):
    move: Move
    step: int
    progress: float


def step_at(board: Storyboard, moment: float, *, clock: bool = False) -> int:
    """The step that is under way or has just ended. On a clock, that of the slowest message in flight."""
    if not clock:
        return min(math.ceil(moment - 1e-9), board.last)
    if moment <= 0:
        return 0
    unfinished = (k for k, step in enumerate(board.steps) if any(move.end > moment for move in step.moves))
    return next(unfinished, board.last)


def picture(
    board: Storyboard, arrangement: Arrangement, moment: float, *, clock: bool = False, numbers: bool = False
) -> list[Shape]:
    """`moment` is in steps, or with `clock` in seconds. The shapes fill the arrangement's width and height."""
    stage, step = _Stage(board, arrangement), step_at(board, moment, clock=clock)
    if clock:
        flights = [
            _Flight(move, k, (moment - move.start) / (move.end - move.start))
            for k, each in enumerate(board.steps)
            for move in each.moves
            if move.start < moment < move.end
        ]
    else:
        flights = [_Flight(move, step, (moment - step + 1) / LANDING) for move in board.steps[step].moves]
    landed = moment >= step - 1 + LANDING and not clock
    overlay = arrangement.overlays[step] if step < len(arrangement.overlays) else []
    shapes = [*arrangement.scenery, *overlay, *stage.wires(step), *stage.arrows(flights)]
    states = {card.state for card in arrangement.cards}
    held = {state: board.holdings_at(moment, clock=clock, state=state) for state in states}
    reached = max([step, *(flight.step for flight in flights)])
    for card in arrangement.cards:
        frame = arrangement.frames[card.frame]
        if card.state <= reached:
            shapes += card_shapes(board, card, frame, held[card.state][card.rank], numbers=numbers)
        else:
            shapes.append(
                Box(card.x, card.y, frame.width, frame.height, "panel", radius=min(frame.height / 8, 10))
            )
    shapes += stage.results(step, numbers=numbers) if landed else stage.packets(flights, numbers=numbers)
    if board.trouble and step == board.trouble.step and (landed or clock or not flights):
        shapes += stage.trouble()
    return shapes


def lanes_picture(lanes: Lanes, seconds: float) -> list[Shape]:
    """The lanes with a playhead, and the future veiled."""
    left, top, width, height = lanes.plot
    x = left + width * min(seconds / (lanes.seconds or 1), 1)
    if seconds >= lanes.seconds:
        return lanes.shapes
    veil = Box(x, top, left + width - x + 2, height, "paper", fade=lanes.preview)
    return [*lanes.shapes, veil, Line([(x, top - 2), (x, top + height + 4)], "accent", 2)]


def _smooth(share: float) -> float:
    share = min(max(share, 0), 1)
    return share * share * (3 - 2 * share)


def _along(points: list[Point], share: float) -> Point:
    lengths = [math.dist(a, b) for a, b in pairwise(points)]
    left = sum(lengths) * share
    for (a, b), length in zip(pairwise(points), lengths, strict=True):
        if left <= length and length:
            return a[0] + (b[0] - a[0]) * left / length, a[1] + (b[1] - a[1]) * left / length
        left -= length
    return points[-1]


def _travelled(route: Route, share: float) -> Point:
    """Through a switch, the link up, the inside and the link down each take a third of the time."""
    if not route.switched:
        return _along(route.points, share)
    leg = min(int(share * 3), 2)
    return _along(route.points[leg : leg + 2], share * 3 - leg)


def arrow(points: list[Point], colour: str, weight: float, *, dashed: bool = False) -> list[Shape]:
    total = sum(math.dist(a, b) for a, b in pairwise(points))
    size = min(weight * 3.4 + 3, total * 0.6)
    (x, y), (tip_x, tip_y) = _along(points, 1 - size / (total or 1)), points[-1]
    dx, dy = (tip_y - y) * 0.45, (x - tip_x) * 0.45
    shaft = [point for point in points if math.dist(point, points[-1]) > size] + [(x, y)]
    return [
        Line(shaft, colour, weight, dashed),
        Line([(tip_x, tip_y), (x + dx, y + dy), (x - dx, y - dy)], fill=colour),
    ]


def wait_arrow(points: list[Point], weight: float) -> list[Shape]:
    """From one who waits to the one awaited."""
    return [Line(points, "paper", weight + 1), *arrow(points, "bad", weight, dashed=True)]


def wait_label(x: float, y: float, text: str) -> list[Shape]:
    half = text_width(text, WAIT_SIZE) / 2 + 6
    return [Box(x - half, y - 11, 2 * half, 22, "bad", radius=11), Label(x, y, text, WAIT_SIZE, "paper")]


class _Stage:
    def __init__(self, board: Storyboard, arrangement: Arrangement) -> None:
        self._board, self._plan = board, arrangement
        self._cards = {(card.frame, card.rank, card.state): card for card in arrangement.cards}

    def _route(self, frame: int, src: int, dst: int, step: int, way: str = "") -> Route:
        key = route_key(frame, src, dst)
        points, park, switched = self._plan.routes.get(key + way) or self._plan.routes[key]
        shift = (step - 1) * self._plan.stride
        return Route([(x + shift, y) for x, y in points], park and (park[0] + shift, park[1]), switched)

    def _route_of(self, move: Move, step: int) -> Route:
        return self._route(self._plan.frame_of(move), move.src, move.dst, step, move.way)

    def _card(self, frame: int, rank: int, state: int) -> Card:
        return self._cards.get((frame, rank, state)) or self._cards[frame, rank, -1]

    def _cell(self, rank: int, cell: int, state: int) -> Rect:
        frame, rect = next((i, rect) for i, f in enumerate(self._plan.frames) if (rect := f.cells[cell]))
        card = self._card(frame, rank, state)
        return card.x + rect[0], card.y + rect[1], rect[2], rect[3]

    def wires(self, current: int) -> list[Shape]:
        """Where time runs across the stage, the messages of the other steps."""
        return [
            Line(self._route_of(move, k).points, "faint" if k < current else "wire", self._plan.weight * 0.6)
            for k, step in enumerate(self._board.steps if self._plan.stride else [])
            for move in step.moves
            if move.src != move.dst
        ]

    def arrows(self, flights: list[_Flight]) -> list[Shape]:
        crowded = len(flights) > 3 * self._board.ranks
        colour, weight = ("faint", self._plan.weight * 0.55) if crowded else ("arrow", self._plan.weight)
        routes = (self._route_of(move, step) for move, step, _ in flights if move.src != move.dst)
        return [shape for route in routes for shape in arrow(route.points, colour, weight)]

    def packets(self, flights: list[_Flight], *, numbers: bool) -> list[Shape]:
        shapes: list[Shape] = []
        for move, step, progress in flights:
            if move.src == move.dst or (
                self._plan.packet[0] and move.parts and len(flights) <= _MOST_PACKETS
            ):
                shapes += self._flying(move, step, progress, numbers=numbers)
            else:
                (x, y), radius = (
                    _travelled(self._route_of(move, step), progress),
                    self._plan.weight * 1.8 + 1,
                )
                colour = rank_colour(move.src) if self._plan.frames[0].stripes != "shaded" else "accent"
                shapes.append(Box(x - radius, y - radius, 2 * radius, 2 * radius, colour, radius=radius))
        return shapes

    def _flying(self, move: Move, step: int, progress: float, *, numbers: bool) -> list[Shape]:
        """Each chunk lifts out of its cell, rides the arrow, and settles on the cell that it is for."""
        frame, shapes = self._plan.frames[self._plan.frame_of(move)], []
        width, height = packet_cell(self._plan, move)
        summed = move.onward if _smooth(progress) > 2 / 3 else ()
        for index, part in enumerate(move.parts):
            holding = summed[index] if index < len(summed) else part.holding
            source, target = (
                self._cell(move.src, part.source, step - 1),
                self._cell(move.dst, part.target, step),
            )
            rect, leaving, arriving = source, 0.0, _smooth(progress)
            if move.src != move.dst:
                x, y = _travelled(self._route_of(move, step), _smooth(progress))
                rect = (x + (index - len(move.parts) / 2) * width, y - height / 2, width, height)
                leaving, arriving = 1 - _smooth(progress / 0.3), _smooth((progress - 0.7) / 0.3)
            x, y, w, h = (
                r + (s - r) * leaving + (t - r) * arriving
                for r, s, t in zip(rect, source, target, strict=True)
            )
            shapes.append(
                [
                    Box(x - 1, y - 1, w + 2, h + 2, "card", "arrow", 1.2, 2),
                    *self._cargo(holding, (x, y, w, h), frame.stripes, frame.digits * numbers),
                ]
            )
        return [shape for part in shapes for shape in part]

    def _cargo(self, holding: int, rect: Rect, style: str, digits: float) -> list[Shape]:
        look = self._board.look(holding)
        digits = min(
            digits, rect[3] * 0.6, rect[2] / text_width(max(look.numbers, key=len, default=" "), 1.12)
        )
        return cell_shapes(self._board.ranks, look, rect, style, digits if digits >= 8 else 0)

    def results(self, number: int, *, numbers: bool) -> list[Shape]:
        """Rings round the cells that changed, and on each arrow what it carried."""
        step, plan, shapes = self._board.steps[number], self._plan, list[Shape]()
        for (rank, cell), holding in {
            (change.rank, change.cell): change.holding for change in step.changes
        }.items():
            x, y, width, height = self._cell(rank, cell, number)
            if min(width, height) >= 5 and not any(run.flaw for run in self._board.look(holding).stripes):
                shapes.append(
                    Box(x - 1, y - 1, width + 2, height + 2, "", "ink", min(plan.weight, width / 5, 2), 2)
                )
        moves = [move for move in step.moves if move.src != move.dst and move.parts]
        spots = [spot for move in moves if (spot := self._route_of(move, number).park)]
        for move, (x, y) in (
            zip(moves, spots, strict=True) if len(spots) == len(moves) and plan.packet[0] else []
        ):
            shapes += self._parked(move, x, y, numbers=numbers)
        return shapes

    def _parked(self, move: Move, x: float, y: float, *, numbers: bool) -> list[Shape]:
        frame, (width, height) = self._plan.frames[self._plan.frame_of(move)], packet_cell(self._plan, move)
        foot = PACKET_FOOT * bool(move.label and height >= 24)
        half = max(width * len(move.parts), text_width(move.label, 11) * bool(foot)) / 2 + PACKET_MARGIN
        top = y - (height + foot) / 2
        shapes: list[Shape] = [
            Box(
                x - half,
                top - PACKET_MARGIN,
                2 * half,
                height + foot + 2 * PACKET_MARGIN,
                "card",
                "arrow",
                1.2,
                5,
            )
        ]
        for index, part in enumerate(move.parts):
            rect = (x + (index - len(move.parts) / 2) * width + 0.4, top, width - 0.8, height)
            shapes += self._cargo(part.holding, rect, frame.stripes, frame.digits * numbers)
        shapes += [Label(x, top + height + 9, move.label, 11, "faint", bold=True)] * bool(foot)
        if move.adds:
            radius, left, top = min(height * 0.12 + 3.5, 8), x + half, top - PACKET_MARGIN
            shapes += [
                Box(left - radius, top - radius, 2 * radius, 2 * radius, "arrow", radius=radius),
                Line([(left - radius * 0.55, top), (left + radius * 0.55, top)], "paper", 1.6),
                Line([(left, top - radius * 0.55), (left, top + radius * 0.55)], "paper", 1.6),
            ]
        return shapes

    def trouble(self) -> list[Shape]:
        trouble, plan, shapes = self._board.trouble, self._plan, list[Shape]()
        assert trouble
        routes = [self._route(0, wait.rank, wait.peer, trouble.step) for wait in trouble.waits]
        for route in routes:
            shapes += wait_arrow(route.points, plan.weight)
        for wait, route in zip(trouble.waits, routes, strict=True):
            if route.park and all(other.park for other in routes):
                shapes += wait_label(*route.park, wait.label)
        for rank in {trouble.rank, *(wait.rank for wait in trouble.waits)} - {-1}:
            card, frame = self._card(0, rank, trouble.step), plan.frames[0]
            whole = (card.x, card.y, frame.width, frame.height)
            x, y, width, height = self._cell(rank, trouble.cell, trouble.step) if trouble.cell >= 0 else whole
            shapes.append(
                Box(x - 2, y - 2, width + 4, height + 4, "", "bad", 3, 4 if trouble.cell >= 0 else 10)
            )
        return shapes
