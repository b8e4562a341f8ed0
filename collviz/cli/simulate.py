"""`collviz simulate`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.cli.arguments import Dtype, Json, Options, load_algorithm
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import show


def _fault(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Faults")


def _library(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Libraries")


@with_network_options
def simulate(
    alg: Annotated[
        str,
        typer.Argument(
            metavar="ALG", help="collective/name, file.py:function, or a collective for its best."
        ),
    ],
    size: Annotated[
        str | None, typer.Option("--size", help="Bytes of the whole vector, such as 4096 or 25MiB.")
    ] = None,
    ranks: Annotated[
        int | None, typer.Option("--ranks", "-p", help="By default, enough to fill --nodes.")
    ] = None,
    network: Network = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Use the closed form, which reaches millions of ranks.")
    ] = False,
    library: Annotated[
        str | None, _library("--library", "NAME", "What chooses for a collective: nccl, mpi or textbook.")
    ] = None,
    nccl_algo: Annotated[str | None, _library("--nccl-algo", "ALGO", "As NCCL_ALGO, such as Tree.")] = None,
    nccl_proto: Annotated[
        str | None, _library("--nccl-proto", "PROTO", "As NCCL_PROTO, such as ^LL.")
    ] = None,
    slow_rank: Annotated[list[str] | None, _fault("--slow-rank", "RANK=FACTOR", "Such as 3=4.")] = None,
    slow_link: Annotated[
        list[str] | None,
        _fault("--slow-link", "PLACE=FACTOR", "Such as node1=4, nic9=2, leaf0=2, spine2=8 or 2-3=4."),
    ] = None,
    late_rank: Annotated[list[str] | None, _fault("--late-rank", "RANK=TIME", "Such as 3=1ms.")] = None,
    seed: Annotated[
        int, typer.Option("--seed", help="Another hash for ECMP.", rich_help_panel="Network")
    ] = 0,
    dtype: Dtype = "float32",
    option: Options = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Model the time of an algorithm, or of NCCL's choice, on a network."""
    from collviz.costs import estimates
    from collviz.costs.libraries.textbook import is_closed_form_only
    from collviz.simulator import simulation

    closed = is_closed_form_only(alg)
    if closed and option:
        raise InputError(f"{alg} has no options. Name one algorithm, such as allreduce/ring.")
    algorithm = alg if closed else load_algorithm(alg, option)
    case: dict[str, Any] = {"ranks": ranks, "size": size, "network": network, "dtype": dtype, **layout}
    result: estimates.Estimate | simulation.Simulation
    if closed or estimate or (library, nccl_algo, nccl_proto) != (None, None, None):
        if slow_rank or slow_link or late_rank:
            raise InputError(
                "A closed form has no slow or late ranks or links. Simulate one algorithm instead."
            )
        result = estimates.estimate(
            algorithm, library=library, nccl_algo=nccl_algo, nccl_proto=nccl_proto, **case
        )
    else:
        result = simulation.simulate(
            algorithm,
            slow_ranks=_pairs(slow_rank, "--slow-rank", "3=4", int, float),
            slow_links=_pairs(slow_link, "--slow-link", "node1=4", str, float),
            late_ranks=_pairs(late_rank, "--late-rank", "3=1ms", int, str),
            seed=seed,
            **case,
        )
    show(result.report(), json)
    raise typer.Exit(0 if result.correct else 1)


def _pairs(texts: list[str] | None, flag: str, example: str, key: type, value: type) -> dict[Any, Any]:
    pairs = {}
    for text in texts or []:
        try:
            left, right = text.split("=")
            pairs[key(left)] = value(right)
        except ValueError:
            raise InputError(f"Write {flag} as in {example}, not {text!r}.") from None
    return pairs


COMMANDS: dict[str, Callable[..., None]] = {"simulate": simulate}
