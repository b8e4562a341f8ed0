"""Functions for ranks to call. They are importable, so that the GPU tests need no cloudpickle."""

import os

import numpy as np


def use_buffers(rank):
    import torch

    buffer = rank.buffer((6, 4), torch.float32)
    assert not buffer.any()
    # Each rank's buffers lie differently, and are met again and again.
    shifted = rank.buffer(10, torch.int64)[rank.rank :][:5]
    for _ in range(3):
        buffer[:], shifted[:] = rank.rank + 1, rank.rank
        rank.run("reduce_scatter/ring", buffer)
        buffer[2 * rank.rank :][:2] *= rank.rank
        rank.run("allgather/bruck", buffer)
        rank.run("allreduce/tree", shifted, op="max")
    strided = torch.ones(3, 4, device=rank.device)
    rank.run("allreduce/one_shot", strided[:, ::2])
    array = rank.run("allreduce/ring", np.full(3, rank.rank, np.float64), op="average")
    return buffer[:, 0].tolist(), shifted.tolist(), strided[0].tolist(), array.tolist()


def use_a_thread(rank):
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        futures = [pool.submit(rank.run, "allreduce/ring", np.full(n, n)) for n in range(1, 30)]
    return [int(future.result()[-1]) for future in futures]


def run_ring(rank, lengths):
    if lengths[rank.rank] is not None:
        rank.run("allreduce/ring", np.ones(lengths[rank.rank]))


def pid(rank):
    return os.getpid()
