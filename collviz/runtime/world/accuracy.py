"""How far the results of a lossy run are from the exact ones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from collviz.runtime.rank.arrays import to_numpy
from collviz.runtime.transports.arithmetic import numpy_fold
from collviz.schedule.collectives import Goal
from collviz.schedule.schedule import Schedule


def relative_error(schedule: Schedule, op: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> float:
    """The root-mean-square error over all ranks' results, as a share of that of the results in float64."""
    flat = [to_numpy(array).reshape(-1) for array in inputs]

    def part(rank: int, goal: Goal) -> np.ndarray:
        first = goal.start + goal.shift - schedule.input_span(rank)[0]
        return flat[rank][first : first + goal.stop - goal.start].astype(np.float64)

    @cache
    def exact(goal: Goal) -> np.ndarray:
        total = reduce(numpy_fold(op), (part(rank, goal) for rank in goal.ranks))
        return total / schedule.ranks if op == "average" else total

    errors = sizes = 0.0
    with np.errstate(all="ignore"):
        for rank, output in enumerate(outputs):
            if goals := schedule.goals(rank):
                wanted = np.concatenate([exact(goal) for goal in goals])
                errors += np.square(to_numpy(output).reshape(-1) - wanted).sum()
                sizes += np.square(wanted).sum()
        return float(np.sqrt(np.divide(errors, sizes))) if errors else 0.0
