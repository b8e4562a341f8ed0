"""`collviz buckets`, `profile`, `tune` and `compare`."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.cli.arguments import Json, Options, load_algorithm
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import print_json, print_table
from collviz.cli.user_code import is_file_reference, load_object

if TYPE_CHECKING:
    from collviz.training.ddp.comparison import Comparison
    from collviz.training.ddp.curve import Tuning


def _option(panel: str, name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="file.py:function, which returns (model, inputs) or (model, inputs, loss_fn); a saved profile; a "
        "Hugging Face config.json; or mlp, transformer, resnet-50, gpt-2, llama-1b or llama-3-8b.",
    ),
]
Gpu = Annotated[
    str | None,
    _option(
        "Model", "--gpu", "Model the times from shapes, for this GPU. Configs take the network's, or h100."
    ),
]
Batch = Annotated[int | None, _option("Model", "--batch", "For shapes: sequences or images on each rank.")]
Sequence = Annotated[int | None, _option("Model", "--sequence", "For shapes: tokens in a sequence.")]
Dtype = Annotated[str | None, _option("Model", "--dtype", "For shapes: the type of the weights.")]
Autocast = Annotated[str | None, _option("Model", "--autocast", "Run forward in bfloat16 or float16.")]
Ranks = Annotated[int | None, typer.Option("--ranks", "-p", help="Number of ranks.")]
Alg = Annotated[str, _option("DDP", "--algorithm", "An allreduce: collective/name, or file.py:function.")]
Compress = Annotated[bool, _option("DDP", "--compress", "Send the gradients as float16.")]
Accumulation = Annotated[
    int, _option("DDP", "--accumulation", "Batches to a step. Only the last communicates.")
]
FindUnused = Annotated[
    bool, _option("DDP", "--find-unused-parameters", "As in DDP. On anyway if the model needs it.")
]
StaticGraph = Annotated[bool, _option("DDP", "--static-graph", "As in DDP.")]
BucketView = Annotated[bool, _option("DDP", "--gradient-as-bucket-view", "As in DDP.")]
Overhead = Annotated[
    str | None, _option("DDP", "--bucket-overhead", "Time to launch an allreduce; 50us is assumed.")
]


def buckets(
    model: Model,
    cap: Annotated[
        str | None, typer.Option("--cap", metavar="MiB", help="bucket_cap_mb. Left out, it is DDP's default.")
    ] = None,
    find_unused: FindUnused = False,
    static_graph: StaticGraph = False,
    gpu: Gpu = None,
    dtype: Dtype = None,
    json: Json = False,
) -> None:
    """List the buckets into which DDP packs a model's gradients."""
    from collviz.training.ddp import packing

    with redirect_stdout(sys.stderr):
        cap_mb, source = packing.parse_cap(cap), _load(model, gpu=gpu, dtype=dtype)
        packed = packing.buckets(
            source, cap_mb=cap_mb, find_unused_parameters=find_unused or None, static_graph=static_graph
        )
    if json:
        settings = {"cap_mb": packed.cap_mb, "find_unused_parameters": packed.find_unused_parameters}
        print_json(
            {"buckets": [bucket._asdict() for bucket in packed], **settings, "notes": packed.profile.notes}
        )
        return
    print(f"{packed.title}\n")
    print_table(packed.HEADER, packed.rows(), align="rrrll")
    _print_notes(packed.profile.notes)


