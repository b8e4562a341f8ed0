"""Runs a small gloo job once for each fault, and leaves its dumps in FOLDER/FAULT.

    python hanging_job.py FOLDER FAULT=RANK...

The ranks are forked, so torch is imported once.  They wait for one another's files, not for a clock.
"""

import json
import multiprocessing
import os
import resource
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import torch
import torch.distributed as dist

RANKS = 4
# Seconds. The other jobs run while the two that time out do so.
PATIENCE = 5
TIMING_OUT = ("late", "timeout")
RECORDER = torch._C._distributed_c10d


def await_dumps(folder, ranks):
    while not all((folder / f"rank_{rank}").exists() for rank in ranks):
        time.sleep(0.01)


def settle():
    """gloo retires an entry a moment after its call has returned."""
    while not all(entry["retired"] for entry in json.loads(RECORDER._dump_fr_trace_json())["entries"]):
        time.sleep(0.01)


def train(rank, fault, culprit, folder):
    """Each step sums within a pair, then gathers and sums over all. The fault comes in the last."""
    dist.init_process_group("gloo", init_method=f"file://{folder}/.store", rank=rank, world_size=RANKS)
    pair = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3])][rank // 2]
    others = set(range(RANKS)) - {culprit}

    def in_pair():
        return dist.all_reduce(torch.ones(8), group=pair, async_op=True)

    def gather():
        return dist.all_gather([torch.ones(2) for _ in range(RANKS)], torch.ones(2), async_op=True)

    def over_all(length=64):
        return dist.all_reduce(torch.ones(length), async_op=True)  # the sum over all

    for _ in range(3):
        for call in (in_pair, gather, over_all):
            call().wait()
            time.sleep(0.1 * (fault == "slow" and rank == culprit))
    settle()
    if fault == "uneven":
        rows = list(range(1, RANKS + 1))
        dist.all_to_all_single(
            torch.ones(RANKS * (rank + 1)), torch.ones(sum(rows)), [rank + 1] * RANKS, rows
        )
        dist.gather(torch.ones(2), [torch.ones(2) for _ in range(RANKS)] if rank == 1 else None, 1)
        dist.scatter(torch.ones(2), [torch.ones(2) for _ in range(RANKS)] if rank == 2 else None, 2)
        dist.all_reduce(torch.ones(2, 3) if rank else torch.ones(6))
        (dist.recv if rank % 2 else dist.send)(torch.ones(1), rank ^ 1)
        dist.barrier()
        settle()
    elif fault == "skip" and rank != culprit:
        over_all()
    elif fault == "swap":
        over_all() if rank == culprit else gather()
    elif fault == "swap-groups":
        if rank // 2 != culprit // 2:
            in_pair().wait()
        in_pair() if rank == culprit ^ 1 else gather()
    elif fault == "size":
        # gloo aborts the rank with the shorter vector as soon as its peers join.
        await_dumps(folder, {culprit} - {rank})
        over_all(32 if rank == culprit else 64)
    elif fault == "late" or (fault == "timeout" and rank != culprit):
        if rank == culprit:
            await_dumps(folder, others)
        options = dist.AllreduceOptions()
        options.timeout = timedelta(seconds=PATIENCE)
        with suppress(RuntimeError):
            dist.group.WORLD.allreduce([torch.ones(64)], options).wait()
    (folder / "json" / f"rank_{rank}.json").write_bytes(RECORDER._dump_fr_trace_json())
    (draft := folder / f".{rank}").write_bytes(RECORDER._dump_fr_trace())
    draft.rename(folder / f"rank_{rank}")
    await_dumps(folder, range(RANKS))
    os._exit(0)


if __name__ == "__main__":
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo" if sys.platform == "linux" else "lo0", TORCH_FR_BUFFER_SIZE="2000"
    )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Naming the frames would otherwise import the compiler on every rank.
    torch._inductor = SimpleNamespace()
    faults = [argument.split("=") for argument in sys.argv[2:]]
    for fault, culprit in sorted(faults, key=lambda pair: pair[0] not in TIMING_OUT):
        folder = Path(sys.argv[1], fault)
        (folder / "json").mkdir(parents=True)
        fork = multiprocessing.get_context("fork")
        ranks = [
            fork.Process(target=train, args=(rank, fault, int(culprit), folder)) for rank in range(RANKS)
        ]
        for process in ranks:
            process.start()
        for process in ranks * (fault not in TIMING_OUT):
            process.join(120)
    for process in multiprocessing.active_children():
        process.join(120)
        process.kill()
