"""The way in: finds each tool's part of a log, and completes the runs with what the user knows."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import PathLike, decode_text, read_text
from collviz.basics.units import whole_number
from collviz.basics.wording import count
from collviz.hardware.cluster import MAX_RANKS
from collviz.measurements.logs import mpi, nccl, nccl_runs, records, tables
from collviz.measurements.logs.hints import NO_HINTS, Hints
from collviz.measurements.logs.lines import Line, clean_lines, plain_text
from collviz.measurements.logs.run import KNOWN_TESTS, LogRun, Logs, standard_name

MAX_BYTES = 50_000_000
MAX_LINES = 500_000
_NOTHING = (
    "No sizes and times found. collviz reads the output of nccl-tests, rccl-tests, the OSU and Intel MPI "
    "benchmarks and `collviz bench`, or a table headed like `bytes, time (us)`."
)


def read_logs(
    source: PathLike | bytes,
    *,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    ranks_per_node: int | None = None,
    size_column: str | int | None = None,
    size_unit: str | None = None,
    time_column: str | int | None = None,
    time_unit: str | None = None,
    decimal: str | None = None,
) -> Logs:
    """Read a benchmark log: a file's path, or its text or bytes. The result is a list of runs.

    An option fills in what the log leaves open. If nothing is open it overrules the log, and a note says so;
    but among runs of several collectives, `collective` picks. The last five are for plain tables: a column is
    a heading or a number from 1, `size_unit` is such as "MiB" or "float32", and `decimal` is "point" or "comma".
    """
    runs = as_runs(source, Hints(size_column, size_unit, time_column, time_unit, decimal))
    return Logs(tuple(complete(runs, collective, ranks, nodes, ranks_per_node)))


def as_runs(source: Any, hints: Hints = NO_HINTS) -> list[LogRun]:
    """The runs in a path, a log's text, a result of `bench`, rows of (bytes, seconds), or a list of these."""
    if isinstance(source, LogRun):
        return [source]
    if isinstance(source, bytes | bytearray | memoryview):
        return read_named(decode_text(bytes(source[: MAX_BYTES + 1])), "", hints)
    if isinstance(source, str) and ("\n" in source or "\r" in source or not source.strip()):
        return read_named(source, "", hints)
    if isinstance(source, str | os.PathLike):
        return read_named(read_text(source, max_bytes=MAX_BYTES), str(source), hints)
    items = getattr(source, "rows", source)
    if isinstance(items, Mapping) or not isinstance(items, Iterable):
        raise InputError(
            f"Cannot read measurements from {type(source).__name__}. Give a log's path or text, a result of "
            "`bench`, or a list of (bytes, seconds)."
        )
    items = list(items)
    rows = [None if isinstance(item, Logs | LogRun) else records.as_record(item) for item in items]
    if any(rows):
        if None in rows:
            raise InputError(f"row {rows.index(None) + 1}: this is not a pair of bytes and seconds.")
        kind = {"kind": source.kind} if hasattr(source, "kind") else {}
        return records.group((kind | row for row in rows if row), "table")
    return [run for item in items for run in as_runs(item, hints)]


def read_named(text: str, name: str, hints: Hints = NO_HINTS) -> list[LogRun]:
    """The runs in a log's text. `name` is its file, for messages."""
    try:
        runs = _parse(text, hints)
        kept = [run for run in runs if run.rows]
        orphans = tuple(problem for run in runs if not run.rows for problem in run.problems)
        if not kept:
            raise InputError("\n  ".join([_NOTHING, *orphans[:5]]))
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error)) from None
    kept[-1] = replace(kept[-1], problems=kept[-1].problems + orphans)
    return [replace(run, source=Path(name).name) for run in kept]


