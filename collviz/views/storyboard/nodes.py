"""The arrangement of ranks in node boxes."""

from __future__ import annotations

from typing import NamedTuple

from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import Arrangement, Card
from collviz.views.storyboard.placing import TALLEST_CARD, furnished
from collviz.views.storyboard.routing import connect
from collviz.views.storyboard.shapes import Box, Label, text_width

_HEADING = 22


class _Grid(NamedTuple):
    node_columns: int
    node_rows: int
    columns: int  # of cards in a node
    rows: int

    def card(self, cast: Cast, width: float, height: float) -> tuple[float, float]:
        fill = 0.68 if cast.ranks <= 16 else 0.78
        wide = width / self.node_columns / self.columns * fill
        tall = (height / self.node_rows - _HEADING - 8) / self.rows * (fill if self.rows > 1 else 0.85)
        tall = max(min(tall, TALLEST_CARD, wide * 1.1), 1)
        return min(wide, tall * max(cast.aspect, 2.2 if tall < 80 else 0)), tall


def nodes(cast: Cast, width: float, height: float) -> Arrangement:
    per_node = min(cast.ranks_per_node, cast.ranks)
    count = -(-cast.ranks // per_node)

    def merit(grid: _Grid) -> float:
        wide, tall = grid.card(cast, width, height)
        # With each node a line of cards, and the nodes side by side, no arrow has to pass behind a card.
        in_columns, in_rows = grid.columns == grid.node_rows == 1, grid.rows == grid.node_columns == 1
        return wide * tall * (2.6 if in_columns else 2 if in_rows else 1)

    grid = max(
        (
            _Grid(across, -(-count // across), columns, -(-per_node // columns))
            for across in range(1, count + 1)
            for columns in range(1, per_node + 1)
        ),
        key=merit,
    )
    wide, tall = grid.card(cast, width, height)
    box_width, box_height = width / grid.node_columns, height / grid.node_rows
    across, down = (
        (box_width - 16) / grid.columns,
        (box_height - _HEADING - (32 if grid.node_rows == 1 else 16) - tall) / max(grid.rows - 1, 1),
    )
    arrangement = furnished("nodes", width, height, [frame(cast, wide, tall)], [])
    # Arrows from the node above come down over the middle of the first card, so the title stops short of it.
    room = across / 2 - 10 if grid.node_rows > 1 else box_width - 24
    title_size = min(max(room / text_width(f"node {count - 1}", 1), 9), 13)
    for node in range(count):
        left, top = node % grid.node_columns * box_width, node // grid.node_columns * box_height
        inset = min(box_width * 0.05, 22) if grid.columns == 1 else 4
        arrangement.scenery += [
            Box(left + inset, top + 3, box_width - 2 * inset, box_height - 6, "panel", "wire", 1, 12),
            Label(
                left + inset + 10,
                top + 15,
                f"node {node}",
                title_size,
                "faint",
                "left",
                True,
            ),
        ]
        for place, rank in enumerate(range(node * per_node, min((node + 1) * per_node, cast.ranks))):
            row, column = divmod(place, grid.columns)
            x = left + 8 + (column + 0.5) * across - wide / 2
            y = top + _HEADING + 5 + (row if grid.rows > 1 else 0.5) * down
            arrangement.cards.append(Card(rank, x, y, 0))
    connect(
        arrangement,
        cast,
        channel=max(min((down - tall) / 2 if grid.rows > 1 else 12, (across - wide) / 3, 17), 5),
    )
    return arrangement
