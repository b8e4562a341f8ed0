"""Times real DistributedDataParallel at several caps. This code runs on every rank."""

from __future__ import annotations

import gc
import random
import time
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import product
from typing import Any

import torch
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

from collviz.training.ddp.hook import Reducer, collviz_hook
from collviz.training.ddp.overlap import Switches
from collviz.training.profiles.adam import IdleAdam
from collviz.training.profiles.borrowing import borrowed, clear_gradients
from collviz.training.profiles.measuring import slowest
from collviz.training.profiles.workload import Workload

# The caps take turns, so that a slow spell of the machine falls on all alike. Several DDPs can wrap one model,
# since each sleeps through a backward that it did not start, but each has buckets of its own.
_ROOM_FOR_BUCKETS = 256 * 2**20
# A larger model's caps take turns less often, being set up anew each time.
_ROUNDS = 3


def sweep(
    workload: Workload, caps: Sequence[float | None], switches: Switches, reducer: Reducer | None, steps: int
) -> list[list[float]]:
    """For each cap, and last without DDP, the seconds that each of `steps` steps took on the slowest rank."""
    times: list[list[float]] = [[] for _ in range(len(caps) + 1)]
    at_once = max(1, _ROOM_FOR_BUCKETS // sum(p.nbytes for p in workload.trainable.values()))
    rounds = 1 if at_once >= len(caps) else min(_ROUNDS, steps)
    # All ranks shuffle alike.
    shuffler = random.Random(0)
    with borrowed(workload):
        adam = IdleAdam(workload.trainable.values()) if switches.optimiser else None
        for turn, first in product(range(rounds), range(0, len(caps), at_once)):
            group = range(len(caps))[first : first + at_once]
            ddps = {index: _settled(workload, caps[index], switches, reducer) for index in group}
            for _ in range(turn, steps, rounds):
                for index in shuffler.sample(group, len(group)):
                    times[index].append(_step(workload, ddps[index], switches.accumulation, adam))
                if first == 0:
                    times[-1].append(_step(workload, None, switches.accumulation, adam))
            # Their hooks stay on the parameters until they are collected.
            del ddps
            gc.collect()
    return slowest(times, workload.device).tolist()


def _settled(
    workload: Workload, cap_mb: Any, switches: Switches, reducer: Reducer | None
) -> DistributedDataParallel:
    ddp = DistributedDataParallel(
        workload.model,
        bucket_cap_mb=cap_mb,
        find_unused_parameters=switches.find_unused_parameters,
        static_graph=switches.static_graph,
        gradient_as_bucket_view=switches.gradient_as_bucket_view,
    )
    if reducer:
        ddp.register_comm_hook(reducer, collviz_hook)
    elif switches.compress:
        ddp.register_comm_hook(None, fp16_compress_hook)
    # DDP rebuilds its buckets in its second step, or with a static graph in its third.
    for _ in range(2 + switches.static_graph):
        _step(workload, ddp, 1, None)
    return ddp


def _step(
    workload: Workload, ddp: DistributedDataParallel | None, accumulation: int, adam: IdleAdam | None
) -> float:
    clear_gradients(workload)
    batches = [workload.fresh_inputs() for _ in range(accumulation)]
    slowest([0.0], workload.device)
    start = time.perf_counter()
    for number, inputs in enumerate(batches, 1):
        with ddp.no_sync() if ddp is not None and number < accumulation else nullcontext():
            workload.backward(workload.loss(inputs, ddp))
    if adam:
        adam.step()
    if workload.device.type == "cuda":
        torch.cuda.synchronize(workload.device)
    return time.perf_counter() - start
