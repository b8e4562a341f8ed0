"""Whether the point in 1.300, or the comma in 1,300, marks decimals or thousands."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from collviz.basics.errors import InputError
from collviz.measurements.logs.hints import option
from collviz.measurements.logs.lines import decimal

_OTHER = {".": ",", ",": "."}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_SPACING = re.compile("[ '’_]")


def marks_shown(numbers: Iterable[str]) -> set[str]:
    """The decimal marks that these numbers prove: 0.5 and 1,000,000 both prove the point."""
    return {mark for text in numbers if (mark := _mark_shown(text))}


def _mark_shown(text: str) -> str | None:
    found = re.findall("[.,]", text)
    if not found or _EITHER.fullmatch(text):
        return None
    return _OTHER[found[-1]] if found.count(found[-1]) > 1 else found[-1]


def marks_of_counts(numbers: Collection[str]) -> set[str]:
    """The same for whole numbers, in which 1.024 can only be a thousand and 24."""
    return marks_shown(numbers) or {_OTHER[m[1]] for text in numbers if (m := _EITHER.fullmatch(text))}


def column_mark(by_line: Mapping[int, str], elsewhere: set[str], delimiter: str | None) -> str | None:
    """The column's decimal mark, from its own numbers, or else from the rest of the table."""
    unclear = {line: text for line, text in by_line.items() if _EITHER.fullmatch(text)}
    if not unclear:
        return None
    shown = marks_shown(by_line.values()) or elsewhere
    if not shown and len(used := {text[-4] for text in unclear.values()}) == 1:
        # Whoever writes 20 without decimals does not write 1.3 as 1.300.
        padded = any(map(str.isdecimal, by_line.values())) and any(
            text[-1] == "0" for text in unclear.values()
        )
        shown = used & {"," if delimiter == ";" else "."} if not padded else set()
    if len(shown) != 1:
        line, text = min(unclear.items())
        raise InputError(
            f"line {line}: the {'point' if '.' in text else 'comma'} in {text} could mark decimals or thousands. "
            f"Give {option('decimal')}: point or comma, whichever marks decimals."
        )
    return min(shown)


def number(text: str, mark: str | None) -> float | None:
    """The value, unless it is malformed. `mark` settles what the number itself leaves open."""
    mark = _mark_shown(text) or mark or "."
    whole, _, fraction = _SPACING.sub("", text).partition(mark)
    if _OTHER[mark] in whole and not re.fullmatch(r"[+-]?\d{1,3}([.,]\d{2,3})*[.,]\d{3}", whole):
        return None
    return decimal(whole.replace(_OTHER[mark], "") + (f".{fraction}" if fraction else ""))
