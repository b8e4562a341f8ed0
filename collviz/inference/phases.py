"""The modelled time of a prefill or of a decode step, under each strategy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Aside, Part, Strong, Table
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count, join, sentence
from collviz.inference import experts
from collviz.inference.deployment import MODELLED_TITLES, Deployment
from collviz.inference.experts import ExpertLayer
from collviz.inference.strategies import canonical
from collviz.models.kernels import time_of
from collviz.models.routing import Spread
from collviz.models.transformer import forward_kernels

PARTS = {
    "compute": "compute",
    "memory": "memory traffic",
    "kernel_launches": "kernel launches",
    "engine": "engine",
    "allreduce": "allreduce",
}
EXPERT_PARTS = PARTS | {"alltoall": "all-to-all"}
# The model cannot tell times apart that are within this ratio.
_LEVEL = 1.02


class Precision(NamedTuple):
    """Bits to a weight in the layers, to a number in the KV cache, and in the arithmetic of the layers' products."""

    weights: int = 16
    kv: int = 16
    arithmetic: int = 16


class Breakdown(NamedTuple):
    """Seconds of one pass. `memory` is the time that kernels wait for memory beyond their arithmetic."""

    compute: float
    memory: float
    launches: float  # the fixed costs: starting the kernels, and `engine`
    allreduce: float
    # One allreduce with its residual add and norm, as a benchmark times it. It is already counted in the parts.
    call: float
    engine: float = 0.0
    alltoall: float = 0.0  # dispatch to the experts, and combine

    @property
    def kernel_launches(self) -> float:
        return self.launches - self.engine

    @property
    def seconds(self) -> float:
        return self.compute + self.memory + self.launches + self.allreduce + self.alltoall


@dataclass(frozen=True, kw_only=True)
class Phase:
    """Index it with a strategy's name for that Breakdown. `unavailable` has the reason for each of the rest.

    `unused` has the strategies that are timed for comparison, each with why the engine would not choose it.
    """

    name: str
    tokens: int
    size: int  # bytes of one allreduce
    allreduces: int
    times: dict[str, Breakdown]  # on one GPU, its only key is "none"
    unavailable: dict[str, str]
    unused: dict[str, str]
    strategies: tuple[str, ...]
    experts: ExpertLayer | None = None

    def __iter__(self) -> Iterator[str]:
        return iter(self.times)

    def __getitem__(self, strategy: str) -> Breakdown:
        name = canonical(str(strategy))
        if name in self.unavailable:
            raise InputError(
                f"{title(name)} is not available for this {self.name}: {self.unavailable[name]}."
            )
        if name not in self.times:
            raise unknown_name("strategy", strategy, self.strategies)
        return self.times[name]

    @property
    def best(self) -> str | None:
        """The engine's fastest strategy, or None if the model cannot be split this way."""
        return min(self._used, key=lambda name: self.times[name].seconds, default=None)

    @property
    def seconds(self) -> float | None:
        """With the fastest strategy."""
        return self.times[self.best].seconds if self.best else None

    @property
    def parts(self) -> dict[str, str]:
        """The fields of a Breakdown that make up this pass, with their titles."""
        return EXPERT_PARTS if self.experts and self.experts.dispatch else PARTS

    @property
    def _used(self) -> list[str]:
        return [name for name in self.times if name not in self.unused]

    @property
    def _sums(self) -> str:
        return f"{count(self.allreduces, 'allreduce')} of {format_size(self.size)}"

    def verdict(self, subject: str, band: tuple[float, float] | None = None) -> str:
        """The fastest way through, and whatever is level with it."""
        assert self.best
        best = self[self.best]
        text = f"{subject} takes {format_time(best.seconds)}"
        if band:
            text += " (likely {} to {})".format(*map(format_time, band))
        if self.allreduces:
            level = [
                title(n) for n in self._used if n != self.best and self[n].seconds < best.seconds * _LEVEL
            ]
            text += f" with {title(self.best)}" + f" (level with {join(level)})" * bool(level)
            text += f", {best.allreduce / best.seconds:.0%} of it in {self._sums}"
        return text + f", {best.alltoall / best.seconds:.0%} of it in all-to-alls" * bool(best.alltoall) + "."

    def table(self, heading: str, *, runs: bool) -> list[Part]:
        """Each strategy's parts, or why it is not available. A set-up that cannot run has no winner."""
        columns = self.parts | {"seconds": "total", "call": "one call"}
        if not self.allreduces:
            del columns["allreduce"], columns["call"]
        rows = [
            [
                title(name)
                + " (fastest)" * (runs and name == self.best and len(self.times) > 1)
                + " *" * (name in self.unused)
            ]
            + [format_time(getattr(times, part)) for part in columns]
            for name, times in self.times.items()
        ]
        unused = "; ".join(f"{title(name)} ({why})" for name, why in self.unused.items())
        return [
            Strong(
                f"{heading}{', if it did fit' * (not runs)}: {self._sums if self.allreduces else 'no allreduce'}"
            ),
            Table(["strategy", *columns.values()], rows),
            *[Aside(f"* For comparison only: {unused}.")] * bool(unused),
            *(
                Aside(f"{sentence(title(name))} not available: {why}.")
                for name, why in self.unavailable.items()
            ),
        ]

    def as_dict(self) -> dict[str, Any]:
        def entry(name: str) -> dict[str, Any]:
            times = self.times.get(name)
            figures = {key: getattr(times, key, None) for key in ("seconds", *Breakdown._fields)}
            return {
                "strategy": name,
                "available": bool(times),
                "reason": self.unavailable.get(name),
                "unused": self.unused.get(name),
                **figures,
            }

        summary = {"tokens": self.tokens, "bytes": self.size, "allreduces": self.allreduces}
        return summary | {
            "best": self.best,
            "seconds": self.seconds,
            "experts": self.experts and self.experts._asdict(),
            "strategies": list(map(entry, self.strategies)),
        }


