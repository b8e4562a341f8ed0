"""A user's model with its inputs and loss, and a plain account of whatever stops it from training."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from collviz.basics.errors import InputError, RunError, unknown_name
from collviz.training.profiles.profile import MAX_PARAMETERS

_CONTRACT = "`(model, inputs)` or `(model, inputs, loss_fn)`"
_GIVE_A_LOSS = "Give a `loss_fn`, after the model and its inputs, that turns the outputs into one number."
STAND_IN = (
    "The model returns no loss, so the mean square of its outputs stood in. If your loss is slow, or ignores "
    "some outputs, give a `loss_fn`."
)


@dataclass
class Workload:
    name: str
    model: nn.Module
    inputs: Any
    loss_fn: Callable[[Any], Any] | None = None
    autocast: torch.dtype | None = None
    used_stand_in: bool = False

    @property
    def trainable(self) -> dict[str, nn.Parameter]:
        """The parameters that DDP reduces, in its order. A tied one appears once, under its first name."""
        ignored = getattr(self.model, "_ddp_params_and_buffers_to_ignore", ())
        return {
            name: p for name, p in self.model.named_parameters() if p.requires_grad and name not in ignored
        }

    @property
    def device(self) -> torch.device:
        return next(iter(self.trainable.values())).device

    def loss(self, inputs: Any, through: nn.Module | None = None) -> torch.Tensor:
        """Run forward, `through` a wrapper such as DDP if there is one."""
        args, kwargs = _arguments(self.model, inputs)
        with self._precision():
            try:
                outputs = (self.model if through is None else through)(*args, **kwargs)
            except Exception as error:
                if through is not None:
                    raise RunError(
                        f"The model runs alone, but under DDP it fails with {explain(error)}"
                    ) from error
                raise InputError(
                    f"The model's forward pass fails on these inputs, {describe(inputs)}, with {explain(error)}\n"
                    f"Check their shapes, types and device (the model is on {self.device}). A tuple is passed as "
                    "model(*inputs) and a dict as model(**inputs), if forward has such arguments."
                ) from error
            return self._given_loss(outputs) if self.loss_fn else self._obvious_loss(outputs)

    def backward(self, loss: torch.Tensor) -> None:
        try:
            loss.backward()
        except Exception as error:
            raise InputError(
                f"The model's backward pass fails with {explain(error)}\nMake `loss.backward()` work without "
                "collviz, twice in a row, and try again."
            ) from error

    def fresh_inputs(self) -> Any:
        """A copy, since a model may change its inputs in place or leave gradients on them."""
        return map_tensors(lambda t: t.detach().clone().requires_grad_(t.requires_grad), self.inputs)

    def _precision(self) -> AbstractContextManager[Any]:
        if self.autocast is None or self.device.type == "meta":
            return nullcontext()
        return torch.autocast(self.device.type, self.autocast)

    def _given_loss(self, outputs: Any) -> torch.Tensor:
        assert self.loss_fn
        try:
            loss = self.loss_fn(outputs)
        except Exception as error:
            raise InputError(
                f"loss_fn fails on the model's outputs, {describe(outputs)}, with {explain(error)}\nIt is called "
                "as loss_fn(outputs). Bind any targets first: `lambda outputs: criterion(outputs, targets)`."
            ) from error
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
            raise InputError(
                f"loss_fn must return a tensor of one number, not {describe(loss)}. End it with .mean(), and do "
                "not call .item()."
            )
        if not loss.requires_grad:
            raise InputError(
                "The result of loss_fn has no gradient. Compute it from the model's outputs, without .detach(), "
                ".argmax() or torch.no_grad()."
            )
        return loss

    def _obvious_loss(self, outputs: Any) -> torch.Tensor:
        named = outputs.get("loss") if isinstance(outputs, Mapping) else getattr(outputs, "loss", None)
        found = [t for t in tensors_in(named) if t.requires_grad]
        if found:
            return found[0].mean()
        found = [t for t in tensors_in(outputs) if t.requires_grad]
        if not found:
            raise InputError(
                f"The model returns {describe(outputs)}, in which there is no obvious loss: no tensor there has "
                f"a gradient. Return the loss or the raw scores, without .detach() or .argmax(). {_GIVE_A_LOSS}"
            )
        numbers = [t.reshape(()) for t in found if t.dim() == 0]
        self.used_stand_in = not numbers
        terms = numbers or [(t.abs() if t.is_complex() else t).float().square().mean() for t in found]
        return sum(terms[1:], terms[0])


def make_workload(model: Any, inputs: Any, loss_fn: Any, autocast: Any = None) -> Workload:
    """From a module with its inputs, or from the tuple of them, or from a function that returns that tuple."""
    name = None
    if not isinstance(model, nn.Module):
        if inputs is not None or loss_fn is not None:
            raise InputError(f"With inputs, the model must be a torch.nn.Module, not {describe(model)}.")
        name = getattr(model, "__name__", None)
        model, inputs, loss_fn = _unpack(_call(model) if callable(model) else model, name)
    if isinstance(model, nn.parallel.DistributedDataParallel | nn.DataParallel):
        model = model.module
    if inputs is None:
        raise InputError(
            "Give one batch of inputs after the model. Only a real backward pass shows the order of the gradients."
        )
    if loss_fn is not None and not callable(loss_fn):
        raise InputError(
            f"loss_fn must be a function of the model's outputs, not {describe(loss_fn)}. For targets, write "
            "`lambda outputs: criterion(outputs, targets)`."
        )
    title = name if name and isinstance(model, nn.Sequential) else type(model).__name__
    workload = Workload(title, model, inputs, loss_fn)
    _require_trainable(workload)
    workload.autocast = _autocast(autocast, workload.device.type)
    return workload


def _call(function: Callable[[], Any]) -> Any:
    name = getattr(function, "__name__", "The function")
    if not _accepts(function):
        raise InputError(f"{name} must take no arguments, and return {_CONTRACT}.")
    try:
        return function()
    except (Exception, SystemExit) as error:
        raise InputError(f"{name}() fails with {explain(error)}\nIt should return {_CONTRACT}.") from error


def _unpack(made: Any, name: str | None) -> tuple[nn.Module, Any, Any]:
    if isinstance(made, tuple | list) and len(made) in (2, 3) and isinstance(made[0], nn.Module):
        return made[0], made[1], made[2] if len(made) == 3 else None
    if name:
        raise InputError(
            f"{name}() returns {describe(made)}. It must return {_CONTRACT}, with a torch.nn.Module first."
        )
    raise InputError(
        f"Cannot use {describe(made)} as a model. Give a torch.nn.Module and its inputs, a function that returns "
        f"{_CONTRACT}, a profile, a Hugging Face config.json, or the name of a built-in."
    )


def _require_trainable(workload: Workload) -> None:
    parameters = list(workload.model.parameters())
    if any(isinstance(p, nn.parameter.UninitializedParameter) for p in parameters):
        raise InputError(
            "The model has lazy layers of unknown size. Run one batch through it first, as DDP also requires."
        )
    if not parameters:
        raise InputError(
            "The model has nothing to train: it has no parameters. If its layers are in a plain list or dict, "
            "put them in nn.ModuleList or nn.ModuleDict."
        )
    trainable = workload.trainable
    if not any(p.numel() for p in trainable.values()):
        raise InputError(
            "The model has nothing to train: all its parameters are frozen. Call .requires_grad_() on those that "
            "should learn."
        )
    if len(trainable) > MAX_PARAMETERS:
        raise InputError(
            f"The model has {len(trainable):,} tensors to train, and the limit is {MAX_PARAMETERS:,}."
        )


def autocast_in_force(device: str) -> torch.dtype | None:
    active = device in ("cpu", "cuda") and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if active else None


def _autocast(given: Any, device: str) -> torch.dtype | None:
    if given is None:
        return autocast_in_force(device)
    name = str(given).removeprefix("torch.")
    if name not in ("bfloat16", "float16"):
        raise unknown_name("autocast type", name, ["bfloat16", "float16"])
    return torch.bfloat16 if name == "bfloat16" else torch.float16


def _arguments(model: nn.Module, inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Tuples and dicts are unpacked, unless forward can only take them whole."""
    if isinstance(inputs, Mapping):
        args, kwargs = (), dict(inputs)
    elif type(inputs) in (tuple, list):
        args, kwargs = tuple(inputs), {}
    else:
        return (inputs,), {}
    whole = not _accepts(model.forward, *args, **kwargs) and _accepts(model.forward, inputs)
    return ((inputs,), {}) if whole else (args, kwargs)


