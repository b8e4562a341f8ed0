"""The strategies as GPUs run them: where each is available, and what one call costs. All of it is modelled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collviz.basics.wording import count
from collviz.costs.estimates import model as closed_form
from collviz.hardware.cluster import Cluster
from collviz.hardware.gpus import Gpu
from collviz.inference import assumptions as assumed
from collviz.inference.nccl import RING, TREE, is_nvlink, nccl_seconds
from collviz.inference.strategies import TITLES, USER_BUFFERS
from collviz.models.architecture import Architecture
from collviz.models.splitting import why_not_split

MODELLED_TITLES = TITLES | {"ring": "NCCL ring", "tree": "NCCL tree", "nvls": "NCCL multicast"}
MODELLED_TITLES |= {"library": "fitted library"}
_SHOTS = ("one_shot", "two_shot")
# The residual add and norm read the sum and the residual, and write the residual and the result.
_NORM_PASSES = 4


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
    """A model split over `ranks` GPUs."""

    model: Architecture
    gpu: Gpu
    cluster: Cluster
    ranks: int

    @property
    def nodes(self) -> int:
        return self.cluster.nodes_for(self.ranks)

    @property
    def row_bytes(self) -> int:
        return self.model.hidden * assumed.ACTIVATION_BYTES

    @property
    def memory_bandwidth(self) -> float:
        return self.gpu.memory_bandwidth * assumed.MEMORY_SHARE

    @property
    def workspace(self) -> int:
        return assumed.WORKSPACE_OF_TWO if self.ranks <= 2 else assumed.WORKSPACE

    @property
    def strategies(self) -> list[str]:
        """Those worth listing here, whether they are available or not. One GPU needs none."""
        return [*self.nccl_strategies, *_SHOTS, USER_BUFFERS] * (self.ranks > 1)

    @property
    def nccl_strategies(self) -> list[str]:
        return ["library"] if self.cluster.fit else ["ring", *["tree"] * (self.nodes > 1), "nvls"]

    def obstacle(self, strategy: str) -> str:
        """Why this model and hardware rule a strategy out at every size, or ''. The rules are TensorRT-LLM's."""
        if why := why_not_split(self.model, self.ranks):
            return why
        if strategy in ("ring", "tree", "library"):
            return ""
        link = self.cluster.inside
        name, needs = (
            link.name or "this link",
            "NVLink" if strategy in _SHOTS else "Hopper or later with NVSwitch",
        )
        if self.nodes > 1:
            return f"needs {needs} in one node, and these ranks span {count(self.nodes, 'node')}"
        if strategy not in _SHOTS and self.gpu.sm < 90:
            return f"needs {needs}, and the {self.gpu} is {self.gpu.generation}"
        if not is_nvlink(link) or (strategy not in _SHOTS and not link.in_switch):
            return f"needs {needs}, and the GPUs are joined by {name}"
        if strategy == USER_BUFFERS and (why := self._unfusable):
            return f"fuses only a sum, a residual add and an RMSNorm, and this model {why}"
        return ""

    def fits(self, strategy: str, tokens: np.ndarray) -> np.ndarray:
        """For each number of tokens, whether the strategy takes a message of that size."""
        small_enough = (tokens * self.row_bytes <= self.workspace) | (strategy not in _SHOTS)
        return small_enough & ((tokens >= self.ranks) | (strategy != "two_shot"))

    def why_not(self, strategy: str, tokens: int) -> str:
        """Why a strategy is not available for a pass over `tokens`, or ''."""
        if (why := self.obstacle(strategy)) or self.fits(strategy, np.array(float(tokens))):
            return why
        if (size := tokens * self.row_bytes) > self.workspace:
            return f"the {size / 1e6:,.1f} MB message exceeds its {self.workspace / 1e6:g} MB workspace"
        return f"needs a token for each of the {self.ranks} ranks, and has {tokens}"

    def call(self, strategy: str | None, tokens: np.ndarray) -> CallCost:
        """The cost for each number of tokens, whether the strategy is available or not. None is no allreduce."""
        sizes = tokens * self.row_bytes
        one_pass = sizes / self.memory_bandwidth
        if strategy == USER_BUFFERS:
            return self._user_buffers(tokens)
        allreduce = self.allreduce_seconds(strategy, sizes) if strategy else np.zeros(len(sizes))
        if strategy in _SHOTS and not self._unfusable:
            # Fused, the sum goes from registers into the norm, with no pass through memory and no second launch.
            return CallCost(allreduce, (_NORM_PASSES - 1) * one_pass, 0.0)
        return CallCost(allreduce, _NORM_PASSES * one_pass, assumed.LAUNCH)

    def allreduce_seconds(self, strategy: str, sizes: np.ndarray) -> np.ndarray:
        """A bare allreduce of each size in bytes. User buffers have no such form."""
        cluster, ranks = self.cluster, self.ranks
        if strategy in ("ring", "tree"):
            return nccl_seconds(RING if strategy == "ring" else TREE, self.gpu, cluster, ranks, sizes)
        if strategy == "library":
            return closed_form("allreduce", cluster, ranks, sizes)[0].sum(axis=0)
        if strategy == "nvls":
            return assumed.NVLS_LATENCY + self._through_switch((1 + 1 / ranks) * sizes)
        latency, transfer, adding = closed_form(f"allreduce/{strategy}", cluster, ranks, sizes)[0]
        staging = 2 * sizes / self.memory_bandwidth
        return assumed.LAUNCH + staging + latency + transfer / assumed.LINK_SHARE + adding

    def _user_buffers(self, tokens: np.ndarray) -> CallCost:
        """No staging copy; the switch adds and copies; each rank norms its share of the tokens."""
        link, ranks, sizes = self.cluster.inside, self.ranks, tokens * self.row_bytes
        # Like a shot of the other kernels, each one has to hear from every peer.
        shot = link.latency + (ranks - 1) * link.overhead
        own = np.ceil(tokens / ranks) * self.row_bytes
        in_one = tokens * self.model.hidden * ranks <= assumed.UB_ONE_SHOT_ELEMENTS
        # In its one-shot form every rank has the switch sum everything, so each buffer is read `ranks` times.
        seconds = np.where(
            in_one, shot + self._through_switch(ranks * sizes), 2 * shot + self._through_switch(sizes + own)
        )
        norm = (_NORM_PASSES - 1) * np.where(in_one, sizes, own) / self.memory_bandwidth
        return CallCost(assumed.LAUNCH + seconds, norm, 0.0)

    def _through_switch(self, sizes: np.ndarray) -> np.ndarray:
        return sizes / (self.cluster.inside.bandwidth * assumed.LINK_SHARE * assumed.MULTICAST_SHARE)

    @property
    def _unfusable(self) -> str:
        model = self.model
        if model.norm != "RMSNorm":
            return f"uses {model.norm}"
        if model.output_bias or model.mlp_bias:
            return "adds a bias after the sum"
        return "has a further norm before the residual add" if model.family == "gemma2" else ""

    def winners(self, tokens: np.ndarray) -> list[str | None]:
        """The fastest available strategy for each number of tokens, norm included."""
        names = [name for name in self.strategies if not self.obstacle(name)]
        if not names:
            return [None] * len(tokens)
        times = [np.where(self.fits(n, tokens), self.call(n, tokens).seconds, np.inf) for n in names]
        return [names[index] for index in np.argmin(times, axis=0)]
