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
from collviz.hardware.presets import NetworkLike
from collviz.measurements.logs import mpi, nccl, nccl_runs, records, tables, tuning
from collviz.measurements.logs.hints import NO_HINTS, Hints
from collviz.measurements.logs.lines import Line, clean_lines, plain_text
from collviz.measurements.logs.run import KNOWN_TESTS, LogRun, Logs, standard_name
from collviz.measurements.logs.tuning_log import TuningLog

MAX_BYTES = 50_000_000
MAX_LINES = 500_000
_NOTHING = (
    "No sizes and times found. collviz reads the output of nccl-tests, rccl-tests, the OSU and Intel MPI "
    "benchmarks and `collviz bench`, or a table headed like `bytes, time (us)`."
)
_ONLY_TUNING = (
    "This TUNING log has NCCL's choices and its own estimates, but no measured times. `collviz logs` and "
    "read_logs show it. To measure, run nccl-tests."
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
    hardware: NetworkLike = None,
) -> Logs:
    """Read a benchmark log: a file's path, or its text or bytes. The result is a list of runs.

    An option fills in what the log leaves open. If nothing is open it overrules the log, and a note says so;
    but among runs of several collectives, `collective` picks. For plain tables, a column is
    a heading or a number from 1, `size_unit` is such as "MiB" or "float32", and `decimal` is "point" or "comma".
    NCCL's TUNING lines go to the result's `tuning`; with `hardware`, beside what the model would choose there.
    """
    logs = as_logs(source, Hints(size_column, size_unit, time_column, time_unit, decimal))
    return complete_logs(logs, collective, ranks, nodes, ranks_per_node, hardware)


def as_logs(source: Any, hints: Hints = NO_HINTS) -> Logs:
    """Like `as_runs`, with any TUNING lines. If there are some, there need be no run."""
    if isinstance(source, list | tuple) and all(isinstance(item, os.PathLike | Logs) for item in source):
        return joined([as_logs(item, hints) for item in source])
    if (named := _text_and_name(source)) is None:
        return source if isinstance(source, Logs) else Logs(tuple(as_runs(source, hints)))
    text, name = named
    if _is_too_long(text) or not tuning.recognises(text):
        return Logs(tuple(read_named(text, name, hints)))
    found = [replace(log, source=Path(name).name) for log in tuning.read(text)]
    try:
        runs = read_named(text, name, hints)
    except InputError as error:
        runs, reason = [], str(error).rpartition(_ONLY_TUNING)[2].strip()
        found[0] = replace(found[0], problems=(*found[0].problems, *[reason] * bool(reason)))
    return Logs(tuple(runs), tuple(_like_its_runs(log, runs) for log in found))


def _like_its_runs(log: TuningLog, runs: list[LogRun]) -> TuningLog:
    """TUNING lines do not count the ranks, but the benchmark among them does."""
    own = [run for run in runs if run.is_in(log)]
    agreed = {key: {getattr(run, key) for run in own} for key in ("collective", "ranks", "nodes")}
    collective, ranks, nodes = (values.pop() if len(values) == 1 else None for values in agreed.values())
    return replace(log, ranks=log.ranks or ranks, nodes=log.nodes or nodes).naming(collective)


def joined(parts: Sequence[Logs]) -> Logs:
    return Logs(
        tuple(run for part in parts for run in part), tuple(log for part in parts for log in part.tuning)
    )


def _text_and_name(source: Any) -> tuple[str, str] | None:
    if isinstance(source, bytes | bytearray | memoryview):
        return decode_text(bytes(source[: MAX_BYTES + 1])), ""
    if isinstance(source, str) and ("\n" in source or "\r" in source or not source.strip()):
        return source, ""
    if isinstance(source, str | os.PathLike):
        return read_text(source, max_bytes=MAX_BYTES), str(source)
    return None


def as_runs(source: Any, hints: Hints = NO_HINTS) -> list[LogRun]:
    """The runs in a path, a log's text, a result of `bench`, rows of (bytes, seconds), or a list of these."""
    if isinstance(source, LogRun):
        return [source]
    if isinstance(source, Logs) and source.tuning and not source:
        raise InputError(_ONLY_TUNING)
    if named := _text_and_name(source):
        return read_named(*named, hints)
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
            raise InputError(
                "\n  ".join([_ONLY_TUNING if tuning.recognises(text) else _NOTHING, *orphans[:5]])
            )
    except InputError as error:
        raise InputError(f"{name}: {error}" if name else str(error)) from None
    kept[-1] = replace(kept[-1], problems=kept[-1].problems + orphans)
    return [replace(run, source=Path(name).name) for run in kept]


def _is_too_long(text: str) -> bool:
    return len(text) > MAX_BYTES or text.count("\n") > MAX_LINES


def _parse(text: str, hints: Hints) -> list[LogRun]:
    if _is_too_long(text):
        raise InputError(
            f"A log can have at most {MAX_BYTES // 10**6} MB and {MAX_LINES:,} lines. "
            "Remove the debug lines first: grep -v 'NCCL INFO'. Of a TUNING log, keep the start: head -n 100000."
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


def complete_logs(
    logs: Logs,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    per_node: int | None = None,
    hardware: NetworkLike = None,
) -> Logs:
    """`complete`, for the TUNING lines too."""
    runs, found = complete(list(logs), collective, ranks, nodes, per_node), []
    if hardware is not None and not logs.tuning:
        raise InputError(
            "The hardware is for comparing NCCL's choices with the model's, and no TUNING lines were found. "
            "Run with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,TUNING."
        )
    for log in logs.tuning:
        (job,) = complete([LogRun((), ranks=log.ranks, nodes=log.nodes)], None, ranks, nodes, per_node)
        log = replace(log, ranks=job.ranks, nodes=job.nodes, notes=log.notes + job.notes)
        log = log.naming(collective and standard_name(collective))
        found.append(log if hardware is None else log.beside(hardware))
    return Logs(tuple(runs), tuple(found))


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
