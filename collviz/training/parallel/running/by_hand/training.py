"""`train_sharded`: run a learner's step on real ranks, and compare it with the unsplit network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part, Report, Reported, Table
from collviz.basics.units import format_size, whole_number
from collviz.basics.wording import count
from collviz.runtime.world.world import World
from collviz.schedule.job_timeline import Call, Held, JobTimeline, Span
from collviz.training.parallel.running.by_hand.network import BATCH, LAYER_BYTES, LAYERS, train_unsplit
from collviz.training.parallel.running.by_hand.worker import PASSES, Account, ShardedStep, train_on_rank
from collviz.training.parallel.running.result import TOLERANCE

# How often a ring takes all but a rank's own block round.
_LAPS = {"allgather": 1, "reduce_scatter": 1, "allreduce": 2}
_CALL_SECONDS = 1e-3


class ShardedTraining(Reported):
    """`equal` says whether the losses and gradients were the unsplit network's, apart from rounding.

    `losses` and `unsplit_losses` are by step. `whole` is the most layers whose `weights`, and whose `gradients`, a
    rank had whole during a pass. `calls` counts the collectives of a step, and `sent` is the bytes that left a rank
    in it. `timeline` is rank 0's last step, for `animate`.
    """

    def __init__(self, name: str, accounts: Sequence[Account]) -> None:
        self._name, self._ranks, self._events = name, len(accounts), accounts[0].events[-1]
        self.losses: list[float] = np.sum([each.loss_shares for each in accounts], axis=0).tolist()
        self.unsplit_losses, self._right = train_unsplit(len(self.losses))
        self._gradients = np.concatenate([each.gradients for each in accounts], axis=-1)
        self._checksums = np.sum([each.checksums for each in accounts], axis=0)
        self.differences = {
            "losses": float(np.abs(np.subtract(self.losses, self.unsplit_losses)).max()),
            "gradients": float(np.abs(self._gradients - self._right).max()),
        }
        self.equal = all(difference <= TOLERANCE for difference in self.differences.values())
        steps = [events for each in accounts for events in each.events]
        passes = [event for events in steps for event in events if event.name in PASSES]
        self.whole = {
            kind: max((len(event.whole[kind]) for event in passes), default=0)
            for kind in ("weights", "gradients")
        }
        calls = (Counter(event.name for event in events if event.name in _LAPS) for events in steps)
        self.calls = dict(max(calls, key=_laps))
        self.sent = _laps(self.calls) * LAYER_BYTES * (self._ranks - 1) // self._ranks

    @property
    def problem(self) -> str:
        """Why it is not `equal`, as far as the numbers tell."""
        if self.equal:
            return ""
        off = ~(np.abs(self._gradients - self._right).max(axis=-1) <= TOLERANCE)
        step = int(off.any(axis=1).argmax())
        if not off.any() or not abs(self.losses[step] - self.unsplit_losses[step]) <= TOLERANCE:
            return (
                f"The loss is {self.losses[step]:.4f}, and the unsplit network's is {self.unsplit_losses[step]:.4f}. "
                "Does forward run every layer once, in order, each on the output of the one before?"
            )
        layer = int(np.flatnonzero(off[step])[-1])
        return f"Layer {layer}'s gradient is not the unsplit network's. {self._why(step, layer)}"

    def _why(self, step: int, layer: int) -> str:
        got, right = self._gradients[step], self._right[step]
        if [event.layer for event in self._events if event.name == "backward"] != [*reversed(range(LAYERS))]:
            return "Backward must run each layer once, from the last to the first."
        if not abs(self._checksums[step, layer] - right[layer].sum()) <= TOLERANCE:
            return "Backward needs the input that this layer had in forward, and the slope from the layer after it."
        if np.allclose(got[::-1], right):
            return "The list is back to front: backward finds the last layer's gradient first."
        if np.allclose(got * self._ranks, right):
            return (
                f"It is {self._ranks} times too small. A rank's loss is already its share of the batch's mean, so "
                "the sum needs no dividing."
            )
        if np.allclose(got, right * self._ranks):
            return f"It is {self._ranks} times too large. Add the ranks' gradients once, and do not scale the sum."
        if not self.calls.keys() & {"reduce_scatter", "allreduce"}:
            return (
                "Each rank has seen only its own rows of the batch, and nothing adds the ranks' gradients up."
            )
        return "`backward` found the right one on each rank, but what a rank returns is not its own block of their sum."

    @cached_property
    def timeline(self) -> JobTimeline:
        shard, spans = LAYER_BYTES // self._ranks, []
        memory = [Held(0, "optimiser", 2 * LAYERS * shard)]
        memory += [Held(0, "weights", shard, layer=i) for i in range(LAYERS)]
        summed: dict[int | None, float] = {}
        for place, (name, layer, _) in enumerate(self._events):
            start, end = place * _CALL_SECONDS, (place + 1) * _CALL_SECONDS
            label = "" if layer is None else f"layer {layer}"
            if name in PASSES:
                spans.append(
                    Span(0, "compute", start, end, "forward" if name == "forward" else "backward", label)
                )
            else:
                call = Call(name, LAYER_BYTES, self._ranks, algorithm=f"{name}/ring")
                spans.append(Span(0, "network", start, end, "communication", label, call=call))
                summed |= {layer: end} if name != "allgather" else {}
            for kind, layers in self._events[place].whole.items():
                shown = "gathered" if kind == "weights" else kind
                memory += [Held(0, shown, LAYER_BYTES, start, end, i) for i in layers]
        memory += [Held(0, "gradients", shard, start, layer=i) for i, start in summed.items()]
        return JobTimeline(
            kind="modelled",
            title=f"{self._name}, on rank 0 of {self._ranks}",
            setting="the order and the bytes are those of the last real step, and every call is drawn 1 ms long",
            spans=sorted(spans, key=lambda span: span.stream),
            memory=memory,
        )

    def findings(self) -> list[Part]:
        """What a card shows below its headline."""
        calls = ", ".join(count(n, name.replace("_", "-")) for name, n in self.calls.items())
        rows = [
            *([f"layers with whole {kind} at once", f"{n} of {LAYERS}"] for kind, n in self.whole.items()),
            ["sent by a rank in a step", f"{format_size(self.sent)}, in {calls or 'no calls'}"],
        ]
        return [Table([], rows, "ll")]

    def report(self) -> Report:
        steps = len(self.losses)
        headline = (
            f"With {self._name} on {self._ranks} ranks, {count(steps, 'step')} of Adam "
            f"{'gave' if self.equal else 'did not give'} the unsplit network's losses and gradients."
        )
        shown = sorted({(steps - 1) * part // 4 for part in range(5)})
        losses = Table(
            ["loss in step", *(step + 1 for step in shown)],
            [
                [name, *(f"{values[step]:.8f}" for step in shown)]
                for name, values in (("sharded", self.losses), ("unsplit", self.unsplit_losses))
            ],
        )
        differences = ", ".join(f"{name} {value:.1e}" for name, value in self.differences.items())
        parts = [losses, *self.findings(), Aside(f"Largest differences: {differences}.")]
        figures = {name: getattr(self, name) for name in ("equal", "whole", "calls", "sent")}
        return Report(
            headline, parts, [self.problem.replace("`", "")], figures, "good" if self.equal else "bad"
        )


def _laps(calls: dict[str, int]) -> int:
    return sum(_LAPS[name] * times for name, times in calls.items())


def train_sharded(step: ShardedStep, world: World, *, steps: int = 20) -> ShardedTraining:
    """Train a small NumPy network whose weights are sharded over `world`, with a step that you write.

    `step(worker, shards, x)` is given this rank's shard of each layer and its rows of the batch, and returns the
    gradient of each shard. `worker` has `forward`, `loss` and `backward`, and `allgather`, `reduce_scatter`,
    `allreduce` and `block`.
    """
    if not callable(step):
        raise InputError(
            "A step is a function of (worker, shards, x). Pass it by its name, without calling it."
        )
    if not isinstance(world, World):
        raise InputError(f"train_sharded needs a World, such as cv.World(4), not {type(world).__name__}.")
    if world.ranks < 2 or BATCH % world.ranks:
        raise InputError(f"This network is sharded over 2, 4, 8 ... {BATCH} ranks, not {world.ranks}.")
    accounts = world.call(train_on_rank, step, whole_number(steps, "steps", most=200))
    return ShardedTraining(getattr(step, "__name__", "your step"), accounts)