def title(strategy: str) -> str:
    return MODELLED_TITLES.get(strategy, "no allreduce")


def phase_of(
    name: str, deployment: Deployment, batch: int, new: int, context: int, precision: Precision
) -> Phase:
    model, ranks = deployment.model, deployment.ranks
    spread = deployment.spread or Spread(ranks, 1, ranks)
    tokens, layer, alltoall = spread.own(batch) * new, None, 0.0
    if model.experts:
        layer = experts.expert_layer(
            model, deployment.gpu, deployment.cluster, spread, batch, new, precision.arithmetic
        )
    if layer and layer.dispatch:
        alltoall = model.expert_layers * (
            layer.dispatch + layer.combine + 2 * deployment.engine.waiting(spread.ranks)
        )
    seams, unavailable, times = 2 * model.layers, {}, {}
    compute, memory, launches = time_of(
        deployment.gpu, forward_kernels(model, ranks, batch, new, context, *precision, spread=spread)
    )
    overhead = experts.overhead(model, deployment.engine, batch)
    for strategy in deployment.strategies or ["none"]:
        if why := ranks > 1 and deployment.why_not(strategy, tokens):
            unavailable[strategy] = why
            continue
        rows = np.array([float(tokens)])
        cost = deployment.call(strategy if ranks > 1 else None, rows)
        waiting = deployment.engine.waiting(ranks)
        times[strategy] = Breakdown(
            compute=compute,
            memory=memory + seams * cost.norm_memory.item(),
            launches=launches + seams * cost.norm_launch + overhead,
            engine=overhead,
            alltoall=alltoall,
            allreduce=seams * (cost.allreduce.item() + waiting) + deployment.ends(strategy, rows).item(),
            call=cost.seconds.item(),
        )
    return Phase(
        name=name,
        tokens=tokens,
        size=tokens * deployment.row_bytes,
        allreduces=seams * (ranks > 1),
        times=times,
        unavailable=unavailable,
        unused={name: why for name in times if (why := deployment.why_unused(name, tokens))},
        strategies=tuple(deployment.strategies or times),
        experts=layer,
    )
