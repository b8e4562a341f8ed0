"""`collviz buckets`, `profile`, `tune` and `compare`."""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.cli.arguments import Json, Options, load_algorithm
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import show
from collviz.cli.user_code import is_file_reference, load_object


def _option(panel: str, name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="file.py:function, which returns (model, inputs) or (model, inputs, loss_fn); a saved profile; a "
        "Hugging Face config.json; a profiler's trace of DDP, or their folder; or mlp, transformer, resnet-50, "
        "gpt-2, llama-1b or llama-3-8b.",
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
Optimiser = Annotated[bool, _option("DDP", "--optimiser/--no-optimiser", "End each step with Adam's update.")]
FindUnused = Annotated[
    bool, _option("DDP", "--find-unused-parameters", "As in DDP. On anyway if the model needs it.")
]
StaticGraph = Annotated[bool, _option("DDP", "--static-graph", "As in DDP.")]
BucketView = Annotated[bool, _option("DDP", "--gradient-as-bucket-view", "As in DDP.")]
Overhead = Annotated[
    str | None, _option("DDP", "--bucket-overhead", "Time to launch an allreduce; 50us is assumed.")
]

# What `tune` and `compare` both take, by their names in Python: each one's type and default.
_SHARED: dict[str, tuple[Any, Any]] = {
    "ranks": (Ranks, None),
    "algorithm": (Alg, "auto"),
    "option": (Options, None),
    "compress": (Compress, False),
    "accumulation": (Accumulation, 1),
    "optimiser": (Optimiser, True),
    "find_unused_parameters": (FindUnused, False),
    "static_graph": (StaticGraph, False),
    "gradient_as_bucket_view": (BucketView, False),
    "bucket_overhead": (Overhead, None),
    "autocast": (Autocast, None),
    "gpu": (Gpu, None),
    "batch": (Batch, None),
    "sequence": (Sequence, None),
    "dtype": (Dtype, None),
}


def _with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer those options, and the network's, in place of the command's `**shared`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _SHARED.items()
    ]
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return with_network_options(command)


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
    show(packed.report(), json)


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
    from collviz.training.profiles import profiling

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
    show(result.report(), json)
    if output and not json:
        print(f"\nSaved as {output}.")


@_with_shared_options
def tune(
    model: Model,
    network: Network = None,
    verify: Annotated[bool, typer.Option("--verify", help="Also time real DDP at several caps.")] = False,
    steps: Annotated[
        int | None, typer.Option("--steps", help="With --verify: steps to time at each cap (9).")
    ] = None,
    json: Json = False,
    *,
    layout: Layout,
    **shared: Any,
) -> None:
    """Find the best bucket_cap_mb. With no network, calibrate real ranks: torchrun's, or this machine's."""
    from collviz.basics.units import whole_number
    from collviz.measurements.job_files import holds_traces
    from collviz.runtime.launcher import launched
    from collviz.training.ddp import tuning

    if steps is not None and not verify:
        raise InputError("--steps goes with --verify.")
    if sys.stderr.isatty() and (verify or not (network or layout or holds_traces(model))) and not launched():
        print(f"Calibrating real ranks{' and timing DDP' * verify}...", file=sys.stderr)
    with redirect_stdout(sys.stderr):
        verifying = verify if steps is None else whole_number(steps, "--steps")
        result = tuning.tune(_load(model), network=network, verify=verifying, **_keywords(**shared, **layout))
    if not launched() or os.environ.get("RANK") == "0":
        show(result.report(), json)
    raise typer.Exit(0 if result.correct else 1)


@_with_shared_options
def compare(
    model: Model,
    networks: Annotated[
        list[str],
        typer.Option(
            "--network", metavar="A,B,C", help="Names, cluster files or fits.", rich_help_panel="Network"
        ),
    ],
    json: Json = False,
    *,
    layout: Layout,
    **shared: Any,
) -> None:
    """Is the faster network worth it? Each one's best cap, step time, efficiency and break-even price."""
    from collviz.training.ddp import comparison

    with redirect_stdout(sys.stderr):
        result = comparison.compare(
            _load(model), networks=",".join(networks), **_keywords(**shared, **layout)
        )
    show(result.report(), json)
    raise typer.Exit(0 if result.correct else 1)


def _load(model: str, **shape_options: Any) -> Any:
    """What MODEL names. With any option for shapes, that is its modelled profile."""
    from collviz.training.profiles import profiling

    is_code = (
        is_file_reference(model)
        and not model.lower().endswith((".json", ".json.gz"))
        and not os.path.isdir(os.path.expanduser(model))
    )
    source = load_object(model) if is_code else model
    given = any(value is not None for value in shape_options.values())
    return profiling.profile(source, **shape_options) if given else source


def _keywords(
    algorithm: str, option: list[str] | None, find_unused_parameters: bool, **rest: Any
) -> dict[str, Any]:
    """The options as Python takes them."""
    from collviz.costs.libraries.textbook import is_closed_form_only

    chosen = algorithm if is_closed_form_only(algorithm) and not option else load_algorithm(algorithm, option)
    return {"algorithm": chosen, "find_unused_parameters": find_unused_parameters or None, **rest}


COMMANDS: dict[str, Callable[..., None]] = {
    "buckets": buckets,
    "profile": profile,
    "tune": tune,
    "compare": compare,
}
