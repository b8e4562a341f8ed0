"""What the user may say about a plain table, where the table leaves it open."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import itemsize, parse_size, parse_time

DECIMAL_MARKS = {"point": ".", "comma": ","}
ELEMENTS = "elements"  # as a unit of size: those of the type that each row names


@dataclass(frozen=True)
class Hints:
    """A column is a heading, or a number from 1. `size_unit` is a unit of size, or the elements' type."""

    size_column: str | int | None = None
    size_unit: str | None = None
    time_column: str | int | None = None
    time_unit: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.size_unit is not None and self.size_unit != ELEMENTS:
            bytes_in(self.size_unit)
        if self.time_unit is not None:
            seconds_in(self.time_unit)
        if self.decimal not in (None, *DECIMAL_MARKS, *DECIMAL_MARKS.values()):
            raise unknown_name("decimal mark", self.decimal, DECIMAL_MARKS)

    @property
    def mark(self) -> str | None:
        return DECIMAL_MARKS.get(self.decimal or "", self.decimal)


NO_HINTS = Hints()


def option(name: str) -> str:
    """How a message names an option. The log box puts the name of its own field in place of this."""
    return f"--{name.replace('_', '-')} ({name}= in read_logs)"


_TYPES = {"half": "float16", "float": "float32", "double": "float64", "int": "int32", "bf16": "bfloat16"}
_TYPES |= {"fp16": "float16", "fp32": "float32", "fp64": "float64", "fp8": "int8", "char": "int8"}
_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "kibi": "Ki", "mebi": "Mi", "gibi": "Gi"}


@lru_cache
def bytes_in(unit: str) -> float:
    """The bytes in one `MiB`, `megabyte` or `float32`."""
    name = str(unit).strip().lower()
    try:
        if name[:1].isalpha():
            return parse_size(f"8{_PREFIXES.get(name[:4], name[:4])}{name[4:]}") / 8
    except InputError:
        pass
    try:
        return itemsize(_TYPES.get(name.removeprefix("torch."), name))
    except InputError:
        raise InputError(
            f"{unit!r} is not a unit of size. Use B, kB, MB, GB, KiB, MiB, GiB, or a type such as float32."
        ) from None


@lru_cache
def seconds_in(unit: str) -> float:
    if not str(unit).strip()[:1].isalpha():
        raise InputError(f"{unit!r} is not a unit of time. Use ns, us, ms or s.")
    return parse_time(f"1{unit}")
