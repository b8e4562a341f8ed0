"""`profile`: the one way in for everything that users may give as a model."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import read_text, user_path
from collviz.basics.units import dtype_name, whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu, get_gpu
from collviz.measurements.traces import traced_job
from collviz.models.architecture import Architecture
from collviz.models.architectures import ARCHITECTURES, get_architecture, named_architecture
from collviz.models.model_config import read_config
from collviz.training.profiles import shapes
from collviz.training.profiles.profile import Profile
from collviz.training.traced.gradients import traced_ddp

if TYPE_CHECKING:
    from collviz.training.profiles.workload import Workload

# A torch.nn.Module; a function that returns (model, inputs[, loss_fn]); a Profile or its path; a Hugging
# Face config or its path; or the name of a built-in.
ModelLike = Any
LossFunction = Callable[[Any], Any]

RUNNABLE = ("mlp", "transformer")
SHAPES = ("resnet-50", "gpt-2", "llama-1b", "llama-3-8b")
DEFAULT_GPU = "h100"
MAX_FILE_BYTES = 50_000_000
# The options of `tune` that it passes to `profile`.
OPTIONS = ("autocast", "gpu", "batch", "sequence", "dtype")


def profile(
    model: ModelLike,
    inputs: Any = None,
    loss_fn: LossFunction | None = None,
    *,
    steps: int | None = None,
    autocast: Any = None,
    gpu: Gpu | str | None = None,
    batch: int | None = None,
    sequence: int | None = None,
    dtype: Any = None,
) -> Profile:
    """When each gradient becomes ready. The model, its gradients and the random state are left as they were.

    model: a torch.nn.Module; a function that returns `(model, inputs)` or `(model, inputs, loss_fn)`; a saved
        profile; a Hugging Face config; a profiler's trace of DDP, or a folder of them; or a built-in: mlp,
        transformer, resnet-50, gpt-2, llama-1b, llama-3-8b.
    inputs: one rank's batch. A tuple is passed as `model(*inputs)`, and a dict as `model(**inputs)`.
    loss_fn: turns the outputs into one number. Without it, the model's own loss is used, or else a stand-in.
    steps: how many to time. By default, from 3 to 30, as fit into four seconds.
    autocast: "bfloat16" or "float16". By default, whatever is in force.
    gpu: model the times for this GPU from shapes alone. Configs and the large built-ins use "h100".
    batch, sequence, dtype: for configs and the large built-ins, one rank's batch and the type of the weights.
    """
    source = find(model, inputs, loss_fn)
    if isinstance(source, Profile):
        options = {"steps": steps, "autocast": autocast, "gpu": gpu, "batch": batch, "sequence": sequence}
        _refuse("a finished profile. Profile the model again", **options, dtype=dtype)
        return source
    if not is_runnable(source):
        _refuse("shapes, which are never run", steps=steps, autocast=autocast)
        return _modelled(source, gpu, batch, sequence, dtype)
    _refuse("a real model, whose inputs and weights settle it", batch=batch, sequence=sequence, dtype=dtype)
    import torch

    from collviz.training.profiles.measuring import measure

    if gpu is None:
        steps = None if steps is None else whole_number(steps, "steps", most=1000)
        return measure(workload_of(source, inputs, loss_fn, autocast), steps)
    from collviz.training.profiles.tracing import trace

    _refuse("a named GPU, for which nothing is run", steps=steps)
    device = get_gpu(gpu)
    try:
        with torch.device("meta"):
            workload = workload_of(source, inputs, loss_fn, autocast)
    except InputError as error:
        # transformers refuses to load weights onto the meta device.
        if "from_pretrained" not in str(error.__cause__):
            raise
        workload = workload_of(source, inputs, loss_fn, autocast)
    return trace(workload, device)


def profiles_on(
    clusters: Sequence[Cluster | None], source: Any, inputs: Any = None, loss_fn: Any = None, **options: Any
) -> list[Profile]:
    """A profile for each cluster. Shapes are modelled for the cluster's own GPU, unless one is named."""
    if not is_shapes(source) or options.get("gpu") is not None:
        return [profile(source, inputs, loss_fn, **options)] * len(clusters)
    gpus = [cluster.gpu if cluster else None for cluster in clusters]
    # A network that says nothing of its GPUs is given the others', so that like is compared with like.
    usual = next(filter(None, gpus), None)
    options.pop("gpu", None)
    made = {gpu: profile(source, gpu=gpu, **options) for gpu in {gpu or usual for gpu in gpus}}
    return [made[gpu or usual] for gpu in gpus]


