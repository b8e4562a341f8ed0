"""An exercise whose answer is a number with its unit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from collviz.basics.errors import InputError
from collviz.basics.units import Quantity, parse_bandwidth, parse_size, parse_time, split_quantity
from collviz.course.exercise import Exercise, Outcome

Dimension = Literal["size", "time", "bandwidth", "number"]


def _parse_number(value: Quantity) -> float:
    number, unit = split_quantity(value, "a number", "12")
    # A word such as "ranks" may follow, but a unit would change the meaning.
    if unit not in ("", "%", "x", "×") and not (unit.isalpha() and len(unit) > 3):
        raise InputError(f"The answer is a plain number, so it has no unit such as {unit!r}.")
    return number / 100 if unit == "%" else number


_READERS: dict[Dimension, tuple[Callable[[Quantity], float], str]] = {
    "size": (parse_size, "12 MB"),
    "time": (parse_time, "12 ms"),
    "bandwidth": (parse_bandwidth, "12 GB/s"),
    "number": (_parse_number, ""),
}
_BASE_UNITS = {"size": ("bytes", "B"), "time": ("seconds", "s"), "bandwidth": ("bytes per second", "B/s")}


@dataclass(kw_only=True, eq=False)
class NumberExercise(Exercise):
    """Any unit of the right `dimension` is accepted. `traps` maps likely wrong answers to what went wrong."""

    solution: Quantity
    dimension: Dimension
    tolerance: float = 0.02
    traps: Mapping[Quantity, str] = field(default_factory=dict)

    def _judge(self, answer: Any) -> Outcome:
        read, example = _READERS[self.dimension]
        try:
            value, expected = read(answer), read(self.solution)
        except InputError as error:
            return self._failed(str(error))
        if example and not split_quantity(answer, "", "")[1]:
            words, unit = _BASE_UNITS[self.dimension]
            advice = (
                f'Write it with its unit, like `"{example}"`. If `x` is in {words}, write `f"{{x}} {unit}"`.'
            )
            return self._failed(f"{value:,.6g} of what? {advice}")

        if isinstance(answer, float):
            answer = f"{answer:.6g}"

        def near(other: float) -> bool:
            return math.isclose(value, other, rel_tol=self.tolerance)

        if near(expected):
            return Outcome(self, "passed", f"{answer} is right.")
        for trap, reason in self.traps.items():
            if near(read(trap)):
                return self._failed(f"Not {answer}. {reason}")
        advice = ""
        if example and (near(expected * 8) or near(expected / 8)):
            advice = " It is out by a factor of 8: did bits and bytes get mixed up?"
        elif example and any(near(expected * 1000.0**power) for power in (-2, -1, 1, 2)):
            advice = " The digits are right, so check the unit's prefix."
        elif self.dimension == "size" and any(
            near(expected * 1.024**power) for power in (-3, -2, -1, 1, 2, 3)
        ):
            advice = " It is close: a MiB is 2²⁰ bytes, and a MB is 10⁶."
        return self._failed(f"{answer} is too {'large' if value > expected else 'small'}.{advice}")
