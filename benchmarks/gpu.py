"""Tests and then measures every GPU path. It needs torch, NumPy and pytest, and collviz need not be installed.

python benchmarks/gpu.py [tests] [allreduce] [hook] [strategies] [kernels]
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT)]

import collviz as cv  # noqa: E402
from benchmarks import gpu_work  # noqa: E402
from collviz.basics.units import format_size, format_time  # noqa: E402
from collviz.hardware.gpus import get_gpu  # noqa: E402
from collviz.models.kernels import seconds  # noqa: E402
from collviz.runtime.rank.backends import GPU_ROUTES  # noqa: E402

SIZES = ["1KiB", "1MiB", "64MiB"]


def show(*cells: object) -> None:
    print(f"{cells[0]!s:<34}", *(f"{cell!s:>13}" for cell in cells[1:]), flush=True)


def world_through(route: str, ranks: int = 2) -> cv.World:
    os.environ["COLLVIZ_GPU_ROUTE"] = route
    return cv.World(ranks, backend="cuda", timeout=120)


def tests() -> None:
    if status := subprocess.call([sys.executable, "-m", "pytest", "-m", "gpu", "-q"], cwd=ROOT):
        sys.exit(status)


def allreduce() -> None:
    for route in GPU_ROUTES:
        with world_through(route) as world:
            names = ["allreduce/ring", "allreduce/one_shot", "allreduce/torch"]
            result = cv.bench(names, world=world, sizes=SIZES, progress=False)
        assert result.correct
        print(f"\nAllreduce, {result.kind}: {result.setting}")
        show("", *SIZES)
        for name in names:
            show(name, *(format_time(row.seconds) for row in result if row.algorithm == name))


def hook() -> None:
    for route in ("ipc", "nccl"):
        with world_through(route) as world:
            steps = world.call(gpu_work.ddp_steps)[0]
            print(f"\nA DDP step with 256 MiB of gradients, measured: {world.setting}")
        for name, times in steps.items():
            show(name, format_time(statistics.median(times)))


def strategies() -> None:
    with world_through("ipc") as world:
        bench = cv.bench_strategies(world, tokens=[1, 256, 4096], hidden=4096, dtype="bfloat16")
    print(f"\nProduct, allreduce, residual add and norm, {bench.kind}: {bench.setting}")
    show("", *bench.strategies)
    for timings in bench.by_tokens().values():
        show(format_size(timings[0].bytes), *(format_time(timing.seconds) for timing in timings))


def kernels() -> None:
    title = torch.cuda.get_device_name()
    try:
        gpu = get_gpu(title)
    except cv.InputError:
        gpu = None
    print(f"\nOne {title} in bfloat16")
    show("", "measured", *["modelled", "error"] * bool(gpu))
    for name, measured, work in gpu_work.kernel_times():
        beside = (
            [format_time(modelled := seconds(gpu, *work)), f"{modelled / measured - 1:+.0%}"] if gpu else []
        )
        show(name, format_time(measured), *beside)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This needs an NVIDIA GPU and a CUDA build of torch.")
    parts = {part.__name__: part for part in (tests, allreduce, hook, strategies, kernels)}
    began = time.perf_counter()
    for name in sys.argv[1:] or parts:
        parts.get(name, lambda: sys.exit(__doc__))()
    print(f"\nAll of it took {format_time(time.perf_counter() - began)}, with torch {torch.__version__}.")