def _accepts(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # compiled functions have no signature to go by
        pass
    return True


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
    elif is_dataclass(value):
        yield from tensors_in([getattr(value, field.name) for field in fields(value)])


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, Mapping):
        return {key: map_tensors(function, item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map_tensors(function, item) for item in value)
    return value


def describe(value: Any) -> str:
    """'(float32[8, 16], None)': enough of a value to recognise it."""
    if isinstance(value, torch.Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    if isinstance(value, Mapping | tuple | list):
        keyed = isinstance(value, Mapping)
        items = list(value)[:6]
        parts = [f"{item}: {describe(value[item])}" if keyed else describe(item) for item in items]
        text = ", ".join(parts + ["..."] * (len(value) > len(items)))
        return f"{{{text}}}" if keyed else f"({text})"
    if isinstance(value, nn.Module):
        return f"a {type(value).__name__} module"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def explain(error: BaseException) -> str:
    """The error, and the last line of the user's own code that led to it."""
    libraries = str(Path(torch.__file__).parents[1]), str(Path(__file__).parents[2])
    frames = [
        f
        for f in traceback.extract_tb(error.__traceback__)
        if not f.filename.startswith(libraries) and f.line
    ]
    where = (
        f"\n  {Path(frames[-1].filename).name}, line {frames[-1].lineno}: {frames[-1].line}" if frames else ""
    )
    return f"{type(error).__name__}: {str(error).strip():.600}{where}"
