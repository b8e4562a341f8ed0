"""A model being served on GPUs: its two phases, its memory, and the same on other numbers of ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import Quantity, format_size, parse_size, whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu
from collviz.inference import experts
from collviz.inference.crossover import Crossover, crossover
from collviz.inference.curves import StrategyCurves
from collviz.inference.deployment import Deployment
from collviz.inference.engines import Engine
from collviz.inference.phases import Phase, Precision, phase_of
from collviz.inference.strategies import USER_BUFFERS
from collviz.inference.strategies import canonical as canonical_strategy
from collviz.inference.winners import MAP_TOKENS, MapRow
from collviz.models.architecture import Architecture
from collviz.models.routing import Spread
from collviz.models.splitting import MAX_DEGREE, advice, why_not_split
from collviz.models.transformer import Memory, memory_of

IN_ONE_NODE = (1, 2, 4, 8)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Served:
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

    def curves(self) -> StrategyCurves:
        """One allreduce's time against its size under each strategy, with any published measurements over it."""
        return StrategyCurves(self._deployment)

    @property
    def obstacle(self) -> str:
        """Why the model cannot be split over this many ranks, or ''."""
        why = experts.why_not_spread(self.model, self.spread)
        if why_not_split(self.model, self.spread.tensor):
            whole = f" Or give each GPU its own copy of attention, with expert={self.ranks} and tensor=1."
            return f"{self.model}'s {why}. {advice(self.model)}" + whole * (self.ranks <= self.model.experts)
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
    def hindrance(self) -> str:
        """In a few words, why this set-up cannot run, or ''."""
        if (memory := self.memory) is None or memory.fits:
            return experts.why_not_spread(self.model, self.spread)
        return f"does not fit: each GPU would need {format_size(memory.needed)}, and has {format_size(memory.capacity)}"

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

    def with_ranks(self, ranks: int) -> Self:
        """The same model and nodes, with as many nodes as `ranks` fill."""
        ranks, cluster = degree(ranks), replace(self.cluster, nodes=None)
        # With no link between nodes, the one node has to grow.
        cluster = replace(cluster, ranks_per_node=ranks) if cluster.fabric.in_node else cluster
        return replace(
            self, cluster=cluster, ranks=ranks, spread=experts.respread(self.model, self.spread, ranks)
        )

    def other_degrees(self) -> list[Self]:
        """This estimate at the usual numbers of ranks, as far as the nodes can be joined, and at its own."""
        if self.spread.copies > 1:
            # The experts stay where they are, and only attention is divided anew.
            tensors = sorted({*IN_ONE_NODE, self.spread.tensor})
            return [replace(self, spread=self.spread._replace(tensor=n)) for n in tensors if n <= self.ranks]
        usual = IN_ONE_NODE if self.cluster.fabric.in_node else (*IN_ONE_NODE, 16)
        return [self.with_ranks(ranks) for ranks in sorted({*usual, self.ranks})]

    def winner_map(self) -> list[MapRow]:
        """The fastest strategy over tokens in a pass × ranks, for the ranks on which this batch can run."""
        return [
            MapRow(
                other.spread.tensor,
                other.cluster.nodes_for(other.spread.tensor),
                [None] * len(MAP_TOKENS)
                if other.hindrance
                else other._deployment.winners(MAP_TOKENS.astype(float)),
                other.hindrance,
                self.spread.copies > 1,
            )
            for other in self.other_degrees()
            if other.spread.tensor > 1
        ]


def degree(ranks: int) -> int:
    return whole_number(ranks, "ranks", most=MAX_DEGREE)
