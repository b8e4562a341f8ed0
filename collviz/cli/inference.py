"""`collviz inference`."""

from __future__ import annotations

from collections.abc import Callable
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from collviz.cli.arguments import Json
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import print_json, print_table

if TYPE_CHECKING:
    from collviz.inference.estimates import InferenceEstimate

_WIDTH = 100


@with_network_options
def inference(
    model: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_CONFIG", help="A name such as qwen2.5-72b, or a Hugging Face config.json."
        ),
    ],
    gpu: Annotated[
        str | None, typer.Option(help="a100, a100-pcie, h100 (the default), h100-pcie, h200 or b200.")
    ] = None,
    ranks: Annotated[
        int | None,
        typer.Option(
            "--ranks", "-p", "--tp", help="Tensor-parallel degree. By default up to 8, as it splits."
        ),
    ] = None,
    batch: Annotated[int, typer.Option(help="Sequences served together.")] = 1,
    context: Annotated[int, typer.Option(help="Tokens in each sequence.")] = 2048,
    weight_bits: Annotated[int | None, typer.Option(help="Bits to a weight, if not 16.")] = None,
    network: Network = None,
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
        network=network,
        **layout,
    )
    if json:
        print_json(estimate.as_dict())
    else:
        _print_estimate(estimate)


def _print_estimate(estimate: InferenceEstimate) -> None:
    from collviz.inference import report

    print(report.headline(estimate))
    for text in (*report.warnings(estimate), report.verdict(estimate)):
        _say(text)
    if not estimate.obstacle:
        for phase in (estimate.prefill, estimate.decode):
            _say(report.phase_heading(estimate, phase))
            print_table(report.STRATEGY_HEADER, report.strategy_rows(estimate, phase))
            for reason in report.reasons(phase):
                print(fill(reason, _WIDTH, subsequent_indent="  "))
    if memory := report.memory_text(estimate):
        _say(memory)
    if estimate.crossover:
        _say(str(estimate.crossover))
    _say("By tensor-parallel degree, with the fastest strategies")
    print_table(report.DEGREE_HEADER, report.degree_rows(estimate))
    _print_map(estimate)
    _say(" ".join([report.COLUMNS_NOTE, *report.footnotes(estimate)]))


def _print_map(estimate: InferenceEstimate) -> None:
    from collviz.inference import report
    from collviz.inference.estimates import MAP_TOKENS
    from collviz.inference.phases import title

    def span(name: str, first: int, last: int) -> str:
        return f"{title(name)} {MAP_TOKENS[first]}" + f"-{MAP_TOKENS[last]}" * (last > first)

    rows = [
        [report.map_label(row), row.obstacle or ", ".join(span(*run) for run in report.runs_of(row))]
        for row in estimate.winner_map()
    ]
    print()
    print_table(["", "fastest strategy, by tokens in one pass (powers of two)"], rows, align="ll")


def _say(text: str) -> None:
    print(f"\n{fill(text, _WIDTH, break_on_hyphens=False)}")


COMMANDS: dict[str, Callable[..., None]] = {"inference": inference}
