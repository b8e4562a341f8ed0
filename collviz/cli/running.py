"""`collviz run` and `bench`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.basics.errors import CollvizError, InputError, RunError
from collviz.basics.files import check_writable
from collviz.basics.units import dtype_name, element_count
from collviz.cli.arguments import Alg, Dtype, Json, Options, load_algorithm, load_algorithms
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import print_json, show

if TYPE_CHECKING:
    from collviz.runtime.world.world import World

RanksHere = Annotated[
    int | None, typer.Option("--ranks", "-p", help="Number of ranks, unless torchrun sets it.")
]
Backend = Annotated[str | None, typer.Option(help="shm (the default), gloo or cuda.", show_default=False)]
Slowdown = Annotated[
    float | None,
    typer.Option(help="Emulate the network this many times slower than it is.", rich_help_panel="Network"),
]
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@with_network_options
def run(
    alg: Alg,
    size: Annotated[
        str | None, typer.Option(help="Bytes of the whole vector, such as 4096 or 25MiB. A barrier has none.")
    ] = None,
    ranks: RanksHere = None,
    backend: Backend = None,
    op: Annotated[str, typer.Option(help="sum, prod, min, max or average.")] = "sum",
    dtype: Dtype = "float32",
    option: Options = None,
    json: Json = False,
    network: Network = None,
    slowdown: Slowdown = None,
    *,
    layout: Layout,
) -> None:
    """Run an algorithm once on real processes, and verify its result."""
    from collviz.runtime.benchmarks import once
    from collviz.runtime.transports.arithmetic import op_named

    algorithm, dtype, op = load_algorithm(alg, option), dtype_name(dtype), op_named(op)
    if size is None and algorithm.collective.needs_size(algorithm.settings):
        raise InputError("Give the size of the vector with --size, such as --size 25MiB.")
    length = element_count(size or 0, dtype)
    with _world(ranks, backend, network, slowdown, layout) as world:
        if world:
            outcome = once.on_world(world, algorithm, length, dtype, op)
        else:
            outcome = once.under_launcher(ranks, backend, algorithm, length, dtype, op)
    report = outcome.report(algorithm, length, dtype, op)
    if _speaks():
        show(report, json)
    raise typer.Exit(0 if report.figures["correct"] else 1)


@with_network_options
def bench(
    algs: Annotated[
        list[str],
        typer.Argument(metavar="ALG...", help="collective/name, file.py:function or allreduce/torch."),
    ],
    ranks: RanksHere = None,
    sizes: Annotated[
        str | None,
        typer.Option(metavar="N,N", help="Bytes of the whole vector. The default is 16 B to 16 MiB."),
    ] = None,
    backend: Backend = None,
    dtype: Dtype = "float32",
    option: Options = None,
    plot: Annotated[Path | None, typer.Option(help="Also draw the results, to a .png, .svg or .pdf.")] = None,
    json: Json = False,
    network: Network = None,
    slowdown: Slowdown = None,
    *,
    layout: Layout,
) -> None:
    """Time algorithms over a range of sizes, as nccl-tests does. `collviz fit` reads the output."""
    from collviz.runtime.benchmarks import bench as sweeping

    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot takes a {', '.join(_PLOT_FORMATS)} file, not {plot}.")
    if plot:
        check_writable(plot)
    loaded = iter(load_algorithms([name for name in algs if name != sweeping.TORCH], option))
    algorithms = [name if name == sweeping.TORCH else next(loaded) for name in algs]
    with _world(ranks, backend, network, slowdown, layout, distributed=sweeping.TORCH in algs) as world:
        swept = sweeping.DEFAULT_SIZES if sizes is None else sizes
        result = sweeping.bench(
            algorithms, ranks=ranks, sizes=swept, dtype=dtype, backend=backend, world=world
        )
    if _speaks():
        if json:
            print_json([row._asdict() | {"kind": result.kind} for row in result.rows])
        else:
            print(result)
        if plot:
            from collviz.views.figures.bench import figure

            figure(result).save(plot)
    raise typer.Exit(0 if result.correct else 1)


@contextmanager
def _world(
    ranks: int | None,
    backend: str | None,
    network: str | None,
    slowdown: float | None,
    layout: Layout,
    **more: Any,
) -> Iterator[World | None]:
    """A World, or None under torchrun, whose processes are the ranks."""
    from collviz.runtime import launcher

    if launcher.launched():
        if network or layout or slowdown is not None:
            raise InputError("torchrun's ranks use the real network, so none can be emulated.")
        try:
            yield None
        except CollvizError:
            raise
        except RuntimeError as error:
            raise RunError(f"Rank {os.environ.get('RANK')} lost touch with its peers: {error}") from None
        return
    from collviz.runtime.world.world import World

    if network or layout:
        from collviz.hardware.presets import place

        more["network"], ranks = place(network, ranks, layout)
    if ranks is None:
        raise InputError("Say how many ranks to start, as in --ranks 4.")
    with World(ranks, backend=backend or "shm", slowdown=slowdown, **more) as world:
        yield world


def _speaks() -> bool:
    """Under torchrun every rank gets here, and only the first prints."""
    from collviz.runtime import launcher

    return not launcher.launched() or os.environ.get("RANK") == "0"


COMMANDS: dict[str, Callable[..., None]] = {"run": run, "bench": bench}