def profile(
    model: Model,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PROFILE.json", help="Save it here.")
    ] = None,
    steps: Annotated[int | None, typer.Option("--steps", help="Steps to time. By default, 3 to 30.")] = None,
    autocast: Autocast = None,
    gpu: Gpu = None,
    batch: Batch = None,
    sequence: Sequence = None,
    dtype: Dtype = None,
    json: Json = False,
) -> None:
    """Measure when each gradient becomes ready, to explore on another machine."""
    from collviz.training.profiles import profile_file, profiling

    if output and not output.lower().endswith(".json"):
        raise InputError(f"A profile is JSON, so its name should end in .json, unlike {output}.")
    paths = [os.path.expanduser(path) for path in (output or "", model)]
    if all(map(os.path.exists, paths)) and os.path.samefile(*paths):
        raise InputError(f"{output} is the model itself. Save the profile under another name.")
    with redirect_stdout(sys.stderr):
        options: dict[str, Any] = {"gpu": gpu, "batch": batch, "sequence": sequence, "dtype": dtype}
        result = profiling.profile(_load(model), steps=steps, autocast=autocast, **options)
    if output:
        result.save(output)
    if json:
        print_json(profile_file.as_json(result))
    else:
        print(f"{result}\n\nSaved as {output}." if output else result)


