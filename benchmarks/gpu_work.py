"""What gpu.py times. Ranks import it by name, so that no function needs cloudpickle to reach them."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn import functional

import collviz as cv
from collviz.models import kernels
from collviz.models.architectures import get_architecture
from collviz.models.transformer import forward_kernels

ON_GPU: dict[str, Any] = {"device": "cuda", "dtype": torch.bfloat16}


def ddp_steps(rank: Any) -> dict[str, list[float]]:
    """The three take turns."""
    models: dict[str, Any] = {}
    for name in ("no DDP", "stock DDP", "ring through ddp_hook"):
        model = nn.Sequential(*[nn.Linear(2048, 2048, bias=False) for _ in range(16)]).to(rank.device)
        models[name] = model if name == "no DDP" else nn.parallel.DistributedDataParallel(model)
    models[name].register_comm_hook(*cv.ddp_hook("allreduce/ring", rank))
    inputs, times = torch.randn(4096, 2048, device=rank.device), {name: [] for name in models}
    for _ in range(9):
        for name, model in models.items():
            rank.barrier()
            start = time.perf_counter()
            model(inputs).sum().backward()
            rank.barrier()
            times[name].append(time.perf_counter() - start)
    return {name: taken[2:] for name, taken in times.items()}


def seconds_of(work: Callable[[], object]) -> float:
    """The median over a third of a second, by which time the GPU has slowed to what its power limit allows."""
    work()
    times: list[float] = []
    while sum(times) < 0.3 or len(times) < 3:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3)
    return statistics.median(times)


def replayed(calls: list[Callable[[], object]]) -> float:
    """Seconds for one call in a CUDA graph, where Python takes no part."""
    calls[0]()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for call in calls:
            call()
    return seconds_of(graph.replay) / len(calls)


class Layer(nn.Module):
    """One of Llama-3-8B's, without the rotation of queries and keys."""

    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.RMSNorm(4096, **ON_GPU) for _ in range(2))
        shapes = [(4096, 6144), (4096, 4096), (4096, 2 * 14336), (14336, 4096)]
        self.qkv, self.out, self.up, self.down = (nn.Linear(*s, bias=False, **ON_GPU) for s in shapes)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        heads = self.qkv(self.norms[0](rows)).unflatten(-1, (48, 128)).transpose(1, 2).split([32, 8, 8], 1)
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        rows = rows + self.out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.up(self.norms[1](rows)).chunk(2, -1)
        return rows + self.down(functional.silu(gate) * up)


def kernel_times() -> Iterator[tuple[str, float, list[kernels.Kernel]]]:
    """What was run, its measured seconds, and the same work as the model sees it."""
    for inputs, outputs in ((1024, 1024), (4096, 1024), (4096, 4096), (4096, 14336), (8192, 28672)):
        # Enough different weights that none is found in the cache.
        weights = [torch.randn(outputs, inputs, **ON_GPU) for _ in range(max(2**28 // (inputs * outputs), 2))]
        for tokens in (1, 16, 128, 512, 2048, 8192):
            rows = torch.randn(tokens, inputs, **ON_GPU)
            seconds = replayed([partial(functional.linear, rows, weight) for weight in weights])
            yield (
                f"product {tokens} × {inputs} × {outputs}",
                seconds,
                [kernels.product(tokens, inputs, outputs)],
            )
    for tokens in (1, 512, 8192, 65536):
        rows = torch.randn(16, tokens, 4096, **ON_GPU)
        seconds = replayed([partial(torch.add, *rows[k : k + 2]) for k in range(0, 16, 2)])
        yield f"sum {tokens} × 4096", seconds, [kernels.memory_pass(3 * rows[0].nbytes)]
    for batch, tokens in ((16, 512), (4, 2048), (1, 8192)):
        heads = torch.randn(3, batch, 32, tokens, 128, **ON_GPU)
        seconds = replayed([partial(functional.scaled_dot_product_attention, *heads, is_causal=True)] * 8)
        yield f"attention {batch} × {tokens}", seconds, [kernels.attention(batch, tokens, tokens, 4096, 4096)]
    model, llama = nn.Sequential(*[Layer() for _ in range(32)]), get_architecture("llama-3-8b")
    for batch, tokens in ((1, 512), (1, 2048), (4, 2048), (1, 8192)):
        with torch.no_grad():
            seconds = seconds_of(partial(model, torch.randn(batch, tokens, 4096, **ON_GPU)))
        yield (
            f"32 layers forward {batch} × {tokens}",
            seconds,
            forward_kernels(llama, 1, batch, tokens, tokens),
        )
