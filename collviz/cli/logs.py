"""`collviz logs`, and the options of every command that reads logs."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.report import Report
from collviz.cli.arguments import Json
from collviz.cli.output import print_json, show

if TYPE_CHECKING:
    from collviz.measurements.logs import LogRun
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
    json: Json = False,
) -> None:
    """Read logs of nccl-tests, rccl-tests, the OSU or Intel MPI benchmarks, or a table of sizes and times."""
    from collviz.measurements.logs.hints import Hints

    hints = Hints(size_column, size_unit, time_column, time_unit, decimal)
    runs = read_runs(files, collective, ranks, nodes, ranks_per_node, hints)
    if json:
        print_json([run.report().figures for run in runs])
    for index, run in enumerate([] if json else runs):
        show(Report("\n" * bool(index) + run.origin, [run.table(), run.summary, *run.notes]))
    for run in runs:
        for problem in run.problems:
            print(f"warning: {run.source or 'input'}: {problem}", file=sys.stderr)


def read_runs(
    files: list[str],
    collective: str | None,
    ranks: str | None,
    nodes: str | None,
    per_node: int | None,
    hints: Hints,
) -> list[LogRun]:
    from collviz.measurements.logs.reading import MAX_BYTES, as_runs, complete

    def source(file: str) -> Path | bytes:
        return sys.stdin.buffer.read(MAX_BYTES + 1) if file == "-" else Path(file)

    groups = [as_runs(source(file), hints) for file in files]
    shared: dict[str, int | None] = {}
    for name, text in [("ranks", ranks), ("nodes", nodes)]:
        counts = _counts(text, name, len(files))
        shared[name] = counts[0] if len(counts) == 1 else None
        if len(counts) > 1:
            pairs = zip(groups, counts, strict=True)
            groups = [complete(runs, **{name: number}) for runs, number in pairs]
    runs = [run for group in groups for run in group]
    return complete(runs, collective=collective, per_node=per_node, **shared)


def _counts(text: str | None, name: str, files: int) -> list[Any]:
    if text is None:
        return []
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 12 for part in parts) or len(parts) not in (1, files):
        raise InputError(f"--{name} takes one whole number, or one for each file, not {text!r}.")
    return [int(part) for part in parts]


def print_wrapped(paragraphs: Iterable[str], *, indent: str) -> None:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110) if sys.stdout.isatty() else 10_000
    for text in paragraphs:
        print(textwrap.fill(text, width, initial_indent=indent, subsequent_indent=" " * len(indent)))


COMMANDS: dict[str, Callable[..., None]] = {"logs": logs}
