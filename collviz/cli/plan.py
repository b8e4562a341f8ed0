"""`collviz plan`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from collviz.cli.arguments import Json
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import print_json, show


@with_network_options
def plan(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A name such as llama-3-70b, or a Hugging Face config.json."),
    ],
    ranks: Annotated[int | None, typer.Option("--ranks", "-p", help="How many GPUs there are.")] = None,
    gpu: Annotated[
        str | None, typer.Option(help="Such as a100, h200 or b200. By default the network's.")
    ] = None,
    global_batch: Annotated[
        int | None, typer.Option(help="Sequences in a step. By default one a GPU.")
    ] = None,
    sequence: Annotated[
        int | None, typer.Option(help="Tokens in each sequence. By default up to 4,096.")
    ] = None,
    network: Network = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Rank the ways to shard and split a model's training, and print the settings of the best."""
    from collviz.training.parallel import planning

    report = planning.plan(
        model, network=network, gpu=gpu, ranks=ranks, global_batch=global_batch, sequence=sequence, **layout
    ).report()
    if json:
        print_json(report.figures["layouts"])
    else:
        show(report)


COMMANDS: dict[str, Callable[..., None]] = {"plan": plan}
