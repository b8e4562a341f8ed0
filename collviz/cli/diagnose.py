"""`collviz diagnose`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import check_writable, user_path
from collviz.basics.wording import printable
from collviz.cli.arguments import Json
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import show


def _for_traces(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel="Traces")


@with_network_options
def diagnose(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Profiler traces or flight-recorder dumps, or their folder."),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Draw it, as .html for the player or .svg, .png ..."
        ),
    ] = None,
    step: Annotated[
        int | None, _for_traces("--step", "N", "With -o: the step to draw. By default, the median one.")
    ] = None,
    what_if: Annotated[
        str | None, _for_traces("--what-if", "NETWORK", "Model the same step on this network.")
    ] = None,
    cap: Annotated[
        str | None,
        _for_traces("--cap", "MiB", "Model the same step with this bucket_cap_mb, or the default."),
    ] = None,
    network: Network = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Say why a real job is slow, from its traces, or why it hung, from its dumps.

    --network names the hardware that it ran on. The other network options describe that or, without it, --what-if.
    """
    from collviz.measurements import diagnosis
    from collviz.measurements.traces.result import TraceDiagnosis

    if output:
        _check_output(output)
    elif step is not None:
        raise InputError("--step goes with -o, as in --step 3 -o step.html.")
    none: Layout = {}
    ran_on, moved_to = (none, layout) if what_if and not network else (layout, none)
    result = diagnosis.diagnose(*paths, network=network, **ran_on)
    if not isinstance(result, TraceDiagnosis) and (what_if, cap, step) != (None, None, None):
        raise InputError("--what-if, --cap and --step go with traces, and these are flight-recorder dumps.")
    reports = [result.report()]
    if (what_if, cap) != (None, None):
        from collviz.training.traced.what_if import what_if as changed_step

        changed = changed_step(result, network=what_if, cap_mb=cap, **moved_to).report()
        reports.append(replace(changed, warnings=[w for w in changed.warnings if w not in result.warnings]))
        reports[0] = replace(reports[0], figures={**reports[0].figures, "what_if": changed.json()})
    if output:
        from collviz.views.exports import export

        export(result if step is None else result.step(step), output)
    show(reports[0], json)
    for report in [] if json else reports[1:]:
        print()
        show(report)
    if output and not json:
        print(printable(f"\nWrote {output}."))


def _check_output(output: str) -> None:
    """`collviz diagnose -o *.json` is an easy slip, and a job's files are hard to make again."""
    from collviz.measurements.job_files import kind_of

    check_writable(output)
    target = user_path(output, "write")
    if target.is_file() and (kind := kind_of(target)):
        raise InputError(f"{output} is a {kind}, and would be overwritten. Choose another name.")


COMMANDS: dict[str, Callable[..., None]] = {"diagnose": diagnose}
