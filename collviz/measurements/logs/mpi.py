"""The OSU micro-benchmarks and the Intel MPI Benchmarks: a title, a heading, then a row for each size."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from collviz.measurements.logs.lines import Line, byte_count, decimal, words
from collviz.measurements.logs.run import ROUND_TRIPS, SIZED_BY_BLOCK, STREAMS, LogRun, Row, standard_name

_OSU_TITLE = re.compile(r"\bOSU (\S+ .*?) ?Test\b")
_OSU_HEADING = re.compile(
    r"#? ?\bSize ((?:Avg Latency ?\(us|Overall ?\(us|Latency ?\(us|Bandwidth ?\(MB|Bi-Bandwidth|MB/s).*)"
)
_OSU_COLUMN = re.compile(r"[^()]+\([^()]*\)|\S+")
_IMB_TITLE = re.compile(r"\bBenchmarking ([\w-]+)$|Intel ?\(R\) MPI Benchmark")
_IMB_HEADING = re.compile(r"#?\bbytes #?repetitions\b.*")
_IMB_RANKS = re.compile(r"#processes = (\d{1,8})|groups? of (\d{1,8}) processes")
_IMB_TIMES = ("t_avg[usec]", "t[usec]", "t_pure[usec]")
_OSU_TESTS = {
    "": "latency",
    "bandwidth": "bw",
    "bi-directional bandwidth": "bibw",
    "multiple bandwidth / message rate": "mbw_mr",
    "multi": "multi_lat",
}
_ONE_SIDED = "put|get|accumulate|get_accumulate|fetch_and_op|compare_and_swap"
_PAIRS = rf"(?:(?:{_ONE_SIDED})_)?(?:{'|'.join([*ROUND_TRIPS, *STREAMS, 'bibw'])})"


@dataclass
class _Table:
    tool: str
    start: int
    test: str | None = None
    ranks: int | None = None
    column: int | None = None
    width: int = 2
    is_rate: bool = False
    margin: int = 0  # fields of an unfamiliar prefix, as seen before the heading
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def recognises(text: str) -> bool:
    if not re.search(r"OSU|Benchmark|repetitions|#[\s;,]*Size", text):
        return False
    spaced = " ".join(words(text))
    return any(pattern.search(spaced) for pattern in (_OSU_TITLE, _OSU_HEADING, _IMB_TITLE, _IMB_HEADING))


def read(lines: Sequence[Line], last_line: int | None) -> list[LogRun]:
    """`last_line` is the number of a final line that has no line end, and so may have been cut short."""
    tables = [_Table("osu", 0)]
    for line in lines:
        fields = words(line.text)
        text, table = " ".join(fields), tables[-1]
        if title := _OSU_TITLE.search(text):
            tables.append(_Table("osu", line.number, _osu_test(title[1])))
        elif title := _IMB_TITLE.search(text):
            tables.append(_Table("imb", line.number, title[1] and standard_name(title[1])))
        elif ranks := _IMB_RANKS.search(text):
            table.ranks = int(ranks[1] or ranks[2])
        elif heading := _IMB_HEADING.search(text) or _OSU_HEADING.search(text):
            if table.rows:
                tables.append(table := _Table(table.tool, line.number, table.test, table.ranks))
            _take_heading(table, heading)
        elif table.column is not None:
            _take_row(table, line, fields[table.margin :], may_be_cut=line.number == last_line)
    return [_finish(table) for table in tables if table.test or table.rows or table.problems]


def _osu_test(title: str) -> str:
    """'bw' for `MPI-CUDA Bandwidth`, and 'put_bw' for `MPI_Put Bandwidth`, which sends no messages."""
    title = title.lower()
    one_sided = re.search(r"\bmpi_([a-z_]+)\S*", title)
    # Early versions name no library, and the other libraries' tests are not MPI's.
    rest = title[one_sided.end() :] if one_sided else re.sub(r"^(mpi|[nrx]ccl)\S*", "", title)
    name = re.sub(r"\b(personalized exchange|latency)\b", "", rest).strip()
    test = _OSU_TESTS.get(name) or standard_name(name)
    return f"{one_sided[1]}_{test}" if one_sided else test


def _take_heading(table: _Table, heading: re.Match[str]) -> None:
    table.margin = len(heading.string[: heading.start()].replace("#", " ").split())
    if heading.re is _IMB_HEADING:
        columns = heading[0].split()
        table.tool, table.width = "imb", len(columns)
        table.column = next((columns.index(name) for name in _IMB_TIMES if name in columns), None)
        table.is_rate = table.column is None and "Mbytes/sec" in columns
        table.column = columns.index("Mbytes/sec") if table.is_rate else table.column
    else:
        columns = _OSU_COLUMN.findall(heading[1])
        table.column = 1 + next((at for at, name in enumerate(columns) if "Pure" in name), 0)
        table.is_rate, table.width = "MB/s" in columns[0], table.column + 1


def _take_row(table: _Table, line: Line, fields: list[str], *, may_be_cut: bool) -> None:
    numbers = [decimal(cell) for cell in fields]
    mostly_numbers = 2 * sum(number is not None for number in numbers) >= len(fields)
    if not fields or fields[0].startswith("#") or not (mostly_numbers or fields[0].isdecimal()):
        return
    column, size = table.column or 0, byte_count(fields[0])
    value = numbers[column] if len(fields) >= table.width else None
    # Both tools print at least two decimals.
    if may_be_cut and len(fields) == column + 1 and not re.search(r"[.,]\d\d", fields[-1]):
        value = None
    if size is None or value is None or value < 0 or (table.is_rate and size and not value):
        table.problems.append(line.unreadable())
    elif table.is_rate:
        table.rows.append(Row(size, size / (value * 1e6) if size else 0.0, line.number))
    else:
        table.rows.append(Row(size, value * 1e-6, line.number))


def _finish(table: _Table) -> LogRun:
    if not table.rows and not table.problems:
        table.problems.append(f"line {table.start}: the {table.test} test has no rows of sizes and times.")
    run = LogRun(tuple(table.rows), table.test, table.ranks, tool=table.tool, problems=tuple(table.problems))
    if table.ranks is None and re.fullmatch(_PAIRS, table.test or ""):
        run = run.noting("2 ranks, as this test always has.", ranks=2)
    if table.test in SIZED_BY_BLOCK:
        run = run.noting(
            "The log's sizes are those of one rank's block; the whole vector is the ranks times that."
        )
    if table.is_rate:
        run = run.noting("The log gives MB/s only, so each time is size / bandwidth.")
    return run
