"""Profiles modelled from shapes and the model of a GPU's kernels, with no weights and without torch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from collviz.basics.errors import InputError
from collviz.basics.units import Quantity, itemsize, parse_size, parse_time, whole_number
from collviz.basics.wording import count
from collviz.hardware.gpus import Gpu
from collviz.models import kernels
from collviz.models.architecture import Architecture, Weight
from collviz.training.profiles.profile import MAX_PARAMETERS, Parameter, Profile

MODELLED_DEVICE, IDEAL_DEVICE = "cuda:0", "an ideal device"

LLAMA_1B = Architecture(
    name="Llama-1B",
    family="llama",
    hidden=2048,
    layers=16,
    heads=32,
    kv_heads=8,
    head_size=64,
    intermediate=8192,
    vocabulary=128256,
    tied=True,
    source="Llama 3's layer and vocabulary, at half the width and half the depth of the 8B model.",
)

# A decoder layer's modules as forward calls them. Those of other families are registered in that order.
_ATTENTION = [
    "qkv_proj",
    "q_proj",
    "q_norm",
    "k_proj",
    "k_norm",
    "v_proj",
    "o_proj",
    "post_self_attn_layernorm",
    "post_attention_layernorm",
]
_MLP = [
    "gate_up_proj",
    "gate_proj",
    "up_proj",
    "down_proj",
    "post_feedforward_layernorm",
    "post_mlp_layernorm",
]
_FORWARD_ORDER = ["input_layernorm", *_ATTENTION, "pre_feedforward_layernorm", *_MLP]


class Stage(NamedTuple):
    """A step of forward, and the weights whose gradients its backward completes, in that order."""

    work: list[kernels.Kernel]
    weights: list[tuple[str, int]]


def gradient_seconds(gpu: Gpu, size: int) -> float:
    return kernels.seconds(gpu, kernels.memory_pass(size))


def on_gpu(gpu: Gpu, batch: str) -> dict[str, Any]:
    """The fields that all modelled profiles share."""
    return {
        "kind": "modelled",
        "hardware": f"one {gpu.title} with {batch}",
        "copy_overhead": kernels.LAUNCH,
        "copy_per_byte": 2 / kernels.memory_rate(gpu),
        "memory": gpu.memory,
    }


def decoder_profile(
    model: Architecture, gpu: Gpu, batch: int | None, sequence: int | None, dtype: str | None
) -> Profile:
    if model.experts or model.latent:
        raise InputError(
            f"{model.name} has {'experts' if model.experts else 'latent attention'}, so when its gradients are ready "
            "depends on the code that runs it, and not on its shape alone. Profile the module itself, or use "
            "collviz plan, which models such a model's training."
        )
    if model.quantised_bits is not None:
        raise InputError(
            f"{model.name} is quantised, so its weights have no gradients. Profile the model that you train."
        )
    if len(model.weights) > MAX_PARAMETERS:
        raise InputError(
            f"{model.name} has {len(model.weights):,} tensors, and the limit is {MAX_PARAMETERS:,}."
        )
    sequence = sequence or model.positions or 2048
    batch = batch or max(1, 8192 // sequence)
    modelled = _profile(
        model.name,
        list(_decoder(model, batch, sequence)),
        [weight.name for weight in model.weights],
        dtype or model.dtype or "float32",
        gpu,
        f"{count(batch, 'sequence')} of {count(sequence, 'token')}",
    )
    return replace(modelled, notes=tuple(model.notes))


def resnet_profile(gpu: Gpu, batch: int | None, dtype: str | None) -> Profile:
    batch = batch or 32
    stages = list(_resnet_50(batch))
    names = [name for stage in stages for name, _ in sorted(stage.weights, reverse=True)]
    # Each batch norm keeps a mean and a variance for each channel, and a count.
    buffers = sum(8 * stage.weights[0][1] + 8 for stage in stages if not stage.work)
    return _profile("ResNet-50", stages, names, dtype or "float32", gpu, count(batch, "image"), buffers)


def toy_model(*, layers: int, layer_size: Quantity, backward: Quantity, embedding: Quantity = 0) -> Profile:
    """Equal layers whose gradients arrive at an even pace, with nothing else to pay for.

    An `embedding` is one more tensor of that size, whose gradient is the last. Forward takes half as long as backward.
    """
    layers, seconds = whole_number(layers, "layers", most=MAX_PARAMETERS), parse_time(backward)
    tensors = [
        (f"layer {layers - k}", parse_size(layer_size), seconds * (k + 1) / layers) for k in range(layers)
    ]
    if not (seconds and tensors[0][1]):
        raise InputError("layer_size and backward must be more than zero.")
    tensors += [("embedding", parse_size(embedding), seconds)] * bool(parse_size(embedding))
    parameters = tuple(
        Parameter(
            name, len(tensors) - 1 - k, size // 4, size, "float32", MODELLED_DEVICE, min(ready, seconds)
        )
        for k, (name, size, ready) in enumerate(tensors)
    )
    return Profile(
        name="Toy model",
        kind="modelled",
        hardware=IDEAL_DEVICE,
        parameters=parameters,
        forward=seconds / 2,
        backward=seconds,
    )


def _profile(
    name: str, stages: list[Stage], registered: list[str], dtype: str, gpu: Gpu, batch: str, buffers: int = 0
) -> Profile:
    """Backward costs twice what forward does: one product for the input's gradient, and one for the weight's."""
    positions, width = {name: position for position, name in enumerate(registered)}, itemsize(dtype)
    parameters, forward, now = [], 0.0, 0.0
    for stage in reversed(stages):
        seconds = kernels.seconds(gpu, *stage.work)
        forward, now = forward + seconds, now + 2 * seconds
        for weight, elements in stage.weights:
            now += gradient_seconds(gpu, elements * width)
            parameters.append(
                Parameter(weight, positions[weight], elements, elements * width, dtype, MODELLED_DEVICE, now)
            )
    return Profile(
        name=name,
        parameters=tuple(parameters),
        forward=forward,
        backward=now,
        buffer_bytes=buffers,
        **on_gpu(gpu, batch),
    )


def _decoder(model: Architecture, batch: int, sequence: int) -> Iterator[Stage]:
    def product(inputs: int, outputs: int) -> list[kernels.Kernel]:
        tokens = batch * sequence
        return [kernels.product(tokens, inputs, outputs), *kernels.counted(0, tokens * outputs)]

    widths = model.heads * model.head_size, model.kv_heads * model.head_size
    attention = [
        kernels.attention(batch, sequence, sequence, *widths, window).repeated(layers / model.layers)
        for layers, window in [
            (model.layers - model.windowed_layers, None),
            (model.windowed_layers, model.window),
        ]
    ]
    for _, block in groupby(model.weights, lambda weight: weight.layer):
        modules = [list(parts) for _, parts in groupby(block, lambda weight: weight.name.rpartition(".")[0])]
        if all(_module(parts[0]) in _FORWARD_ORDER for parts in modules):
            modules.sort(key=lambda parts: _FORWARD_ORDER.index(_module(parts[0])))
        for parts in modules:
            first = parts[0]
            if _module(first) in ("o_proj", "dense") or ".attn.c_proj" in first.name:
                yield Stage(attention, [])
            sizes = [(weight.name, weight.elements) for weight in parts]
            if first.kind == "matrix":
                outputs = first.shape[model.family == "gpt2" and first.layer is not None]
                yield Stage(product(first.elements // outputs, outputs), sizes[::-1])
            else:
                yield Stage([], sizes)
    if model.tied:
        yield Stage(product(model.hidden, model.vocabulary), [])


def _module(weight: Weight) -> str:
    return weight.name.split(".")[-2]


def _resnet_50(batch: int) -> Iterator[Stage]:
    """For images of 224 × 224 (He and others, 2015), with the stride on the 3 × 3 convolution."""

    def convolution(
        name: str, norm: str, inputs: int, outputs: int, kernel: int, side: int
    ) -> Iterator[Stage]:
        elements, pixels = inputs * outputs * kernel**2, batch * side**2
        yield Stage(kernels.counted(2 * elements * pixels, outputs * pixels), [(f"{name}.weight", elements)])
        yield Stage([], [(f"{norm}.weight", outputs), (f"{norm}.bias", outputs)])

    yield from convolution("conv1", "bn1", 3, 64, 7, 112)
    inputs, side = 64, 56
    for layer, blocks in enumerate([3, 4, 6, 3], 1):
        width = 32 * 2**layer
        for block in range(blocks):
            at = f"layer{layer}.{block}"
            yield from convolution(f"{at}.conv1", f"{at}.bn1", inputs, width, 1, side)
            side //= 2 if layer > 1 and block == 0 else 1
            yield from convolution(f"{at}.conv2", f"{at}.bn2", width, width, 3, side)
            yield from convolution(f"{at}.conv3", f"{at}.bn3", width, 4 * width, 1, side)
            if block == 0:
                yield from convolution(f"{at}.downsample.0", f"{at}.downsample.1", inputs, 4 * width, 1, side)
            inputs = 4 * width
    scores = kernels.counted(2 * batch * inputs * 1000, batch * 1000)
    yield Stage(scores, [("fc.bias", 1000), ("fc.weight", inputs * 1000)])
