"""Copying and combining raw bytes as numbers. Each operation is bound once, then called on every run."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import itemsize

Action = tuple[Callable[..., object], tuple[Any, ...]]

# The names of the functions in NumPy and in torch.
_FUNCTIONS = {
    "sum": ("add", "add"),
    "prod": ("multiply", "mul"),
    "min": ("minimum", "minimum"),
    "max": ("maximum", "maximum"),
    "average": ("add", "add"),
}
# Below this many bytes, a memoryview copies before NumPy has read its arguments.
_SMALL_COPY = 16_384
_BFLOAT_BATCH = 32_768

# Overflow shows in the result, as it does in any other library's collectives.
warnings.filterwarnings("ignore", category=RuntimeWarning, module=r"collviz\.runtime\.")


def op_named(op: str) -> str:
    if isinstance(op, str) and op in ("avg", "mean"):
        raise InputError(f"There is no op {op!r}. Did you mean 'average'?")
    if not isinstance(op, str) or op not in _FUNCTIONS:
        raise unknown_name("op", op, _FUNCTIONS)
    return op


def numpy_fold(op: str) -> np.ufunc:
    return getattr(np, _FUNCTIONS[op][0])


def from_bfloat16(bits: np.ndarray) -> np.ndarray:
    """bfloat16 is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(values: np.ndarray) -> np.ndarray:
    """The bits of the nearest bfloat16, with ties to even."""
    bits = values.view(np.uint32)
    rounded = (bits + (0x7FFF + ((bits >> 16) & 1))) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)


def _in_bfloat16(function: np.ufunc, into: np.ndarray, other: np.ndarray | float) -> None:
    for start in range(0, len(into), _BFLOAT_BATCH):
        batch = slice(start, start + _BFLOAT_BATCH)
        operand = from_bfloat16(other[batch]) if isinstance(other, np.ndarray) else np.float32(other)
        into[batch] = to_bfloat16(function(from_bfloat16(into[batch]), operand))


def _in_place(function: Callable[..., object], into: Any, other: Any) -> None:
    function(into, other, out=into)


@dataclass(frozen=True)
class Arithmetic:
    dtype: str
    op: str

    @property
    def width(self) -> int:
        return itemsize(self.dtype)

    def move(self, into: Any, source: Any, reduce: bool = False) -> Action:
        if reduce:
            return self._update(_FUNCTIONS[self.op], into, source)
        if not isinstance(into, np.ndarray):
            return into.copy_, (source,)
        if len(into) < _SMALL_COPY:
            return into.data.__setitem__, (slice(None), source.data)
        return np.copyto, (into, source)

    def averaging(self, given: Any, wanted: Any, ranks: int) -> tuple[list[Action], list[Action]]:
        """What to do to the input before a sum, and to the output after it, to make it an average."""
        # Dividing by a power of two is exact, and keeps a float16 sum from passing 65,504 on its way.
        first = 1 << (ranks - 1).bit_length() if self.dtype == "float16" else 1
        before, after = (
            [self._update(("divide", "div"), raw, divisor)] if divisor != 1 and len(raw) else []
            for raw, divisor in ((given, float(first)), (wanted, ranks / first))
        )
        return before, after

    def poison(self, raw: Any) -> Action:
        """Fill unset memory with a value that spoils whatever it is combined with."""
        if "float" in self.dtype:
            values, poison = raw, 0xFF  # all ones is a NaN at every width
        else:
            limit = np.iinfo(self.dtype)
            values = self._numbers(raw)
            poison = {"min": limit.min, "max": limit.max}.get(self.op, limit.max // 3 | 1)
        return (values.fill if isinstance(values, np.ndarray) else values.fill_), (poison,)

    def _update(self, names: tuple[str, str], into: Any, other: Any) -> Action:
        target = self._numbers(into)
        operand = other if isinstance(other, float) else self._numbers(other)
        if not isinstance(target, np.ndarray):
            return _in_place, (getattr(sys.modules["torch"], names[1]), target, operand)
        if self.dtype == "bfloat16":
            return _in_bfloat16, (getattr(np, names[0]), target, operand)
        if self.op in ("min", "max"):
            return _in_place, (getattr(np, names[0]), target, operand)
        return getattr(np, names[0]), (target, operand, target)

    def _numbers(self, raw: Any) -> Any:
        torch = sys.modules.get("torch")
        if isinstance(raw, np.ndarray):
            # torch gives the same bits for the 16-bit floats, many times faster.
            if torch is None or not self.dtype.endswith("float16"):
                return raw.view("uint16" if self.dtype == "bfloat16" else self.dtype)
            raw = torch.from_numpy(raw)
        return raw.view(getattr(torch, self.dtype))
