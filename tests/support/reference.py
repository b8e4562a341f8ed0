"""What each collective should return, computed directly with NumPy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

_FOLDS: dict[str, np.ufunc] = {
    "sum": np.add,
    "average": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def expected_outputs(
    collective: str, inputs: Sequence[np.ndarray], *, op: str = "sum", root: int = 0, counts=None
) -> list[np.ndarray | None]:
    """One result per rank, for flat inputs in the form that `World.run` takes."""
    ranks = len(inputs)
    if collective == "allgather":
        return [np.concatenate(inputs)] * ranks
    if collective == "barrier":
        return [None] * ranks
    if collective == "gather":
        return [np.concatenate(inputs) if rank == root else None for rank in range(ranks)]
    if collective == "scatter":
        return list(np.array_split(inputs[root], ranks))
    if collective == "alltoallv":
        blocks = [np.split(own, np.cumsum(row)[:-1]) for own, row in zip(inputs, counts, strict=True)]
        return [np.concatenate([own[rank] for own in blocks]) for rank in range(ranks)]
    if collective == "broadcast":
        return [inputs[root]] * ranks
    if collective == "alltoall":
        blocks = [np.split(vector, ranks) for vector in inputs]
        return [np.concatenate([own[rank] for own in blocks]) for rank in range(ranks)]
    total = inputs[0].copy()
    for vector in inputs[1:]:
        _FOLDS[op](total, vector, out=total)
    if op == "average":
        total = total / ranks
    if collective == "reduce_scatter":
        return list(np.array_split(total, ranks))
    return [total if collective == "allreduce" or rank == root else None for rank in range(ranks)]
