"""The options that describe a network, for every command in which ranks meet one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from collviz.hardware.presets import NetworkOptions

_PANEL = "Network"
_OPTIONS: dict[str, tuple[type, str]] = {
    "latency": (str, "Time per message between nodes, such as 2us."),
    "bandwidth": (str, "Of one NIC, in one direction, such as 400Gb/s or 50GB/s."),
    "overhead": (str, "Time that a rank spends on posting each message."),
    "reduction": (str, "Time to add one byte, such as 0.1ns."),
    "fabric": (str, "Swap the link between nodes for this one."),
    "inside": (str, "The link inside a node, such as nvlink4."),
    "nodes": (int, "Number of nodes."),
    "ranks_per_node": (int, "Ranks in each node."),
    "nodes_per_domain": (int, "Nodes that NVLink joins, such as the 18 of a GB200 rack."),
    "nics": (int, "NICs in each node."),
    "nodes_per_leaf": (int, "Nodes on one leaf switch."),
    "oversubscription": (str, "Of the leaves' links to the spines, such as 2:1."),
    "routing": (str, "adaptive or ecmp."),
    "topology": (str, "leaf-spine, rails, ring, torus-2d, torus-3d, or with its sides, such as torus-8x4."),
}

Network = Annotated[
    str | None,
    typer.Option(
        "--network",
        metavar="NAME",
        help="A name from `collviz networks`, a cluster's TOML file, or a fit's JSON file.",
        rich_help_panel=_PANEL,
    ),
]


def with_network_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the command's keyword-only parameter `layout` into --latency, --nodes, --nics and the rest.

    `layout` receives those that were given, as keywords for `get_network`, `simulate` or `estimate`.
    """
    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "layout"]
    for name, (kind, text) in _OPTIONS.items():
        option = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=_PANEL)
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(**arguments, layout=given)

    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


if TYPE_CHECKING:
    Layout = NetworkOptions
else:
    Layout = dict
