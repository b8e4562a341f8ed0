"""collviz's best allreduce beside MPICH's and gloo's, timed in one run by the same function.

./run python benchmarks/allreduce.py [--ranks 2,4,8] [--sizes 1KiB,1MiB] [--backend cuda]

MPICH comes from `pip install '.[benchmarks]'`, and is left out if it is missing. With --backend cuda,
the comparison is with torch.distributed on the same GPUs.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from functools import partial

import numpy as np

import collviz as cv
from collviz.runtime import limits
from collviz.runtime.bench import TORCH
from collviz.runtime.measuring import combined, steady_seconds
from collviz.runtime.rank import Rank
from collviz.schedule.units import format_bandwidth, format_size, format_time, parse_size

SIZES = "4,1KiB,32KiB,1MiB,4MiB,16MiB,64MiB"
ALGORITHMS = ["ring", "recursive_doubling", "rabenseifner", "two_shot", "parameter_server"]


def on_mpi_rank(sizes: list[int]) -> None:
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    seconds = []
    for size in sizes:
        vector = np.ones(size // 4, np.float32)
        comm.Allreduce(MPI.IN_PLACE, vector)
        assert (vector == comm.size).all()
        vector[:] = 0
        call = partial(comm.Allreduce, MPI.IN_PLACE, vector)
        seconds.append(steady_seconds(call, partial(comm.allreduce, op=MPI.MAX)))
    if comm.rank == 0:
        print(json.dumps(seconds))


def mpich_seconds(ranks: int, sizes: list[int]) -> dict[int, float]:
    mpiexec = shutil.which("mpiexec", path=os.path.dirname(sys.executable)) or shutil.which("mpiexec")
    if not mpiexec or not importlib.util.find_spec("mpi4py"):
        return {}
    command = [
        mpiexec,
        "-launcher",
        "fork",
        "-hosts",
        "127.0.0.1",
        "-n",
        str(ranks),
        sys.executable,
        __file__,
    ]
    command += ["--mpi-rank", "--sizes", ",".join(map(str, sizes))]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return dict(zip(sizes, json.loads(output.splitlines()[-1]), strict=True))


def copying_rate(rank: Rank, size: int) -> float:
    """Bytes read plus bytes written per second, with every rank copying at once."""
    source, target = rank.buffer(size, "uint8"), rank.buffer(size, "uint8")
    seconds = steady_seconds(partial(np.copyto, target, source), partial(combined, rank, "max"))
    return 2 * size * rank.size / seconds


def report_memory_share(world: cv.World, size: int, seconds: float) -> None:
    # Each addition reads two bytes and writes one; each copy reads one and writes one.
    moved = 5 * (world.ranks - 1) * size / seconds
    peak = world.call(copying_rate, size)[0]
    vectors = [np.ones(size // 4, np.float32)] * world.ranks
    whole = steady_seconds(lambda: world.run("allreduce/ring", vectors), lambda value: value)
    tiny = [vector[:256] for vector in vectors]
    least = steady_seconds(lambda: world.run("allreduce/ring", tiny), lambda value: value)
    print(
        f"At {format_size(size)} the ring moves {format_bandwidth(moved)} through memory, {moved / peak:.0%} of a "
        f"plain copy's {format_bandwidth(peak)}.\nWorld.run, with its copies in and out: {format_time(whole)} "
        f"at {format_size(size)}, {format_time(least)} at 1 KiB."
    )


def compare(ranks: int, sizes: list[int], backend: str) -> None:
    mpich = mpich_seconds(ranks, sizes) if backend != "cuda" and ranks <= 2 * limits.cores() else {}
    theirs = {row.bytes: row.seconds for row in cv.bench(TORCH, ranks=ranks, sizes=sizes, backend=backend)}
    with cv.World(ranks, backend=backend) as world:
        ours = cv.bench([f"allreduce/{name}" for name in ALGORITHMS], world=world, sizes=sizes)
        assert ours.correct
        print(f"\n{ours.title}")
        print(f"{'size':>8} {'best':<19}{'collviz':>9}{'MPICH':>10}{'ratio':>8}{'torch':>10}{'ratio':>8}")
        for size in sizes:
            best = min((row for row in ours if row.bytes == size), key=lambda row: row.seconds)
            others = [
                f"{format_time(times[size]):>10}{times[size] / best.seconds:>7.1f}×" if times else " " * 18
                for times in (mpich, theirs)
            ]
            name = best.algorithm.removeprefix("allreduce/")
            print(f"{format_size(size):>8} {name:<19}{format_time(best.seconds):>9}{''.join(others)}")
        if backend == "shm":
            ring = max((row for row in ours if row.algorithm == "allreduce/ring"), key=lambda row: row.bytes)
            report_memory_share(world, ring.bytes, ring.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", default="2,4,8")
    parser.add_argument("--sizes", default=SIZES)
    parser.add_argument("--backend", default="shm")
    parser.add_argument("--mpi-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sizes = [parse_size(size) for size in options.sizes.split(",")]
    if options.mpi_rank:
        on_mpi_rank(sizes)
        return
    print("Each ratio is the other library's time divided by collviz's.")
    for ranks in map(int, options.ranks.split(",")):
        compare(ranks, sizes, options.backend)


if __name__ == "__main__":
    try:
        main()
    except cv.CollvizError as error:
        sys.exit(str(error))
