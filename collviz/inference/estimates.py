"""`estimate_inference`: the modelled time and memory of a language model split over GPUs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from collviz.basics.display import Displayed
from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import Quantity, format_size, parse_size, whole_number
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.gpus import GPUS, Gpu, get_gpu, gpus_in
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS, canonical
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network, place
from collviz.inference.crossover import Crossover, crossover
from collviz.inference.kernels import Deployment
from collviz.inference.phases import Phase, phase_of
from collviz.inference.roofline import Memory, memory_of
from collviz.inference.strategies import USER_BUFFERS
from collviz.inference.strategies import canonical as canonical_strategy
from collviz.models.architecture import Architecture
from collviz.models.architectures import ModelLike, get_architecture
from collviz.models.splitting import MAX_DEGREE, advice, degrees, why_not_split

MAX_BATCH, MAX_CONTEXT = 1_000_000, 100_000_000
MAP_TOKENS = 2 ** np.arange(16)
_IN_ONE_NODE = (1, 2, 4, 8)


class MapRow(NamedTuple):
    """The fastest strategy at each of MAP_TOKENS, or why the model cannot run on so many ranks."""

    ranks: int
    nodes: int
    winners: list[str | None]
    obstacle: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InferenceEstimate(Displayed):
    """`prefill` reads `context` tokens of each of `batch` sequences; `decode` is one step at that length."""

    model: Architecture
    gpu: Gpu
    cluster: Cluster
    ranks: int
    batch: int
    context: int
    weight_bits: int

    kind: ClassVar[str] = "modelled"
    _card = "inference_estimate"

    @cached_property
    def _deployment(self) -> Deployment:
        return Deployment(self.model, self.gpu, self.cluster, self.ranks)

    @cached_property
    def prefill(self) -> Phase:
        return phase_of("prefill", self._deployment, self.batch, self.context, self.context, self.weight_bits)

    @cached_property
    def decode(self) -> Phase:
        return phase_of("decode", self._deployment, self.batch, 1, self.context, self.weight_bits)

    @property
    def obstacle(self) -> str:
        """Why the model cannot be split over this many ranks, or ''."""
        why = why_not_split(self.model, self.ranks)
        return why and f"{self.model}'s {why}. {advice(self.model)}"

    @cached_property
    def memory(self) -> Memory | None:
        return (
            None if self.obstacle else memory_of(self._deployment, self.batch, self.context, self.weight_bits)
        )

    @property
    def _hindrance(self) -> str:
        """In a few words, why this set-up cannot run, or ''."""
        if (memory := self.memory) is None or memory.fits:
            return why_not_split(self.model, self.ranks)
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

        "nccl" is the fastest of NCCL's algorithms. The one-shot and two-shot times ignore their limits on size.
        """
        deployment, name = self._deployment, canonical_strategy(str(strategy))
        sizes = np.vectorize(parse_size, otypes=[float])(np.asarray(size, object))
        if self.ranks == 1:
            raise InputError("One GPU has no allreduce to time.")
        if name == USER_BUFFERS:
            raise InputError("User buffers have no bare allreduce: it is always fused with a norm.")
        if name != "nccl" and name not in deployment.strategies:
            raise unknown_name("strategy", strategy, ["nccl", *deployment.strategies])
        names = deployment.nccl_strategies if name == "nccl" else [name]
        if not (usable := [one for one in names if not deployment.obstacle(one)]):
            raise InputError(f"{strategy} is not available: {deployment.obstacle(names[0])}.")
        seconds = np.min([deployment.allreduce_seconds(one, sizes.ravel()) for one in usable], axis=0)
        return seconds.reshape(sizes.shape) if sizes.ndim else seconds.item()

    def with_ranks(self, ranks: int) -> InferenceEstimate:
        """The same model and nodes, with as many nodes as `ranks` fill."""
        ranks, cluster = _degree(ranks), replace(self.cluster, nodes=None)
        # With no link between nodes, the one node has to grow.
        cluster = replace(cluster, ranks_per_node=ranks) if cluster.fabric.in_node else cluster
        return replace(self, cluster=cluster, ranks=ranks)

    def other_degrees(self) -> list[InferenceEstimate]:
        """This estimate at the usual numbers of ranks, as far as the nodes can be joined, and at its own."""
        usual = _IN_ONE_NODE if self.cluster.fabric.in_node else (*_IN_ONE_NODE, 16)
        return [self.with_ranks(ranks) for ranks in sorted({*usual, self.ranks})]

    def winner_map(self) -> list[MapRow]:
        """The fastest strategy over tokens in a pass × ranks, for the ranks on which this batch can run."""
        return [
            MapRow(
                other.ranks,
                other._deployment.nodes,
                [None] * len(MAP_TOKENS)
                if other._hindrance
                else other._deployment.winners(MAP_TOKENS.astype(float)),
                other._hindrance,
            )
            for other in self.other_degrees()
            if other.ranks > 1
        ]

    def as_dict(self) -> dict[str, Any]:
        """Plain data in bytes and seconds, as `collviz inference --json` prints it."""
        from collviz.inference.report import warnings

        shape = ("name", "hidden", "layers", "heads", "kv_heads", "head_size", "intermediate", "vocabulary")
        sizes = self.crossover and self.crossover._asdict()
        return {
            "kind": self.kind,
            "model": {key: getattr(self.model, key) for key in (*shape, "parameters")},
            "gpu": self.gpu.name,
            **{key: getattr(self, key) for key in ("ranks", "batch", "context", "weight_bits", "setting")},
            "obstacle": self.obstacle or None,
            "warnings": warnings(self),
            "prefill": self.prefill.as_dict(),
            "decode": self.decode.as_dict(),
            "memory": self.memory and self.memory._asdict() | {"fits": self.memory.fits},
            "crossover": sizes and {key: "always" if n == math.inf else n for key, n in sizes.items()},
            "map": {"tokens": MAP_TOKENS.tolist(), "rows": [row._asdict() for row in self.winner_map()]},
        }

    def __str__(self) -> str:
        from collviz.inference.report import summary

        return summary(self)

    __repr__ = __str__


