"""`estimate_inference`: the modelled time and memory of a language model split over GPUs."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Unpack

from collviz.basics.report import Picture, Report, Reported
from collviz.basics.units import whole_number
from collviz.hardware.cluster import MAX_RANKS
from collviz.hardware.gpus import GPUS, Gpu, get_gpu
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS, canonical
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network, place, usual_network
from collviz.inference import experts
from collviz.inference.cautions import band_of, warnings_of
from collviz.inference.engines import Engine, get_engine
from collviz.inference.findings import findings, headline, tables
from collviz.inference.served import IN_ONE_NODE, Served, degree
from collviz.inference.winners import MAP_TOKENS
from collviz.models.architectures import ModelLike, get_architecture
from collviz.models.quantisation import with_weight_bits
from collviz.models.routing import Spread
from collviz.models.splitting import MAX_DEGREE

MAX_BATCH, MAX_CONTEXT = 1_000_000, 100_000_000
ALT = "Modelled time of a decode step and of a prefill under each strategy, and a map of the fastest strategy"


class InferenceEstimate(Served, Reported):
    """`prefill` reads `context` tokens of each of `batch` sequences; `decode` is one step at that length."""

    @property
    def band(self) -> tuple[float, float] | None:
        """The seconds between which a measured time per token is likely to fall, if runs like it were measured."""
        return band_of(self)

    @property
    def warnings(self) -> list[str]:
        return warnings_of(self)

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
            "runs": not self.hindrance,
            "obstacle": self.obstacle or None,
            "warnings": self.warnings,
            "prefill": self.prefill.as_dict(),
            "decode": self.decode.as_dict(),
            "band": self.band and list(self.band),
            "memory": self.memory and self.memory._asdict() | {"fits": self.memory.fits},
            "crossover": sizes and {key: "always" if n == math.inf else n for key, n in sizes.items()},
            "map": {"tokens": MAP_TOKENS.tolist(), "rows": [row._asdict() for row in self.winner_map()]},
        }

    def report(self) -> Report:
        verdict, *notes = findings(self)
        return Report(
            headline(self),
            [verdict, Picture("inference.figure", self, ALT, tables(self)), *notes],
            self.warnings,
            self.as_dict(),
            tone="bad" if self.hindrance else "plain",
        )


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
        most = max(n for n in IN_ONE_NODE if not experts.why_not_spread(architecture, Spread(n, 1, n)))
        ranks = filled if filled and filled < MAX_RANKS else expert if expert > 1 else most
    cluster, ranks = place(network, degree(ranks), options)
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


def _is_fabric(network: NetworkLike) -> bool:
    """Whether it is only a link between nodes, and so says nothing of the link inside them."""
    link = LINKS.get(canonical(network)) if isinstance(network, str) else network
    return isinstance(link, Link) and not link.in_node
