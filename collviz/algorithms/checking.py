"""`check`, for algorithms and for their names."""

from __future__ import annotations

from collections.abc import Iterable

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError
from collviz.schedule.checker import Verdict, prove


def check(
    algorithm: AlgorithmLike, ranks: int | Iterable[int] | None = None, *, length: int | None = None
) -> Verdict:
    """Prove that `algorithm` performs its collective for any input values, or explain the first mistake.

    Without `ranks`, it tries awkward counts from 1 to 17 and reports the smallest that fails. Without
    `length` (in elements), it tries even, uneven, very short and very long vectors.
    """
    if isinstance(ranks, str):
        raise InputError(f"ranks must be a whole number or a list of them, not {ranks!r}.")
    counts = None if ranks is None else list(ranks) if isinstance(ranks, Iterable) else [ranks]
    return prove(get_algorithm(algorithm), counts, length, every_case=False)
