"""`collviz fit` and `predict`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import user_path
from collviz.cli.arguments import Json
from collviz.cli.logs import (
    Collective,
    Decimal,
    Files,
    NodeCounts,
    PerNode,
    RankCounts,
    SizeColumn,
    SizeUnit,
    TimeColumn,
    TimeUnit,
    read_runs,
)
from collviz.cli.output import print_json, show

Nics = Annotated[int | None, typer.Option("--nics", help="NICs in each node.")]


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
    size_column: SizeColumn = None,
    size_unit: SizeUnit = None,
    time_column: TimeColumn = None,
    time_unit: TimeUnit = None,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Calibrate a model of a cluster on its logs or a job's traces, and say whether they look healthy."""
    from collviz.measurements import fitting
    from collviz.measurements.logs.hints import Hints

    if output is not None:
        _refuse_to_overwrite_a_log(output)
    hints = Hints(size_column, size_unit, time_column, time_unit, decimal)
    runs = read_runs(files, collective, ranks, nodes, ranks_per_node, hints)
    options: dict[str, Any] = {"hardware": hardware, "nics": nics, "library": library}
    result = fitting.fit(runs, name=Path(output).stem if output else "fit", **options)
    if output:
        result.save(output)
    show(result.report(), json)
    if not json:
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
    size_column: SizeColumn = None,
    size_unit: SizeUnit = None,
    time_column: TimeColumn = None,
    time_unit: TimeUnit = None,
    decimal: Decimal = None,
    json: Json = False,
) -> None:
    """Predict a fitted cluster on another number of nodes, with an error band."""
    from collviz.measurements.fitting import load_fit
    from collviz.measurements.logs import read_logs
    from collviz.measurements.logs.run import standard_name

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
        hints: dict[str, Any] = {"size_column": size_column, "size_unit": size_unit, "decimal": decimal}
        hints |= {"time_column": time_column, "time_unit": time_unit}
        result = fitted.compare(read_logs(compare, **layout, **hints))
    else:
        raise InputError("--compare takes the sizes from its log, so leave out --sizes.")
    if not json:
        return show(result.report())
    for kind, remarks in (("warning", result.warnings), ("note", result.notes)):
        for remark in remarks:
            print(f"{kind}: {remark}", file=sys.stderr)
    warned = {"warnings": result.warnings} if result.warnings else {}
    return print_json([warned | row for row in result.report().figures["rows"]])


def _refuse_to_overwrite_a_log(output: str) -> None:
    """`collviz fit -o *.log` is an easy slip, and a cluster's log is hard to make again."""
    from collviz.measurements.fitting.reporting import FORMAT

    start, path = b"", user_path(output, "write")
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(200)
    if start and FORMAT.encode() not in start:
        raise InputError(f"{output} exists and is not a fit, so it may be a log. Choose another name.")


COMMANDS: dict[str, Callable[..., None]] = {"fit": fit, "predict": predict}
