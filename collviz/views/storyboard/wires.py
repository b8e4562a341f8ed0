"""The arrangement that shows a network's real cables, each message on its route, and the cables that are crowded."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from collviz.basics.errors import InputError
from collviz.hardware.leaf_spine import LeafSpine
from collviz.hardware.topology import Topology
from collviz.hardware.torus import Torus
from collviz.views.storyboard.floors import switched_floor, torus_floor
from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import Arrangement, Card, Route, route_key
from collviz.views.storyboard.placing import furnished
from collviz.views.storyboard.routing import in_boxes, resampled, simplified
from collviz.views.storyboard.shapes import Label, Line, Shape, text_width

_Pair = tuple[int, int]

_FOOT = 24
_MOST_NODES, _MOST_IN_A_ROW = 128, 32


def has_wires(cast: Cast) -> bool:
    """Whether the network has a shape of its own that can be drawn. A leaf-spine is drawn only if asked for."""
    network = _drawn(cast)
    return network is not None and (network.cluster.is_torus or network.cluster.rails > 1)


def _drawn(cast: Cast) -> Torus | LeafSpine | None:
    network = cast.topology and cast.topology.healthy
    if any(move.way for moves in cast.moves for move in moves):
        return None
    if isinstance(network, Torus):
        return network if network.cluster.ranks_per_node == 1 < network.nodes <= _MOST_NODES else None
    if isinstance(network, LeafSpine) and network.cluster.ranks_per_domain < cast.ranks <= _MOST_IN_A_ROW:
        return network.with_every_link()
    return None


def wires(cast: Cast, width: float, height: float) -> Arrangement:
    if (network := _drawn(cast)) is None:
        raise InputError(
            f"The layout 'wires' needs a size and a network: a ring or torus of up to {_MOST_NODES} nodes with one "
            f"rank in each, or switches between several nodes with up to {_MOST_IN_A_ROW} ranks in all. "
            "It does not draw switches that add or multicast."
        )
    room = width, height - _FOOT
    floor = (
        torus_floor(cast, network, *room)
        if isinstance(network, Torus)
        else switched_floor(cast, network, *room)
    )
    corners = (floor.centres - floor.card / 2).tolist()
    cards = [Card(rank, x, y, 0) for rank, (x, y) in enumerate(corners[: cast.ranks])]
    plan = furnished("wires", width, height, [frame(cast, *floor.card.tolist())], cards)
    # Messages pass through other ranks, whose cards would be hidden by anything larger than a dot.
    plan.packet = (0, 0)
    boxes = np.hstack([floor.centres, np.broadcast_to(floor.card / 2, floor.centres.shape)])

    paths, lanes = {}, {}
    for link, (points, back) in floor.cables.items():
        path = paths[link] = resampled(points, 120)
        lanes[link], lanes[back] = (_beside(path[::way], 1.7 * plan.weight) for way in (1, -1))
    plan.scenery = [
        *(Line(simplified(path), "wire", plan.weight * 1.4) for path in paths.values()),
        *floor.furniture,
    ]

    pairs = sorted(cast.pairs)
    rows = network.routes(*np.array(pairs, int).reshape(-1, 2).T).tolist()
    if isinstance(network, LeafSpine):  # its rows give both NICs, and then the links to and from a spine
        rows = [[out, *climb, into] for out, into, *climb in rows]
    routes = {pair: [link for link in row if link] for pair, row in zip(pairs, rows, strict=True)}
    for (src, dst), links in routes.items():
        path = np.vstack([lanes[link] for link in links])
        ends = [np.linspace(floor.centres[rank], path[at], 20) for rank, at in [(src, 0), (dst, -1)]]
        path = np.vstack([ends[0], path, ends[1][::-1]])
        outside = path[~in_boxes(path, boxes[[src, dst]], plan.weight).any(axis=1)]
        plan.routes[route_key(0, src, dst)] = Route(simplified(outside if len(outside) > 1 else path), None)

    for moves in [[], *cast.moves]:
        crowding = _crowding(network, [(move.src, move.dst) for move in moves], routes)
        worst = {
            link: max(crowding.get(way, 0) for way in (link, back))
            for link, (_, back) in floor.cables.items()
        }
        marks = [_marks(paths[link], load, boxes, plan.weight) for link, load in worst.items() if load > 1]
        plan.overlays.append(
            [*(shape for mark in marks for shape in mark), _verdict(max(worst.values()), plan)]
        )
    return plan


def _crowding(network: Topology, pairs: list[_Pair], routes: dict[_Pair, list[int]]) -> dict[int, float]:
    """What each link's messages would send at full speed, over what it carries. Links to the spines are pooled."""
    wanted: dict[int, float] = defaultdict(float)
    for pair in pairs:
        for link in routes[pair]:
            wanted[link] += (
                network.cluster.inside.bandwidth if network.is_local(*pair) else network.fabric_rate
            )
    return {link: round(rate / float(network.capacity[link]), 1) for link, rate in wanted.items()}


def _beside(path: np.ndarray, distance: float) -> np.ndarray:
    heading = np.gradient(path, axis=0)
    return path + distance * heading[:, ::-1] * (-1, 1) / (np.hypot(*heading.T)[:, None] + 1e-9)


def _marks(path: np.ndarray, load: float, boxes: np.ndarray, weight: float) -> list[Shape]:
    """A band that widens with the load, and the figure beside it wherever the cards leave room."""
    band = weight * 3.4 + 3 + 2 * np.log2(load)
    size, text = min(9 + 2 * weight, 14), f"×{load:g}"
    half = np.array([text_width(text, size), size]) / 2
    middle = path[len(path) // 2 - 1 : len(path) // 2 + 2]
    normal = _beside(middle, 1)[1] - middle[1]
    reach = band / 2 + np.abs(normal) @ half + 1
    spots = middle[1] + np.outer([-reach, reach, -reach - size, reach + size], normal)
    # Of the two sides, the one that is clearly farther from the cards comes first.
    clearance = np.linalg.norm(spots[:2, None] - boxes[:, :2], axis=2).min(axis=1)
    spots = spots[[1, 0, 3, 2]] if clearance[1] > clearance[0] + 2 else spots
    free = spots[~in_boxes(spots, boxes, half - 1).any(axis=1)][:1].tolist()
    return [
        Line(simplified(path), "bad", float(band), fade=0.62),
        *(Label(x, y, text, size, "bad", bold=True) for x, y in free),
    ]


def _verdict(load: float, plan: Arrangement) -> Label:
    text = "No cable is crowded" if load else "Each line is a cable, which carries both ways at once"
    if crowded := load > 1:
        text = f"The busiest cable gets {load:g} times the messages that it has room for"
    size = min(14, plan.width / text_width(text, 1.1))
    return Label(
        plan.width / 2, plan.height - _FOOT / 2, text, size, "bad" if crowded else "faint", bold=crowded
    )
