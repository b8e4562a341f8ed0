"""What a World costs to start and to keep, and how closely it emulates a network. For Linux.

./run python benchmarks/worlds.py
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import collviz as cv
from collviz.basics.units import format_size, format_time

RANKS = 8
IDLE_SECONDS = 4
NETWORK = "infiniband-ndr"


def join_gloo(rank: int, file: str) -> None:
    import torch.distributed as dist

    dist.init_process_group("gloo", init_method=f"file://{file}", rank=rank, world_size=RANKS)
    dist.barrier()
    if rank == 0:
        Path(f"{file}.ready").write_text(repr(time.perf_counter()))
    dist.destroy_process_group()


def spawn_seconds() -> float:
    """Until the ranks have met; the time that they take to exit is not counted."""
    import torch.multiprocessing

    with tempfile.TemporaryDirectory() as folder:
        file, start = os.path.join(folder, "store"), time.perf_counter()
        torch.multiprocessing.spawn(join_gloo, (file,), RANKS)
        return float(Path(f"{file}.ready").read_text()) - start


def processes_of(world: cv.World) -> list[psutil.Process]:
    ranks = [psutil.Process(pid) for pid in world.pids]
    return ranks + [p for p in {ranks[0].parent()} if p and p.pid != os.getpid()]


def megabytes(world: cv.World) -> float:
    return sum(process.memory_full_info().pss for process in processes_of(world)) / 1e6


def cpu_seconds(world: cv.World) -> float:
    files = [file for p in processes_of(world) for file in Path(f"/proc/{p.pid}/task").glob("*/schedstat")]
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def starting() -> None:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        with cv.World(RANKS) as world:
            world.run("allreduce/ring", np.ones((RANKS, 8)))
            times.append(time.perf_counter() - start)
    with cv.World(RANKS) as world:
        world.run("allreduce/ring", np.ones((RANKS, 8)))
        time.sleep(0.5)
        before = cpu_seconds(world)
        time.sleep(IDLE_SECONDS)
        idle, memory = (cpu_seconds(world) - before) / IDLE_SECONDS, megabytes(world)
    start = time.perf_counter()
    with cv.World(RANKS, distributed=True) as world:
        torch_seconds, torch_memory = time.perf_counter() - start, megabytes(world)
    ours, theirs = statistics.median(times), spawn_seconds()
    print(f"Starting {RANKS} ranks and running once: {format_time(ours)} (median of 5), {memory:.0f} MB PSS")
    print(f"torch.multiprocessing.spawn with gloo: {format_time(theirs)}, {theirs / ours:.0f}× as long")
    print(f"With torch.distributed set up: {format_time(torch_seconds)}, {torch_memory:.0f} MB PSS")
    print(f"Idle: {idle:.3%} of one core")


def emulating() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(f"\n{RANKS} ranks on one core, {NETWORK} emulated; median of 5 runs")
    print(f"{'size':>8} {'algorithm':<20}{'emulated':>10}{'modelled':>10}{'error':>8}{'overruns':>10}")
    with cv.World(RANKS, network=NETWORK) as world:
        for size in (64 << 10, 512 << 10, 1 << 20, 4 << 20):
            for name in ("ring", "recursive_doubling"):
                algorithm, vectors = f"allreduce/{name}", np.ones((RANKS, size // 4), np.float32)
                runs = [world.run(algorithm, vectors) for _ in range(5)]
                emulated = statistics.median(run.seconds for run in runs)
                modelled = cv.simulate(algorithm, ranks=RANKS, size=size, network=NETWORK).seconds
                times = (
                    f"{format_time(emulated):>10}{format_time(modelled):>10}{emulated / modelled - 1:>+8.1%}"
                )
                print(f"{format_size(size):>8} {name:<20}{times}{sum(len(run.overruns) for run in runs):>10}")


if __name__ == "__main__":
    starting()
    emulating()
