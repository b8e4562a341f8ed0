"""`collviz logs`, `fit` and `predict`."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.cli.arguments import Json
from collviz.cli.output import print_json, print_table
from collviz.schedule.errors import InputError
from collviz.schedule.units import format_bandwidth, format_size, format_time

if TYPE_CHECKING:
    from collviz.network.fitting import Fit
    from collviz.network.logs import LogRun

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
TimeUnit = Annotated[str | None, typer.Option("--time-unit", help="Of a plain table's times, such as us.")]
Nics = Annotated[int | None, typer.Option("--nics", help="NICs in each node.")]


def logs(
    files: Files,
    collective: Collective = None,
    ranks: RankCounts = None,
    nodes: NodeCounts = None,
    ranks_per_node: PerNode = None,
    time_unit: TimeUnit = None,
    json: Json = False,
) -> None:
    """Read logs of nccl-tests, rccl-tests, the OSU or Intel MPI benchmarks, or a table of sizes and times."""
    from collviz.network.logs.wording import ROW_HEADING, row_cells

    runs = _read(files, collective, ranks, nodes, ranks_per_node, time_unit)
    if json:
        print_json([_run_as_json(run) for run in runs])
    for index, run in enumerate([] if json else runs):
        print(
            "\n" * bool(index)
            + f"{run.label} ({', '.join(filter(None, [run.tool, run.device, run.source]))})"
        )
        print_table(ROW_HEADING, row_cells(run), align="rrr")
        _print_wrapped([run.summary, *run.notes], indent="")
    for run in runs:
        for problem in run.problems:
            print(f"warning: {run.source or 'input'}: {problem}", file=sys.stderr)


def fit(
    files: Files,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FIT.json", help="Save the fit.")
    ] = None,
    hardware: Annotated[
        str | None, typer.Option(help="Judge the results against this, such as dgx-h100 or infiniband-ndr.")
    ] = None,
    nics: Nics = None,
    library: Annotated[str | None, typer.Option(help="nccl or mpi. By default, as the logs suggest.")] = None,
    collective: Collective = None,
    ranks: RankCounts = None,
    nodes: NodeCounts = None,
    ranks_per_node: PerNode = None,
    time_unit: TimeUnit = None,
    json: Json = False,
) -> None:
    """Calibrate a model of a cluster on its logs, and say whether they look healthy."""
    from collviz.network import fitting
    from collviz.network.fitting.fit_file import as_json

    if output is not None:
        _refuse_to_overwrite_a_log(output)
    runs = _read(files, collective, ranks, nodes, ranks_per_node, time_unit)
    options: dict[str, Any] = {"hardware": hardware, "nics": nics, "library": library}
    result = fitting.fit(runs, name=Path(output).stem if output else "fit", **options)
    if output:
        result.save(output)
    if json:
        print_json({key: value for key, value in as_json(result).items() if key != "samples"})
        return
    _print_fit(result)
    print(f"\nSaved to {output}." if output else "\nAdd -o FIT.json to keep it for `collviz predict`.")


def predict(
    fit_file: Annotated[str, typer.Argument(metavar="FIT.json", help="What `collviz fit -o` wrote.")],
    nodes: Annotated[int | None, typer.Option("--nodes", help="Number of nodes.")] = None,
    ranks: Annotated[
        int | None, typer.Option("--ranks", "-p", help="By default, the nodes are filled.")
    ] = None,
    ranks_per_node: PerNode = None,
    sizes: Annotated[
        str | None, typer.Option("--sizes", "--size", help="Such as 1KiB,25MiB. By default, those measured.")
    ] = None,
    collective: Annotated[str | None, typer.Option(help="By default, the one that was measured.")] = None,
    fabric: Annotated[str | None, typer.Option(help="Swap the link between nodes for this one.")] = None,
    nics: Nics = None,
    compare: Annotated[
        str | None, typer.Option(metavar="FILE", help="Predict the run in this log, and show the errors.")
    ] = None,
    json: Json = False,
) -> None:
    """Predict a fitted cluster on another number of nodes, with an error band."""
    from collviz.network.fitting import load_fit
    from collviz.network.fitting.wording import BAND, forecast_table
    from collviz.network.logs import read_logs
    from collviz.network.logs.run import standard_name

    fitted = load_fit(fit_file)
    if fabric is not None:
        fitted = fitted.with_fabric(fabric, nics=nics)
    elif nics not in (None, fitted.nics):
        raise InputError("The logs show a node's bandwidth, whatever its NICs. Use --nics with --fabric.")
    layout: dict[str, Any] = {"nodes": nodes, "ranks": ranks, "ranks_per_node": ranks_per_node}
    layout["collective"] = collective and standard_name(collective)
    if compare is None:
        result = fitted.predict(sizes=None if sizes is None else sizes.strip(", ").split(","), **layout)
    elif sizes is None:
        result = fitted.compare(read_logs(compare, **layout))
    else:
        raise InputError("--compare takes the sizes from its log, so leave out --sizes.")
    if json:
        columns = {"bytes": result.sizes, "seconds": result.seconds, "low": result.low, "high": result.high}
        columns |= {} if result.measured is None else {"measured": result.measured}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
        for note in result.notes:
            print(f"note: {note}", file=sys.stderr)
        return
    _print_wrapped([f"{result.label} (modelled): {result.setting}.", ""], indent="")
    heading, cells = forecast_table(result)
    print_table(heading, cells, align="r" * len(heading))
    _print_wrapped(["", BAND if result.measured is None else result.verdict, *result.notes], indent="")


def _refuse_to_overwrite_a_log(output: str) -> None:
    """`collviz fit -o *.log` is an easy slip, and a cluster's log is hard to make again."""
    from collviz.network.fitting.fit_file import FORMAT

    start, path = b"", Path(output).expanduser()
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(200)
    if start and FORMAT.encode() not in start:
        raise InputError(f"{output} exists and is not a fit, so it may be a log. Choose another name.")


