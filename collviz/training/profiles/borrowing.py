"""Trains with a user's model for a while, and hands it back as it was."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn

from collviz.basics.errors import InputError
from collviz.training.profiles.workload import Workload, explain


@contextmanager
def borrowed(workload: Workload) -> Iterator[None]:
    """Inside, the model is ready to train. Afterwards its weights, gradients, buffers and attributes are as
    before, and so are the random generators. A deep copy would be simpler, but might not fit on the GPU.
    """
    owners = [part for part in (workload.model, workload.loss_fn) if isinstance(part, nn.Module)]
    gpus = sorted({p.device.index for p in workload.model.parameters() if p.is_cuda})
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.random.fork_rng(gpus))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if workload.device.type != "meta":
            # The workload applies autocast itself, to forward alone.
            stack.enter_context(torch.autocast(workload.device.type, enabled=False))
        stack.callback(torch.clear_autocast_cache)
        for owner in owners:
            stack.enter_context(_restoring(owner))
        # A model that is in training mode may keep some layers in evaluation mode on purpose.
        if not workload.model.training:
            try:
                workload.model.train()
            except Exception as error:
                raise InputError(f"The model's train() fails with {explain(error)}") from error
        yield


def clear_gradients(workload: Workload) -> None:
    workload.model.zero_grad(set_to_none=True)
    # Inside a user's own autocast block, the casts of the weights would otherwise be reused.
    torch.clear_autocast_cache()


@contextmanager
def _restoring(model: nn.Module) -> Iterator[None]:
    attributes = [(module, dict(vars(module))) for module in model.modules()]
    containers = [
        (value, copy.copy(value))
        for _, own in attributes
        for value in own.values()
        if type(value) in (dict, list)
    ]
    gradients = [(parameter, parameter.grad) for parameter in model.parameters()]
    # Forward can change weights too, as an embedding with max_norm does.
    tensors = [*model.parameters(), *model.buffers()]
    values = [(t, t.data, t.detach().to("cpu", copy=True)) for t in tensors if not t.is_meta]
    for parameter, _ in gradients:
        parameter.grad = None
    try:
        yield
    finally:
        for tensor, storage, value in values:
            tensor.data = storage
            if storage.layout != torch.strided or not torch.equal(storage.cpu(), value):
                storage.copy_(value)
        for parameter, gradient in gradients:
            parameter.grad = gradient
        for container, contents in containers:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(contents)
        for module, own in attributes:
            vars(module).clear()
            vars(module).update(own)
