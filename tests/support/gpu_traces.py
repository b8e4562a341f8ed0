"""Kineto traces of an invented DDP job on GPUs, in which every time is known. Times are in microseconds.

A step is: a pause on the host; forward; backward, with an allreduce after every `per_bucket` layers; and the
optimiser. The host launches a step's work at once. An allreduce ends `transfer` after the last rank began it.
"""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass

KERNELS = {
    "new": "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
    "old": "ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*, unsigned long, ncclWork*)",
    "rccl": "rccl_main_kernel(ncclDevComm*, unsigned long, ncclWork*)",
}
_LAUNCH = {"queued": 0, "device": 0, "context": 1, "registers per thread": 96, "grid": [8, 1, 1]}


@dataclass
class GpuJob:
    ranks: int = 4
    steps: int = 4
    layers: int = 8
    per_bucket: int = 2
    elements: int = 2**20  # of one layer's gradient
    forward: int = 500  # of one layer
    backward: int = 1000
    optimiser: int = 2000
    transfer: int = 1500
    pause: Callable[[int, int], int] = lambda rank, step: 0
    clock: Callable[[int], int] = lambda rank: 0
    style: str = "new"
    shapes: bool = True
    marks: bool = True
    kernel: str = "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x128_32x3_nn_align4>(Params)"

    def write(self, folder, suffix=".json"):
        """The paths, by rank."""
        paths = [folder / f"rank{rank}{suffix}" for rank in range(self.ranks)]
        for rank, path in enumerate(paths):
            with (gzip.open if suffix.endswith(".gz") else open)(path, "wt", encoding="utf-8") as file:
                file.write(json.dumps(self.header(rank))[:-1] + ', "traceEvents": [\n')
                for number, event in enumerate(self.events(rank)):
                    file.write(",\n" * bool(number) + json.dumps(event))
                file.write("\n]}")
        return paths

    def header(self, rank):
        info = {"backend": "nccl", "rank": rank, "world_size": self.ranks}
        if self.style == "new":
            info["pg_config"] = [
                {"pg_name": "0", "backend_config": "cuda:nccl", "ranks": [*range(self.ranks)]}
            ]
        device = "AMD Instinct MI300X" if self.style == "rccl" else "NVIDIA H100 80GB HBM3"
        return {"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": device}], "distributedInfo": info}

    def events(self, rank):
        begun, writer = 0, _Writer(1_700_000_000_000_000 + self.clock(rank), self.shapes)
        for step in range(self.steps):
            pauses = [self.pause(other, step) for other in range(self.ranks)]
            ended = yield from self._step(writer, begun + pauses[rank], max(pauses) - pauses[rank])
            if self.marks:
                yield writer.span("user_annotation", f"ProfilerStep#{step}", begun, ended - begun)
            begun = ended

    def _step(self, writer, start, lead):
        """`lead` is how far this rank is ahead of the last."""
        writer.host, device, own_free, last_free = start, start + 10, 0, 0
        for _ in range(self.layers):
            yield from writer.kernel(self.kernel, device, self.forward)
            device += self.forward
        yield writer.span("user_annotation", "DistributedDataParallel.forward", start, writer.host - start)
        for layer in range(1, self.layers + 1):
            writer.host = hook = writer.host + 1
            yield from writer.kernel(self.kernel, device, self.backward)
            device += self.backward
            yield writer.span("cpu_op", "torch::autograd::AccumulateGrad", writer.host, 1, self.elements)
            if layer % self.per_bucket == 0:
                begins, last_free = max(device, own_free), max(device + lead, last_free) + self.transfer
                yield from self._allreduce(writer, begins, last_free - begins)
                own_free = last_free
            writer.host += 1
            name = "autograd::engine::evaluate_function: torch::autograd::AccumulateGrad"
            yield writer.span("cpu_op", name, hook, writer.host - hook)
        writer.host += 1
        yield writer.span("user_annotation", "Optimizer.step#SGD.step", writer.host, 5)
        yield from writer.kernel("multi_tensor_apply_kernel", own_free, self.optimiser)
        return own_free + self.optimiser

    def _allreduce(self, writer, start, length):
        elements, described = self.elements * self.per_bucket, {}
        if self.style == "new":
            described = {
                "Collective name": "allreduce",
                "In msg nelems": elements,
                "Out msg nelems": elements,
            }
            described |= {"Group size": self.ranks, "dtype": "Float", "Process Group Name": "0"}
            described["Process Group Ranks"] = str([*range(self.ranks)])
            yield writer.span("gpu_user_annotation", "nccl:all_reduce", start, length) | {"pid": 0, "tid": 20}
        yield writer.span("user_annotation", "nccl:all_reduce", writer.host, 3, elements)
        yield from writer.kernel(KERNELS[self.style], start, length, 20, described)


class _Writer:
    def __init__(self, origin, shapes):
        self.origin, self.shapes, self.host, self.launches = origin, shapes, 0, 0

    def span(self, category, name, start, length, elements=None, **args):
        if elements and self.shapes:
            args |= {"Input Dims": [[elements]], "Input type": ["float"]}
        event = {"ph": "X", "cat": category, "name": name, "pid": 4000, "tid": 4000}
        return event | {
            "ts": self.origin + start,
            "dur": length,
            "args": {"External id": self.launches} | args,
        }

    def kernel(self, name, start, length, stream=7, described=None):
        """With the operator, the launch and the arrows that come with it in a real trace."""
        self.launches += 1
        if stream == 7:
            yield self.span("cpu_op", "aten::linear", self.host, 3, 4096)
            yield self.span("cpu_op", "aten::addmm", self.host, 2, 4096)
        yield self.span("cuda_runtime", "cudaLaunchKernel", self.host + 1, 1, correlation=self.launches)
        args = _LAUNCH | {"stream": stream, "correlation": self.launches} | (described or {})
        yield self.span("kernel", name, start, length, **args) | {"pid": 0, "tid": stream}
        arrow = {"id": self.launches, "cat": "ac2g", "name": "ac2g"}
        yield arrow | {"ph": "s", "pid": 4000, "tid": 4000, "ts": self.origin + self.host + 1}
        yield arrow | {"ph": "f", "pid": 0, "tid": stream, "ts": self.origin + start, "bp": "e"}
        self.host += 4
