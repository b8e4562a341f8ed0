"""The map of the fastest strategy, over the tokens in a pass and the ranks."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

import numpy as np

from collviz.basics.report import Table
from collviz.inference.phases import title

MAP_TOKENS = 2 ** np.arange(16, dtype=np.int64)


class MapRow(NamedTuple):
    """The fastest strategy at each of MAP_TOKENS, or why the model cannot run on so many ranks."""

    ranks: int
    nodes: int
    winners: list[str | None]
    obstacle: str
    tensor_only: bool = (
        False  # whether only attention is split over `ranks`, with the experts left where they are
    )

    @property
    def label(self) -> str:
        split = f"tensor = {self.ranks}" if self.tensor_only else f"{self.ranks} ranks"
        return split + f", {self.nodes} nodes" * (self.nodes > 1)

    def runs(self) -> list[tuple[str, int, int]]:
        """Each winner, with the first and the last column that it holds without a break."""
        runs = [
            (name, list(run)) for name, run in groupby(range(len(self.winners)), self.winners.__getitem__)
        ]
        return [(name, columns[0], columns[-1]) for name, columns in runs if name]


def map_table(rows: list[MapRow]) -> Table:
    def span(name: str, first: int, last: int) -> str:
        return f"{title(name)} {MAP_TOKENS[first]}" + f"-{MAP_TOKENS[last]}" * (last > first)

    cells = [[row.label, row.obstacle or ", ".join(span(*run) for run in row.runs())] for row in rows]
    return Table(["", "fastest strategy, by tokens in one pass (powers of two)"], cells, "ll")