def _read(
    files: list[str],
    collective: str | None,
    ranks: str | None,
    nodes: str | None,
    per_node: int | None,
    time_unit: str | None,
) -> list[LogRun]:
    from collviz.network.logs.reading import MAX_BYTES, as_runs, complete

    def source(file: str) -> Path | bytes:
        return sys.stdin.buffer.read(MAX_BYTES + 1) if file == "-" else Path(file)

    groups = [as_runs(source(file), time_unit=time_unit) for file in files]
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


def _run_as_json(run: LogRun) -> dict[str, Any]:
    keys = ("collective", "ranks", "nodes", "tool", "device", "algorithm", "notes", "problems")
    rows = [{"bytes": row.bytes, "seconds": float(f"{row.seconds:.12g}")} for row in run.rows]
    return {key: getattr(run, key) for key in keys} | {"rows": rows}


def _print_fit(result: Fit) -> None:
    from collviz.network.fitting import wording

    print_table(wording.PARAMETER_HEADING, wording.parameter_rows(result), align="lrrl")
    print()
    print_table(wording.RESIDUAL_HEADING, wording.residual_rows(result))
    _print_wrapped([wording.CORRECTION], indent="")
    if len(result.residuals) == 1:
        (curve, modelled), errors = result.residuals[0], result.residuals[0].errors
        columns = zip(curve.sizes, curve.seconds, curve.busbw, modelled, errors, curve.suspect, strict=True)
        rows = [
            (
                format_size(n),
                format_time(t),
                format_bandwidth(bw),
                format_time(m),
                f"{e:+.0%}",
                "fault?" * bool(s),
            )
            for n, t, bw, m, e, s in columns
        ]
        print()
        print_table(["size", "measured", "busbw", "modelled", "error", ""], rows, align="rrrrrl")
    for title, sentences in wording.sections(result):
        print(f"\n{title}")
        _print_wrapped(sentences, indent="  - ")


def _print_wrapped(paragraphs: Iterable[str], *, indent: str) -> None:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110) if sys.stdout.isatty() else 10_000
    for text in paragraphs:
        print(textwrap.fill(text, width, initial_indent=indent, subsequent_indent=" " * len(indent)))


COMMANDS: dict[str, Callable[..., None]] = {"logs": logs, "fit": fit, "predict": predict}
