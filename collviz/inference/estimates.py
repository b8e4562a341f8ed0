"""`estimate_inference`: the modelled time and memory of a language model split over GPUs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Aside, Part, Picture, Report, Reported, Strong, Table
from collviz.basics.units import Quantity, format_size, format_time, parse_size, whole_number
from collviz.basics.wording import count
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.gpus import GPUS, Gpu, get_gpu
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS, canonical
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network, place, usual_network
from collviz.inference import experts
from collviz.inference.crossover import Crossover, crossover
from collviz.inference.curves import StrategyCurves
from collviz.inference.deployment import Deployment
from collviz.inference.engines import Engine, get_engine
from collviz.inference.phases import Phase, Precision, phase_of
from collviz.inference.strategies import USER_BUFFERS
from collviz.inference.strategies import canonical as canonical_strategy
from collviz.inference.winners import MAP_TOKENS, MapRow, map_table
from collviz.models.architecture import Architecture
from collviz.models.architectures import ModelLike, get_architecture
from collviz.models.quantisation import with_weight_bits
from collviz.models.routing import Spread
from collviz.models.splitting import MAX_DEGREE, advice, why_not_split
from collviz.models.transformer import Memory, memory_of

MAX_BATCH, MAX_CONTEXT = 1_000_000, 100_000_000
# A light load has at most this batch, and this many tokens in its caches, or else a single sequence.
LIGHT_BATCH, LIGHT_TOKENS = 16, 16 * 5120
# Nine in ten of the published times per token, at light loads, lie between these multiples of the model's.
BAND = (0.85, 1.25)
ALT = "Modelled time of a decode step and of a prefill under each strategy, and a map of the fastest strategy"
NO_ROOM = "No strategy can run it. Try more ranks, fewer or shorter sequences, or fewer bits to a weight."
_IN_ONE_NODE = (1, 2, 4, 8)
_COLUMNS = (
    "Memory traffic is the wait for memory beyond the arithmetic. Engine is its own small kernels, sampling "
    "and scheduling. One call is an allreduce with its residual add and norm, without the wait for the slowest rank."
)
_ASSUMED = (
    "The likely range holds nine in ten of the published times at light loads: batches up to 16, and prompts up to "
    "1,024 tokens. Heavy serving loads, queueing and speculative decoding are not modelled."
)
_BUFFERS = (
    "User buffers must be switched on. A lead of a few per cent in decode is within the model's error, and "
    "NVIDIA's end-to-end run found none."
)
_HEAVY = (
    "Heavy serving loads are not modelled. On a busy server, other requests' prefills interrupt decoding, and the "
    "time of a token can be out by a factor of two or more."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InferenceEstimate(Reported):
    """`prefill` reads `context` tokens of each of `batch` sequences; `decode` is one step at that length."""

    model: Architecture
    gpu: Gpu
    cluster: Cluster
    ranks: int
    batch: int
    context: int
    weight_bits: int
    kv_bits: int
    engine: Engine
    spread: Spread

    kind: ClassVar[str] = "modelled"

    @cached_property
    def _deployment(self) -> Deployment:
        return Deployment(
            self.model, self.gpu, self.cluster, self.spread.tensor, self.engine, spread=self.spread
        )

    @property
    def precision(self) -> Precision:
        arithmetic = 16 if self.model.weight_only else self.gpu.arithmetic_bits(self.weight_bits)
        return Precision(self.weight_bits, self.kv_bits, arithmetic)

    @cached_property
    def prefill(self) -> Phase:
        return phase_of("prefill", self._deployment, self.batch, self.context, self.context, self.precision)

    @cached_property
    def decode(self) -> Phase:
        return phase_of("decode", self._deployment, self.batch, 1, self.context, self.precision)

    @property
    def band(self) -> tuple[float, float] | None:
        """The seconds between which a measured time per token is likely to fall. A heavy load has none."""
        if not (seconds := self.decode.seconds) or not self._light or "alltoall" in self.decode.parts:
            return None
        low, high = experts.BAND if self.decode.experts else BAND
        return low * seconds, high * seconds

    def curves(self) -> StrategyCurves:
        """One allreduce's time against its size under each strategy, with any published measurements over it."""
        return StrategyCurves(self._deployment)

    @property
    def obstacle(self) -> str:
        """Why the model cannot be split over this many ranks, or ''."""
        why = experts.why_not_spread(self.model, self.spread)
        if why_not_split(self.model, self.spread.tensor):
            return f"{self.model}'s {why}. {advice(self.model)}"
        return why and f"{self.model}'s {why}. Keep the experts whole, with expert={self.ranks}."

    @cached_property
    def memory(self) -> Memory | None:
        return (
            None
            if self.obstacle
            else memory_of(
                self.model,
                self.gpu,
                self.spread.tensor,
                self.batch,
                self.context,
                self.weight_bits,
                self.kv_bits,
                self.spread,
            )
        )

    @property
    def _hindrance(self) -> str:
        """In a few words, why this set-up cannot run, or ''."""
        if (memory := self.memory) is None or memory.fits:
            return experts.why_not_spread(self.model, self.spread)
        needed = format_size(memory.weights + memory.kv_cache)
        return f"does not fit: each GPU would hold {needed}, and has {format_size(memory.capacity)}"

    @cached_property
    def crossover(self) -> Crossover | None:
        return crossover(self._deployment)

    @property
    def setting(self) -> str:
        return self.cluster.describe(self.ranks) if self.ranks > 1 else "one GPU"

    def allreduce_seconds(self, size: Quantity | ArrayLike, strategy: str = "nccl") -> Any:
        """The modelled time of a bare allreduce on these GPUs, for one size or many, as nccl-tests times it.

        "nccl" leaves the algorithm to NCCL. One-shot and two-shot are the engine's, and ignore their limits on size.
        """
        deployment, name = self._deployment, canonical_strategy(str(strategy))
        sizes = np.vectorize(parse_size, otypes=[float])(np.asarray(size, object))
        if self.spread.tensor == 1:
            raise InputError("One GPU has no allreduce to time.")
        if name == USER_BUFFERS:
            raise InputError("User buffers have no bare allreduce: it is always fused with a norm.")
        if name != "nccl" and name not in deployment.strategies:
            raise unknown_name("strategy", strategy, ["nccl", *deployment.strategies])
        if why := deployment.obstacle(name):
            raise InputError(f"{strategy} is not available: {why}.")
        seconds = deployment.allreduce_seconds(name, sizes.ravel())
        return seconds.reshape(sizes.shape) if sizes.ndim else seconds.item()

    def with_ranks(self, ranks: int) -> InferenceEstimate:
        """The same model and nodes, with as many nodes as `ranks` fill."""
        ranks, cluster = _degree(ranks), replace(self.cluster, nodes=None)
        # With no link between nodes, the one node has to grow.
        cluster = replace(cluster, ranks_per_node=ranks) if cluster.fabric.in_node else cluster
        return replace(
            self, cluster=cluster, ranks=ranks, spread=experts.respread(self.model, self.spread, ranks)
        )

    def other_degrees(self) -> list[InferenceEstimate]:
        """This estimate at the usual numbers of ranks, as far as the nodes can be joined, and at its own."""
        if self.spread.copies > 1:
            # The experts stay where they are, and only attention is divided anew.
            tensors = sorted({*_IN_ONE_NODE, self.spread.tensor})
            return [replace(self, spread=self.spread._replace(tensor=n)) for n in tensors if n <= self.ranks]
        usual = _IN_ONE_NODE if self.cluster.fabric.in_node else (*_IN_ONE_NODE, 16)
        return [self.with_ranks(ranks) for ranks in sorted({*usual, self.ranks})]

    def winner_map(self) -> list[MapRow]:
        """The fastest strategy over tokens in a pass × ranks, for the ranks on which this batch can run."""
        return [
            MapRow(
                other.spread.tensor,
                other.cluster.nodes_for(other.spread.tensor),
                [None] * len(MAP_TOKENS)
                if other._hindrance
                else other._deployment.winners(MAP_TOKENS.astype(float)),
                other._hindrance,
            )
            for other in self.other_degrees()
            if other.spread.tensor > 1
        ]

    def as_dict(self) -> dict[str, Any]:
        """Plain data in bytes and seconds, as `collviz inference --json` prints it."""
        shape = ("name", "hidden", "layers", "heads", "kv_heads", "head_size", "intermediate", "vocabulary")
        sizes = self.crossover and self.crossover._asdict()
        return {
            "kind": self.kind,
            "model": {
                key: getattr(self.model, key)
                for key in (*shape, "parameters", "active_parameters", "experts")
            },
            "gpu": self.gpu.name,
            **{
                key: getattr(self, key)
                for key in ("ranks", "batch", "context", "weight_bits", "kv_bits", "setting")
            },
            **{key: getattr(self.spread, key) for key in ("expert", "tensor", "popular")},
            "arithmetic_bits": self.precision.arithmetic,
            "engine": self.engine.name,
            "obstacle": self.obstacle or None,
            "warnings": self._warnings(),
            "prefill": self.prefill.as_dict(),
            "decode": self.decode.as_dict(),
            "band": self.band and list(self.band),
            "memory": self.memory and self.memory._asdict() | {"fits": self.memory.fits},
            "crossover": sizes and {key: "always" if n == math.inf else n for key, n in sizes.items()},
            "map": {"tokens": MAP_TOKENS.tolist(), "rows": [row._asdict() for row in self.winner_map()]},
        }

    def report(self) -> Report:
        load = f"{count(self.batch, 'sequence')} of {count(self.context, 'token')}"
        load += f", {self.weight_bits}-bit weights" * (self.weight_bits != 16)
        load += f", {self.kv_bits}-bit KV cache" * (self.kv_bits != 16)
        runs, numbers = not self._hindrance, list[Part]()
        if not self.obstacle:
            numbers += self.prefill.table("Prefill", runs=runs)
            numbers += [*self.decode.table("Decode, per token", runs=runs), Aside(_COLUMNS)]
        numbers += [Strong("By tensor-parallel degree, with the fastest strategies"), self._degrees()]
        picture = Picture("inference.figure", self, ALT, [*numbers, map_table(self.winner_map())])
        verdict, *notes = self._findings()
        return Report(
            f"{self.model} on {self.ranks:,} × {self.gpu} with {self.engine}: {load} (modelled)",
            [verdict, picture, *notes],
            self._warnings(),
            self.as_dict(),
            tone="plain" if runs else "bad",
        )

    def _warnings(self) -> list[str]:
        model, found = self.model, [self.obstacle] * bool(self.obstacle)
        if self.memory and not self.memory.fits:
            found.append(f"It does not fit. {self._holdings(self.memory)}")
        if model.quantised_bits == 0 and self.weight_bits == 16:
            found.append(
                "The config is quantised, but not to one stated number of bits, so 16 stand in. Give the weight bits."
            )
        if self.context > (longest := model.positions or model.longest or self.context):
            found.append(f"{model} has positions for only {longest:,} tokens.")
        if not self._light and not self._hindrance:
            found.append(_HEAVY)
        if self.cluster.fit and self.ranks > 1:
            found += self.cluster.fit.warnings
        return found + experts.cautions(self.gpu, self.cluster, self.spread) + model.notes

    @property
    def _light(self) -> bool:
        batch = self.spread.own(self.batch)
        return batch <= LIGHT_BATCH and (batch == 1 or batch * self.context <= LIGHT_TOKENS)

    def _findings(self) -> list[Part]:
        """The verdict, the memory and the small print, for the report and the explorer."""
        notes = [str(self.crossover)] * bool(self.crossover) + [f"Topology: {self.setting}.", _ASSUMED]
        if USER_BUFFERS in (self.decode.best, self.prefill.best):
            notes.append(_BUFFERS)
        if (bits := self.precision.arithmetic) < 16:
            notes.append(f"The layers' products are taken to run in FP{bits}.")
        elif self.weight_bits < 16:
            notes.append("Here the quantised weights save memory traffic, but are multiplied in 16 bits.")
        if self.model.quantised_experts and self.weight_bits < 16 and not any(self.model.quantised_shares):
            notes.append("Only the routed experts are quantised.")
        if self.model.dtype in ("float32", "float64") and self.weight_bits == 16:
            notes.append(f"The config's {self.model.dtype} is taken to be served in 16 bits.")
        if not (self.memory and self.memory.fits):
            return [NO_ROOM if self.memory else "No strategy is available.", Aside(" ".join(notes))]
        verdict = f"{self.decode.verdict('Each token', self.band)} {self.prefill.verdict('The prefill')}"
        routing = [experts.describe(self.model, self.spread, layer)] if (layer := self.decode.experts) else []
        return [verdict, *routing, self._holdings(self.memory), Aside(" ".join(notes))]

    def _holdings(self, memory: Memory) -> str:
        verdict = (
            "within" if memory.fits else f"{format_size(memory.weights + memory.kv_cache)} in all, against"
        )
        copies = f"; with only {count(self.model.kv_heads, 'KV head')}, {memory.kv_copies} GPUs hold each one"
        if self.model.latent:
            copies = f", as latent vectors that all {memory.kv_copies} GPUs of a tensor-parallel group hold"
        return (
            f"Each GPU holds {format_size(memory.weights)} of weights and {format_size(memory.kv_cache)} of KV cache, "
            f"{verdict} its {format_size(memory.capacity)}. A token's keys and values take "
            f"{format_size(memory.kv_per_token)}{copies * (memory.kv_copies > 1)}."
        )

    def _degrees(self) -> Table:
        rows = []
        for other in self.other_degrees():
            if (memory := other.memory) and (best := other.decode.best):
                step = other.decode[best]
                times = map(format_time, [other.prefill.seconds or 0, step.seconds])
                cells = (
                    [*times, f"{step.allreduce / step.seconds:.0%}"]
                    if memory.fits
                    else ["does not fit", "", ""]
                )
                rows.append([other.spread.tensor, *cells, format_size(memory.weights + memory.kv_cache)])
        degree = "tensor" if self.spread.copies > 1 else "ranks"
        return Table([degree, "prefill", "decode", "allreduce in decode", "memory on a GPU"], rows)


