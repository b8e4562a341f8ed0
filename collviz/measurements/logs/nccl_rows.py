"""One row of nccl-tests or rccl-tests, in any version's layout, and what a table of them reveals."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from collviz.measurements.logs.lines import byte_count, decimal, words

TYPE = re.compile(r"u?int\d*|char|half|b?float\d*\w*|double|bf16|fp?(?:8|16|32|64)\w*", re.IGNORECASE)
REDUCTIONS = ("sum", "prod", "max", "min", "avg", "mulsum")
RATIO = "busbw / algbw"
_DEALING = ("allgather", "reduce_scatter", "alltoall", "gather", "scatter")
_WIDTHS = {"char": 1, "half": 2, "int": 4, "float": 4, "double": 8}


class NcclRow(NamedTuple):
    line: int
    size: int
    elements: int
    type: str
    redop: str | None
    root: int | None
    time: float
    algbw: float
    busbw: float | None
    checks: tuple[str, ...]  # the error or #wrong cell of each group
    fields: int
    rounding: float  # the most by which a printed bandwidth is off

    @property
    def blocks(self) -> float:
        """How many times `elements` goes into the size: the rank count, for collectives that deal blocks."""
        bits = re.search(r"\d+", self.type)
        width = int(bits[0]) // 8 if bits else _WIDTHS.get(self.type, 0)
        return self.size / (self.elements * width) if self.elements and width else math.nan

    @property
    def shape(self) -> tuple[bool, bool]:
        """Whether it has a reduction and a root, which is the same in all rows of one program."""
        return self.redop in REDUCTIONS, self.root is not None and self.root >= 0

    def agrees(self, unit: float) -> bool:
        """Whether size / time is the printed algbw."""
        return self.time > 0 and abs(self.size / (self.time * unit) / 1e9 - self.algbw) <= (
            2 * self.rounding + 0.1 * self.algbw
        )


def row_start(fields: Sequence[str]) -> int | None:
    """Where `size count type` begins. What stands before it is some launcher's prefix."""
    for at in range(len(fields) - 2):
        if TYPE.fullmatch(fields[at + 2]) and None not in map(byte_count, fields[at : at + 2]):
            return at
    return None


def parse_row(number: int, text: str, has_root: bool | None) -> NcclRow | None:
    """The row, if it gets as far as the out-of-place algbw. `has_root` is what the heading said, if any."""
    fields = words(text)
    if (start := row_start(fields)) is None:
        return None
    size, elements, kind, *rest = fields[start:]
    redop = rest.pop(0).lower() if rest and rest[0].lower() in (*REDUCTIONS, "none") else None
    has_root = True if redop == "none" else has_root  # the two came with the same version
    if rest and has_root is None:
        # Groups have four or eight cells, so a root makes their number odd.
        cells = list(takewhile(lambda cell: decimal(cell.rstrip("*")) is not None or cell == "N/A", rest))
        has_root = rest[0].isdigit() and len(cells) % 2 == 1 and len(cells) > 3
    root = int(rest.pop(0)) if rest and (rest[0] == "-1" or (has_root and rest[0].isdecimal())) else None
    time, algbw, busbw = [decimal(cell) for cell in [*rest, "", "", ""][:3]]
    if time is None or algbw is None or time < 0 or algbw < 0:
        return None
    digits = max(len(re.sub(r"^\d*[.,]?", "", cell)) for cell in rest[1:3])
    return NcclRow(
        line=number,
        size=byte_count(size) or 0,
        elements=byte_count(elements) or 0,
        type=kind.lower(),
        redop=redop,
        root=root,
        time=time,
        algbw=algbw,
        busbw=busbw if len(rest) > 3 else None,  # the last cell of a cut-off row may lack digits
        checks=tuple(rest[3:4] + rest[11:12] if len(rest) >= 16 else rest[3:8:4]),
        fields=len(fields) - start,
        rounding=0.005 if digits <= 2 else 0.5 * 10.0**-digits,
    )


