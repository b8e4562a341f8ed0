"""Measurements that are already data: Python rows, `collviz bench`, and the JSON of collviz and nccl-tests."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.units import parse_size, parse_time, whole_number
from collviz.hardware.cluster import MAX_RANKS
from collviz.measurements.logs import nccl_json
from collviz.measurements.logs.lines import byte_count, decimal
from collviz.measurements.logs.run import LogRun, Row, standard_name, wrong_results
from collviz.schedule.collectives import CLASSIC_COLLECTIVES

EMULATED = "These times come from an emulated network, not from a real one."
_KEYS = ("bytes", "size", "seconds", "algorithm", "collective", "ranks", "nodes", "wrong")


def as_record(item: Any) -> dict[str, Any] | None:
    """One measurement as a mapping, if `item` is one: a mapping, an object with fields, or a pair."""
    if isinstance(item, Mapping):
        return dict(item) if "seconds" in item else None
    if isinstance(getattr(item, "seconds", None), numbers.Real):
        return {key: getattr(item, key) for key in _KEYS if hasattr(item, key)}
    if isinstance(item, Iterable) and not isinstance(item, str | bytes) and len(pair := list(item)) == 2:
        quantities = [isinstance(x, numbers.Real) or (isinstance(x, str) and x[:1].isdigit()) for x in pair]
        return {"bytes": pair[0], "seconds": pair[1]} if all(quantities) else None
    return None


def group(records: Iterable[Mapping[str, Any]], tool: str) -> list[LogRun]:
    """One run for each combination of algorithm, collective, ranks and nodes."""
    tables: dict[tuple[Any, ...], list[Row]] = {}
    wrong: dict[tuple[Any, ...], list[str]] = {}
    notes: tuple[str, ...] = ()
    for index, record in enumerate(records, 1):
        notes = (EMULATED,) if record.get("kind") == "emulated" else notes
        place = f"line {record['line']}" if record.get("line") else f"row {index}"
        try:
            size = parse_size(record.get("bytes", record.get("size")))
            row = Row(size, parse_time(record["seconds"]), record.get("line"))
            counts = [_count(record.get(name), name) for name in ("ranks", "nodes")]
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        algorithm, collective = str(record.get("algorithm") or ""), str(record.get("collective") or "")
        if algorithm.partition("/")[0] in CLASSIC_COLLECTIVES and "/" in algorithm:
            collective, _, algorithm = algorithm.partition("/")
        key: tuple[Any, ...] = (standard_name(collective) or None, *counts, algorithm or None)
        tables.setdefault(key, []).append(row)
        if decimal(str(record.get("wrong"))):
            wrong.setdefault(key, []).append(place)
    runs = []
    for key, rows in tables.items():
        problems = (wrong_results(wrong[key][0], len(wrong[key])),) if key in wrong else ()
        run = LogRun(tuple(rows), key[0], key[1], key[2], tool, algorithm=key[3])
        runs.append(replace(run, notes=notes, problems=problems))
    return runs


def _count(value: Any, name: str) -> int | None:
    if value is None or value == "":
        return None
    number = byte_count(str(value)) if isinstance(value, str | float) else None
    return whole_number(value if number is None else number, name, most=MAX_RANKS)


def read_json(text: str) -> list[LogRun] | None:
    """The runs in a JSON document, or None if `text` is not one."""
    body = re.sub(r"\A(?:\s*//.*)+", "", text).strip().removeprefix("```json").strip("`\n ")
    if not body.startswith(("{", "[")):
        return None
    try:
        data = json.loads(body)
    except (ValueError, RecursionError) as error:
        if body.lstrip("[ \n").startswith("{") and isinstance(error, json.JSONDecodeError):
            raise InputError(f"line {error.lineno}: the JSON is broken or cut off: {error.msg}.") from None
        return None
    try:
        return _json_runs(data)
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            'This JSON holds no measurements. Expected a list of {"bytes": ..., "seconds": ...}, '
            "or the JSON of `collviz bench`, `collviz logs` or nccl-tests."
        ) from None


def _json_runs(data: Any) -> list[LogRun]:
    if isinstance(data, dict) and "results" in data:
        return nccl_json.read(data)
    items = data if isinstance(data, list) else [data]
    if all(isinstance(item, dict) and "rows" in item for item in items):
        tables = [(item, [item | row for row in item["rows"]]) for item in items]
        return [run for item, rows in tables for run in group(rows, str(item.get("tool", "table")))]
    rows = [as_record(item) for item in items]
    if None in rows:
        raise TypeError
    return group(filter(None, rows), "table")
