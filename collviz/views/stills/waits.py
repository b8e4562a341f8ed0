"""A real job's wait graph, with the cards and arrows of a checker's deadlock. The waiting flows to the right."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import groupby

from collviz.basics.wording import count
from collviz.measurements.dumps.graph import Party
from collviz.measurements.dumps.job import ranks_named
from collviz.measurements.dumps.result import DumpDiagnosis
from collviz.views.stills.picture import wait_arrow, wait_label
from collviz.views.storyboard.shapes import Box, Label, Page, Point, Shape, shortened

WIDTH = 960
_CARD_WIDTH, _CARD_HEIGHT, _GAP, _MARGIN = 244, 88, 14, 10
_COLUMNS, _ROWS, _MOST_IN_CIRCLE = 3, 4, 6
_MOST_LABELS = 6
_MAPPED_RANKS = range(9, 4097)
# None is near the red of a fault.
_WAITING_COLOURS = ["rank0", "rank2", "rank4", "rank7", "rank6", "rank15", "rank3", "rank10"]
_MARKS = {"culprit": "✗", "suspect": "?", "waiting": ""}


def wait_page(diagnosis: DumpDiagnosis) -> Page:
    parties = diagnosis.parties
    in_circle = len(parties) > 2 and all(party.awaits and not party.depth for party in parties)
    cards = _circle(parties) if in_circle else _columns(parties)
    height = max(y for _, y in cards.values()) + _CARD_HEIGHT / 2 + _MARGIN
    waiting = [party for party in cards if party.part == "waiting"]
    colours = dict.fromkeys(cards, "bad") | dict(zip(waiting, _WAITING_COLOURS * 2, strict=False))
    shapes = _arrows(cards, in_circle=in_circle)
    for party, (x, y) in cards.items():
        shapes += _card(party, x - _CARD_WIDTH / 2, y - _CARD_HEIGHT / 2, colours[party])
    if diagnosis.ranks in _MAPPED_RANKS and len(diagnosis.suspects) < diagnosis.ranks:
        cells, height = _map(diagnosis, colours, height + _GAP)
        shapes += cells
    return Page(WIDTH, height, shapes)


def _at_most(parties: list[Party], most: int) -> list[Party]:
    if len(parties) <= most:
        return parties
    rest = parties[most - 1 :]
    ranks = sorted(rank for party in rest for rank in party.ranks)
    doings = {party.doing for party in rest}
    doing = doings.pop() if len(doings) == 1 else f"in {len(doings):,} other operations"
    awaits = [other for party in rest for other in party.awaits]
    return [
        *parties[: most - 1],
        replace(rest[0], ranks=ranks, doing=doing, group="", line="", awaits=awaits),
    ]


def _circle(parties: list[Party]) -> dict[Party, Point]:
    order: dict[Party, None] = {}
    for party in parties:
        while party not in order:
            order[party] = None
            party = party.awaits[0]
    shown = _at_most(list(order), _MOST_IN_CIRCLE)
    across, down = (WIDTH - _CARD_WIDTH) / 2 - 3 * _MARGIN, 70 + 17 * len(shown)
    angles = {party: 2 * math.pi * place / len(shown) for place, party in enumerate(shown)}
    return {
        party: (
            WIDTH / 2 + across * math.sin(angle),
            _MARGIN + _CARD_HEIGHT / 2 + down * (1 - math.cos(angle)),
        )
        for party, angle in angles.items()
    }


def _columns(parties: list[Party]) -> dict[Party, Point]:
    """The last column also holds, as one card, whoever is further from the fault than there is room for."""
    far = [party for party in parties if party.depth >= _COLUMNS]
    near = sorted((party for party in parties if party.depth < _COLUMNS), key=lambda party: party.depth)
    columns = [list(column) for _, column in groupby(near, lambda party: party.depth)]
    columns = [_at_most(column, _ROWS - bool(far and column is columns[-1])) for column in columns]
    if far:
        ranks = sorted(rank for party in far for rank in party.ranks)
        columns[-1].append(Party(ranks, "waiting", _COLUMNS, "queued behind the ranks above"))
    pitch = _CARD_HEIGHT + _GAP
    # Arrows within a column pass to its right.
    inner = any(other.depth == party.depth == 0 for party in parties for other in party.awaits)
    room = WIDTH - _CARD_WIDTH - 2 * _MARGIN - 44 * inner
    stride, tallest = min(room / max(len(columns) - 1, 1), 440), max(map(len, columns))
    right = (WIDTH - 44 * inner + stride * (len(columns) - 1)) / 2
    if len(columns) == 1 and tallest == 2:
        middle = _MARGIN + _CARD_HEIGHT / 2
        return {
            party: (WIDTH / 2 + side * 220, middle) for party, side in zip(columns[0], (-1, 1), strict=True)
        }
    return {
        party: (
            right - stride * depth,
            _MARGIN + _CARD_HEIGHT / 2 + pitch * (row + (tallest - len(column)) / 2),
        )
        for depth, column in enumerate(columns)
        for row, party in enumerate(column)
    }


def _arrows(cards: dict[Party, Point], *, in_circle: bool) -> list[Shape]:
    card_of = {rank: party for party in cards for rank in party.ranks}
    pairs = dict.fromkeys((party, card_of[other.ranks[0]]) for party in cards for other in party.awaits)
    # One that skips a column would pass behind its cards.
    routes = {
        (one, other): _route(cards[one], cards[other], both_ways=(other, one) in pairs, in_circle=in_circle)
        for one, other in pairs
        if one is not other and abs(one.depth - other.depth) <= 1
    }
    shapes = [shape for points in routes.values() for shape in wait_arrow(points, 2.4)]
    spots = [points[len(points) // 2] for points in routes.values()]
    if len(spots) <= _MOST_LABELS and all(
        abs(x - u) > 80 or abs(y - v) > 22 for k, (x, y) in enumerate(spots) for u, v in spots[:k]
    ):
        level = [in_circle or points[0][0] != points[-1][0] for points in routes.values()]
        shapes += [
            shape for spot, ok in zip(spots, level, strict=True) if ok for shape in wait_label(*spot, "waits")
        ]
    return shapes


def _route(start: Point, end: Point, *, both_ways: bool, in_circle: bool) -> list[Point]:
    (x, y), (u, v) = start, end
    half, shift = _CARD_WIDTH / 2 + 5, 20 * both_ways
    side, down = math.copysign(half, u - x), math.copysign(_CARD_HEIGHT / 2 + 5, v - y)
    if abs(u - x) < 1 and in_circle:
        ends = [(x, y + down), (u, v - down)]
    elif abs(u - x) < 1:
        turn, bulge = math.copysign(10 + shift / 2, v - y), 48 + 1.6 * shift * (v > y)
        ends = [(x + half, y + turn - shift), (x + half + bulge, (y + v) / 2), (x + half, v - turn - shift)]
    elif in_circle and abs(v - y) > 1:
        outwards = abs(u - WIDTH / 2) > abs(x - WIDTH / 2)
        ends = [(x + side, y), (u, y), (u, v - down)] if outwards else [(x, y + down), (x, v), (u - side, v)]
    else:
        # Arrows that come to one card from above and below land apart.
        lean, aside = max(min((y - v) / 5, 30), -30), math.copysign(shift, x - u)
        ends = [(x + side, y + aside - lean), (u - side, v + aside + lean)]
    first, last = ends[0], ends[-1]
    bend = ends[1] if len(ends) == 3 else ((first[0] + last[0]) / 2, (first[1] + last[1]) / 2)

    def along(t: float, axis: int) -> float:
        return (1 - t) ** 2 * first[axis] + 2 * t * (1 - t) * bend[axis] + t**2 * last[axis]

    return [(along(k / 24, 0), along(k / 24, 1)) for k in range(25)]


def _card(party: Party, x: float, y: float, colour: str) -> list[Shape]:
    at_fault = party.part != "waiting"
    edge, weight = ("bad", 3 if party.part == "culprit" else 2) if at_fault else ("edge", 1)
    most = 15 if at_fault else 24
    if len(title := ranks_named(party.ranks, most)) > most:
        title = count(len(party.ranks), "rank")
    shapes: list[Shape] = [
        Box(x, y, _CARD_WIDTH, _CARD_HEIGHT, "card", edge, weight, 10, dashed=party.part == "suspect"),
        Box(x + 11, y + 12, 12, 12, colour, radius=6),
        Label(x + 29, y + 18, title, 14, align="left", bold=True),
    ]
    if at_fault:
        mark = f"{_MARKS[party.part]} {party.part}"
        shapes.append(Label(x + _CARD_WIDTH - 10, y + 18, mark, 12.5, "bad", "right", bold=True))
    lines = [(party.doing, 12.5, "ink"), (party.group, 11.5, "faint"), (party.line, 11.5, "faint")]
    for row, (text, size, ink) in enumerate(line for line in lines if line[0]):
        room = _CARD_WIDTH - 26 * (sum(map(str.isupper, text)) > 4)  # capitals are wide
        shapes.append(Label(x + 11, y + 40 + 17 * row, shortened(text, size, room), size, ink, "left"))
    return shapes


def _map(diagnosis: DumpDiagnosis, colours: dict[Party, str], top: float) -> tuple[list[Shape], float]:
    """Every rank as a cell in its card's colour, in eights, so that a whole node shows as one."""
    ranks = diagnosis.ranks
    across = min(ranks, 32 if ranks <= 128 else 64 if ranks <= 512 else 128)
    left: float = _MARGIN + 34 * (ranks > across)
    pitch = min((WIDTH - left - _MARGIN) / (across * 1.04), 34)
    left += (WIDTH - left - _MARGIN - pitch * across * 1.04) / 2
    card_of = {rank: party for party in colours for rank in party.ranks}
    tall, missing = min(pitch, 24), set(diagnosis.missing)
    shapes: list[Shape] = []
    for rank in range(ranks):
        row, column = divmod(rank, across)
        x, y = left + pitch * (column + column // 8 * 0.32), top + tall * row
        party = card_of.get(rank)
        colour = colours[party] if party else "slot"
        at_fault, gone = colour == "bad", rank in missing
        ink = "paper" if at_fault else f"on-{colour}" if party else "faint"
        if gone and not at_fault:
            shapes.append(Box(x + 1, y + 1, pitch - 3, tall - 3, "", "faint", 1, 2, dashed=True))
            ink = "faint"
        else:
            shapes.append(Box(x, y, pitch - 1.5, tall - 1.5, colour, "ink" * at_fault, 1.5, 2))
        text = str(rank) if pitch > 24 else _MARKS[party.part] if party else ""
        shapes.append(
            Label(x + pitch / 2 - 0.75, y + tall / 2 - 0.75, text, min(11, pitch - 3), ink, bold=at_fault)
        )
        if not column and pitch <= 24 and row % math.ceil(13 / tall) == 0:
            shapes.append(Label(left - 5, y + tall / 2, str(rank), 10.5, "faint", "right"))
    bottom = top + tall * math.ceil(ranks / across) + 10
    key = ["Every rank, in the colour of its card."]
    key += ["Grey: not waiting."] * (len(card_of.keys() | missing) < ranks) + ["Dashed: no dump."] * bool(
        missing
    )
    return [*shapes, Label(WIDTH / 2, bottom, " ".join(key), 11.5, "faint")], bottom + 12
