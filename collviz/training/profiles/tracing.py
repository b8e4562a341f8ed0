"""Models a module's profile from one pass on the meta device, where tensors have shapes and no memory."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from collviz.basics.errors import InputError
from collviz.hardware.gpus import Gpu
from collviz.models import kernels
from collviz.training.profiles.borrowing import borrowed
from collviz.training.profiles.measuring import Clock, inventory, one_pass, remarks
from collviz.training.profiles.profile import Profile, some_names
from collviz.training.profiles.shapes import MODELLED_DEVICE, gradient_seconds, on_gpu
from collviz.training.profiles.workload import Workload, describe, map_tensors, tensors_in


class _FlopClock(TorchDispatchMode, Clock):
    """A clock that counts floating-point operations, and lists forward's kernels."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self.forward: list[kernels.Kernel] = []
        self.guessed = False
        self.uncounted: set[str] = set()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Libraries ask such things as whether a mask is all ones, to take a short cut.
        if (
            function is torch.ops.aten._local_scalar_dense.default
            and args[0].is_meta
            and args[0].dtype == torch.bool
        ):
            self.guessed = True
            return False
        # A loss function often holds real targets.
        if any(tensor.is_meta for tensor in tensors_in(args)):
            args = map_tensors(lambda tensor: tensor if tensor.is_meta else tensor.to("meta"), args)
        if function.name() == "aten::_grouped_mm":
            result, flops = _grouped_product(*args[:3], **(kwargs or {}))
        else:
            result, formula = function(*args, **(kwargs or {})), flop_registry.get(function.overloadpacket)
            flops = formula(*args, **(kwargs or {}), out_val=result) if formula else 0
            if not formula and function.namespace not in ("aten", "prim", "prims", "profiler"):
                self.uncounted.add(function.name())
        self.flops += flops
        if flops and torch._C._current_autograd_node() is None:
            # A fused kernel never writes attention's scores, which are batched products.
            attends = not isinstance(result, torch.Tensor) or "bmm" in function.name()
            self.forward += (
                [kernels.Kernel(flops, attends=True)] if attends else kernels.counted(flops, result.numel())
            )
        return result

    def mark(self) -> int:
        return self.flops

    def between(self, start: int, end: int) -> float:
        return end - start


def _grouped_product(
    a: torch.Tensor, b: torch.Tensor, offs: Any = None, **_: Any
) -> tuple[torch.Tensor, int]:
    """Experts' products. torch has no count for them, and on the meta device takes only bfloat16.

    A matrix of two dimensions is divided among the groups, so the work is the same however tokens are routed.
    """
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    groups = [] if a.dim() != b.dim() else [len(a) if a.dim() == 3 else len(offs)]
    repeats = len(a) if a.dim() == b.dim() == 3 else 1
    return a.new_empty([*groups, rows, columns]), 2 * repeats * rows * inner * columns


def trace(workload: Workload, gpu: Gpu) -> Profile:
    ghost, clock = _without_storage(workload), _FlopClock()
    try:
        with borrowed(ghost), clock:
            flops = one_pass(ghost, clock)
    except InputError as error:
        raise InputError(
            f"{error}\nThis pass used shapes alone, on the meta device. If the model or its loss needs real values, "
            "leave out the GPU and measure it."
        ) from error
    forward = kernels.seconds(gpu, *clock.forward)
    per_flop, sizes = forward / max(flops.forward, 1), ghost.trainable
    ready, writing = {}, 0.0
    for name, done in flops.ready.items():
        writing += gradient_seconds(gpu, sizes[name].nbytes)
        ready[name] = done * per_flop + writing
    notes = remarks(ghost, flops)
    if clock.guessed:
        notes.append(
            "The model branches on the values in a tensor. Shapes have none, so each test was taken to fail."
        )
        if missed := [name for name in sizes if name not in ready]:
            notes[-1] += (
                f" If such a test guards {some_names(missed)}, as it may an expert, that work is missing."
            )
    if clock.uncounted:
        notes.append(
            f"The work of {some_names(sorted(clock.uncounted))} is unknown, and is left out of these times."
        )
    if any(isinstance(module, nn.RNNBase) for module in ghost.model.modules()):
        notes.append(
            "A recurrent layer's gradients may come in another order on a real device. Measure it to be sure."
        )
    return Profile(
        forward=forward,
        backward=flops.backward * per_flop + writing,
        notes=tuple(notes),
        **on_gpu(gpu, f"inputs {describe(workload.inputs)}"),
        **inventory(ghost, ready, {}, MODELLED_DEVICE),
    )


def _without_storage(workload: Workload) -> Workload:
    """`.to("meta")` would untie shared weights, and would change the user's model."""
    model = workload.model
    twins: dict[int, Any] = {id(buffer): buffer.to("meta") for buffer in model.buffers()}
    twins |= {id(p): nn.Parameter(p.detach().to("meta"), p.requires_grad) for p in model.parameters()}
    try:
        ghost = copy.deepcopy(model, twins)
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The model cannot be copied to trace its shapes: {error}. Leave out the GPU and measure it."
        ) from None
    for module in ghost.modules():
        _untie_from_hardware(module)
    return replace(
        workload, model=ghost, inputs=map_tensors(lambda tensor: tensor.to("meta"), workload.inputs)
    )


def _untie_from_hardware(module: nn.Module) -> None:
    """transformers picks kernels for the device in `train()`, and may loop over the experts that real tokens chose."""
    vars(module).pop("_use_kernels", None)
    config = getattr(module, "config", None)
    if hasattr(module, "num_experts") and hasattr(config, "_experts_implementation"):
        config._experts_implementation = "grouped_mm"  # type: ignore[union-attr]
