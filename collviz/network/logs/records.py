"""Measurements that are already data: Python rows, `collviz bench`, and the JSON of collviz and nccl-tests."""

from __future__ import annotations

import json
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from collviz.network.cluster import MAX_RANKS
from collviz.network.logs import nccl_runs
from collviz.network.logs.lines import byte_count
from collviz.network.logs.nccl_rows import parse_row
from collviz.network.logs.run import LogRun, Row, standard_name
from collviz.schedule.collectives import COLLECTIVES
from collviz.schedule.errors import InputError
from collviz.schedule.units import parse_size, parse_time, whole_number

EMULATED = "These times come from an emulated network, not from a real one."
_KEYS = ("bytes", "size", "seconds", "algorithm", "collective", "ranks", "nodes")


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
    notes: tuple[str, ...] = ()
    for index, record in enumerate(records, 1):
        notes = (EMULATED,) if record.get("kind") == "emulated" else notes
        try:
            size = parse_size(record.get("bytes", record.get("size")))
            row = Row(size, parse_time(record["seconds"]), record.get("line"))
            counts = [_count(record.get(name), name) for name in ("ranks", "nodes")]
        except InputError as error:
            place = f"line {record['line']}" if record.get("line") else f"row {index}"
            raise InputError(f"{place}: {error}") from None
        algorithm, collective = str(record.get("algorithm") or ""), str(record.get("collective") or "")
        if algorithm.partition("/")[0] in COLLECTIVES and "/" in algorithm:
            collective, _, algorithm = algorithm.partition("/")
        tables.setdefault((standard_name(collective) or None, *counts, algorithm or None), []).append(row)
    runs = []
    for (collective, ranks, nodes, algorithm), rows in tables.items():
        runs.append(LogRun(tuple(rows), collective, ranks, nodes, tool, algorithm=algorithm, notes=notes))
    return runs


def _count(value: Any, name: str) -> int | None:
    if value is None or value == "":
        return None
    number = byte_count(value) if isinstance(value, str) else None
    return whole_number(value if number is None else number, name, most=MAX_RANKS)


def read_json(text: str) -> list[LogRun] | None:
    """The runs in a JSON document, or None if `text` is not one."""
    body = text.strip().removeprefix("```json").strip("`\n ")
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
        return [_nccl_run(data)]
    items = data if isinstance(data, list) else [data]
    if all(isinstance(item, dict) and "rows" in item for item in items):
        tables = [(item, [item | row for row in item["rows"]]) for item in items]
        return [run for item, rows in tables for run in group(rows, str(item.get("tool", "table")))]
    rows = [as_record(item) for item in items]
    if None in rows:
        raise TypeError
    return group(filter(None, rows), "table")


def _nccl_run(data: dict[str, Any]) -> LogRun:
    """The report that nccl-tests writes with -J."""
    program = str((data.get("args") or [""])[0]).rpartition("/")[2]
    draft = nccl_runs.Draft(program=program if "_perf" in program else None, unit=1e-6)
    for rank, device in enumerate(data.get("config", {}).get("devices", [])):
        name = str(device.get("device_info", ""))
        draft.devices[rank] = nccl_runs.Device(str(device.get("group")), None, str(device["hostname"]), name)
    for index, result in enumerate(data["results"], 1):
        timing = result.get("out_of_place") or result.get("in_place") or {}
        cells = [result.get(key) for key in ("size", "count", "type", "redop", "root")]
        cells += [timing.get(key) for key in ("time", "alg_bw", "bus_bw", "nwrong")]
        if row := parse_row(index, " ".join(map(str, cells)), has_root=True):
            draft.rows.append(row)
        else:
            draft.problems.append(f"result {index}: left out, as it has no size or no time.")
    run = nccl_runs.describe(draft)
    return replace(run, rows=tuple(row._replace(line=None) for row in run.rows))