@with_network_options
def tune(
    model: Model,
    ranks: Ranks = None,
    network: Network = None,
    verify: Annotated[bool, typer.Option("--verify", help="Also time real DDP at several caps.")] = False,
    steps: Annotated[
        int | None, typer.Option("--steps", help="With --verify: steps to time at each cap (9).")
    ] = None,
    algorithm: Alg = "auto",
    option: Options = None,
    compress: Compress = False,
    accumulation: Accumulation = 1,
    find_unused: FindUnused = False,
    static_graph: StaticGraph = False,
    bucket_view: BucketView = False,
    bucket_overhead: Overhead = None,
    autocast: Autocast = None,
    gpu: Gpu = None,
    batch: Batch = None,
    sequence: Sequence = None,
    dtype: Dtype = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Find the best bucket_cap_mb. With no network, calibrate real ranks: torchrun's, or this machine's."""
    from collviz.basics.units import whole_number
    from collviz.runtime.launcher import launched
    from collviz.training.ddp import tuning

    if steps is not None and not verify:
        raise InputError("--steps goes with --verify.")
    if sys.stderr.isatty() and (verify or not (network or layout)) and not launched():
        print(f"Calibrating real ranks{' and timing DDP' * verify}...", file=sys.stderr)
    with redirect_stdout(sys.stderr):
        result = tuning.tune(
            _load(model),
            gpu=gpu,
            batch=batch,
            sequence=sequence,
            dtype=dtype,
            ranks=ranks,
            network=network,
            algorithm=_algorithm(algorithm, option),
            compress=compress,
            accumulation=accumulation,
            find_unused_parameters=find_unused or None,
            static_graph=static_graph,
            gradient_as_bucket_view=bucket_view,
            bucket_overhead=bucket_overhead,
            autocast=autocast,
            verify=verify if steps is None else whole_number(steps, "--steps"),
            **layout,
        )
    if not launched() or os.environ.get("RANK") == "0":
        if json:
            print_json(_tuning_json(result))
        else:
            _print_tuning(result)
    raise typer.Exit(0 if result.correct else 1)


@with_network_options
def compare(
    model: Model,
    networks: Annotated[
        list[str],
        typer.Option(
            "--network", metavar="A,B,C", help="Names, cluster files or fits.", rich_help_panel="Network"
        ),
    ],
    ranks: Ranks = None,
    algorithm: Alg = "auto",
    option: Options = None,
    compress: Compress = False,
    accumulation: Accumulation = 1,
    find_unused: FindUnused = False,
    static_graph: StaticGraph = False,
    bucket_view: BucketView = False,
    bucket_overhead: Overhead = None,
    autocast: Autocast = None,
    gpu: Gpu = None,
    batch: Batch = None,
    sequence: Sequence = None,
    dtype: Dtype = None,
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Is the faster network worth it? Each one's best cap, step time, efficiency and break-even price."""
    from collviz.training.ddp import comparison

    with redirect_stdout(sys.stderr):
        result = comparison.compare(
            _load(model),
            gpu=gpu,
            batch=batch,
            sequence=sequence,
            dtype=dtype,
            networks=",".join(networks),
            ranks=ranks,
            algorithm=_algorithm(algorithm, option),
            bucket_overhead=bucket_overhead,
            autocast=autocast,
            compress=compress,
            accumulation=accumulation,
            find_unused_parameters=find_unused or None,
            static_graph=static_graph,
            gradient_as_bucket_view=bucket_view,
            **layout,
        )
    if json:
        print_json(_comparison_json(result))
    else:
        _print_comparison(result)
    raise typer.Exit(0 if result.correct else 1)


def _load(model: str, **shape_options: Any) -> Any:
    """What MODEL names. With any option for shapes, that is its modelled profile."""
    from collviz.training.profiles import profiling

    is_code = (
        is_file_reference(model)
        and not model.lower().endswith(".json")
        and not os.path.isdir(os.path.expanduser(model))
    )
    source = load_object(model) if is_code else model
    given = any(value is not None for value in shape_options.values())
    return profiling.profile(source, **shape_options) if given else source


def _algorithm(name: str, options: list[str] | None) -> Any:
    from collviz.costs.estimates import is_closed_form_only

    return name if is_closed_form_only(name) and not options else load_algorithm(name, options)


def _comparison_json(comparison: "Comparison") -> dict[str, Any]:
    rows = [
        {key: getattr(one, key) for key in ("network", "best_cap_mb", "seconds", "efficiency", "premium")}
        | {key: getattr(one.tuning, key) for key in ("ranks", "setting", "correct", "fits")}
        | {"obstacle": one.tuning.obstacle or None, "profile": one.tuning.profile.origin}
        for one in comparison
    ]
    return {
        "correct": comparison.correct,
        "networks": rows,
        "kind": comparison.kind,
        "notes": comparison.notes,
    }


def _print_comparison(comparison: "Comparison") -> None:
    _print_warnings(comparison.warnings)
    print(f"{comparison.title}\n")
    print_table(comparison.HEADER, comparison.rows())
    print(f"\n{fill(comparison.legend, 100)}\n")
    for network, setting in comparison.settings():
        print(fill(f"{network}: {setting}.", 100, subsequent_indent="  "))
    _print_notes(comparison.remarks)


def _tuning_json(tuning: "Tuning") -> dict[str, Any]:
    keys = "best_cap_mb best_seconds near_best_mb default_seconds gain hardly_matters keeps_default "
    keys += "correct fits near_ranges square_root_mb efficiency ranks kind setting lines notes"
    result = {"obstacle": tuning.obstacle or None} | {key: getattr(tuning, key) for key in keys.split()}
    result |= {"profile": tuning.profile.origin, "curve": [point._asdict() for point in tuning.curve]}
    if tuning.trials:
        result |= {
            "measured": [trial._asdict() for trial in tuning.trials],
            "measured_on": tuning.trial_setting,
            "drift": tuning.drift,
        }
    return result


def _print_tuning(tuning: "Tuning") -> None:
    from collviz.training.ddp import advice

    _print_warnings(tuning.warnings)
    print(f"{advice.title(tuning)}.\n{fill(advice.findings(tuning), 100)}\n")
    if tuning.obstacle:
        print(fill(advice.basis(tuning), 100))
    else:
        print_table(advice.LANDMARK_HEADER, advice.landmark_rows(tuning))
        print(f"\n{fill(advice.basis(tuning), 100)}\n")
        for key, line in tuning.lines.items():
            print(f"{advice.PASTE_LABELS[key] + ':':<14}{line}")
    if tuning.trials:
        print(f"\nReal DDP, on {tuning.trial_setting}:\n")
        print_table(advice.TRIAL_HEADER, advice.trial_rows(tuning))
        print(f"\n{fill(advice.trial_verdict(tuning), 100)}")
    _print_notes(advice.remarks(tuning))


def _print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"{fill(warning, 100, break_on_hyphens=False)}\n")


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"\n{fill(f'Note: {note}', 100, break_on_hyphens=False)}")


COMMANDS: dict[str, Callable[..., None]] = {
    "buckets": buckets,
    "profile": profile,
    "tune": tune,
    "compare": compare,
}
