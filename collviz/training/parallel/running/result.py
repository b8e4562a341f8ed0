"""Whether a split model trained as the unsplit one did, and what that took on each rank."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collviz.basics.report import Aside, Part, Report, Reported, Table
from collviz.basics.units import format_size
from collviz.basics.wording import count
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.job_timeline import JobTimeline, Span
from collviz.training.parallel.running.task import Task

# Adding in another order moves a float64 by about 1e-16, and Adam magnifies that where a gradient is nearly zero.
TOLERANCE = 1e-9
KINDS = ("weights", "gradients", "optimiser", "activations")
_LEGEND = (
    "Each kind is the most that a rank held at once, in float64, without the collectives' own buffers. "
    "Activations are what autograd kept for backward. Sent and calls are for one step."
)


class Account(NamedTuple):
    """One rank's. The first four have an entry for each step, and the counts are for all steps together."""

    loss_shares: list[float]
    unsplit_losses: list[float]
    gradient_differences: list[float]
    weight_differences: list[float]
    held: dict[str, int]
    unsplit_held: dict[str, int]
    calls: dict[str, int]
    sent: dict[str, int]
    warnings: list[str]
    spans: list[Span]  # of the last step


class SplitTraining(Reported):
    """A split model's training, beside the unsplit model's.

    `equal` says whether all `differences`, the largest in the losses, gradients and weights, are only rounding.
    `losses` and `unsplit_losses` are by step. `held[rank]` is peak bytes by kind, as is `unsplit_held`.
    `sent[rank]` is bytes in a step by collective, and `calls` how often a step calls each.
    `timeline` is the last step, for `animate`.
    """

    def __init__(
        self,
        task: Task,
        algorithms: dict[str, Algorithm],
        accounts: Sequence[Account],
        cautions: list[str],
        timeline: JobTimeline,
    ) -> None:
        first, self.timeline = accounts[0], timeline
        self._task, self._algorithms, self._warnings = task, algorithms, [*first.warnings, *cautions]
        self.losses: list[float] = np.sum([each.loss_shares for each in accounts], axis=0).tolist()
        self.unsplit_losses, self.unsplit_held = first.unsplit_losses, first.unsplit_held
        self.differences = {
            "losses": float(np.abs(np.subtract(self.losses, self.unsplit_losses)).max()),
            "gradients": float(np.max([each.gradient_differences for each in accounts])),
            "weights": float(np.max([each.weight_differences for each in accounts])),
        }
        self.equal = all(difference <= TOLERANCE for difference in self.differences.values())
        self.held = [each.held for each in accounts]
        self.sent = [{name: size / task.steps for name, size in each.sent.items()} for each in accounts]
        self.calls = {name: calls // task.steps for name, calls in first.calls.items()}

    def report(self) -> Report:
        task = self._task
        headline = (
            f"Under {task.name} on {task.ranks} ranks, {count(task.steps, 'step')} of Adam "
            f"{'gave' if self.equal else 'did not give'} the unsplit model's losses, gradients and weights."
        )
        differences = ", ".join(f"{name} {value:.1e}" for name, value in self.differences.items())
        ranks = [
            [f"rank {rank}", *(format_size(held[kind]) for kind in KINDS), format_size(sum(sent.values()))]
            for rank, (held, sent) in enumerate(zip(self.held, self.sent, strict=True))
        ]
        unsplit = [
            Aside(cell) for cell in ("unsplit", *(format_size(self.unsplit_held[k]) for k in KINDS), "0 B")
        ]
        collectives = [
            [
                name,
                str(self._algorithms[name]),
                f"{calls:,}",
                format_size(max(sent[name] for sent in self.sent)),
            ]
            for name, calls in self.calls.items()
        ]
        parts: list[Part] = [
            f"Largest differences: {differences}. Up to {TOLERANCE:.0e} counts as rounding.",
            task.steps > 1 and f"The loss went from {self.losses[0]:.4f} to {self.losses[-1]:.4f}.",
            Table(["", *KINDS, "sent"], [*ranks, unsplit]),
            Table(["collective", "algorithm", "calls", "most sent by a rank"], collectives, "llrr"),
            Aside(_LEGEND),
        ]
        figures = {
            "equal": self.equal,
            "differences": {name: d if math.isfinite(d) else None for name, d in self.differences.items()},
            "held": self.held,
            "sent": self.sent,
            "calls": self.calls,
        }
        return Report(headline, parts, self._warnings, figures, "good" if self.equal else "bad")
