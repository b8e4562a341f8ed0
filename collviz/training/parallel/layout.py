"""A training job, how it is laid out over the ranks, and what makes a layout impossible."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import whole_number
from collviz.basics.wording import count
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu
from collviz.models.architecture import Architecture
from collviz.models.splitting import advice, why_not_split

MAX_STAGES = 256
_CHOICES = {
    "recompute": ("none", "selective", "full"),
    "schedule": ("1f1b", "gpipe"),
    "overlap": ("none", "data", "all"),
}


class Layout(NamedTuple):
    """The keywords of `estimate_training` that say how the work is divided."""

    tensor: int = 1
    pipeline: int = 1
    virtual_stages: int = 1
    expert: int = 1
    zero: int = 0
    shard: int | None = None
    micro_batch: int = 1
    recompute: str = "none"
    sequence_parallel: bool = False
    schedule: str = "1f1b"
    overlap: str = "data"

    @property
    def in_pytorch(self) -> bool:
        """Megatron shards only the optimiser, so ZeRO-2 and 3 are taken to run as PyTorch's FSDP does."""
        return self.zero >= 2

    def checked(self) -> Layout:
        """With each value checked by itself. `Job.obstacle` checks them together."""
        for key, known in _CHOICES.items():
            if getattr(self, key) not in known:
                raise unknown_name(f"value of {key}", getattr(self, key), known)
        if self.sequence_parallel not in (True, False):
            raise InputError(f"sequence_parallel must be True or False, not {self.sequence_parallel!r}.")
        return self._replace(
            tensor=whole_number(self.tensor, "tensor"),
            pipeline=whole_number(self.pipeline, "pipeline", most=MAX_STAGES),
            virtual_stages=whole_number(self.virtual_stages, "virtual_stages"),
            expert=whole_number(self.expert, "expert"),
            zero=whole_number(self.zero, "zero", least=0, most=3),
            shard=None if self.shard is None else whole_number(self.shard, "shard"),
            micro_batch=whole_number(self.micro_batch, "micro_batch"),
            sequence_parallel=bool(self.sequence_parallel),
        )


