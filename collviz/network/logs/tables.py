"""Plain tables of sizes and times: typed, saved by a spreadsheet, or printed by `collviz bench`."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from collviz.network.logs import records
from collviz.network.logs.lines import Line, byte_count, decimal
from collviz.network.logs.run import LogRun
from collviz.schedule.errors import InputError
from collviz.schedule.units import parse_size, parse_time

_TIME_UNIT = r"[nuµμm]?s|[nuµμm]?secs?|(?:nano|micro|milli)?seconds?"
_SIZE_UNIT = r"[kmgt]i?b|b|bytes?"
_CELL = re.compile(r"([+-]?[\d.,][\d.,'’_ ]*(?:e[+-]?\d+)?) ?([a-zµμ]*)", re.IGNORECASE)
_BEFORE_UNIT = re.compile(rf"(?<=\d) (?=(?:{_TIME_UNIT}|{_SIZE_UNIT}|\w?B/s)(?:\s|$))| (?=[(\[])", re.I)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_LABELS = {
    "algorithm": "algorithm|algo|alg",
    "collective": "collective|name|benchmark|test|op",
    "ranks": "n?ranks|n?gpus|processes|n?procs|np|world size",
    "nodes": "n?nodes",
    "inplace": "in ?place",
    "algbw": "alg ?bw.*",
}
# No benchmark's quickest row takes this long, so bare times above it are not seconds.
_SLOWEST_PLAUSIBLE = 0.5


class _Columns(NamedTuple):
    size: int
    size_unit: str
    times: dict[int, tuple[str | None, str | None]]  # column -> (unit, algorithm)
    labels: dict[str, int]
    width: int


def read(lines: Sequence[Line], time_unit: str | None) -> list[LogRun]:
    split = _splitter(lines)
    tables: list[tuple[_Columns | None, list[tuple[Line, list[str]]]]] = [(None, [])]
    above: list[str] = []
    titles = []
    for line in lines:
        cells = [cell.strip().strip('"*').strip() for cell in split(line.text.lstrip("#").strip(" "))]
        numbers = sum(bool(_CELL.fullmatch(cell)) for cell in cells)
        if not numbers and (columns := _heading(cells)):
            tables.append((columns, []))
        elif tables[-1][0] and not tables[-1][1] and (columns := _units_row(above, cells)):
            tables[-1] = (columns, [])
        elif not line.text.startswith("#") and _is_row(cells, numbers, tables[-1][0]):
            tables[-1][1].append((line, cells))
        elif not line.text.startswith("#") or not tables[-1][1]:
            titles.append(line.text)
        above = cells
    if len(tables) > 1 or not all(len(cells) == 2 for _, cells in tables[0][1][:1]):
        del tables[0]  # numbers in a title, or columns that nothing names
    bare = _Columns(0, "", {1: (None, None)}, {}, 2)
    runs = [run for columns, rows in tables if rows for run in _runs(columns or bare, rows, time_unit)]
    return [_with_title(run, " ".join(titles)) for run in runs]


def _splitter(lines: Sequence[Line]) -> Callable[[str], list[str]]:
    rows = [line.text for line in lines if re.search(r"\d", line.text)][-200:]
    for delimiter in "|;\t,":
        having = [row for row in rows if delimiter in row.strip()]
        # In `8 18,74` and `1,024 20.5`, spaces divide the cells and the commas belong to numbers.
        spaced = [row for row in having if re.search(r"\d\s+\d", re.sub(r'"[^"]*"', "", row))]
        if 2 * len(having) > len(rows) and (delimiter != "," or 2 * len(spaced) < len(having)):
            return lambda text: next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return _split_on_spaces


def _split_on_spaces(text: str) -> list[str]:
    text = _BEFORE_UNIT.sub("", text.strip())
    wide = re.split(r"\s{2,}|\t", text)
    return wide if len(wide) > 1 and not any(re.search(r"\d \d", cell) for cell in wide) else text.split()


def _heading(cells: Sequence[str]) -> _Columns | None:
    names = [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    size = _find(names, r"(?!world).*(size|bytes|length)\b.*|n|[kmg]i?b")
    if size is None or len(cells) < 2:
        return None
    labels = {key: at for key, pattern in _LABELS.items() if (at := _find(names, pattern)) is not None}
    timed = [
        at
        for at, name in enumerate(names)
        if at != size
        and re.search(rf"\b(time|lat|latency|duration|elapsed|median|mean|t|{_TIME_UNIT})\b", name)
        and not re.search(r"\b(\w*bw|bandwidth|[kmg]i?(b|bit|bytes) s)\b", name)
    ]
    if timed:
        preferred = [at for at in timed if re.search(r"avg|average|mean|median|out of|measured", names[at])]
        at = (preferred or timed)[0]
        times = {at: (_unit(names[at], _TIME_UNIT), None)}
        return _Columns(size, _unit(names[size], _SIZE_UNIT) or "", dict(times), labels, len(cells))
    # A column for each algorithm, whose cells carry their own units.
    others = {at: (None, cell) for at, cell in enumerate(cells) if re.fullmatch(r"\w+/\w+(\(.*\))?", cell)}
    others = {at: column for at, column in others.items() if not column[1].endswith("/s")}
    return _Columns(size, "", dict(others), labels, len(cells)) if others else None


def _units_row(names: Sequence[str], cells: Sequence[str]) -> _Columns | None:
    if len(names) != len(cells) or not any(re.fullmatch(rf"\W*({_TIME_UNIT})\W*", cell) for cell in cells):
        return None
    return _heading([f"{name} {unit}" for name, unit in zip(names, cells, strict=True)])


def _find(names: Sequence[str], pattern: str) -> int | None:
    return next((at for at, name in enumerate(names) if re.fullmatch(pattern, name)), None)


def _unit(name: str, pattern: str) -> str | None:
    return next((word for word in reversed(name.split()) if re.fullmatch(pattern, word)), None)


def _is_row(cells: Sequence[str], numbers: int, columns: _Columns | None) -> bool:
    if columns and len(cells) == columns.width:
        return numbers > 0
    return numbers > 0 and 2 * numbers >= len(cells)


def _runs(columns: _Columns, rows: list[tuple[Line, list[str]]], time_unit: str | None) -> list[LogRun]:
    found: list[dict[str, Any]] = []
    problems, notes = [], []
    rows = [(line, cells + [""] * (columns.width - len(cells))) for line, cells in rows]
    for at, (stated, algorithm) in columns.times.items():
        number = _number_reader([(line, cells[at]) for line, cells in rows])
        bare = []
        for line, cells in rows:
            labels = {key: cells[column] for key, column in columns.labels.items()}
            if labels.pop("inplace", "0").lower() in ("1", "true", "yes"):
                continue
            if cells[0].lower() in ("total", "sum", "mean", "average"):
                problems.append(line.unreadable("it sums up the others"))
                continue
            try:
                cell = _CELL.fullmatch(cells[at])
                time = number(cell[1]) if cell else None
                if not cell or time is None or time < 0 or any(cells[columns.width :]):
                    raise InputError("it cannot be read as a row")
                unit = cell[2] or time_unit or stated
                size = _size(cells[columns.size], columns.size_unit)
                record = {"algorithm": algorithm, **labels, "bytes": size, "line": line.number}
                found.append(record | {"seconds": time * parse_time(f"1{unit or 's'}")})
            except InputError:
                problems.append(line.unreadable())
                continue
            bare += [] if unit else found[-1:]
        if bare:
            notes.append(_settle_unit(bare))
    runs = records.group(found, "table") or [LogRun(())]
    runs[0] = replace(runs[0], problems=tuple(dict.fromkeys(problems)))
    return [replace(run, notes=(*run.notes, *notes)) for run in runs]


def _size(text: str, unit: str) -> int:
    if not (cell := _CELL.fullmatch(text)):
        raise InputError("no size")
    unit = cell[2] or unit
    amount = byte_count(cell[1].strip())
    if unit.lower() not in ("", "b", "byte", "bytes"):
        return parse_size(f"{amount if _THOUSANDS.match(cell[1]) else decimal(cell[1].strip())}{unit}")
    if amount is None:
        raise InputError("no size")
    return amount


def _number_reader(column: Sequence[tuple[Line, str]]) -> Callable[[str], float | None]:
    """Decides once for a whole column whether its commas mark decimals or thousands."""
    cells = [(line, match[1].strip()) for line, text in column if (match := _CELL.fullmatch(text))]
    commas = [(line, text) for line, text in cells if "," in text]
    marks = any(not _THOUSANDS.match(text) and text.rfind(",") > text.rfind(".") for _, text in commas)
    groups = not marks and any("." in text or text.count(",") > 1 for _, text in cells)
    if commas and not marks and not groups and ";" not in commas[0][0].text:
        line, text = commas[0]
        raise InputError(
            f"line {line.number}: the comma in {text} could mark decimals or thousands. Use a point."
        )
    return lambda text: decimal(re.sub("[ '’_,]" if groups else "[ '’_]", "", text))


def _settle_unit(bare: list[dict[str, Any]]) -> str:
    """Scales times that came without a unit, and says how."""
    last = max(bare, key=lambda record: record["bytes"])
    if (algbw := decimal(last.get("algbw", ""))) and last["seconds"]:
        for name, unit in [("µs", 1e-6), ("ms", 1e-3), ("seconds", 1.0)]:
            if 0.4 < last["bytes"] / (last["seconds"] * unit) / 1e9 / algbw < 2.5:
                for record in bare:
                    record["seconds"] *= unit
                return f"Times are in {name}, inferred from algbw."
    if (quickest := min(record["seconds"] for record in bare)) > _SLOWEST_PLAUSIBLE:
        raise InputError(
            f"line {bare[0]['line']}: the times have no unit, and the shortest, {quickest:g}, is too long to "
            "be seconds. Head the column `time (us)`, or give the unit with --time-unit (time_unit= in Python)."
        )
    return "The times have no unit, and are taken as seconds."


def _with_title(run: LogRun, title: str) -> LogRun:
    """Takes counts from a title such as '16 ranks on 2 nodes'."""
    for name in ("ranks", "nodes"):
        said = {int(n) for n in re.findall(rf"\b(\d{{1,7}}) (?:real )?{name}?\b", title)}
        if getattr(run, name) is None and len(said) == 1 and min(said) > 0:
            run = run.noting(f"The number of {name} comes from the text by the table.", **{name: min(said)})
    return run.noting(records.EMULATED) if "emulated" in title else run
