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


def gradients(rank, algorithm, device="cpu", **hook_options):
    """After three steps of DDP with several buckets; with no algorithm, of stock DDP."""
    import torch

    import collviz as cv

    device = rank.device if device == "cuda" else device
    torch.manual_seed(0)
    model = torch.nn.Sequential(*[torch.nn.Linear(31, 31) for _ in range(5)]).to(device)
    ddp = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=0.005)
    if algorithm:
        ddp.register_comm_hook(*cv.ddp_hook(algorithm, rank, **hook_options))
    torch.manual_seed(1 + rank.rank)
    for _ in range(3):
        ddp.zero_grad()
        ddp(torch.randn(4, 31).to(device)).square().sum().backward()
    return [parameter.grad.cpu() for parameter in model.parameters()]


def watch_the_hook_s_stream(rank):
    """The average of a bucket that is filled late, and whether any of it ran on backward's stream."""
    import torch

    import collviz as cv

    reducer, _ = cv.ddp_hook("allreduce/ring", rank)
    bucket, streams, run = torch.zeros(1000, device=rank.device), [], rank.run
    rank.run = lambda *given, **options: (streams.append(torch.cuda.current_stream()), run(*given, **options))
    try:
        reducer.average(bucket).wait()
        torch.cuda._sleep(10**8)
        bucket.fill_(rank.rank)
        average = reducer.average(bucket).wait()
        return average.unique().tolist(), torch.cuda.current_stream() in streams
    finally:
        del rank.run


def torch_s_own_sum(rank):
    import torch
    import torch.distributed as dist

    dist.all_reduce(total := torch.full((3,), rank.rank + 1.0, device=rank.device))
    return total.tolist(), dist.get_backend()


def route_tokens(rank, *, tensors):
    """Three steps of expert routing, each with other counts. True if every token came back from its expert."""
    rng, right = np.random.default_rng(rank.rank), True
    for tokens in (40, 0, 7 * rank.rank):
        experts, values = np.sort(rng.integers(rank.size, size=tokens)), rng.random((tokens, 5))
        rows, table = values, np.zeros((rank.size, rank.size), int)
        table[rank.rank] = np.bincount(experts, minlength=rank.size)
        if tensors:
            import torch

            rows, table = (torch.tensor(array, device=rank.device) for array in (rows, table))
        rank.run("allgather/ring", table)
        arrived = rank.run("alltoallv/scattered", rows, counts=table)
        back = rank.run("alltoallv/scattered", arrived + rank.rank, counts=table.T)
        right &= type(back) is type(rows) and back.tolist() == (values + experts[:, None]).tolist()
    return right
