"""Messages that a switch adds or copies: which they are, what to say of them, and the arrangement that shows them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np

from collviz.basics.wording import count, join
from collviz.schedule.schedule import Schedule
from collviz.views.storyboard.action import Action
from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.ledger import Ledger
from collviz.views.storyboard.model import ADDED, COPIED, Arrangement, Card, Move, Route, route_key
from collviz.views.storyboard.placing import MARGIN, TALLEST_CARD, furnished
from collviz.views.storyboard.routing import connect
from collviz.views.storyboard.shapes import Box, Label, text_width


def mark_switched(schedule: Schedule, ledger: Ledger, actions: list[Action]) -> None:
    """Give each move its way through the switch, and those that are added there the sum that they become."""
    ops = schedule.ops
    verb = np.cumsum(ops.leads)
    for action in actions:
        sums: dict[int, list[int]] = defaultdict(list)
        for index, (send, recv) in enumerate(_messages(action)):
            if ops.fan[recv]:
                sums[verb[recv]].append(index)
            elif ops.fan[send]:
                action.moves[index] = action.moves[index]._replace(way=COPIED)
        for indices in sums.values():
            terms = zip(*(action.moves[index].parts for index in indices), strict=False)
            onward = tuple(ledger.of_sum([part.holding for part in parts]) for parts in terms)
            for index in indices:
                action.moves[index] = action.moves[index]._replace(way=ADDED, onward=onward)


def switch_caption(schedule: Schedule, action: Action) -> str:
    """Empty if the switch has no part in this step."""
    ops = schedule.ops
    sends, recvs = np.array(_messages(action), int).reshape(-1, 2).T
    added, copied = recvs[ops.fan[recvs] > 1], sends[ops.fan[sends] > 1]
    sums, originals = (int(ops.leads[rows].sum()) for rows in (added, copied))
    deeds = [f"adds {len(added):,} messages into {count(sums, 'sum')}"] * bool(sums)
    deeds += [f"makes {len(copied):,} copies of {count(originals, 'message')}"] * bool(originals)
    others = len(sends) - len(added) - len(copied)
    meanwhile = f", while {count(others, 'other')} go{'es' * (others == 1)} from rank to rank" * bool(others)
    return f"The switch {join(deeds)}{meanwhile}." if deeds else ""


def _messages(action: Action) -> list[tuple[int, int]]:
    """The send and the receive of each move. Copies come after these."""
    return [(action.ops[2 * index], action.ops[2 * index + 1]) for index in range(len(action.lengths))]


def has_switch(cast: Cast) -> bool:
    return any(move.way for moves in cast.moves for move in moves)


def switch(cast: Cast, width: float, height: float) -> Arrangement:
    """One switch lies between two rows of its ranks. Several lie along the top and the bottom."""
    groups = _groups(cast)
    across, thick = -(-len(groups) // 2), height * 0.1
    span, link = width / across, height * (0.2 if len(groups) == 1 else 0.11)
    name_room = min(span * 0.17, 92)
    if len(groups) == 1:
        half = cast.ranks if cast.ranks <= 4 * width / 960 else -(-cast.ranks // 2)
        rows, middles = (
            [groups[0][half:], groups[0][:half]],
            [height / 2 if half < cast.ranks else height * 0.2],
        )
        rows = rows[::-1] if half < cast.ranks else rows
        link *= 0.7 if half < cast.ranks else 1.2
        room = height - MARGIN - middles[0] - thick / 2 - link
    else:
        rows, middles = groups, [4 + thick / 2] * across + [height - 4 - thick / 2] * (len(groups) - across)
        room = height * 0.42 - 4 - thick - link
    pitch = (span - name_room - MARGIN) / max(map(len, rows))
    tall = max(min(room, TALLEST_CARD, pitch), 1)
    wide = min(pitch * 0.9, tall * 2.6)
    arrangement = furnished("switch", width, height, [frame(cast, wide, tall)], [])

    ports: dict[
        int, tuple[float, float, float]
    ] = {}  # a card's left, its edge that faces the switch, the switch
    for index, ranks in enumerate(rows):
        middle, left = (middles[0], 0) if len(groups) == 1 else (middles[index], index % across * span)
        below = index == 1 if len(groups) == 1 else index < across
        edge = middle + (thick / 2 + link) * (1 if below else -1)
        for place, rank in enumerate(ranks):
            x = left + name_room + (place + 0.5) * pitch - wide / 2
            arrangement.cards.append(Card(rank, x, edge if below else edge - tall, 0))
            arrangement.scenery.append(
                Box(x + wide * 0.06, min(edge, middle), wide * 0.88, abs(edge - middle), "slot")
            )
            ports[rank] = x, edge + (-1.5 if below else 1.5), middle
    for index, middle in enumerate(middles):
        left, name = index % across * span, "switch" + f" {index}" * (len(groups) > 1)
        arrangement.scenery.append(
            Box(left + 4, middle - thick / 2, span - 8, thick, "panel", "accent", 2, 10)
        )
        if (size := min((name_room - 14) / text_width(name, 1.1), 17)) >= 8:
            arrangement.scenery.append(Label(left + 13, middle, name, size, "accent", "left", True))
    connect(
        arrangement, replace(cast, moves=[[move for move in step if not move.way] for step in cast.moves])
    )

    lanes = {rank: (place + 0.5) / len(ranks) for ranks in groups for place, rank in enumerate(ranks)}

    def route(move: Move) -> Route:
        """All the parts of one sum keep to one lane, and so do all the copies of one message."""
        lane, side = (lanes[move.dst], -1) if move.way == ADDED else (lanes[move.src], 1)
        (start, leaves, middle), (stop, enters, _) = ports[move.src], ports[move.dst]
        x, y = wide * (0.08 + 0.84 * lane) + side * min(wide * 0.025, 4), middle + (lane - 0.5) * thick * 0.7
        y += side * min(thick * 0.04, 2)
        return Route([(start + x, leaves), (start + x, y), (stop + x, y), (stop + x, enters)], None, True)

    for move in (move for moves in cast.moves for move in moves if move.way):
        arrangement.routes[route_key(0, move.src, move.dst) + move.way] = route(move)
    return arrangement


def _groups(cast: Cast) -> list[list[int]]:
    """The ranks of each switch. Any rank that uses none is drawn with the first."""
    group = {rank: frozenset([rank]) for rank in range(cast.ranks)}
    for src, dst in {(move.src, move.dst) for moves in cast.moves for move in moves if move.way}:
        group |= dict.fromkeys(group[src] | group[dst], group[src] | group[dst])
    first, *others = sorted({tuple(sorted(ranks)) for ranks in group.values() if len(ranks) > 1}) or [()]
    alone = [rank for rank, ranks in group.items() if len(ranks) == 1]
    return [sorted([*first, *alone]), *map(list, others)]
