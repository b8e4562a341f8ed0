"""A config's values, each checked as it is taken."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.units import whole_number

_MAX_WIDTH = 10_000_000
_WHOLE = re.compile(r"[0-9]{1,15}(\.0)?")


class Fields:
    """`label` is what errors call the config."""

    def __init__(self, values: Mapping[str, Any], label: str) -> None:
        self.values, self.label = values, label

    def number(self, *keys: str, default: int | None = None, least: int = 1, most: int = _MAX_WIDTH) -> int:
        """The first of `keys` that is given. It is needed unless there is a default."""
        for key in keys:
            if (value := self.values.get(key)) is not None:
                value = int(float(value)) if _WHOLE.fullmatch(str(value)) else value
                return whole_number(value, f"{key} in {self.label}", least=least, most=most)
        if default is None:
            raise InputError(f"{self.label} lacks the field {keys[0]!r}, which is needed to size the model.")
        return default

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            raise InputError(f"{key} in {self.label} must be true or false, not {value!r}.")
        return default if value is None else value

    def items(self, key: str) -> list[Any] | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, list | tuple):
            raise InputError(f"{key} in {self.label} must be a list, not {value!r:.60}.")
        return None if value is None else list(value)

    def numbers(self, key: str) -> list[int] | None:
        if (items := self.items(key)) is None:
            return None
        # A list of switches may be written with true and false.
        each = ({key: int(item) if isinstance(item, bool) else item} for item in items)
        return [Fields(values, self.label).number(key, least=0) for values in each]

    def head_size(self, hidden: int, heads: int, key: str = "") -> int:
        if self.values.get(key) is None and hidden % heads:
            lack = f", and no {key!r} is given" if key else ""
            raise InputError(f"In {self.label}, {heads} heads do not divide the hidden size {hidden}{lack}.")
        return self.number(key, default=hidden // heads)
