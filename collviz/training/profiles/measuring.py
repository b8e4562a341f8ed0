"""Times real backward passes, gradient by gradient."""

from __future__ import annotations

import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from collviz.basics.errors import InputError
from collviz.basics.wording import count
from collviz.training.profiles.adam import IdleAdam
from collviz.training.profiles.borrowing import borrowed, clear_gradients
from collviz.training.profiles.profile import Parameter, Profile, some_names
from collviz.training.profiles.workload import STAND_IN, Workload

# Unless told how many steps to time, take as many as fit into this.
_BUDGET_SECONDS, _FEWEST, _MOST = 4.0, 3, 30
_COPY_BYTES = 64 * 2**20
# Adam is timed on stand-ins for at most this much of the weights, since it needs several times their memory.
_ADAM_BYTES = {"cpu": 32 * 2**20, "cuda": 256 * 2**20}


class Clock:
    """Marks moments in the device's own stream of work. A GPU runs behind the Python that drives it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def mark(self) -> Any:
        if self.device.type != "cuda":
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self.device))
        return event

    def between(self, start: Any, end: Any) -> float:
        if self.device.type != "cuda":
            return float(end - start)
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    def time(self, action: Callable[[], object]) -> float:
        start = self.mark()
        action()
        return self.between(start, self.mark())


class Pass(NamedTuple):
    """One step. `ready` has the gradients in their order."""

    forward: float
    backward: float
    ready: dict[str, float]
    repeated: list[str]


@contextmanager
def watching(workload: Workload, notify: Callable[[str], None]) -> Iterator[None]:
    """Calls `notify(name)` from the very place in autograd where DDP hooks each parameter."""
    # A parameter holds its node only weakly.
    nodes = {name: torch.autograd.graph.get_gradient_edge(p).node for name, p in workload.trainable.items()}
    handles = [node.register_hook(lambda *_, name=name: notify(name)) for name, node in nodes.items()]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


def one_pass(workload: Workload, clock: Clock) -> Pass:
    marks: list[tuple[str, Any]] = []
    clear_gradients(workload)
    inputs = workload.fresh_inputs()
    with watching(workload, lambda name: marks.append((name, clock.mark()))):
        start = clock.mark()
        loss = workload.loss(inputs)
        turn = clock.mark()
        workload.backward(loss)
        end = clock.mark()
    if not marks:
        raise InputError(
            "The model has nothing to train: the loss depends on none of the parameters that need gradients. "
            "Look for .detach() or torch.no_grad(), or unfreeze a layer that forward uses."
        )
    ready: dict[str, float] = {}
    repeated = []
    for name, mark in marks:
        if ready.pop(name, None) is not None:
            repeated.append(name)
        ready[name] = clock.between(turn, mark)
    return Pass(clock.between(start, turn), clock.between(turn, end), ready, list(dict.fromkeys(repeated)))


def measure(workload: Workload, steps: int | None = None, *, together: bool = False) -> Profile:
    """The median over some steps. `together` is for all ranks of a process group, which go at the slowest's pace."""
    device = workload.device
    if device.type not in ("cpu", "cuda"):
        raise InputError(
            f"The model is on the {device.type} device, where it cannot be timed. Move it to the CPU or a CUDA "
            "device, or name a GPU, such as h100, to model its times from its shapes."
        )
    clock, agree = Clock(device), partial(slowest, device=device) if together else np.asarray
    with borrowed(workload):
        # DDP keeps the order of its first step. The first two also warm up the allocator.
        first, second = one_pass(workload, clock), one_pass(workload, clock)
        fitting = _BUDGET_SECONDS / agree([second.forward + second.backward])[0]
        passes = []
        for _ in range(steps or int(np.clip(fitting, _FEWEST, _MOST))):
            agree([0.0])
            passes.append(one_pass(workload, clock))
        touched = {
            name: p.grad for name, p in workload.trainable.items() if p.grad is not None and p.grad.is_sparse
        }
        clear_gradients(workload)
    if together:
        first = _of_first_rank(first)
    rows = [
        [one.forward, one.backward, *(one.ready.get(name, 0.0) for name in first.ready)] for one in passes
    ]
    forward, backward, *times = np.median(agree(rows), axis=0).tolist()
    ready = dict(zip(first.ready, np.maximum.accumulate(times).tolist(), strict=True))
    overhead, per_byte = agree(
        _copy_costs(clock, sum(p.nbytes for p in workload.trainable.values()))
    ).tolist()
    dense = [workload.trainable[name] for name in first.ready if name not in touched]
    optimiser = float(agree([_adam_seconds(clock, dense)])[0])
    notes = remarks(workload, first)
    if varies := any(one.ready.keys() != first.ready.keys() for one in [second, *passes]):
        notes.append(
            "The parameters in use change from step to step, so DDP needs `find_unused_parameters=True`."
        )
    return Profile(
        kind="measured",
        hardware=_hardware(device),
        forward=forward,
        backward=backward,
        measured_optimiser=optimiser,
        copy_overhead=overhead,
        copy_per_byte=per_byte,
        memory=_memory(device),
        varies=varies,
        notes=tuple(notes),
        **inventory(
            workload, ready, {name: g._values().nbytes + g._indices().nbytes for name, g in touched.items()}
        ),
    )


