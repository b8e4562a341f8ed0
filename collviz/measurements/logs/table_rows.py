"""Turns the cells of one plain table into runs. What it leaves open stops the reading, naming an option."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from collviz.basics.errors import InputError
from collviz.measurements.logs import marks, records
from collviz.measurements.logs.columns import SIZE_UNIT, TIME_UNIT, Column, Columns, choose
from collviz.measurements.logs.hints import ELEMENTS, Hints, bytes_in, option, seconds_in
from collviz.measurements.logs.lines import Line, byte_count, decimal
from collviz.measurements.logs.nccl_rows import REDUCTIONS
from collviz.measurements.logs.run import LogRun

CELL = re.compile(r"([+-]?[.,]?\d[\d.,'’_ ]*?(?:e[+-]?\d+)?) ?([a-zµμ]*)", re.IGNORECASE)
# No collective is this quick in milliseconds, so a bare time below it is in seconds.
_ONLY_IN_SECONDS = 5e-4
# As in "sizes in MB", but not in "80 GB" or "GB/s".
_LARGER_UNIT = re.compile(rf"(?<!\d )(?<![^\W_])(?!b\b|byte)(?:{SIZE_UNIT}|elements)\b(?!/)", re.IGNORECASE)
_TOTALS = ("total", "totals", "sum", "mean", "average")


@dataclass
class Table:
    start: int
    heading: list[str]
    delimiter: str | None
    rows: list[tuple[Line, list[str]]] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)

    @property
    def is_rccl(self) -> bool:
        return bool(self.heading) and Column(0, self.heading[0]).has("num ?cycle")

    def cells(self, at: int) -> list[str]:
        return [cells[at] for _, cells in self.rows]

    def numbers(self, at: int) -> dict[int, str]:
        """The column's numbers without their units, by line."""
        return {line.number: m[1].strip() for line, cells in self.rows if (m := CELL.fullmatch(cells[at]))}


class _Quantity(NamedTuple):
    amount: float
    unit: str


def runs_in(table: Table, hints: Hints) -> list[LogRun]:
    columns = choose(table.heading, hints)
    table, problems = _measurements(table, columns)
    notes: list[str] = []
    size_unit = hints.size_unit or columns.size.unit(SIZE_UNIT)
    sizes, times = _read_columns(table, columns, hints, size_unit)
    if not size_unit and any(size and not size.unit for size in sizes):
        size_unit = _unstated_size_unit(table, columns, sizes, notes)
    if size_unit == ELEMENTS and "dtype" not in columns.labels:
        raise InputError(f"no column gives the elements' type. Give {option('size_unit')}, such as float32.")
    found: list[dict[str, Any]] = []
    for column, algorithm in columns.times.items():
        bare, time_unit = [], hints.time_unit or column.unit(TIME_UNIT)
        for (line, cells), size, time in zip(table.rows, sizes, times[column], strict=True):
            labels = {key: cells[at] for key, at in columns.labels.items()}
            record = _record(size, size_unit or "B", time, time_unit or "s", labels)
            if record is None:
                problems.append(line.unreadable())
                continue
            found.append({"algorithm": algorithm, "line": line.number} | record)
            bare += [] if time_unit or (time and time.unit) else found[-1:]
        if bare:
            notes.append(_settle_time_unit(bare, column))
    given = [
        (columns.size, hints.size_unit, SIZE_UNIT),
        *((c, hints.time_unit, TIME_UNIT) for c in columns.times),
    ]
    notes += [
        f"{c} is read in {unit}, as given."
        for c, unit, units in given
        if unit and c.unit(units) not in (None, unit.lower())
    ]
    if "gpus" in columns.labels and "nodes" in columns.labels and "ranks" not in columns.labels:
        notes.append("The column of GPUs is taken to count those of all nodes together.")
    runs = records.group(found, "table") or [LogRun(())]
    problems += _mixtures(table, columns, runs)
    runs[0] = replace(runs[0], problems=(*dict.fromkeys(problems), *runs[0].problems))
    return [replace(run, notes=(*run.notes, *notes)) for run in runs]


def _measurements(table: Table, columns: Columns) -> tuple[Table, list[str]]:
    """The table without totals, in-place repeats, and rows whose cells may have slipped."""
    width, kept, problems = len(table.heading), [], []
    firsts = [cell.lower() for cell in table.cells(0)]
    is_reduction = Column(0, table.heading[0]).has("op|redop|operation|reduction")
    totals = {word for word in _TOTALS if firsts.count(word) == 1 and not (is_reduction and word == "sum")}
    for line, cells in table.rows:
        if cells[0].lower() in totals:
            problems.append(line.unreadable("it sums up the others"))
        elif any(cells[width:]) or (table.delimiter is None and len(cells) < width):
            problems.append(line.unreadable(f"it does not have the table's {width} cells"))
        else:
            kept.append((line, cells + [""] * (width - len(cells))))
    if (at := columns.labels.get("inplace")) is not None:
        kept = [row for row in kept if row[1][at].lower() not in ("1", "1.0", "true", "yes")] or kept
    return replace(table, rows=kept), problems


