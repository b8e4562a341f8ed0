"""Where a network's ranks, switches and cables lie on the stage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from collviz.hardware.leaf_spine import LeafSpine, Place
from collviz.hardware.torus import Torus
from collviz.views.storyboard.frames import Cast
from collviz.views.storyboard.placing import TALLEST_CARD
from collviz.views.storyboard.rings import fit_ring
from collviz.views.storyboard.routing import rounded
from collviz.views.storyboard.shapes import Box, Label, Line, Shape, text_width


class Floor(NamedTuple):
    card: np.ndarray  # width and height
    centres: np.ndarray  # of the cards
    # By the link that runs along it from its first point: a cable's points, and the link that runs back.
    cables: dict[int, tuple[np.ndarray, int]]
    furniture: Sequence[Shape] = ()


def torus_floor(cast: Cast, torus: Torus, width: float, height: float) -> Floor:
    card, centres, path = (_ring if len(torus.sides) == 1 else _grid)(cast, torus, width, height)
    ends = {link: torus.cable(link) for link in torus.cables}
    down = {(node, dimension): link for link, (node, _, dimension, way) in ends.items() if way < 0}
    cables = {
        link: (path(node, dimension), down[neighbour, dimension])
        for link, (node, neighbour, dimension, way) in ends.items()
        if way > 0
    }
    return Floor(card, centres, cables)


# The size of a card, each node's centre, and the cable that leads up from a node in a dimension.
_Nodes = tuple[np.ndarray, np.ndarray, Callable[[int, int], np.ndarray]]


def _ring(cast: Cast, torus: Torus, width: float, height: float) -> _Nodes:
    card, track, stops = fit_ring(cast, torus.nodes, width, height, hub=False)
    ends = [*stops, len(track) - 1]
    # Smaller cards than the circle's leave more of each cable to be seen.
    return card * 0.72, track[stops], lambda node, _: track[ends[node] : ends[node + 1] + 1]


def _grid(cast: Cast, torus: Torus, width: float, height: float) -> _Nodes:
    """Rows and columns; a third dimension is layers side by side. A cable that closes a ring runs back beside it."""
    columns, rows, layers = (*torus.sides, 1)[:3]
    pitch = np.array([width / (layers * (columns + 0.4 * (layers > 1)) + 0.1), height / (rows + 0.1)])
    tall = min(pitch[1] * 0.54, pitch[0] * 0.6, TALLEST_CARD)
    card = np.array([min(pitch[0] * 0.54, tall * max(cast.aspect, 2.2)), tall])
    layer, row, column = np.unravel_index(np.arange(torus.nodes), (layers, rows, columns))
    centres = np.column_stack([column + layer * (columns + 0.4), row]) * pitch
    centres += (np.array([width, height]) - centres.max(axis=0)) / 2
    gap = np.minimum(pitch - card, 60)

    def cable(node: int, dimension: int) -> np.ndarray:
        a, b = centres[node], centres[torus.neighbour(node, dimension, 1)]
        if dimension == 2:
            along, sag = np.linspace(0, 1, 40)[:, None], pitch[1] * (0.34 if b[0] > a[0] else 0.46)
            return a + (b - a) * along + np.sin(np.pi * along) ** 0.4 * (0, sag)
        if b[dimension] > a[dimension]:
            return np.array([a, b])
        out = (card / 2 + gap * 0.4) * np.eye(2)[dimension]
        aside = -(card / 2 + gap * 0.18) * np.eye(2)[1 - dimension]
        return rounded(np.array([a, a + out, a + out + aside, b - out + aside, b - out, b]), 8)

    return card, centres, cable


def switched_floor(cast: Cast, fabric: LeafSpine, width: float, height: float) -> Floor:
    """Ranks in a row. Above them are the NICs, leaves and spines, and below them what joins those of a node."""
    cluster, joins, ranks = fabric.cluster, fabric.cables(), np.arange(cast.ranks)
    across = ranks + ranks // cluster.ranks_per_node * 0.4 * (cluster.ranks_per_node > 1) + 0.5
    pitch = width / (across[-1] + 0.5)
    tall = min(pitch * 1.2, height * 0.2)
    card, level = (
        np.array([min(pitch * 0.86, tall * cast.aspect), tall]),
        height * (0.72 if cluster.ranks_per_domain > 1 else 0.86),
    )
    centres = np.column_stack([across * pitch, np.full(cast.ranks, level)])
    heights = {"spine": 28, "leaf": height * 0.33, "nic": level - tall / 2 - 20, "inside": height - 26}

    at: dict[Place, np.ndarray] = {("rank", rank): centre for rank, centre in enumerate(centres)}
    feeds = [(("rank", rank), ("nic", fabric.nic_of(rank))) for rank in range(cast.ranks)]
    below = defaultdict(list)
    for lower, upper in [*feeds, *joins.values()]:
        below[upper].append(lower)
    furniture: list[Shape] = []
    for kind in ("nic", "inside", "leaf", "spine"):
        places = sorted(place for place in below if place[0] == kind)
        for index, place in enumerate(places):
            spread = kind in ("leaf", "spine")
            x = (
                width * (index + 0.5) / len(places)
                if spread
                else np.mean([at[each][0] for each in below[place]])
            )
            at[place] = np.array([x, heights[kind]])
            furniture += _junction(
                _title(place, fabric),
                float(x),
                heights[kind],
                width / len(places) - 4,
                kind,
                1 if x > width / 2 else -1,
            )
    wires = [Line([tuple(at[end].tolist()) for end in feed], "wire", 1.5) for feed in feeds]
    cables = {link: (np.array([at[end] for end in ends]), link + 1) for link, ends in joins.items()}
    return Floor(card, centres, cables, [*wires, *furniture])


def _title(place: Place, fabric: LeafSpine) -> str:
    (kind, number), cluster = place, fabric.cluster
    return {
        "nic": "",
        "inside": f"{cluster.domain_noun} {number}",
        "leaf": f"rail {number % cluster.rails}" if cluster.rails > 1 else f"leaf {number}",
        "spine": f"spine {number}" if cluster.routing == "ecmp" else "spines",
    }[kind]


def _junction(title: str, x: float, y: float, room: float, kind: str, outwards: int) -> list[Shape]:
    """A small box, with its name where no cable runs: over a spine, beside a leaf, and under a node's switch."""
    half = 5 if kind == "nic" else 8
    size = min(12, room / text_width(title or " ", 2.4 if kind == "leaf" else 1))
    box = Box(x - half, y - half, 2 * half, 2 * half, "slot", "faint", 1, 2)
    if kind == "leaf":
        return [
            box,
            Label(
                x + outwards * (half + 6), y, title, size, "faint", "left" if outwards > 0 else "right", True
            ),
        ]
    above = -17 if kind == "spine" else 17
    return [box, Label(x, y + above, title, size, "faint", bold=True)] if title else [box]
