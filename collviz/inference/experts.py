"""Serving a mixture of experts: how it may be spread over GPUs, and what that adds to a pass."""

from __future__ import annotations

import math
import numbers
from typing import NamedTuple

from collviz.basics.errors import InputError
from collviz.basics.units import format_time, whole_number
from collviz.basics.wording import count
from collviz.costs.libraries import deepep
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu
from collviz.inference.engines import Engine
from collviz.models.architecture import Architecture
from collviz.models.routing import Spread, load_of
from collviz.models.splitting import MAX_DEGREE, why_not_split, why_not_split_experts

# On more GPUs than this, with whole experts, each GPU has its own copy of attention unless `tensor` says otherwise.
_MOST_TENSOR = 8
# Nine in ten of the measured times per token of mixtures, at light loads, lie between these multiples of the model's.
BAND = (0.7, 1.4)


class Overheads(NamedTuple):
    """Seconds in a layer, for small kernels that the model leaves out. benchmarks/experts.py calibrates them."""

    routing: float  # sorting the tokens by expert, padding them and putting them back
    latent: float  # the norms, rotations and copies between latent attention's products


OVERHEADS = Overheads(8.1e-6, 23.4e-6)


class ExpertLayer(NamedTuple):
    """One layer of experts in one pass. Counts are expected values, and a visit is one token at one expert."""

    touched: float  # distinct experts that the pass visits
    busiest_touched: float  # the most of them on one GPU, whose weights it has to read
    visits: float  # on the average GPU
    busiest_visits: float
    dispatch: float  # seconds, or 0 if every GPU already has every token
    combine: float


def overhead(model: Architecture, engine: Engine, batch: int) -> float:
    """The engine's seconds in a pass.

    Its time for each sequence calibrates to nothing on mixtures: others' prefills are cheap, and real routers touch
    fewer experts than equal chances do.
    """
    own = model.expert_layers * OVERHEADS.routing + model.layers * OVERHEADS.latent * bool(model.latent)
    return own + engine.seconds(model.layers, 0 if model.experts else batch)


def expert_layer(
    model: Architecture,
    gpu: Gpu,
    cluster: Cluster,
    spread: Spread,
    batch: int,
    new: int,
    arithmetic_bits: int,
) -> ExpertLayer:
    load = load_of(model, spread, batch * new)
    if spread.copies == 1:
        return ExpertLayer(*load, 0.0, 0.0)
    sent = math.ceil(spread.own(batch) * new / spread.tensor)
    exchange = exchange_of(model, gpu, cluster, spread.ranks, sent, load.busiest_visits, arithmetic_bits)
    return ExpertLayer(*load, *exchange)


def exchange_of(
    model: Architecture,
    gpu: Gpu,
    cluster: Cluster,
    ranks: int,
    sent: int,
    visits: float,
    arithmetic_bits: int,
) -> deepep.Exchange:
    """The fullest GPU has `sent` tokens to send, and the busiest receives `visits`."""
    return deepep.exchange(
        cluster,
        gpu,
        ranks,
        tokens=sent,
        hidden=model.hidden,
        top_k=model.top_k,
        experts=model.experts,
        dispatch_bytes=deepep.FP8 if arithmetic_bits < 16 else deepep.BF16,
        crowding=max(1, visits / (sent * model.top_k)),
    )