def slowest(values: Any, device: torch.device) -> np.ndarray:
    """The largest of each value over all ranks. No rank returns before all have called."""
    tensor = torch.tensor(np.asarray(values), dtype=torch.float64, device=device)
    dist.all_reduce(tensor, dist.ReduceOp.MAX)
    return tensor.cpu().numpy()


def _of_first_rank(one: Pass) -> Pass:
    box = [one]
    dist.broadcast_object_list(box)
    return box[0]


def remarks(workload: Workload, first: Pass) -> list[str]:
    notes = [STAND_IN] * workload.used_stand_in
    if first.repeated:
        notes.append(
            f"Backward reaches {some_names(first.repeated)} more than once, which DDP refuses unless "
            "`static_graph=True`. Checkpointing with `use_reentrant=False` avoids that."
        )
    return notes


def inventory(
    workload: Workload, ready: dict[str, float], touched: dict[str, int], device: str | None = None
) -> dict[str, Any]:
    """The fields of a Profile that describe the model's tensors."""
    trainable, model = workload.trainable, workload.model
    sparse = {
        id(m.weight) for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag) and m.sparse
    }
    described = {
        name: Parameter(
            name,
            position,
            p.numel(),
            p.nbytes,
            str(p.dtype).removeprefix("torch."),
            device or str(p.device),
            ready.get(name),
            touched.get(name, p.nbytes) if id(p) in sparse else None,
        )
        for position, (name, p) in enumerate(trainable.items())
    }
    parameters = tuple(
        described[name] for name in [*ready, *(name for name in trainable if name not in ready)]
    )
    return {
        "name": workload.name,
        "parameters": parameters,
        "leftovers": _leftovers({p.group: trainable[p.name] for p in parameters if p.sparse_bytes is None}),
        "frozen_bytes": sum(p.nbytes for p in model.parameters() if not p.requires_grad),
        "buffer_bytes": sum(b.numel() * b.element_size() for b in model.buffers()),
    }


def _leftovers(groups: dict[str, nn.Parameter]) -> tuple[str, ...]:
    """Asks torch's own packer in which order it closes these groups."""
    names = list(groups)
    if len(names) < 2 or not dist.is_available():
        return tuple(reversed(names))
    samples = [
        torch.empty(1, dtype=p.dtype, device="cpu" if p.is_meta else p.device) for p in groups.values()
    ]
    packed, _ = dist._compute_bucket_assignment_by_size(
        samples, [2**30], [False] * len(names), list(range(len(names)))
    )
    return tuple(names[index] for bucket in packed for index in bucket)


def _copy_costs(clock: Clock, size: int) -> list[float]:
    """Seconds for each tensor, and for each byte."""
    source = torch.ones(min(max(size, 2**20), _COPY_BYTES) // 4, device=clock.device)
    target, few = torch.zeros_like(source), source[:4]
    overhead = min(clock.time(lambda: [target[:4].copy_(few) for _ in range(20)]) for _ in range(3)) / 20
    whole = np.median([clock.time(lambda: torch.mul(source, 0.5, out=target)) for _ in range(5)])
    return [overhead, float(whole) / source.nbytes]


def _adam_seconds(clock: Clock, weights: list[nn.Parameter]) -> float:
    """The largest weights stand for the rest."""
    room, stand_ins = _ADAM_BYTES[clock.device.type], []
    for weight in sorted(weights, key=lambda weight: -weight.nbytes):
        if elements := min(weight.numel(), room // weight.element_size()):
            stand_ins.append(torch.ones(elements, dtype=weight.dtype, device=weight.device))
            stand_ins[-1].grad = torch.ones_like(stand_ins[-1])
            room -= stand_ins[-1].nbytes
    if not stand_ins:
        return 0.0
    adam = IdleAdam(stand_ins)
    adam.step()
    scale = sum(weight.nbytes for weight in weights) / sum(weight.nbytes for weight in stand_ins)
    return scale * float(np.median([clock.time(adam.step) for _ in range(_FEWEST)]))


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[1]
    import psutil

    return psutil.virtual_memory().total


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    return f"a CPU ({name}, {count(torch.get_num_threads(), 'thread')})"
