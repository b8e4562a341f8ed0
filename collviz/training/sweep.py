"""Times real DistributedDataParallel at several caps. This code runs on every rank."""

from __future__ import annotations

import gc
import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

from collviz.training.borrowing import borrowed, clear_gradients
from collviz.training.hook import Reducer, collviz_hook
from collviz.training.measuring import slowest
from collviz.training.overlap import Switches
from collviz.training.workload import Workload

# The caps take turns, so that a slow spell of the machine does not fall on one of them.
_ROUNDS = 3


def sweep(
    workload: Workload, caps: Sequence[float | None], switches: Switches, reducer: Reducer | None, steps: int
) -> list[list[float]]:
    """For each cap, the seconds that each of `steps` steps took on the slowest rank."""
    times: list[list[float]] = [[] for _ in caps]
    rounds = min(_ROUNDS, -(-steps // 3))
    with borrowed(workload), warnings.catch_warnings():
        # DDP warns when it searches for unused parameters in vain, which is what we were asked to time.
        warnings.filterwarnings("ignore", message=".*find_unused_parameters.*")
        for turn in range(rounds):
            for index in range(len(caps))[:: -1 if turn % 2 else 1]:
                times[index] += _time(
                    workload, caps[index], switches, reducer, len(range(turn, steps, rounds))
                )
                # The last DDP's hooks stay on the parameters until it is collected.
                gc.collect()
    return slowest(times, workload.device).tolist()


def _time(
    workload: Workload, cap_mb: Any, switches: Switches, reducer: Reducer | None, steps: int
) -> list[float]:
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
        _step(workload, ddp, 1)
    return [_step(workload, ddp, switches.accumulation) for _ in range(steps)]


def _step(workload: Workload, ddp: DistributedDataParallel, accumulation: int) -> float:
    clear_gradients(workload)
    batches = [workload.fresh_inputs() for _ in range(accumulation)]
    slowest([0.0], workload.device)
    start = time.perf_counter()
    for number, inputs in enumerate(batches, 1):
        with ddp.no_sync() if number < accumulation else nullcontext():
            workload.backward(workload.loss(inputs, ddp))
    if workload.device.type == "cuda":
        torch.cuda.synchronize(workload.device)
    return time.perf_counter() - start
