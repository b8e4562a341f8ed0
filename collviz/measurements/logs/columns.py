"""Which columns of a plain table hold the sizes and the times.

A column is taken only if every word of its heading is known, since one strange word can change the
meaning: `tp_size` is no size of a message, and `std_ms` is no time of one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from collviz.basics.errors import InputError
from collviz.basics.wording import join
from collviz.measurements.logs.hints import Hints, option

TIME_UNIT = r"[nuµμm]?s|[nuµμm]?secs?|(?:nano|micro|milli)?seconds?"
SIZE_UNIT = r"[kmgt]i?b|b|(?:[kmg]i?|kilo|mega|giga|kibi|mebi|gibi)?bytes?"
_ELEMENTS = r"elements?|elems?|numel|nelems?"
_SIZE = rf"sizes?|length|len|{_ELEMENTS}|{SIZE_UNIT}"
_TIME = rf"times?|lat|latency|duration|elapsed|runtime|t|{TIME_UNIT}"
_FILLER = "in|of|all|reduce|gather|scatter|allreduce|allgather|alltoall|broadcast|collective|comm|transfer"
_WITH_SIZE = "message|msg|buffer|buf|data|payload|tensor|array|vector|number|num|n|count"
_WITH_TIME = "avg|average|mean|median|p50|measured|wall|out|place|per|op|call|iter|iteration|[nr]ccl|mpi|gloo"
_RATE = rf"\w*bw|bandwidth|throughput|rate|[kmgt]i?(?:b|bit)ps|(?:{SIZE_UNIT}|[kmgt]?bits?) s(?:ec)?|per s\w*"
# Figures that stand beside the typical time, and are no rival to it.
_BESIDE = r"std\w*|sd|dev\w*|var|variance|err|error|sem|ci\w{0,2}|jitter|min\w*|max\w*|p9\d+|in ?place"
_LABELS = {
    "algorithm": "algorithm|algo|alg",
    "collective": "collective|name|benchmark|test|op|operation",
    "ranks": "(?:n|num )? ?(?:ranks|processes|procs)|np|world size",
    "gpus": "(?:n|num |total )? ?gpus",
    "nodes": "(?:n|num )? ?nodes",
    "per_node": "(?:ranks|gpus|procs|processes) ?per ?node|ppn",
    "per_rank": "gpus ?per ?rank",
    "dtype": "d?type|data ?type|precision",
    "inplace": "in ?place",
    "algbw": "alg ?bw(?: gb s)?",
    "wrong": "n?wrong",
}


class Column(NamedTuple):
    at: int
    heading: str

    @property
    def name(self) -> str:
        """'msg size mib' for `msgSize_MiB`."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=^n)(?=bytes)", " ", self.heading)
        return " ".join(re.findall(r"[^\W_]+|%", spaced.lower()))

    def has(self, pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", self.name))

    def unit(self, pattern: str) -> str | None:
        return next((word for word in reversed(self.name.split()) if re.fullmatch(pattern, word)), None)

    def is_only(self, *patterns: str) -> bool:
        return all(re.fullmatch("|".join(patterns), word) for word in self.name.split())

    @property
    def counts_elements(self) -> bool:
        return self.has(_ELEMENTS)

    @property
    def may_count_elements(self) -> bool:
        return self.has(f"{_ELEMENTS}|tensor|array|vector|length|len|count|n|params?|parameters|floats")

    def __str__(self) -> str:
        return repr(self.heading[:40]) if self.name else f"column {self.at + 1}"


class Columns(NamedTuple):
    size: Column
    times: dict[Column, str | None]  # with the algorithm, where each has its own column
    labels: dict[str, int]
    others: list[Column]


def is_heading(cells: Sequence[str], hints: Hints) -> bool:
    """Whether these words speak of both sizes and times, clearly or not."""
    columns = [Column(*cell) for cell in enumerate(cells)]
    sized = any(c.has(_SIZE) or _is_called(c, hints.size_column) for c in columns)
    timed = any(c.has(_TIME) or _is_called(c, hints.time_column) or _is_algorithm(c) for c in columns)
    return len(cells) > 1 and sized and timed


def names_sizes(cells: Sequence[str]) -> bool:
    return any(Column(0, cell).has(_SIZE) for cell in cells)


def choose(cells: Sequence[str], hints: Hints) -> Columns:
    """The columns under these headings, which are empty if the table has none."""
    columns = [Column(*cell) for cell in enumerate(cells)]
    size, time = _given(columns, hints.size_column, "size"), _given(columns, hints.time_column, "time")
    if size and size == time:
        raise InputError(f"{size} cannot hold both. Change {option('time_column')}.")
    free = [column for column in columns if column not in (size, time)]
    if len(cells) == 2 and not any(cells):
        size, time = size or free.pop(0), time or free.pop()
    amounts = [column for column in free if not column.has(_RATE)]
    size, time = size or _size(amounts), time or _time(amounts)
    times: dict[Column, str | None] = {time: None} if time else {}
    times = times or {column: column.heading for column in free if _is_algorithm(column)}
    if not size or not times:
        missing = [what for what, found in [("size", size), ("time", times)] if not found]
        raise InputError(
            f"it is not clear which column holds the {' and which the '.join(f'{what}s' for what in missing)}. "
            f"Give {join([option(f'{what}_column') for what in missing])}. {_listing(columns)}"
        )
    others = [column for column in columns if column != size and column not in times]
    labels = {
        key: column.at
        for key, pattern in _LABELS.items()
        for column in sorted(others, key=lambda column: (column.name == key, -column.at))
        if re.fullmatch(pattern, column.name)
    }
    return Columns(size, times, labels, others)


def _size(columns: Sequence[Column]) -> Column | None:
    in_bytes = [c for c in columns if c.unit(SIZE_UNIT)]
    # The size of a `comm` is its number of ranks.
    known = [c for c in columns if c.has(_SIZE) and c.is_only(_SIZE, _WITH_SIZE, _FILLER)]
    clear = [c for c in known if c in in_bytes or not c.has("comm")]
    clear = [c for c in clear if not c.counts_elements] or clear
    return clear[0] if len(clear) == 1 and (clear[0] in in_bytes or not in_bytes) else None


def _time(columns: Sequence[Column]) -> Column | None:
    timed = [c for c in columns if c.has(_TIME) and not c.has(_BESIDE)]
    return timed[0] if len(timed) == 1 and timed[0].is_only(_TIME, _WITH_TIME, _FILLER) else None


def _is_algorithm(column: Column) -> bool:
    """A heading such as allreduce/ring, over cells that carry their own units."""
    return bool(re.fullmatch(r"\w+/\w+(\(.*\))?", column.heading)) and not column.has(f"{_RATE}|{_TIME}")


def _is_called(column: Column, name: str | int | None) -> bool:
    return bool(name and column.name) and column.name.replace(" ", "") == Column(0, str(name)).name.replace(
        " ", ""
    )


def _given(columns: Sequence[Column], name: str | int | None, what: str) -> Column | None:
    if name is None:
        return None
    found = [c for c in columns if str(name).strip() in (c.heading, str(c.at + 1))]
    found = found or [c for c in columns if _is_called(c, name)]
    if len(found) != 1:
        fault, cure = (
            ("several columns are", "a number") if found else ("no column is", "a heading or number")
        )
        raise InputError(
            f"{fault} called {name!r}. Give {option(f'{what}_column')}: {cure}. {_listing(columns)}"
        )
    return found[0]


def _listing(columns: Sequence[Column]) -> str:
    if not any(column.name for column in columns):
        return f"No heading fits the rows, so the columns are numbered, 1 to {len(columns)}."
    return f"The columns are: {', '.join(f'{c.at + 1} {c.heading[:40]!r}' for c in columns[:30])}."
