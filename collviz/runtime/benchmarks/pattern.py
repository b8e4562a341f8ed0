"""Test data that any rank can work out for itself, so that results are verified where they are."""

from __future__ import annotations

from functools import cached_property, reduce
from typing import Any

import numpy as np

from collviz.runtime.rank import arrays
from collviz.runtime.transports.arithmetic import numpy_fold
from collviz.schedule.rounding import rounding_of
from collviz.schedule.schedule import Schedule
from collviz.schedule.wires import wire_named

# The values repeat, to keep this quick. A prime period lines up with no way of cutting the vector.
_PERIOD = 65_521
# Whole numbers up to these are exact, so a correct sum is the same in any order.
_EXACT = {"bfloat16": 256, "float16": 2048}
_ROUNDING = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-23, "float64": 2**-52}


class Pattern:
    def __init__(self, schedule: Schedule, dtype: str, op: str = "sum") -> None:
        self._schedule, self._dtype, self._op = schedule, dtype, op
        self._host_dtype = "float32" if dtype == "bfloat16" else dtype
        self._period = max(min(schedule.length, _PERIOD), 1)

    def given(self, rank: int) -> Any:
        """What `rank` starts with, as `World.run` takes it."""
        start, stop = (0, self._schedule.length)
        if self._schedule.collective.given == "block" or self._schedule.collective.counts:
            start, stop = self._schedule.input_span(rank)
        values = np.resize(np.roll(self._values(rank), -start), stop - start)
        if self._dtype != "bfloat16":
            return values
        import torch

        return torch.from_numpy(values).bfloat16()

    def fill(self, rank: int, vector: Any) -> None:
        """Set the whole `vector`, with what `rank` does not start with made unlike any answer."""
        start, stop = self._schedule.input_span(rank)
        vector[:] = 127
        if start < stop:
            given = self.given(rank)
            if arrays.is_tensor(vector) and not arrays.is_tensor(given):
                import torch

                given = torch.from_numpy(given)
            vector[start:stop] = given

    def wrong(self, rank: int, output: Any) -> int:
        """How many elements are wrong in `output`, the part of the vector that must be right on `rank`."""
        schedule, mistakes = self._schedule, 0
        first = schedule.output_span(rank)[0]
        for goal in [] if schedule.collective.is_barrier else schedule.goals(rank):
            total = reduce(numpy_fold(self._op), map(self._values, goal.ranks))
            averaged = self._op == "average" and schedule.collective.reduces
            wanted = np.roll(total / schedule.ranks if averaged else total, -(goal.start + goal.shift))
            slack = _ROUNDING.get(self._dtype, 2**-52) * np.abs(wanted) if averaged else None
            if schedule.lossy:
                largest = reduce(numpy_fold(self._op), (np.abs(self._values(r)).max() for r in goal.ranks))
                slack = np.full(len(wanted), self._loss * largest / (schedule.ranks if averaged else 1))
            for start in range(goal.start, goal.stop, self._period):
                got = arrays.to_numpy(output[start - first : min(start + self._period, goal.stop) - first])
                n = len(got)
                right = got == wanted[:n] if slack is None else np.abs(got - wanted[:n]) <= slack[:n]
                mistakes += n - int(np.count_nonzero(right))
        return mistakes

    @cached_property
    def _loss(self) -> float:
        """The most that lossy messages can change a result, as a share of the largest that it could be."""
        rounding = rounding_of(self._schedule)
        coarsest = max(wire_named(name).error for name in rounding.wires)
        own = _ROUNDING.get(self._dtype, 0.0)
        return (1 + coarsest) ** rounding.times * (1 + own) ** (rounding.times + rounding.ranks) - 1

    def _values(self, rank: int) -> np.ndarray:
        random = np.random.default_rng(rank)
        if self._op == "prod":
            choices = [1, 3] if "int" in self._dtype else [1, -1]
            return random.choice(choices, self._period).astype(self._host_dtype)
        most = max(min(_EXACT.get(self._dtype, 2**24) // self._schedule.ranks, 100), 1)
        values = random.integers(most > 1, most, self._period, endpoint=True)
        return values.astype(
            "float64" if self._op == "average" and "int" in self._dtype else self._host_dtype
        )
