"""The arrays given to `World.run`: checking them, and giving results the same form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sized
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.wording import count, join, numbered
from collviz.runtime.rank import arrays
from collviz.runtime.rank.uneven import in_elements
from collviz.runtime.transports.arithmetic import from_bfloat16
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import block
from collviz.schedule.schedule import Schedule

KEPT_ELEMENTS = 4096


class Inputs:
    """`algorithm` is the one to record for these arrays."""

    def __init__(self, given: Any, ranks: int, algorithm: Algorithm, op: str, root: int) -> None:
        self.algorithm = algorithm
        self._collective = collective = algorithm.collective
        if collective.is_barrier:
            given = np.zeros((ranks, 1), np.float32)
        self.arrays = _one_per_rank(given, ranks, root if collective.given == "root" else None)
        _require_equal("type", [arrays.dtype_of(array) for array in self.arrays])
        self.dtype = arrays.dtype_of(self.arrays[0])
        if op == "average" and collective.reduces and "int" in self.dtype:
            self.dtype = "float64"
        lengths = [arrays.length_of(array) for array in self.arrays]
        shapes = [tuple(array.shape) for array in self.arrays]
        if collective.name == "alltoallv":
            _require_equal("shape after the first axis", [shape[1:] for shape in shapes])
            self.algorithm, self._shapes = in_elements(algorithm, ranks, dict(enumerate(shapes)))
            self.length = self.algorithm.settings["counts"].longest
            return
        if collective.given == "block":
            self.length = sum(lengths)
            _require_blocks(collective.name, lengths, shapes)
        else:
            self.length = lengths[0]
            _require_equal("shape", shapes)
        self._shapes = dict.fromkeys(range(ranks), self._result_shape(shapes))

    def _result_shape(self, shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
        """Blocks that are whole rows are joined and cut along the first axis. Any others are flat."""
        first = shapes[0]
        if self._collective.given == "block":
            return (sum(shape[0] for shape in shapes), *first[1:]) if len(first) > 1 else (-1,)
        if self._collective.wanted == "block":
            whole_rows = len(first) > 1 and first[0] % len(shapes) == 0
            return (first[0] // len(shapes), *first[1:]) if whole_rows else (-1,)
        return first

    def output(self, rank: int, raw: Any) -> Any:
        """A copy of the bytes `raw`, as the same kind of array that `rank` was given."""
        given = self.arrays[rank]
        values = arrays.typed(raw, self.dtype, tensor=arrays.is_tensor(given))
        if arrays.is_tensor(given):
            return values.to(given.device, copy=True).reshape(self._shapes[rank])
        return np.array(arrays.to_numpy(values)).reshape(self._shapes[rank])

    def kept(self) -> list[np.ndarray] | None:
        if self.length > KEPT_ELEMENTS:
            return None
        return [arrays.to_numpy(array).flatten() for array in self.arrays]

    def samples(self, schedule: Schedule, vectors: list[Any]) -> np.ndarray:
        """The first element of each chunk, read from the ranks' filled `vectors`."""
        positions = np.array(schedule.cuts[:-1], np.int64)
        samples = np.full((schedule.ranks, len(positions)), np.nan)
        for rank, raw in enumerate(vectors):
            start, stop = schedule.input_span(rank)
            held = (start <= positions) & (positions < stop)
            if self.dtype == "bfloat16" and isinstance(raw, np.ndarray):
                samples[rank, held] = from_bfloat16(raw.view(np.uint16)[positions[held]])
            else:
                samples[rank, held] = arrays.to_numpy(
                    arrays.typed(raw, self.dtype, tensor=False)[positions[held]]
                )
        return samples


def _one_per_rank(given: Any, ranks: int, root: int | None) -> list[Any]:
    if (
        not isinstance(given, Iterable)
        or isinstance(given, str | bytes | Mapping)
        or getattr(given, "ndim", 1) == 0
    ):
        raise InputError(f"Give a list with one array for each rank, not {type(given).__name__}.")
    listed = given if isinstance(given, Sized) else list(given)
    if (number := len(listed)) != ranks:
        raise InputError(
            f"This World has {count(ranks, 'rank')}, but got {count(number, 'array')}. Give one each."
        )
    items = list(listed)
    if root is not None:
        # Only the root's vector matters in a broadcast or a scatter.
        items = [items[root] if item is None else item for item in items]
    return [_as_array(rank, item) for rank, item in enumerate(items)]


def _as_array(rank: int, item: Any) -> Any:
    if arrays.is_tensor(item):
        if item.is_meta or str(item.layout) != "torch.strided":
            raise InputError(f"Rank {rank}'s tensor is sparse or holds no data. Give a dense one.")
        return item
    if isinstance(item, np.ndarray | np.generic | list | tuple | range | int | float):
        try:
            return np.asarray(item)
        except ValueError:
            raise InputError(f"Rank {rank}'s rows differ in length, so they do not make an array.") from None
    raise InputError(f"Rank {rank} was given {type(item).__name__}, not a NumPy array or a torch tensor.")


def _by_value(values: list[Any]) -> str:
    groups: dict[Any, list[int]] = {}
    for rank, value in enumerate(values):
        groups.setdefault(value, []).append(rank)
    return "; ".join(
        f"{numbered('rank', ranks)} {'has' if len(ranks) == 1 else 'have'} {value}"
        for value, ranks in groups.items()
    )


def _require_equal(what: str, values: list[Any]) -> None:
    if len(set(values)) > 1:
        raise InputError(f"Every rank's array must have the same {what}, but {_by_value(values)}.")


def _require_blocks(name: str, lengths: list[int], shapes: list[tuple[int, ...]]) -> None:
    _require_equal("shape after the first axis", [shape[1:] for shape in shapes])
    spans = [block(sum(lengths), len(lengths), rank) for rank in range(len(lengths))]
    if (wanted := [stop - start for start, stop in spans]) != lengths:
        raise InputError(
            f"In {name}, the blocks must be cut as numpy.array_split cuts them, which gives "
            f"{join([f'{n:,}' for n in wanted])} elements, but {_by_value(lengths)}."
        )
