"""`collviz logs`, and the options of every command that reads logs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.job_files import refuse_job_file
from collviz.basics.report import Report
from collviz.cli.arguments import Json
from collviz.cli.output import print_json, show

if TYPE_CHECKING:
    from collviz.measurements.logs import LogRun, Logs
    from collviz.measurements.logs.hints import Hints

_EACH = "One number for all files, or one for each, as in 2,4,8."
Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Benchmark logs, or - for standard input.")
]
Collective = Annotated[
    str | None, typer.Option("--collective", help="What was measured, or which run to take.")
]
RankCounts = Annotated[str | None, typer.Option("--ranks", "-p", metavar="P", help=f"Ranks. {_EACH}")]
NodeCounts = Annotated[str | None, typer.Option("--nodes", metavar="K", help=f"Nodes. {_EACH}")]
PerNode = Annotated[int | None, typer.Option("--ranks-per-node", help="Ranks in each node.")]


def _table_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Plain tables")


SizeColumn = Annotated[str | None, _table_option("COLUMN", "The sizes' heading, or its number from 1.")]
SizeUnit = Annotated[str | None, _table_option("UNIT", "Such as B or MiB; for elements, such as float32.")]
TimeColumn = Annotated[str | None, _table_option("COLUMN", "The times' heading, or its number from 1.")]
TimeUnit = Annotated[str | None, _table_option("UNIT", "ns, us, ms or s.")]
Decimal = Annotated[str | None, _table_option("MARK", "What marks decimals: point or comma.")]


def logs(
    files: Files,
    collective: Collective = None,
    ranks: RankCounts = None,
    nodes: NodeCounts = None,
    ranks_per_node: PerNode = None,
    size_column: SizeColumn = None,
    size_unit: SizeUnit = None,
    time_column: TimeColumn = None,
    time_unit: TimeUnit = None,
    decimal: Decimal = None,
    hardware: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="For a TUNING log: show what the model of NCCL chooses on this cluster."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Read logs of nccl-tests, rccl-tests, the OSU or Intel MPI benchmarks, NCCL's TUNING lines, or a table."""
    from collviz.measurements.logs.hints import Hints
    from collviz.measurements.logs.reading import as_logs

    hints = Hints(size_column, size_unit, time_column, time_unit, decimal)
    each = [as_logs(_source(file), hints) for file in files]
    read = _completed(each, collective, ranks, nodes, ranks_per_node, hardware)
    reports = [Report(run.origin, [run.table(), run.summary, *run.notes]) for run in read]
    for log in read.tuning:
        report = log.report()
        reports.append(
            replace(report, headline=report.headline + f" ({log.source})" * bool(log.source), warnings=())
        )
    if json:
        print_json(_as_json(read))
    for index, report in enumerate([] if json else reports):
        print(end="\n" * bool(index))
        show(report)
    for part in chain[Any](read, read.tuning):
        for problem in part.problems:
            print(f"warning: {part.source or 'input'}: {problem}", file=sys.stderr)


def _as_json(read: Logs) -> list[dict[str, Any]]:
    """An entry for each run. TUNING lines join their run's, or else make one with no rows."""
    entries = [dict(run.report().figures) for run in read]
    for log in read.tuning:
        own = (
            entry
            for run, entry in zip(read, entries, strict=False)
            if run.is_in(log) and "tuning" not in entry
        )
        if (entry := next(own, None)) is None:
            entries.append(
                entry := {"tool": "nccl-tuning", "ranks": log.ranks, "nodes": log.nodes, "rows": []}
            )
        entry["tuning"] = log.report().figures
    return entries


def read_runs(
    files: list[str],
    collective: str | None,
    ranks: str | None,
    nodes: str | None,
    per_node: int | None,
    hints: Hints,
) -> list[LogRun]:
    from collviz.measurements.logs import Logs, as_runs
    from collviz.measurements.traces import split_traces

    traced, others = split_traces(files)
    each = [Logs(tuple(traced))] * bool(traced) + [Logs(tuple(as_runs(_source(f), hints))) for f in others]
    return list(_completed(each, collective, ranks, nodes, per_node))


def _source(file: str) -> Path | bytes:
    from collviz.measurements.logs.reading import MAX_BYTES

    if file != "-":
        return Path(file)
    refuse_job_file(raw := sys.stdin.buffer.read(MAX_BYTES + 1), "The input")
    return raw


def _completed(
    each: list[Logs],
    collective: str | None,
    ranks: str | None,
    nodes: str | None,
    per_node: int | None,
    hardware: str | None = None,
) -> Logs:
    from collviz.measurements.logs.reading import complete_logs, joined

    shared: dict[str, int | None] = {}
    for name, text in [("ranks", ranks), ("nodes", nodes)]:
        counts = _counts(text, name, len(each))
        shared[name] = counts[0] if len(counts) == 1 else None
        if len(counts) > 1:
            each = [complete_logs(one, **{name: number}) for one, number in zip(each, counts, strict=True)]
    return complete_logs(joined(each), collective, shared["ranks"], shared["nodes"], per_node, hardware)


def _counts(text: str | None, name: str, files: int) -> list[Any]:
    if text is None:
        return []
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 12 for part in parts) or len(parts) not in (1, files):
        raise InputError(f"--{name} takes one whole number, or one for each file, not {text!r}.")
    return [int(part) for part in parts]


COMMANDS: dict[str, Callable[..., None]] = {"logs": logs}