def _parse(text: str, hints: Hints) -> list[LogRun]:
    if len(text) > MAX_BYTES or text.count("\n") > MAX_LINES:
        raise InputError(
            f"A log can have at most {MAX_BYTES // 10**6} MB and {MAX_LINES:,} lines. "
            "Remove the debug lines first: grep -v 'NCCL INFO'."
        )
    if text.startswith(("PK\x03\x04", "\x1f‹", "%PDF")):
        raise InputError("This is a spreadsheet, an archive or a PDF. Unpack it, or save it as text or CSV.")
    text = plain_text(text)
    if (runs := records.read_json(text)) is not None:
        return _without(hints, runs)
    lines = clean_lines(text)
    runs = []
    for tool, part in [] if nccl.is_rearranged(lines) else _sections(lines):
        runs += nccl.read(part) if tool == "nccl" else mpi.read(part, last_line=text.count("\n") + 1)
    if not any(run.rows or run.problems for run in runs):
        return tables.read([line for line in lines if "CCL INFO" not in line.text], hints)
    return _without(hints, runs)


def _without(hints: Hints, runs: list[LogRun]) -> list[LogRun]:
    note = "This format fixes its own columns and units, so those given for plain tables do not apply."
    return runs if hints == NO_HINTS else [run.noting(note) for run in runs]


def _sections(lines: Sequence[Line]) -> list[tuple[str, list[Line]]]:
    """A job script may run several tools. Each one's output goes on until another's begins."""
    sections: list[tuple[str, list[Line]]] = []
    preamble: list[Line] = []
    tool = ""
    for line in lines:
        if tool != "mpi" and mpi.recognises(line.text):
            sections.append((tool := "mpi", []))
        elif tool != "nccl" and not (tool and "CCL " in line.text) and nccl.recognises(line.text):
            sections.append((tool := "nccl", [] if sections else preamble))
        (sections[-1][1] if sections else preamble).append(line)
    return sections


def complete(
    runs: list[LogRun],
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    per_node: int | None = None,
) -> list[LogRun]:
    """The runs with the user's options applied, as `read_logs` describes."""
    if collective is not None:
        name = standard_name(str(collective))
        present = {run.collective for run in runs}
        if name not in {*KNOWN_TESTS, *present}:
            raise unknown_name("collective", collective, KNOWN_TESTS)
        if len(present) > 1 and None not in present:
            if name not in present:
                raise InputError(f"No run is {name}. There are: {', '.join(sorted(map(str, present)))}.")
            runs = [run for run in runs if run.collective == name]
        named = zip(runs, _given(runs, "collective", name), strict=True)
        runs = [new if new.collective == old.collective else nccl_runs.recounted(new) for old, new in named]
    for what, value in [("ranks", ranks), ("nodes", nodes)]:
        if value is not None:
            runs = _given(runs, what, whole_number(value, what, most=MAX_RANKS))
    if per_node is not None:
        per_node = whole_number(per_node, "ranks per node", most=MAX_RANKS)
        runs = [with_ranks_per_node(run, per_node, "as given") for run in runs]
    for run in runs:
        if run.ranks and run.nodes and run.nodes > run.ranks:
            raise InputError(f"{count(run.ranks, 'rank')} cannot occupy {run.nodes:,} nodes.")
    return runs


def _given(runs: list[LogRun], what: str, value: Any) -> list[LogRun]:
    said = {getattr(run, what) for run in runs}
    if None not in said and len(said) > 1:
        raise InputError(f"The runs state different numbers of {what}, so one number cannot stand for all.")
    changed = []
    for run in runs:
        if (own := getattr(run, what)) is None:
            run = run.noting(f"{what.capitalize()}: {value}, as given.", **{what: value})
        elif own != value and None not in said:
            run = run.noting(
                f"{what.capitalize()}: {value} as given, though the log has {own}.", **{what: value}
            )
        # Ranks that the user gave are never worked out again.
        changed.append(replace(run, _bus_ratio=None) if what == "ranks" and run.ranks == value else run)
    return changed


def with_ranks_per_node(run: LogRun, per_node: int, why: str) -> LogRun:
    """Works out whichever of ranks and nodes is missing."""
    basis = f"at {count(per_node, 'rank')} per node, {why}"
    if run.ranks and not run.nodes:
        nodes = -(-run.ranks // per_node)
        return run.noting(f"{count(nodes, 'node')}, {basis}.", nodes=nodes)
    if run.nodes and not run.ranks:
        return run.noting(f"{count(run.nodes * per_node, 'rank')}, {basis}.", ranks=run.nodes * per_node)
    return run
