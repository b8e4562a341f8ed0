"""Real gloo jobs for a World to run under PyTorch's profiler. Each rank writes FOLDER/rankN.json."""

import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def profiled(rank, folder, steps, shapes=True):
    """Yields the steps' numbers, of which the first two warm up."""
    from torch import profiler

    schedule = profiler.schedule(wait=0, warmup=2, active=steps, repeat=1)
    activities = [profiler.ProfilerActivity.CPU]
    with profiler.profile(activities=activities, schedule=schedule, record_shapes=shapes) as recording:

        def numbers():
            for number in range(steps + 2):
                yield number
                recording.step()

        yield numbers()
    recording.export_chrome_trace(str(Path(folder) / f"rank{rank.rank}.json"))


def train(rank, folder, *, steps=6, width=128, layers=4, batch=16, cap_mb=0.1, slow=None, delay=0, **options):
    """DDP. The `slow` rank sleeps for `delay` before each step, or takes `more` times the batch.

    With a `pause`, each layer sleeps that long in forward and twice that in backward, as if a device did its work.
    """
    import torch

    torch.manual_seed(0)
    model = torch.nn.Sequential(*[torch.nn.Linear(width, width) for _ in range(layers)])
    if options.pop("buffers", False):
        model.register_buffer("statistics", torch.zeros(width))
    for layer in model if (pause := options.pop("pause", 0)) else ():
        layer.register_forward_hook(lambda *_: time.sleep(pause))
        layer.register_full_backward_pre_hook(lambda *_: time.sleep(2 * pause))
    ddp = torch.nn.parallel.DistributedDataParallel(model, bucket_cap_mb=cap_mb)
    optimiser = torch.optim.SGD(ddp.parameters(), lr=1e-3)
    inputs = torch.randn(
        batch * (options.pop("more", 1) ** (rank.rank == slow)), width, requires_grad=bool(pause)
    )
    with profiled(rank, folder, steps, **options) as numbers:
        for _ in numbers:
            if rank.rank == slow:
                time.sleep(delay)
            optimiser.zero_grad()
            ddp(inputs).square().mean().backward()
            optimiser.step()


def pairs_then_all(rank, folder, *, steps=4, slow=None, delay=0):
    """Each pair allreduces, and then all four do, at one size. So the slow rank's partner is late too, and innocent."""
    import torch
    from torch import distributed

    pair, _ = distributed.new_subgroups(2)
    with profiled(rank, folder, steps) as numbers:
        for _ in numbers:
            time.sleep(delay * (rank.rank == slow))
            distributed.all_reduce(torch.ones(1000), group=pair)
            distributed.all_reduce(torch.ones(1000))
    distributed.barrier()
    distributed.destroy_process_group(pair)
