"""Reads the lines that NCCL prints under NCCL_DEBUG=INFO with NCCL_DEBUG_SUBSYS=TUNING."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from collviz.measurements.logs.lines import SPEAKER, Line, plain_text
from collviz.measurements.logs.run import standard_name
from collviz.measurements.logs.tuning_log import Decision, Pair, Rating, TuningLog

# Older logs print these by number.
_ALGORITHMS = ("Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT")
_PROTOCOLS = ("LL", "LL128", "Simple")
_NUMBER = r"\d{1,15}(?:[.,]\d+)?"
_MARK = re.compile(r"Bytes\s+->\s+Algo|Max\s+NThreads\s+\|")
_HEADING = re.compile(r"\b(?:Algorithm|Latency/AlgBw) \|(.*)")
_ROW = re.compile(r"\b(Broadcast|Reduce|AllGather|ReduceScatter|AllReduce) \|(.*/.*)")
_CELL = re.compile(rf"({_NUMBER}) ?/ ?({_NUMBER}) \|")
# What follows the protocol shows that LL128 was not cut down to LL.
_CHOICE = re.compile(
    rf"(?:\b([A-Z][A-Za-z]+): |(?<![\w.,]))(\d{{1,18}}) Bytes -> Algo (\w+) proto (\w+) (?:time ({_NUMBER})|channel)"
)
_SETTING = re.compile(r"\b(NCCL_\w+) set by environment to (\S+?)\.?(?!\S)")
_VERSION = re.compile(r"NCCL version (\d+(?:\.\d+)+)")
_COUNT = re.compile(r"\b(n[Rr]anks|nNodes) (\d{1,7})\b")
_SPEAKER = re.compile(SPEAKER)
_MAX_LINE = 2_000
_SHARED = (
    "The log holds several tables, one for each communicator or job, and a choice does not name its own. "
    "These are the choices that come after this table."
)


@dataclass
class _Table:
    start: int
    columns: list[Pair] = field(default_factory=list)
    cells: dict[tuple[str, Pair], Rating] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def recognises(text: str) -> bool:
    return bool(_MARK.search(plain_text(text)))


def read(text: str) -> list[TuningLog]:
    """One for each table, or one in all if there is no table."""
    numbered = enumerate(plain_text(text).split("\n"), 1)
    lines = [Line(number, " ".join(line[:_MAX_LINE].split())) for number, line in numbered]
    tables = _tables(lines) or [_Table(1)]
    starts = [1, *(table.start for table in tables[1:]), len(lines) + 1]
    logs, preamble_from = [], 1
    for table, start, stop in zip(tables, starts, starts[1:], strict=False):
        choices, problems = _choices(lines[start - 1 : stop - 1])
        # What is said between a job's last choice and the next table is about the next job.
        end = stop if table is tables[-1] else max(choices, default=table.start) + 1
        about = "\n".join(line.text for line in lines[preamble_from - 1 : end - 1] if "CCL" in line.text)
        preamble_from, version = end, _VERSION.search(about)
        logs.append(
            TuningLog(
                table=tuple(rating for rating in table.cells.values() if rating.bandwidth),
                choices=tuple(dict.fromkeys(choices.values())),
                settings={name: value for name, value in _SETTING.findall(about) if "DEBUG" not in name},
                version=version[1] if version else None,
                ranks=_count(about, "nranks"),
                nodes=_count(about, "nnodes"),
                lines=range(start, stop),
                problems=_summarised(table.problems + problems),
            )
        )
    if len({log.table for log in logs}) > 1:
        return [replace(log, notes=(_SHARED,)) if log.choices else log for log in logs]
    return logs


def _tables(lines: Iterable[Line]) -> list[_Table]:
    """NCCL prints a table in strips of three algorithms. Several processes may do so at once."""
    tables: list[_Table] = []
    latest: dict[str, _Table] = {}
    for line in (line for line in lines if "|" in line.text):
        speaker = found[0] if (found := _SPEAKER.search(line.text)) else ""
        if (heading := _HEADING.search(line.text)) and (columns := _columns(heading[1])):
            if speaker not in latest or columns[0][0] == _ALGORITHMS[0]:
                tables.append(_Table(line.number))
                latest[speaker] = tables[-1]
            latest[speaker].columns = columns
        elif (row := _ROW.search(line.text)) and (table := latest.get(speaker)):
            cells, collective = _CELL.findall(row[2]), standard_name(row[1])
            if len(cells) != len(table.columns) or (collective, table.columns[0]) in table.cells:
                table.problems.append(line.unreadable("it does not match the table's heading"))
                continue
            for pair, (latency, bandwidth) in zip(table.columns, cells, strict=True):
                table.cells[collective, pair] = Rating(
                    collective, pair, _scaled(latency, -6), _scaled(bandwidth, 9)
                )
    return tables


def _columns(heading: str) -> list[Pair]:
    """From `Tree | Ring |`, which stands for each protocol, or from the older `Tree/ LL | Tree/ LL128 |`."""
    columns: list[Pair] = []
    for cell in heading.replace(" ", "").split("|")[:-1]:
        name, _, protocol = cell.partition("/")
        if not re.fullmatch(r"[A-Za-z]+", name):
            return []
        columns += product([name], [protocol] if protocol else _PROTOCOLS)
    return columns


def _choices(lines: Iterable[Line]) -> tuple[dict[int, Decision], list[str]]:
    """The choice on each line that has one, and the lines that should have."""
    choices, problems = {}, []
    for line in (line for line in lines if "Bytes ->" in line.text):
        found = _CHOICE.search(line.text)
        if not found or not all(pair := (_spelled(found[3], _ALGORITHMS), _spelled(found[4], _PROTOCOLS))):
            said = Line(line.number, line.text.rpartition("CCL INFO ")[2])
            problems.append(said.unreadable("it is cut off or names no known algorithm and protocol"))
            continue
        collective = standard_name(found[1]) if found[1] else None
        per_rank = not found[3].isdecimal() and collective in ("allgather", "reduce_scatter")
        estimate = _scaled(found[5], -6) if found[5] else None
        choices[line.number] = Decision(collective, int(found[2]), pair, per_rank, estimate)
    return choices, problems


def _spelled(word: str, names: Sequence[str]) -> str:
    """'NVLSTree' for NVLS_TREE or 5."""
    bare = word.replace("_", "").lower()
    return next((name for number, name in enumerate(names) if bare in (name.lower(), str(number))), "")


def _scaled(number: str, power: int) -> float:
    return float(f"{number.replace(',', '.')}e{power}")


def _count(text: str, name: str) -> int | None:
    """Unless communicators of several sizes are named."""
    said = {int(value) for word, value in _COUNT.findall(text) if word.lower() == name}
    return said.pop() if len(said) == 1 else None


def _summarised(problems: list[str]) -> tuple[str, ...]:
    return (*problems[:3], *[f"{len(problems) - 3:,} more lines were left out."] * (len(problems) > 3))
