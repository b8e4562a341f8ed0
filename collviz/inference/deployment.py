"""A model split over GPUs: which strategies are available to it, and what one call of each costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collviz.basics.units import format_size
from collviz.costs.libraries import serving
from collviz.costs.libraries.choosing import library_on
from collviz.costs.libraries.library import Library
from collviz.costs.libraries.nccl import Nccl
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu
from collviz.inference.engines import ENGINES, Engine
from collviz.inference.experts import why_not_spread
from collviz.inference.strategies import SYMMETRIC, TITLES, USER_BUFFERS
from collviz.models.architecture import Architecture
from collviz.models.kernels import ACTIVATION_BYTES, LAUNCH, memory_rate
from collviz.models.routing import Spread
from collviz.models.transformer import NORM_PASSES

MODELLED_TITLES = TITLES | {"ring": "NCCL ring", "tree": "NCCL tree", "nvls": "NCCL multicast"}
MODELLED_TITLES |= {"library": "fitted library", SYMMETRIC: "NCCL symmetric"}
_NCCL_ALGORITHMS = {"ring": "Ring", "tree": "Tree", "nvls": "NVLS,NVLSTree"}
_SHOTS = ("one_shot", "two_shot")
_MULTICAST = (SYMMETRIC, USER_BUFFERS)
# vLLM's kernels serve these numbers of ranks in one host, and messages below this size.
_VLLM_RANKS, _VLLM_BYTES = (2, 4, 6, 8), 8 * 2**20


class CallCost(NamedTuple):
    """Seconds for one allreduce, and for the residual add and norm that follow it."""

    allreduce: np.ndarray
    norm_memory: np.ndarray
    norm_launch: float

    @property
    def seconds(self) -> np.ndarray:
        return self.allreduce + self.norm_memory + self.norm_launch


@dataclass(frozen=True)
class Deployment:
    """A model split over `ranks` GPUs. `gpu` is the cluster's. With a `spread`, they hold one copy of attention."""

    model: Architecture
    gpu: Gpu
    cluster: Cluster
    ranks: int
    engine: Engine = ENGINES["vllm"]
    calibration: serving.Calibration = serving.CALIBRATED
    spread: Spread | None = None

    @property
    def row_bytes(self) -> int:
        return self.model.hidden * ACTIVATION_BYTES

    @property
    def strategies(self) -> list[str]:
        """Those worth listing here, whether they are available or not. One GPU needs none."""
        spread = self.cluster.domains_for(self.ranks) > 1
        general = ["library"] if self.cluster.fit else ["ring", *["tree"] * spread, "nvls"]
        return [*general, SYMMETRIC, *_SHOTS, USER_BUFFERS] * (self.ranks > 1)

    def obstacle(self, strategy: str) -> str:
        """Why this model and hardware rule a strategy out at every size, or ''."""
        why = why_not_spread(self.model, self.spread or Spread(self.ranks, 1, self.ranks))
        if strategy in (*_SHOTS, *_MULTICAST):
            why = why or serving.obstacle(self.cluster, self.ranks, multicast=strategy in _MULTICAST)
        elif strategy == "nvls":
            # NCCL joins the sums of several switches with a tree, so only the ranks on one of them matter.
            together = min(self.ranks, self.cluster.ranks_per_domain)
            why = why or serving.obstacle(
                self.cluster, together if together > 1 else self.ranks, multicast=True
            )
        if not why and strategy == USER_BUFFERS and self._unfusable:
            return f"fuses only a sum, a residual add and an RMSNorm, and this model {self._unfusable}"
        return why

    def fits(self, strategy: str, tokens: np.ndarray) -> np.ndarray:
        """For each number of tokens, whether the strategy takes a message of that size."""
        small_enough = (tokens * self.row_bytes <= serving.WORKSPACE) | (strategy not in _SHOTS)
        return small_enough & ((tokens >= self.ranks) | (strategy != "two_shot"))

    def why_not(self, strategy: str, tokens: int) -> str:
        """Why a strategy is not available for a pass over `tokens`, or ''."""
        if (why := self.obstacle(strategy)) or self.fits(strategy, np.array(float(tokens))):
            return why
        if (size := tokens * self.row_bytes) > serving.WORKSPACE:
            return f"the {format_size(size)} message exceeds its {format_size(serving.WORKSPACE)} workspace"
        return f"needs a token for each of the {self.ranks} ranks, and has {tokens}"

    def why_unused(self, strategy: str, tokens: int) -> str:
        """Why the engine would not use a strategy that the hardware allows, or ''."""
        if self.engine.fuses:
            return ""
        if strategy in _MULTICAST:
            return "TensorRT-LLM only" if strategy == USER_BUFFERS else f"not {self.engine}'s default"
        if strategy in _SHOTS and (self.ranks not in _VLLM_RANKS or self.cluster.nodes_for(self.ranks) > 1):
            return f"{self.engine}: one host, p = 2, 4, 6, 8"
        too_large = strategy in _SHOTS and tokens * self.row_bytes >= _VLLM_BYTES
        return f"{self.engine}: only below {format_size(_VLLM_BYTES)}" * too_large

    def call(self, strategy: str | None, tokens: np.ndarray) -> CallCost:
        """The cost for each number of tokens, whatever the strategy's limits on size. None is no allreduce."""
        sizes = normed = tokens * self.row_bytes
        allreduce = self.allreduce_seconds(strategy, sizes) if strategy else np.zeros(len(sizes))
        # Fused, the sum goes from registers into the norm, with no pass through memory and no second launch.
        fused = (
            strategy == USER_BUFFERS or (strategy in _SHOTS and self.engine.fuses)
        ) and not self._unfusable
        buffers = serving.UserBuffers(self.row_bytes, calibration=self.calibration)
        if strategy == USER_BUFFERS:
            normed = buffers.own_bytes(sizes, self.ranks)
        memory = (NORM_PASSES - fused) * normed / memory_rate(self.gpu)
        if fused:
            memory += buffers.row_seconds(self.row_bytes, self.ranks if strategy == "one_shot" else 1)
        return CallCost(allreduce, memory, LAUNCH * (not fused))

    def ends(self, strategy: str, tokens: np.ndarray) -> np.ndarray:
        """Seconds that user buffers take to copy the first rows in, and to gather the residual after the last.

        Assumed: once in a pass, since in between every product writes straight into the buffer.
        """
        if strategy != USER_BUFFERS:
            return np.zeros(len(tokens))
        sizes = tokens * self.row_bytes
        return LAUNCH + 2 * sizes / memory_rate(self.gpu) + self.allreduce_seconds(strategy, sizes)

    def allreduce_seconds(self, strategy: str, sizes: np.ndarray) -> np.ndarray:
        return self._library(strategy).seconds("allreduce", sizes, self.cluster, self.ranks)

    def _library(self, strategy: str) -> Library:
        """Any other name leaves the choice of algorithm to NCCL, or to the fit if there is one."""
        if strategy in _NCCL_ALGORITHMS:
            return Nccl(algorithm=_NCCL_ALGORITHMS[strategy])
        if strategy in _SHOTS:
            return serving.Shots(strategy, push=self.engine.fuses, calibration=self.calibration)
        if strategy == USER_BUFFERS:
            return serving.UserBuffers(self.row_bytes, calibration=self.calibration)
        if strategy == SYMMETRIC:
            return serving.Symmetric(calibration=self.calibration)
        return library_on(self.cluster)

    @property
    def _unfusable(self) -> str:
        model = self.model
        if model.norm != "RMSNorm":
            return f"uses {model.norm}"
        if model.output_bias or model.mlp_bias:
            return "adds a bias after the sum"
        return "has a further norm before the residual add" if model.post_norms else ""

    def winners(self, tokens: np.ndarray) -> list[str | None]:
        """The engine's fastest strategy for each number of tokens, norm included."""
        names, seams = [name for name in self.strategies if not self.obstacle(name)], 2 * self.model.layers
        times = []
        for name in names:
            used = self.fits(name, tokens) & np.array([not self.why_unused(name, n) for n in tokens.tolist()])
            times.append(
                np.where(used, seams * self.call(name, tokens).seconds + self.ends(name, tokens), np.inf)
            )
        return [names[index] for index in np.argmin(times, axis=0)]