def time_unit(rows: Sequence[NcclRow], stated: float | None) -> float:
    """Seconds per unit of the time column: the first release printed milliseconds, later ones microseconds."""
    if stated:
        return stated
    units = [row.size / row.algbw / 1e9 / row.time for row in rows if row.algbw >= 0.05 and row.time > 0]
    return 1e-3 if units and statistics.median(units) > 3e-5 else 1e-6


def bus_ratio(rows: Sequence[NcclRow]) -> tuple[float, float] | None:
    """The range of busbw / algbw that every row allows, given how they were rounded."""
    ranges = [
        ((row.busbw - slack) / (row.algbw + slack), (row.busbw + slack) / (row.algbw - slack))
        for row in rows
        if row.busbw is not None and row.algbw > 4 * (slack := row.rounding * 1.001)
    ]
    if not ranges:
        return None
    low, high = max(low for low, _ in ranges), min(high for _, high in ranges)
    return (low, high) if low <= high else None


def infer_collective(rows: Sequence[NcclRow], listed: int) -> tuple[str | None, str]:
    """The collective of a log too old to name it, and the evidence. There were at least `listed` ranks."""
    last = max(rows, key=lambda row: (row.busbw is not None, row.size))
    (reduces, rooted), in_blocks = last.shape, last.blocks > 1.5
    ratio = bus_ratio(rows)
    low, high = ratio or (0.0, math.inf)
    in_blocks |= 0.4 < high < 0.9999
    # Only sendrecv and all-to-all cannot work in place, and so go unchecked there.
    never_in_place = len(last.checks) == 2 and last.checks[0] != "N/A" == last.checks[1]
    if reduces:
        if in_blocks:
            return "reduce_scatter", "it reduces, and each rank keeps one block"
        if rooted and low <= 1:
            return "reduce", "it reduces, and has a root"
        # sendrecv prints a reduction that it never does.
        if low <= 1 <= high:
            if never_in_place:
                return "sendrecv", "busbw is algbw, and only the in-place check is N/A"
            if listed > 2 and high < 4 / 3:
                return "sendrecv", "busbw is algbw, on more than two ranks"
            if last.checks[1:] in ((), ("N/A",)):
                return None, "its columns fit both allreduce and sendrecv"
        return "allreduce", "it reduces the whole vector, and has no root"
    if not in_blocks:
        if rooted:
            return "broadcast", "it has a root, and no reduction"
        return (
            ("sendrecv", "busbw is algbw") if ratio and low <= 1 <= high else (None, "its rows do not tell")
        )
    if rooted:
        return None, "its columns fit both gather and scatter"
    if never_in_place:
        return "alltoall", "it moves blocks, and only the in-place check is N/A"
    return None, "its columns fit allgather, alltoall, gather and scatter"


def possible_ranks(rows: Sequence[NcclRow], collective: str | None) -> tuple[range, str] | None:
    """The rank counts that the columns allow, and which columns those are."""
    blocks = max(rows, key=lambda row: row.size).blocks
    if blocks > 1.5 and blocks.is_integer():
        return range(int(blocks), int(blocks) + 1), "size / count"
    counts = ranks_at_ratio(bus_ratio(rows), collective)
    return (counts, RATIO) if counts else None


def ranks_at_ratio(ratio: tuple[float, float] | None, collective: str | None) -> range | None:
    """A broadcast's busbw is its algbw on any number of ranks, and so may be that of an unknown test."""
    if (
        ratio is None
        or collective not in (*_DEALING, "allreduce", None)
        or (not collective and ratio[1] >= 1)
    ):
        return None
    low, high = (value / (2 if collective == "allreduce" else 1) for value in ratio)
    if low >= 1:
        return None
    most = math.floor(1 / (1 - high)) if high < 1 - 1e-6 else 10**6
    return range(max(math.ceil(1 / (1 - low)), 1), most + 1)