@dataclass(frozen=True)
class Job:
    """Tensor-parallel ranks are neighbours, then come the data-parallel copies, and then the pipeline's stages."""

    model: Architecture
    cluster: Cluster
    gpu: Gpu
    ranks: int
    global_batch: int
    sequence: int
    layout: Layout
    fused_attention: bool = True
    arithmetic_bits: int = 16  # of the layers' products
    checkpointed: int = 0  # the layers that selective recomputation makes again whole, so as to fit

    @property
    def on_transformer_engine(self) -> bool:
        """Assumed of Megatron from Hopper on."""
        return self.gpu.sm >= 90 and not self.layout.in_pytorch

    @property
    def dated(self) -> bool:
        """GPT-2's design, before Hopper and without ZeRO: a job of the years before FlashAttention."""
        return not self.model.gated and self.gpu.sm < 90 and not self.layout.zero

    def with_usual_overlap(self) -> Job:
        """Transformer Engine can overlap the tensor-parallel collectives, if they stay on NVLink."""
        near = self.cluster.inside.is_nvlink and 1 < self.layout.tensor <= self.cluster.ranks_per_domain
        overlap = "all" if self.on_transformer_engine and near else "data"
        return replace(self, layout=self.layout._replace(overlap=overlap))

    @property
    def reduces_every_pass(self) -> bool:
        """In a pipeline, FSDP keeps a stage's weights and gradients whole from its first pass to its last."""
        return self.layout.zero >= 2 and self.layout.pipeline == 1

    @property
    def gathers_every_pass(self) -> bool:
        return self.layout.zero == 3 and self.reduces_every_pass

    @property
    def recomputed(self) -> float:
        """The share of the layers that keep only their input, and run forward again."""
        some = self.checkpointed / self.model.layers
        return {"none": 0.0, "selective": some, "full": 1.0}[self.layout.recompute]

    @property
    def data(self) -> int:
        """The data-parallel degree."""
        return self.ranks // (self.layout.tensor * self.layout.pipeline)

    @property
    def shards(self) -> int:
        """How many data-parallel ranks share one copy of whatever ZeRO shards."""
        return (self.layout.shard or self.data) if self.layout.zero else 1

    @property
    def micro_batches(self) -> int:
        return self.global_batch // (self.data * self.layout.micro_batch)

    @property
    def tokens(self) -> int:
        """In one micro-batch."""
        return self.layout.micro_batch * self.sequence

    @property
    def sequence_split(self) -> int:
        """Over how many ranks the activations between blocks are divided."""
        return self.layout.tensor if self.layout.sequence_parallel else 1

    @property
    def chunks(self) -> int:
        """Runs of consecutive layers. Stage s holds chunks s, s + pipeline, and so on."""
        return self.layout.pipeline * self.layout.virtual_stages

    def chunks_on(self, stage: int) -> range:
        return range(stage, self.chunks, self.layout.pipeline)

    def layers_in(self, chunk: int) -> range:
        """Where they do not divide evenly, the last chunk, which also has the head, is among the shorter."""
        first, last = (-(-self.model.layers * edge // self.chunks) for edge in (chunk, chunk + 1))
        return range(first, last)

    def obstacle(self) -> str:
        """Why the layout is impossible, or ''."""
        model, layout = self.model, self.layout
        tensor, pipeline, expert = layout.tensor, layout.pipeline, layout.expert
        if self.ranks % (tensor * pipeline):
            return f"tensor × pipeline is {tensor * pipeline:,}, which does not divide {count(self.ranks, 'rank')}."
        if reason := why_not_split(model, tensor):
            return f"{model}'s {reason}. {advice(model)}"
        if self.chunks > model.layers:
            return f"pipeline × virtual_stages is {self.chunks:,}, and {model} has only {count(model.layers, 'layer')}."
        if self.global_batch % (self.data * layout.micro_batch):
            return (
                f"a global batch of {self.global_batch:,} is not a multiple of "
                f"{count(self.data, 'data-parallel rank')} × a micro-batch of {layout.micro_batch:,}."
            )
        if layout.virtual_stages > 1 and (pipeline == 1 or layout.schedule == "gpipe"):
            return "virtual stages interleave a 1F1B pipeline, so they need that schedule and two or more stages."
        if layout.virtual_stages > 1 and self.micro_batches % pipeline:
            return (
                f"an interleaved pipeline takes micro-batches in groups of its {pipeline} stages, "
                f"and a step has {self.micro_batches:,}."
            )
        if self.sequence % self.sequence_split:
            return f"a sequence of {count(self.sequence, 'token')} does not split {tensor} ways."
        if self.arithmetic_bits == 8 and self.gpu.sm < 89:
            return f"the {self.gpu} has no 8-bit floating-point arithmetic."
        if layout.shard and not layout.zero:
            return "shard is the size of ZeRO's groups, so it needs zero to be 1, 2 or 3."
        if self.data % self.shards:
            return f"groups of {self.shards:,} shards do not divide {count(self.data, 'data-parallel rank')}."
        if expert > 1 and not model.experts:
            return f"{model} has no experts to spread over {expert:,} ranks."
        if model.experts % expert:
            return f"{count(model.experts, 'expert')} cannot be spread evenly over {expert:,} ranks."
        if self.data * tensor % expert:
            return (
                f"expert is {expert:,}, which does not divide a stage's {count(self.data * tensor, 'rank')}."
            )
        return ""

    def recomputation(self) -> str:
        """Such as 'selective + 12 layers'."""
        whole = f" + {count(self.checkpointed, 'layer')}" * (
            self.recomputed > 0 and self.layout.recompute == "selective"
        )
        return self.layout.recompute + whole

    def describe(self) -> str:
        """Such as 'data 16 (ZeRO-1) × tensor 8 × pipeline 8'."""
        layout = self.layout
        groups = f" in groups of {self.shards:,}" * (self.shards < self.data)
        parts = [
            f"data {self.data:,}" + f" (ZeRO-{layout.zero}{groups})" * bool(layout.zero),
            f"tensor {layout.tensor}" * (layout.tensor > 1),
            f"pipeline {layout.pipeline}" * (layout.pipeline > 1),
        ]
        extras = f" ({layout.virtual_stages} virtual stages)" * (layout.virtual_stages > 1)
        return " × ".join(filter(None, parts)) + extras + f", expert {layout.expert}" * (layout.expert > 1)
