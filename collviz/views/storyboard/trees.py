"""The tree arrangement. Where the chunks follow two different trees, both are drawn."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise, product

import numpy as np

from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import Arrangement, Card
from collviz.views.storyboard.placing import MARGIN, TALLEST_CARD, furnished
from collviz.views.storyboard.routing import Guides, connect
from collviz.views.storyboard.shapes import Box, Label

# The root, each rank's children, and the cells that travel along it.
Tree = tuple[int, dict[int, list[int]], list[int]]
Edges = frozenset[frozenset[int]]


def forest_of(cast: Cast) -> list[Tree] | None:
    """The one or two trees that the chunks follow, if they do."""
    edges: dict[int, set[frozenset[int]]] = {cell: set() for cell in range(cast.cells)}
    spreads_from: dict[int, int] = {}
    gathers_at: dict[int, int] = {}
    for move in (move for moves in cast.moves for move in moves):
        for part in move.parts:
            edges[part.source].add(frozenset((move.src, move.dst)))
            if move.adds:
                gathers_at[part.source] = move.dst
            else:
                spreads_from.setdefault(part.source, move.src)
    groups: dict[tuple[Edges, int], list[int]] = defaultdict(list)
    for cell, used in edges.items():
        groups[frozenset(used), spreads_from.get(cell, gathers_at.get(cell, 0))].append(cell)
    if not 1 <= len(groups) <= 2 or any(len(used) != cast.ranks - 1 for used, _ in groups):
        return None
    first = set(next(iter(groups.values())))
    if any(len({p.source in first for p in move.parts}) > 1 for moves in cast.moves for move in moves):
        return None
    return [(root, _spanning(cast.ranks, used, root), cells) for (used, root), cells in groups.items()]


def _spanning(ranks: int, edges: Edges, root: int) -> dict[int, list[int]]:
    """Breadth first. Ranks that the edges do not reach hang from the root."""
    children: dict[int, list[int]] = {}
    reached = [root]
    for rank in reached:
        children[rank] = [r for r in range(ranks) if frozenset((rank, r)) in edges and r not in reached]
        reached += children[rank]
    children[root] += [rank for rank in range(ranks) if rank not in reached]
    return children


def _places(root: int, children: dict[int, list[int]]) -> dict[int, tuple[float, int]]:
    """Each rank's column and depth. Leaves take a column each, and a parent is centred over its children."""
    places: dict[int, tuple[float, int]] = {}
    leaves = 0

    def place(rank: int, depth: int) -> float:
        nonlocal leaves
        below = [place(child, depth + 1) for child in children.get(rank, [])]
        places[rank] = ((below[0] + below[-1]) / 2 if below else leaves, depth)
        leaves += not below
        return places[rank][0]

    place(root, 0)
    return places


def _branches(cards: list[Card], wide: float, tall: float) -> Guides:
    """From the underside of each card to the top of each on the level below."""
    guides: Guides = {}
    levels = sorted({card.y for card in cards})
    for upper, lower in pairwise([card for card in cards if card.y == level] for level in levels):
        for parent, child in product(upper, lower):
            lean = np.clip((child.x - parent.x) * 0.14, -wide * 0.45, wide * 0.45)
            path = np.array([(parent.x + wide / 2 + lean, parent.y + tall), (child.x + wide / 2, child.y)])
            guides[parent.rank, child.rank], guides[child.rank, parent.rank] = path, path[::-1]
    return guides


def tree(
    cast: Cast, width: float, height: float, *, name: str = "tree", forest: list[Tree] | None = None
) -> Arrangement:
    everything = frozenset(map(frozenset, cast.pairs))
    forest = forest or forest_of(cast) or [(0, _spanning(cast.ranks, everything, 0), list(range(cast.cells)))]
    places = [_places(root, children) for root, children, _ in forest]
    columns = 1 + max(column for tree in places for column, _ in tree.values())
    levels = 1 + max(depth for tree in places for _, depth in tree.values())
    heading = 24 if len(forest) > 1 else 0
    panel, room = width / len(forest), height - 2 * MARGIN - heading
    pitch = min((panel - 2 * MARGIN) / columns, 330)
    tall = min(room / (levels + 0.62 * (levels - 1)), TALLEST_CARD)
    wide = min(pitch * 0.9, max(tall * cast.aspect, min(tall * 2.2, 130)))
    tall = min(tall, wide * 1.25)
    drop = min((room - tall) / max(levels - 1, 1), tall * 3 + 40)
    top = MARGIN + heading + (room - tall - drop * (levels - 1)) / 2
    cards = [
        Card(
            rank,
            (index + 0.5) * panel + (column - (columns - 1) / 2) * pitch - wide / 2,
            top + depth * drop,
            index,
        )
        for index, tree in enumerate(places)
        for rank, (column, depth) in sorted(tree.items())
    ]
    frames = [frame(cast, wide, tall, shown=cells) for _, _, cells in forest]
    arrangement = furnished(name, width, height, frames, cards)
    for index, (_, _, cells) in enumerate(forest if heading else []):
        chunks = f"chunks {cells[0]} to {cells[-1]}" if cells[-1] - cells[0] == len(cells) - 1 > 0 else ""
        title = f"tree {index + 1}" + f": {chunks}" * bool(chunks and panel > 200)
        arrangement.scenery += [
            Box(index * panel + 4, 2, panel - 8, height - 4, "panel", radius=12),
            Label((index + 0.5) * panel, 18, title, 14, "faint", bold=True),
        ]
    connect(arrangement, cast, _branches(cards, wide, tall) if len(forest) == 1 else None, (drop - tall) / 2)
    return arrangement
