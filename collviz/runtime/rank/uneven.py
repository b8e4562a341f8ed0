"""Arrays for an uneven all-to-all, whose counts are rows: entries along the first axis."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from collviz.basics.errors import InputError
from collviz.basics.wording import count
from collviz.schedule.counts import Counts

if TYPE_CHECKING:
    from collviz.schedule.algorithm import Algorithm

Shape = tuple[int, ...]


def in_elements(
    algorithm: Algorithm, ranks: int, shapes: Mapping[int, Shape]
) -> tuple[Algorithm, dict[int, Shape]]:
    """The algorithm with its counts turned into elements, and the results' shapes for inputs of these."""
    if algorithm.settings["counts"] is None:
        raise InputError(
            f"{algorithm.name} needs the table of how many rows each rank sends to each. Set it with "
            ".options(counts=table), or in rank.run with counts=table."
        )
    algorithm.collective.fitted(ranks, 0, algorithm.settings)
    counts = Counts.of(algorithm.settings["counts"])
    for rank, shape in shapes.items():
        if shape[:1] != (counts.sent[rank][-1],):
            raise InputError(
                f"By the counts, rank {rank} sends {count(counts.sent[rank][-1], 'row')}, its own included, "
                f"but its array has the shape {shape}."
            )
    row = next(iter(shapes.values()))[1:]
    results = {rank: (counts.received[rank][-1], *row) for rank in shapes}
    return algorithm.options(counts=counts.times(math.prod(row))), results
