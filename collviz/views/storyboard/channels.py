"""A panel for each channel: a ring or tree that carries its own part of the vector through the nodes."""

from __future__ import annotations

from collections import defaultdict

from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import Arrangement, Card
from collviz.views.storyboard.placing import TALLEST_CARD, furnished
from collviz.views.storyboard.routing import connect
from collviz.views.storyboard.shapes import Box, Label, text_width

_MOST_CARDS = 256
_HEADING, _FOOTING = 28, 20


def channels_of(cast: Cast) -> list[list[int]]:
    """The cells of each channel. There is one channel, unless the cells fall into runs that travel apart."""
    moves = [move for step in cast.moves for move in step]
    # Who first sends a cell over each edge tells apart two rings or trees that have the same edges.
    edges: dict[int, dict[frozenset[int], int]] = {cell: {} for cell in range(cast.cells)}
    for move in moves:
        for part in move.parts:
            edges[part.source].setdefault(frozenset((move.src, move.dst)), move.src)
    groups: dict[object, list[int]] = defaultdict(list)
    for cell, senders in edges.items():
        groups[frozenset(senders.items())].append(cell)
    channels = list(groups.values())
    owner = {cell: index for index, cells in enumerate(channels) for cell in cells}
    apart = all(len({owner[cell] for part in move.parts for cell in part[:2]}) <= 1 for move in moves)
    spanning = all(len(senders) >= cast.ranks - 1 for senders in edges.values())
    runs = all(cells[-1] - cells[0] == len(cells) - 1 for cells in channels)
    fit = len(channels) * cast.ranks <= _MOST_CARDS
    return channels if apart and spanning and runs and fit else [list(range(cast.cells))]


def channels(cast: Cast, width: float, height: float) -> Arrangement:
    """Every panel has the ranks in the same places, so that one sees each channel leave a node at another."""
    found, per_node = channels_of(cast), min(cast.ranks_per_node, cast.ranks)
    nodes = -(-cast.ranks // per_node)

    def sizes(columns: int) -> tuple[float, float, float, float]:
        """Of a panel, and of a card."""
        panel_width, panel_height = width / columns, height / -(-len(found) // columns)
        wide = (panel_width - 12) / nodes * 0.62
        tall = max(min((panel_height - _HEADING - _FOOTING) / per_node * 0.64, TALLEST_CARD, wide * 1.2), 1)
        return panel_width, panel_height, min(wide, tall * max(1.3, 0.45 * len(found[0]))), tall

    columns = max(range(1, len(found) + 1), key=lambda columns: sizes(columns)[2] * sizes(columns)[3])
    panel_width, panel_height, wide, tall = sizes(columns)
    across, spare = (panel_width - 12) / nodes, panel_height - _HEADING - _FOOTING - 12 - tall
    down = min(spare / max(per_node - 1, 1), tall * 2.6)
    first = _HEADING + 7 + (spare - down * (per_node - 1)) / 2
    arrangement = furnished("channels", width, height, [frame(cast, wide, tall, shown=c) for c in found], [])
    for index, cells in enumerate(found):
        left, top = index % columns * panel_width, index // columns * panel_height
        arrangement.scenery += [
            Box(left + 3, top + 2, panel_width - 6, panel_height - 4, "panel", radius=12),
            Label(left + panel_width / 2, top + 15, _title(index, cells, panel_width), 13, bold=True),
        ]
        for node in range(nodes):
            x, box = left + 6 + (node + 0.5) * across, min(across - 4, wide * 1.45)
            arrangement.scenery.append(
                Box(x - box / 2, top + _HEADING, box, panel_height - _HEADING - 7, "", "edge", 1, 8)
            )
            if text_width(name := f"node {node}", 10) < box:
                arrangement.scenery.append(Label(x, top + panel_height - 15, name, 10, "faint"))
            for place, rank in enumerate(range(node * per_node, min((node + 1) * per_node, cast.ranks))):
                arrangement.cards.append(Card(rank, x - wide / 2, top + first + place * down, index))
    connect(arrangement, cast, channel=max(min(wide * 0.14, (down - tall) / 2, 14), 4))
    return arrangement


def _title(index: int, cells: list[int], room: float) -> str:
    chunks = f"chunks {cells[0]} to {cells[-1]}" if len(cells) > 1 else f"chunk {cells[0]}"
    titles = [f"channel {index}: {chunks}", f"channel {index}"]
    return next((title for title in titles if text_width(title, 13) < room - 16), str(index))