def _read_columns(
    table: Table, columns: Columns, hints: Hints, size_unit: str | None
) -> tuple[list[_Quantity | None], dict[Column, list[_Quantity | None]]]:
    """The sizes and each column of times. One column may show how another marks its decimals."""
    size = columns.size
    whole = (size_unit in (None, ELEMENTS) or bytes_in(size_unit) < 100) and not any(
        re.search(r"\d ?[kmgt]", cell, re.IGNORECASE) for cell in table.cells(size.at)
    )
    counted = marks.marks_of_counts(table.numbers(size.at).values()) if whole else set()
    measured = [size, *columns.times, *(c for c in columns.others if c.has(r"\w*bw|bandwidth|time|[mu]?s"))]
    shown = counted.union(*(marks.marks_shown(table.numbers(column.at).values()) for column in measured))

    def read(column: Column, evidence: set[str]) -> list[_Quantity | None]:
        mark = hints.mark or marks.column_mark(table.numbers(column.at), evidence, table.delimiter)
        return [_quantity(cell, mark) for cell in table.cells(column.at)]

    return read(size, counted or shown), {column: read(column, shown) for column in columns.times}


def _quantity(text: str, mark: str | None) -> _Quantity | None:
    cell = CELL.fullmatch(text)
    amount = marks.number(cell[1].strip(), mark) if cell else None
    return _Quantity(amount, cell[2]) if cell and amount is not None and amount >= 0 else None


def _unstated_size_unit(
    table: Table, columns: Columns, sizes: Sequence[_Quantity | None], notes: list[str]
) -> str:
    column, typed = columns.size, "dtype" in columns.labels
    if column.counts_elements and typed:
        notes.append(f"The sizes are the elements in {column}, times the bytes of their type.")
        return ELEMENTS
    # Beside an algbw, `size` is the word of nccl-tests, and means bytes.
    if column.may_count_elements or (typed and "algbw" not in columns.labels):
        raise InputError(
            f"{column} could count bytes or elements. Give {option('size_unit')}: B for bytes, or "
            + ("'elements' to use each row's type." if typed else "the elements' type, such as float32.")
        )
    in_title = _LARGER_UNIT.search(" ".join(table.titles))
    if in_title or any(size and not size.unit and size.amount % 1 for size in sizes):
        raise InputError(
            f"{column} has no unit, and does not seem to count bytes. Give {option('size_unit')}, such as MiB."
        )
    notes.append("The sizes have no unit, and are taken as bytes.")
    return "B"


def _record(
    size: _Quantity | None, size_unit: str, time: _Quantity | None, time_unit: str, labels: dict[str, str]
) -> dict[str, Any] | None:
    if size is None or time is None:
        return None
    try:
        each = bytes_in(size.unit or (labels["dtype"] if size_unit == ELEMENTS else size_unit))
        seconds = time.amount * seconds_in(time.unit or time_unit)
    except InputError:
        return None
    if (each < 100 and size.amount % 1) or size.amount * each >= 2**62:
        return None
    if labels.get("collective", "").lower() in REDUCTIONS:
        del labels["collective"]
    return labels | _layout(labels) | {"bytes": round(size.amount * each), "seconds": seconds}


def _layout(labels: dict[str, str]) -> dict[str, Any]:
    """rccl-tests counts MPI's processes as ranks, and each of those may drive several GPUs."""
    stated = labels.get("ranks") or labels.get("gpus") or ""
    ranks = byte_count(stated)
    nodes, per_node, per_rank = (byte_count(labels.get(key, "")) for key in ("nodes", "per_node", "per_rank"))
    if per_node and nodes and not stated:
        ranks = nodes * per_node
    layout: dict[str, Any] = {"ranks": ranks * (per_rank or 1) if ranks else stated}
    return layout | ({"nodes": -(-ranks // per_node)} if per_node and ranks and not nodes else {})


def _settle_time_unit(bare: list[dict[str, Any]], column: Column) -> str:
    """Scales times that came without a unit, and says how."""
    last = max(bare, key=lambda record: record["bytes"])
    if (algbw := decimal(last.get("algbw", ""))) and last["seconds"]:
        for name, unit in [("µs", 1e-6), ("ms", 1e-3), ("seconds", 1.0)]:
            if 0.4 < last["bytes"] / (last["seconds"] * unit) / 1e9 / algbw < 2.5:
                for record in bare:
                    record["seconds"] *= unit
                return f"Times are in {name}, inferred from algbw."
    if min((record["seconds"] for record in bare if record["seconds"]), default=0) > _ONLY_IN_SECONDS:
        raise InputError(f"the times in {column} have no unit. Give {option('time_unit')}: ns, us, ms or s.")
    return "The times have no unit, and are so small that they must be seconds."


def _mixtures(table: Table, columns: Columns, runs: Sequence[LogRun]) -> list[str]:
    """Warnings of a run that holds the same sizes under several settings, such as tp_size 2 and 8."""
    cells = {line.number: row for line, row in table.rows}
    problems = []
    for column in columns.others:
        if column.has(r"run|trial|rep\w*|iter\w*|\w*cycle|n?wrong|\w*bw|bandwidth|time|[mu]?s"):
            continue
        for run in runs:
            sizes: dict[str, set[int]] = {}
            for row in run.rows:
                sizes.setdefault(cells[row.line or 0][column.at], set()).add(row.bytes)
            repeated = sum(map(len, sizes.values())) > len({row.bytes for row in run.rows})
            if repeated and min(map(len, sizes.values())) > 1:
                problems.append(
                    f"rows that differ in {column} are read as repeats of one run. If they are not, split "
                    "the table, or head the column `ranks`, `nodes` or `algorithm`."
                )
    return problems
