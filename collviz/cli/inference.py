"""`collviz inference`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

from collviz.cli.arguments import Json
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import show


@with_network_options
def inference(
    model: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_CONFIG", help="A name such as qwen2.5-72b, or a Hugging Face config.json."
        ),
    ],
    gpu: Annotated[
        str | None, typer.Option(help="Such as a100, h200 or b200. By default the network's, or else h100.")
    ] = None,
    ranks: Annotated[
        int | None,
        typer.Option(
            "--ranks",
            "-p",
            "--tp",
            help="GPUs in all: a dense model's tensor-parallel degree. By default up to 8.",
        ),
    ] = None,
    batch: Annotated[int, typer.Option(help="Sequences served together.")] = 1,
    context: Annotated[int, typer.Option(help="Tokens in each sequence.")] = 2048,
    weight_bits: Annotated[int | None, typer.Option(help="Bits to a weight, if not 16.")] = None,
    kv_bits: Annotated[int | None, typer.Option(help="Bits to a number in the KV cache, if not 16.")] = None,
    engine: Annotated[str, typer.Option(help="vllm, sglang or tensorrt-llm.")] = "vllm",
    expert: Annotated[int, typer.Option("--expert", "--ep", help="Expert-parallel degree.")] = 1,
    tensor: Annotated[
        int | None, typer.Option(help="GPUs that split one copy of a mixture's attention, if not all.")
    ] = None,
    popular: Annotated[
        float | None, typer.Option(help="Share of tokens that visit one popular expert.")
    ] = None,
    network: Network = None,
    curves: Annotated[
        bool, typer.Option("--curves", help="Time one allreduce at each size, beside published times.")
    ] = False,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Model tensor-parallel prefill and decode under each allreduce strategy."""
    from collviz.inference.estimates import estimate_inference

    estimate = estimate_inference(
        model,
        gpu=gpu,
        ranks=ranks,
        batch=batch,
        context=context,
        weight_bits=weight_bits,
        kv_bits=kv_bits,
        engine=engine,
        expert=expert,
        tensor=tensor,
        popular=popular,
        network=network,
        **layout,
    )
    show((estimate.curves() if curves else estimate).report(), json)


COMMANDS: dict[str, Callable[..., None]] = {"inference": inference}
