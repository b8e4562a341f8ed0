"""`collviz diagnose`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from collviz.cli.arguments import Json
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import show


@with_network_options
def diagnose(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Profiler traces or flight-recorder dumps, or their folder."),
    ],
    network: Network = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Say why a real job is slow, from its traces, or why it hung, from its dumps."""
    from collviz.measurements import diagnosis

    show(diagnosis.diagnose(*paths, network=network, **layout).report(), json)


COMMANDS: dict[str, Callable[..., None]] = {"diagnose": diagnose}
