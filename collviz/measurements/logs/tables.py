"""Finds the plain tables in a text: typed, saved by a spreadsheet, or printed by `collviz bench`."""

from __future__ import annotations

import csv
import re
import statistics
from collections.abc import Sequence
from dataclasses import replace

from collviz.basics.errors import InputError
from collviz.measurements.logs import records
from collviz.measurements.logs.columns import SIZE_UNIT, TIME_UNIT, is_heading, names_sizes
from collviz.measurements.logs.hints import Hints
from collviz.measurements.logs.lines import Line
from collviz.measurements.logs.run import LogRun
from collviz.measurements.logs.table_rows import CELL, Table, runs_in

_BEFORE_UNIT = re.compile(rf"(?<=\d) (?=(?:{TIME_UNIT}|{SIZE_UNIT}|\w?B/s)(?:\s|$))| (?=[(\[])", re.I)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #DIV/0!
_UNITS_CELL = re.compile(rf"\W*({TIME_UNIT}|{SIZE_UNIT})\W*", re.I)


def read(lines: Sequence[Line], hints: Hints) -> list[LogRun]:
    runs = []
    tables = _tables(lines, hints)
    any_timed = any(is_heading(table.heading, hints) for table in tables)
    for table in tables:
        if any_timed and not is_heading(table.heading, hints):
            runs.append(
                LogRun((), problems=(f"line {table.start}: left out this table, as it has no times.",))
            )
            continue
        try:
            found = runs_in(_aligned(table), hints)
        except InputError as error:
            placed = str(error).startswith("line ")
            raise InputError(str(error) if placed else f"line {table.start}: {error}") from None
        if table.is_rccl:
            found = [replace(run, tool="nccl-tests") for run in found]
        runs += [_with_title(run, " ".join(table.titles)) for run in found]
    return runs


def _tables(lines: Sequence[Line], hints: Hints) -> list[Table]:
    delimiter = _delimiter(lines)
    tables = [Table(0, [], delimiter)]
    titles: list[str] = []
    above = Table(0, [], delimiter)
    for line in lines:
        cells, table = _cells(line.text, delimiter), tables[-1]
        numbers = sum(bool(CELL.fullmatch(cell)) for cell in cells)
        as_wide = len(cells) == len(table.heading)
        if not numbers and as_wide and not table.rows and _are_units(cells, table.heading):
            table.heading = [
                f"{name} {unit}".strip() for name, unit in zip(table.heading, cells, strict=True)
            ]
        elif not numbers and is_heading(cells, hints):
            tables.append(Table(line.number, cells, delimiter))
        elif numbers and not _COMMENT.match(line.text) and (as_wide or 2 * numbers >= len(cells)):
            is_new = names_sizes(above.heading) if table.rows else not as_wide
            if is_new and len(above.heading) == len(cells) > 1:
                tables.append(table := above)  # a heading in unfamiliar words
            above = Table(0, [], delimiter)
            table.start = table.start or line.number
            table.rows.append((line, cells))
            table.titles, titles = table.titles + titles, []
        elif re.search(r"\w", line.text):
            above = Table(line.number, [] if numbers else cells, delimiter)
            titles.append(line.text)
    tables = [table for table in tables if table.rows]
    # Numbers in a title, or in prose, make no table.
    tables = [t for t in tables if names_sizes(t.heading) or is_heading(t.heading, hints)] or [
        t for t in tables if _is_regular(t)
    ]
    if tables:
        tables[-1].titles += [title for title in titles if not title.startswith("#")]
    return tables


def _are_units(cells: Sequence[str], heading: Sequence[str]) -> bool:
    return cells != heading and sum(bool(_UNITS_CELL.fullmatch(cell)) for cell in cells) > sum(
        bool(_UNITS_CELL.fullmatch(cell)) for cell in heading
    )


def _is_regular(table: Table) -> bool:
    widths = [len(cells) for _, cells in table.rows]
    usual = statistics.mode(widths)
    return usual > 1 and 2 * widths.count(usual) > len(widths)


def _aligned(table: Table) -> Table:
    """The table with a heading for each cell. One that does not fit the rows would name the wrong cells."""
    width, heading = statistics.mode(len(cells) for _, cells in table.rows), table.heading
    # Some versions of rccl-tests print the number of nodes without a heading.
    if table.is_rccl and width == len(heading) + 1 and "nodes" not in heading:
        return replace(table, heading=[*heading[:2], "nodes", *heading[2:]])
    if not heading:
        return replace(table, heading=[""] * width)
    if table.delimiter is None and width != len(heading):
        return replace(table, heading=["?"] * width, titles=[*table.titles, " ".join(heading)])
    return table


def _delimiter(lines: Sequence[Line]) -> str | None:
    """None stands for spaces."""
    rows = [line.text for line in lines if re.search(r"\d", line.text)][-200:]
    for delimiter in "|;\t,":
        having = [row for row in rows if delimiter in row.strip()]
        # In `8 18,74` and `1,024 20.5`, spaces divide the cells and the commas belong to numbers.
        spaced = [row for row in having if re.search(r"\d\s+\d", re.sub(r'"[^"]*"', "", row))]
        if 2 * len(having) > len(rows) and (delimiter != "," or 2 * len(spaced) < len(having)):
            return delimiter
    return None


def _cells(text: str, delimiter: str | None) -> list[str]:
    text = text.lstrip("#").strip(" ")
    if delimiter:
        text = text.strip("|") if delimiter == "|" else text
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    else:
        text = _BEFORE_UNIT.sub("", text.strip())
        cells = re.split(r"\s{2,}|\t", text)
        cells = cells if len(cells) > 1 and not any(re.search(r"\d \d", c) for c in cells) else text.split()
    return [cell.strip().strip('"*').strip() for cell in cells]


def _with_title(run: LogRun, title: str) -> LogRun:
    """Takes counts from a title such as '16 ranks on 2 nodes', but not from '2 nodes of 8 ranks'."""
    totals = re.sub(
        r"(?<=node)s? ?(?:x|×|\*|of|with) ?\d+ ranks|\d+ \w+ ?(?:per|/|each|a node|[io]n each)", "", title
    )
    for name in ("ranks", "nodes"):
        said = {int(n) for n in re.findall(rf"(?<![\w.,])(\d{{1,7}}) (?:real )?{name}?\b", totals)}
        if getattr(run, name) is None and len(said) == 1 and min(said) > 0:
            run = run.noting(f"The number of {name} comes from the text by the table.", **{name: min(said)})
    return run.noting(records.EMULATED) if "emulated" in title else run
