"""The arrangement of a ring or torus: its real cables, each message on its route, and the cables that are shared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from collviz.basics.errors import InputError
from collviz.hardware.torus import Torus
from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import Arrangement, Card, Route, route_key
from collviz.views.storyboard.placing import TALLEST_CARD, furnished
from collviz.views.storyboard.rings import fit_ring
from collviz.views.storyboard.routing import _inside, _rounded, _simplified, park, resampled
from collviz.views.storyboard.shapes import Label, Line, Shape, text_width

_HEADING = 24
_MOST_NODES = 128


class _Floor(NamedTuple):
    """The size of a card, each node's centre, and the cable that leads up from a node in a dimension."""

    card: np.ndarray
    centres: np.ndarray
    cable: Callable[[int, int], np.ndarray]


def has_wires(cast: Cast) -> bool:
    torus = cast.topology and cast.topology.healthy
    return isinstance(torus, Torus) and torus.cluster.ranks_per_node == 1 and 1 < torus.nodes <= _MOST_NODES


def wires(cast: Cast, width: float, height: float) -> Arrangement:
    if not has_wires(cast):
        raise InputError(
            f"The layout 'wires' draws a ring or torus of 2 to {_MOST_NODES} nodes, with one rank in each. Give a "
            'size, a network and a topology such as "torus-4x4".'
        )
    assert cast.topology and isinstance(torus := cast.topology.healthy, Torus)
    floor = (_ring if len(torus.sides) == 1 else _grid)(cast, torus, width, height - _HEADING)
    corners = (floor.centres - floor.card / 2).tolist()
    cards = [Card(rank, *corners[rank], 0) for rank in range(cast.ranks)]
    plan = furnished("wires", width, height, [frame(cast, *floor.card.tolist())], cards)
    boxes = np.hstack([floor.centres, np.broadcast_to(floor.card / 2, floor.centres.shape)])

    # A cable is known by the node and dimension that it leads up from, whichever way a link uses it.
    cable_of, lanes, paths = {}, {}, {}
    for link in torus.cables:
        node, neighbour, dimension, way = torus.cable(link)
        cable = cable_of[link] = (node if way > 0 else neighbour, dimension)
        paths[cable] = resampled(floor.cable(*cable), 120)
        lanes[link] = _beside(paths[cable][::way], 1.7 * plan.weight)
    plan.scenery = [Line(_simplified(path), "wire", plan.weight * 1.3) for path in paths.values()]

    pairs = sorted(cast.pairs)
    rows = torus.routes(*np.array(pairs, int).reshape(-1, 2).T).tolist()
    routes = {pair: [link for link in row if link] for pair, row in zip(pairs, rows, strict=True)}
    for pair, links in routes.items():
        path = np.vstack([lanes[link] for link in links])
        outside = path[~_inside(path, boxes[list(pair)], plan.weight).any(axis=1)]
        plan.routes[route_key(0, *pair)] = Route(_simplified(outside if len(outside) > 1 else path), None)

    for moves in [[], *cast.moves]:
        loads = Counter(link for move in moves for link in routes[move.src, move.dst])
        busiest = {cable_of[link]: load for link, load in sorted(loads.items(), key=lambda item: item[1])}
        shared = [(paths[cable], load) for cable, load in busiest.items() if load > 1]
        marks = [shape for path, load in shared for shape in _crowding(path, load, boxes, plan.weight)]
        plan.overlays.append([*marks, _verdict(max(loads.values(), default=0), plan)])
    park(plan, cast)
    return plan


def _ring(cast: Cast, torus: Torus, width: float, height: float) -> _Floor:
    card, track, stops = fit_ring(cast, torus.nodes, width, height, hub=False)
    ends = [*stops, len(track) - 1]
    # Smaller cards than the circle's leave more of each cable to be seen.
    return _Floor(card * 0.8, track[stops], lambda node, _: track[ends[node] : ends[node + 1] + 1])


def _grid(cast: Cast, torus: Torus, width: float, height: float) -> _Floor:
    """Rows and columns; a third dimension is layers side by side. A cable that closes a ring runs back beside it."""
    columns, rows, layers = (*torus.sides, 1)[:3]
    pitch = np.array([width / (layers * (columns + 0.4 * (layers > 1)) + 0.1), height / (rows + 0.1)])
    tall = min(pitch[1] * 0.54, pitch[0] * 0.6, TALLEST_CARD)
    card = np.array([min(pitch[0] * 0.56, tall * max(cast.aspect, 2.2)), tall])
    layer, row, column = np.unravel_index(np.arange(torus.nodes), (layers, rows, columns))
    centres = np.column_stack([column + layer * (columns + 0.4), row]) * pitch
    centres += (np.array([width, height]) - centres.max(axis=0)) / 2
    clear = card / 2 + np.minimum((pitch - card) * 0.3, 16)

    def cable(node: int, dimension: int) -> np.ndarray:
        a, b = centres[node], centres[torus.neighbour(node, dimension, 1)]
        if dimension == 2:
            along = np.linspace(0, 1, 40)[:, None]
            return (
                a
                + (b - a) * along
                + np.sin(np.pi * along) ** 0.4 * (0, pitch[1] * (0.34 if b[0] > a[0] else 0.46))
            )
        if b[dimension] > a[dimension]:
            return np.array([a, b])
        out, aside = clear * np.eye(2)[dimension], -clear * np.eye(2)[1 - dimension]
        return _rounded(np.array([a, a + out, a + out + aside, b - out + aside, b - out, b]), 8)

    return _Floor(card, centres, cable)


def _beside(path: np.ndarray, distance: float) -> np.ndarray:
    heading = np.gradient(path, axis=0)
    return path + distance * heading[:, ::-1] * (-1, 1) / (np.hypot(*heading.T)[:, None] + 1e-9)


def _crowding(path: np.ndarray, load: int, boxes: np.ndarray, weight: float) -> list[Shape]:
    """A band that widens with the load, and the count beside it wherever the cards leave room."""
    band = weight * 3.4 + 3 + 1.5 * np.log2(load)
    size, text = min(9 + 2 * weight, 14), f"×{load}"
    half = np.array([text_width(text, size), size]) / 2
    middle = path[len(path) // 2 - 1 : len(path) // 2 + 2]
    normal = _beside(middle, 1)[1] - middle[1]
    spots = middle[1] + np.outer([-1, 1], normal) * (band / 2 + np.abs(normal) @ half + 1)
    free = spots[~_inside(spots, boxes, half - 1).any(axis=1)][:1].tolist()
    return [
        Line(_simplified(path), "bad", float(band), fade=0.62),
        *(Label(x, y, text, size, "bad", bold=True) for x, y in free),
    ]


def _verdict(most: int, plan: Arrangement) -> Label:
    words = ["Each line is a cable, which carries both ways at once", "No two messages share a cable one way"]
    text = words[most] if most < 2 else f"Up to {most} messages share a cable one way"
    size = min(14, plan.width / text_width(words[0], 1))
    return Label(
        plan.width / 2, plan.height - _HEADING / 2, text, size, "bad" if most > 1 else "faint", bold=most > 1
    )