def spread_of(
    model: Architecture, ranks: int, expert: int, tensor: int | None, popular: float | None
) -> Spread:
    """The Spread that a user's arguments describe."""
    if tensor is None:
        tensor = 1 if expert == ranks > _MOST_TENSOR else ranks
    tensor = whole_number(tensor, "tensor", most=MAX_DEGREE)
    if not model.experts and (expert > 1 or tensor != ranks or popular is not None):
        raise InputError(
            f"{model} has no experts, so expert, tensor and popular do not apply. Give only ranks."
        )
    if expert > max(1, model.experts):
        raise InputError(f"{model}'s {count(model.experts, 'expert')} cannot be spread over {expert:,} GPUs.")
    for name, degree in [("expert", expert), ("tensor", tensor)]:
        if ranks % degree:
            raise InputError(
                f"{name} is {degree:,}, which does not divide ranks, the {count(ranks, 'GPU')} in all."
            )
    if tensor < ranks and expert < ranks:
        raise InputError(
            f"With tensor below ranks, tokens travel to whole experts, so expert must be {ranks:,}, not {expert:,}."
        )
    if popular is not None:
        usual = model.top_k / model.experts
        if (
            isinstance(popular, bool)
            or not isinstance(popular, numbers.Real)
            or not usual <= float(popular) <= 1
        ):
            raise InputError(
                f"popular is the share of tokens that visit one expert: from {usual:g}, as for any of {model}'s, "
                f"to 1. It cannot be {popular!r}."
            )
    return Spread(ranks, expert, tensor, None if popular is None else float(popular))


def respread(model: Architecture, spread: Spread, ranks: int) -> Spread:
    """The nearest thing on another number of GPUs."""
    expert = ranks // math.gcd(ranks, spread.split) if spread.expert > 1 else 1
    expert = expert if expert <= model.experts else math.gcd(expert, model.experts or 1)
    tensor = math.gcd(ranks, spread.tensor) if spread.copies > 1 and expert == ranks else ranks
    return Spread(ranks, expert, tensor, spread.popular)


def why_not_spread(model: Architecture, spread: Spread) -> str:
    """What stops the model being laid out so, or ''."""
    if spread.ranks % spread.tensor:
        return f"{spread.ranks:,} GPUs do not make groups of {spread.tensor}"
    return why_not_split(model, spread.tensor) or why_not_split_experts(model, spread.split)


def describe(model: Architecture, spread: Spread, layer: ExpertLayer) -> str:
    """Where the experts are, and what a decode step asks of them."""
    text = (
        f"A token visits {model.top_k} of a layer's {count(model.experts, 'expert')}, and uses "
        f"{model.active_parameters / model.parameters:.0%} of the parameters. "
    )
    if spread.popular is not None:
        text += f"One expert is visited by {spread.popular:.0%} of the tokens. "
    text += f"A decode step touches about {layer.touched:,.0f} experts in each layer"
    if spread.expert == 1:
        return text + ", and every GPU reads its slice of each" * (spread.ranks > 1) + "."
    whole = "whole" if spread.split == 1 else f"each split {spread.split} ways"
    text += (
        f". A GPU holds {spread.held(model):,} ({whole}), and all wait for the busiest, which reads "
        f"{layer.busiest_touched:,.1f} and has {layer.busiest_visits / layer.visits:,.1f} times the average visits. "
    )
    if spread.copies == 1:
        return f"{text}Attention leaves every token on every GPU, so no all-to-all is needed."
    return (
        f"{text}Each of {spread.copies:,} copies of attention has its own sequences, so tokens travel to their "
        f"experts in {format_time(layer.dispatch)} and back in {format_time(layer.combine)}."
    )


def cautions(gpu: Gpu, cluster: Cluster, spread: Spread) -> list[str]:
    if spread.copies == 1:
        return []
    return [
        "With several copies of attention, only dispatch and combine were held against measurements, not the "
        "whole step. They are DeepEP's low-latency kernels, in the prefill too, with nothing overlapped.",
        *hardware_cautions(gpu, cluster, spread.ranks),
    ]


def hardware_cautions(gpu: Gpu, cluster: Cluster, ranks: int) -> list[str]:
    links = [cluster.inside.is_nvlink or cluster.ranks_per_domain == 1]
    links += [cluster.fabric.kind == "rdma" or cluster.domains_for(ranks) == 1]
    if gpu.sm < 90 or not all(links):
        return ["DeepEP was measured only from Hopper on, with NVLink and RDMA. Expect it to be slower here."]
    return []
