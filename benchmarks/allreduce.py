"""collviz's best allreduce beside MPICH's and gloo's, timed in one run by the same function.

./run python benchmarks/allreduce.py [--ranks 2,4,8] [--sizes 1KiB,1MiB] [--rounds 3] [--backend cuda]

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
from collections import defaultdict
from functools import partial

import numpy as np

import collviz as cv
from collviz.basics.units import format_bandwidth, format_size, format_time, parse_size
from collviz.runtime import limits
from collviz.runtime.benchmarks.measuring import combined, steady_seconds
from collviz.runtime.rank.rank import Rank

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


def one_pass_seconds(rank: Rank, size: int) -> float:
    """Every rank reads and writes its vector once, which is the least that an allreduce must do."""
    vector = rank.buffer(size // 4)
    return steady_seconds(partial(np.add, vector, vector, vector), partial(combined, rank, "max"))


def report_memory_share(world: cv.World, size: int, seconds: float) -> None:
    one_pass = min(world.call(one_pass_seconds, size)[0] for _ in range(3))
    vectors = [np.ones(size // 4, np.float32)] * world.ranks
    whole = steady_seconds(lambda: world.run("allreduce/ring", vectors), lambda value: value)
    tiny = [vector[:256] for vector in vectors]
    least = steady_seconds(lambda: world.run("allreduce/ring", tiny), lambda value: value)
    peak = format_bandwidth(2 * size * world.ranks / one_pass)
    print(f"Share of the memory's bandwidth ({peak}) at {format_size(size)}: {one_pass / seconds:.0%}")
    print(
        f"World.run, with its copies: {format_time(least)} at 1 KiB, {format_time(whole)} at {format_size(size)}"
    )


def compare(ranks: int, sizes: list[int], backend: str, rounds: int) -> None:
    """The libraries take turns, and each keeps its best round, since a shared host's speed comes and goes."""
    times: dict[str, dict[int, list[tuple[float, str]]]] = defaultdict(lambda: defaultdict(list))
    with (
        cv.World(ranks, backend=backend) as world,
        cv.World(ranks, backend=backend, distributed=True) as theirs,
    ):
        for _ in range(rounds):
            # MPICH spins while it waits, so far more ranks than cores would measure only the scheduler.
            if backend != "cuda" and ranks <= 2 * limits.cores():
                for size, seconds in mpich_seconds(ranks, sizes).items():
                    times["MPICH"][size].append((seconds, ""))
            for library, names, where in [("collviz", ALGORITHMS, world), ("torch", ["torch"], theirs)]:
                result = cv.bench([f"allreduce/{name}" for name in names], world=where, sizes=sizes)
                assert result.correct
                for row in result:
                    times[library][row.bytes].append((row.seconds, row.algorithm.removeprefix("allreduce/")))
        print(f"\n{result.title}")
        print(f"{'size':>8} {'best':<19}{'collviz':>9}{'MPICH':>10}{'ratio':>8}{'torch':>10}{'ratio':>8}")
        for size in sizes:
            ours, name = min(times["collviz"][size])
            line = f"{format_size(size):>8} {name:<19}{format_time(ours):>9}"
            for measured in (times["MPICH"][size], times["torch"][size]):
                seconds = min(measured)[0] if measured else None
                line += f"{format_time(seconds):>10}{seconds / ours:>7.1f}×" if seconds else " " * 18
            print(line)
        if backend == "shm":
            report_memory_share(world, max(sizes), min(times["collviz"][max(sizes)])[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", default="2,4,8")
    parser.add_argument("--sizes", default=SIZES)
    parser.add_argument("--backend", default="shm")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mpi-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sizes = [parse_size(size) for size in options.sizes.split(",")]
    if options.mpi_rank:
        on_mpi_rank(sizes)
        return
    print("Each ratio is the other library's time divided by collviz's.")
    for ranks in map(int, options.ranks.split(",")):
        compare(ranks, sizes, options.backend, options.rounds)


if __name__ == "__main__":
    try:
        main()
    except cv.CollvizError as error:
        sys.exit(str(error))