def estimate_inference(
    model: ModelLike,
    *,
    gpu: Gpu | str | None = None,
    ranks: int | None = None,
    batch: int = 1,
    context: int = 2048,
    weight_bits: int | None = None,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> InferenceEstimate:
    """The modelled time of a prefill and of a decoded token under each allreduce strategy, and the memory.

    model: a name such as "qwen2.5-72b", or a Hugging Face config: its path, its folder or a dict.
    gpu: a100, a100-pcie, h100, h100-pcie, h200 or b200. By default, the one that goes with `network`, or h100.
    ranks: the tensor-parallel degree. By default, the most of 8, 4, 2 and 1 that the model allows.
    batch, context: how many sequences are served together, and the tokens in each.
    weight_bits: of the layers' matrices: 16, unless the config says that they are quantised.
    network: by default, the GPU's usual node. `options` are those of `get_network`.
    """
    architecture = get_architecture(model)
    if weight_bits is not None and whole_number(weight_bits, "weight_bits", most=32) >= 16:
        architecture = replace(architecture, group_size=None, scale_bits=0.0, unquantised=frozenset())
    device = get_gpu(gpu) if gpu is not None else None
    if network is None and options.get("latency") is None and options.get("bandwidth") is None:
        usual = device or GPUS["h100"]
        network = usual.cluster or usual.link
    if device and _is_fabric(network) and options.get("inside") is None:
        options["inside"] = device.link
    if ranks is None:
        filled = get_network(network, **options).ranks if options.get("nodes") else None
        ranks = (
            filled if filled and filled < MAX_RANKS else max(set(_IN_ONE_NODE) & set(degrees(architecture)))
        )
    cluster, ranks = place(network, _degree(ranks), options)
    device = device or next(iter(gpus_in(cluster)), GPUS["h100"])
    if cluster.fit and not cluster.inside.datasheet:
        # A fit knows how long its library takes, but not what kind of link the other kernels would have.
        cluster = replace(cluster, inside=LINKS[device.link])
    bits = architecture.quantised_bits or 16 if weight_bits is None else weight_bits
    return InferenceEstimate(
        model=architecture,
        gpu=device,
        cluster=cluster,
        ranks=ranks,
        batch=whole_number(batch, "batch", most=MAX_BATCH),
        context=whole_number(context, "context", most=MAX_CONTEXT),
        weight_bits=whole_number(bits, "weight_bits", most=32),
    )


def _degree(ranks: int) -> int:
    return whole_number(ranks, "ranks", most=MAX_DEGREE)


def _is_fabric(network: NetworkLike) -> bool:
    """Whether it is only a link between nodes, and so says nothing of the link inside them."""
    link = LINKS.get(canonical(network)) if isinstance(network, str) else network
    return isinstance(link, Link) and not link.in_node