def estimate_inference(
    model: ModelLike,
    *,
    gpu: Gpu | str | None = None,
    ranks: int | None = None,
    batch: int = 1,
    context: int = 2048,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    engine: Engine | str = "vllm",
    expert: int = 1,
    tensor: int | None = None,
    popular: float | None = None,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> InferenceEstimate:
    """The modelled time of a prefill and of a decoded token under each allreduce strategy, and the memory.

    model: a name such as "qwen2.5-72b", or a Hugging Face config: its path, its folder or a dict.
    gpu: a name such as "a100", "h200" or "b200". By default, the GPU of `network`, or else h100.
    ranks: the GPUs in all, and so a dense model's tensor-parallel degree. By default `expert`, if that is
        above 1, or else the most of 8, 4, 2 and 1 that the model allows.
    batch, context: how many sequences are served together, and the tokens in each.
    weight_bits: of the layers' matrices: 16, unless the config says that they are quantised. 8 and 4
        are multiplied as FP8 and FP4 where the GPU can.
    kv_bits: of each number in the KV cache: 16, unless the config says otherwise.
    engine: "vllm", "sglang" or "tensorrt-llm". It sets the allreduce kernels, and the overhead of a pass.
    expert: the expert-parallel degree. With 1, every GPU holds a slice of every expert; with `ranks`, whole experts.
    tensor: the GPUs that split one copy of a mixture's attention. With fewer than `ranks`, the copies share the
        batch, and tokens travel by all-to-all. By default `ranks`, or 1 for whole experts on more than 8 GPUs.
    popular: the share of tokens, up to 1, that visit one popular expert. By default all are equally likely.
    network: by default, the GPU's usual node. `options` are those of `get_network`.
    """
    architecture = get_architecture(model)
    if weight_bits is not None:
        architecture = with_weight_bits(architecture, whole_number(weight_bits, "weight_bits", most=32))
    expert = whole_number(expert, "expert", most=MAX_DEGREE)
    device = get_gpu(gpu) if gpu is not None else None
    if network is None and options.get("latency") is None and options.get("bandwidth") is None:
        network = usual_network(device or GPUS["h100"])
    if device and _is_fabric(network) and options.get("inside") is None:
        options["inside"] = device.link
    if ranks is None:
        filled = get_network(network, **options).ranks if options.get("nodes") else None
        most = max(n for n in _IN_ONE_NODE if not experts.why_not_spread(architecture, Spread(n, 1, n)))
        ranks = filled if filled and filled < MAX_RANKS else expert if expert > 1 else most
    cluster, ranks = place(network, _degree(ranks), options)
    device = device or cluster.gpu or GPUS["h100"]
    if cluster.fit and cluster.inside == cluster.fit.cluster.inside:
        # A fit knows how long its library takes, but not what kind of link the other kernels would have.
        cluster = replace(cluster, inside=LINKS[device.link])
    bits = architecture.quantised_bits or 16 if weight_bits is None else weight_bits
    return InferenceEstimate(
        model=architecture,
        gpu=device,
        cluster=replace(cluster, gpu=device),
        ranks=ranks,
        batch=whole_number(batch, "batch", most=MAX_BATCH),
        context=whole_number(context, "context", most=MAX_CONTEXT),
        weight_bits=whole_number(bits, "weight_bits", most=32),
        kv_bits=whole_number(architecture.kv_bits or 16 if kv_bits is None else kv_bits, "kv_bits", most=32),
        engine=get_engine(engine),
        spread=experts.spread_of(architecture, ranks, expert, tensor, popular),
    )


def _degree(ranks: int) -> int:
    return whole_number(ranks, "ranks", most=MAX_DEGREE)


def _is_fabric(network: NetworkLike) -> bool:
    """Whether it is only a link between nodes, and so says nothing of the link inside them."""
    link = LINKS.get(canonical(network)) if isinstance(network, str) else network
    return isinstance(link, Link) and not link.in_node
