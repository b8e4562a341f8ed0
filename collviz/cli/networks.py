"""`collviz networks`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from collviz.cli.arguments import Json
from collviz.cli.output import print_json, show


def list_networks(
    name: Annotated[str | None, typer.Argument(help="Show this network or file, with its sources.")] = None,
    json: Json = False,
) -> None:
    """List the built-in links and clusters, or give the source of each figure of one."""
    from collviz.hardware.presets import get_network, networks

    presets = networks()
    if name is not None:
        show(get_network(name).report(), json)
    elif json:
        print_json([presets[each].report().figures for each in presets])
    else:
        show(presets.report())


COMMANDS: dict[str, Callable[..., None]] = {"networks": list_networks}