def find(model: ModelLike, inputs: Any = None, loss_fn: Any = None) -> Any:
    """A Profile, an Architecture, a built-in's name, or whatever else was given, which may be a workload."""
    if job := traced_job(model):
        model = traced_ddp(job).profile
    is_config = isinstance(model, Mapping) or (hasattr(model, "model_type") and hasattr(model, "to_dict"))
    if not (is_config or isinstance(model, str | os.PathLike | Profile | Architecture)):
        return model
    if inputs is not None or loss_fn is not None:
        raise InputError(
            "Inputs and a loss go with a torch.nn.Module. Give other options by name, as in ranks=8."
        )
    if is_config:
        return get_architecture(model)
    if isinstance(model, Profile | Architecture):
        return model
    text = os.fspath(model)
    path = os.path.expanduser(text)
    if os.path.isfile(os.path.join(path, "config.json")):
        return get_architecture(text)
    if not os.path.isfile(path) and (built_in := _built_in(text)):
        return built_in
    if not (os.path.exists(path) or text.lower().endswith(".json")):
        user_path(text)
        error = unknown_name("built-in model", text, dict.fromkeys([*RUNNABLE, *SHAPES, *ARCHITECTURES]))
        raise InputError(f"{error} A model can also be a saved profile, a config.json or your own module.")
    return _read(text)


def _read(path: str) -> Profile | Architecture:
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if '"collviz-' not in text and '"backward"' not in text:
        return read_config(path)
    from collviz.training.profiles.profile_file import parse_profile

    return parse_profile(text, path)


def is_runnable(source: Any) -> bool:
    """Whether what `find` returned has real weights."""
    return source in RUNNABLE if isinstance(source, str) else not isinstance(source, Profile | Architecture)


def is_shapes(source: Any) -> bool:
    """Whether what `find` returned has no device yet."""
    return not (isinstance(source, Profile) or is_runnable(source))


def workload_of(source: Any, inputs: Any = None, loss_fn: Any = None, autocast: Any = None) -> Workload:
    from collviz.training.profiles import small_models
    from collviz.training.profiles.workload import make_workload

    if isinstance(source, str):
        return replace(make_workload(small_models.build(source), None, None, autocast), name=source)
    return make_workload(source, inputs, loss_fn, autocast)


def _built_in(text: str) -> Architecture | str | None:
    key = text.strip().lower().replace("-", "").replace("_", "")
    names: dict[str, Any] = {"resnet50": "resnet-50", "llama1b": shapes.LLAMA_1B, "1b": shapes.LLAMA_1B}
    return key if key in RUNNABLE else names.get(key) or named_architecture(text)


def _modelled(
    source: Any, gpu: Gpu | str | None, batch: int | None, sequence: int | None, dtype: Any
) -> Profile:
    device = get_gpu(DEFAULT_GPU if gpu is None else gpu)
    batch = None if batch is None else whole_number(batch, "batch", most=100_000)
    sequence = None if sequence is None else whole_number(sequence, "sequence", most=10_000_000)
    dtype = None if dtype is None else dtype_name(dtype)
    if dtype and "float" not in dtype:
        raise InputError(f"Weights of {dtype} have no gradients. Use float32, bfloat16 or float16.")
    if isinstance(source, Architecture):
        return shapes.decoder_profile(source, device, batch, sequence, dtype)
    _refuse("ResNet-50, which takes images", sequence=sequence)
    return shapes.resnet_profile(device, batch, dtype)


def _refuse(what: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"The option {name} does not apply to {what}.")
