"""Quantities as people write them: `25MiB`, `400 Gb/s`, `2us`. Bare numbers are bytes and seconds."""

from __future__ import annotations

import math
import numbers
import re
from typing import Any

from collviz.basics.errors import InputError, unknown_name

Quantity = float | str

_NUMBER = r"[+-]?(?:\d{1,3}(?:,\d{3})+|\d[\d_]*|(?=\.\d))(?:\.\d*)?(?:[eE][+-]?\d+)?"
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*([^\d.,]*?)\s*")
_DATA_UNIT = re.compile(r"(?i:([kmgtp]?)(i?))(B|b|(?i:bytes?|bits?)|)")
_PER_SECOND = re.compile(r"\s*(/\s*s(ec(ond)?)?|ps)$", re.IGNORECASE)
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "second": 1.0, "min": 60.0, "minute": 60.0, "h": 3600.0}
_SECONDS |= {"ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3, "ns": 1e-9, "nsec": 1e-9, "nanosecond": 1e-9}
_SECONDS |= dict.fromkeys(["us", "µs", "μs", "usec", "microsecond"], 1e-6)
_ITEMSIZES = {"bfloat16": 2, "float16": 2, "float32": 4, "float64": 8}
_ITEMSIZES |= {f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)}


def split_quantity(value: Quantity, what: str, example: str) -> tuple[float, str]:
    """The finite, non-negative number in `value`, and the unit written after it."""
    if isinstance(value, str) and (match := _QUANTITY.fullmatch(value)):
        number, unit = float(match[1].replace(",", "").replace("_", "")), match[2]
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        number, unit = float(value), ""
    else:
        raise InputError(f"Cannot read {value!r} as {what}. Write a number and a unit, such as {example}.")
    if number < 0 or not math.isfinite(number):
        raise InputError(f"{value!r} cannot be {what}: it must be finite and not negative.")
    return number, unit


def _bytes_in(unit: str, *, rate: bool) -> float | None:
    match = _DATA_UNIT.fullmatch(unit)
    if not match or (match[2] and not match[1]):
        return None
    prefix, binary, base = match.groups()
    power = " kmgtp".index(prefix.lower() or " ")
    bits = base.lower().startswith("bit") or (rate and base == "b")
    # A size with a lone letter, as in nccl-tests' `128M`, is binary.
    return float((1024 if binary or not base else 1000) ** power) / (8 if bits else 1)


def parse_size(value: Quantity) -> int:
    """Bytes. `MB` is 10^6 and `MiB` is 2^20; a lone `M` is binary, as in nccl-tests."""
    number, unit = split_quantity(value, "a size", "25MiB")
    factor = _bytes_in(unit, rate=False)
    if factor is None:
        raise InputError(f"{unit!r} in {value!r} is not a unit of size. Use B, kB, MB, GB, KiB, MiB or GiB.")
    if number * factor >= 2**62:
        raise InputError(f"The size {value!r} is too large: the limit is 2^62 bytes.")
    return round(number * factor)


def parse_time(value: Quantity) -> float:
    """Seconds."""
    number, unit = split_quantity(value, "a time", "2us")
    factor = _SECONDS.get(unit.lower())
    if factor is None and len(unit) > 3:
        factor = _SECONDS.get(unit.lower().removesuffix("s"))
    if factor is None:
        raise InputError(f"{unit!r} in {value!r} is not a unit of time. Use ns, us, ms or s.")
    return number * factor


def parse_bandwidth(value: Quantity) -> float:
    """Bytes per second in one direction. `Gb/s` is bits and `GB/s` is bytes."""
    number, unit = split_quantity(value, "a bandwidth", "400Gb/s or 50GB/s")
    amount = _PER_SECOND.sub("", unit)
    if amount.lower() in ("k", "m", "g", "t"):
        raise InputError(f"{value!r} could mean bits or bytes. Write {amount}b/s or {amount}B/s.")
    factor = _bytes_in(amount, rate=True)
    if factor is None:
        raise InputError(
            f"{unit!r} in {value!r} is not a unit of bandwidth. Use Gb/s, GB/s, MB/s or the like."
        )
    if number == 0:
        raise InputError("A bandwidth must be more than zero.")
    return number * factor


def whole_number(value: Any, name: str, *, least: int = 1, most: int | None = None) -> int:
    """`value` as an int within the limits, or an error that calls it `name`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = int(value)
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}.")
    if most is not None and number > most:
        raise InputError(f"{name} can be at most {most:,}, not {number:,}.")
    return number


def dtype_name(dtype: Any) -> str:
    """'float32' for that name, or for NumPy's or torch's type of it."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in _ITEMSIZES:
        raise unknown_name("dtype", name, _ITEMSIZES)
    return name


def itemsize(dtype: Any) -> int:
    """Bytes per element."""
    return _ITEMSIZES[dtype_name(dtype)]


def element_count(size: Quantity, dtype: Any = "float32") -> int:
    """How many elements make `size` bytes."""
    total, width = parse_size(size), itemsize(dtype)
    if total % width:
        raise InputError(
            f"{total:,} bytes is not a whole number of {dtype_name(dtype)} elements, which take {width} bytes "
            f"each. The next size that is: {total + -total % width}."
        )
    return total // width


def _scaled(value: float, base: float, units: list[str]) -> str:
    power = 0
    while power < len(units) - 1 and abs(value) >= base - 0.5:
        value, power = value / base, power + 1
    digits = f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"
    return f"{digits} {units[power]}"


def format_size(size: float) -> str:
    """'25 MiB', to three digits."""
    return _scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"])


def format_time(seconds: float) -> str:
    """'2.5 µs', to three digits."""
    return _scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]) if seconds else "0 s"


def format_bandwidth(bytes_per_second: float) -> str:
    """'50 GB/s', to three digits."""
    return _scaled(bytes_per_second, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
