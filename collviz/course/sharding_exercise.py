"""An exercise whose answer is a step of sharded training, and is tried on real ranks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

from collviz.basics.errors import CollvizError, InputError
from collviz.basics.report import Aside, Picture
from collviz.basics.units import format_size
from collviz.course.borrowing import Spy, collviz_call, does_not_count
from collviz.course.exercise import Exercise, Outcome
from collviz.course.function_exercise import NOT_A_FUNCTION
from collviz.runtime.world.world import World
from collviz.schedule.problem import Mistake
from collviz.schedule.watchdog import Watchdog
from collviz.training.parallel.running.by_hand.network import LAYER_BYTES, LAYERS
from collviz.training.parallel.running.by_hand.training import ShardedTraining, train_sharded

RANKS, STEPS = 4, 3
# The layer at work, and the one before or after it.
MOST_WHOLE = 2


@cache
def _checking_world() -> World:
    return World(RANKS)


def _guarded(answer: Any) -> Any:
    def guarded(*arguments: Any) -> Any:
        spy = Spy(answer, collviz_call)
        try:
            with closing(Watchdog()) as watchdog, watchdog:
                gradients = spy.run(answer, *arguments)
        except Mistake:
            raise InputError("The step never returns, or takes too long. Does a loop fail to end?") from None
        for call in spy.calls:
            if call.name.startswith("our solution"):
                raise InputError(does_not_count(call, "Write the step yourself."))
        return gradients

    guarded.__name__ = getattr(answer, "__name__", "your step")
    return guarded


def _as_prose(error: CollvizError) -> str:
    """A World's account of a failure has a line for each group of ranks, and one for each frame below it."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and " in guarded: " not in line]
    text = " ".join(re.sub(r"^(?:\S+, )?line \d+, in \S+: (.*)", r"(At `\1`.)", line) for line in lines)
    return text.removeprefix(f"Ranks 0 to {RANKS - 1} raised InputError: ").replace(
        "raised InputError", "stopped"
    )


@dataclass(kw_only=True, eq=False)
class ShardingExercise(Exercise):
    """The answer is a step for `train_sharded`. It must hold and send no more than ZeRO's `stage`, 2 or 3."""

    stage: int

    def _judge(self, answer: Any) -> Outcome:
        if not callable(answer):
            return self._failed(NOT_A_FUNCTION)
        try:
            run = train_sharded(_guarded(answer), _checking_world(), steps=STEPS)
        except CollvizError as error:
            return self._failed(_as_prose(error))
        if not run.equal:
            return self._failed(run.problem)
        if waste := list(self._waste(run)):
            message = " ".join(["The losses are right.", *waste])
            picture = Picture("step.step_figure", run.timeline, "What rank 0 does and holds")
            scale = Aside("This is rank 0's real order of calls. Each is modelled as 1 ms long.")
            return Outcome(self, "failed", message, evidence=[picture, scale])
        message = f"On {RANKS} real ranks, {STEPS} steps gave the unsplit network's losses and gradients."
        return Outcome(self, "passed", message, evidence=run.findings())

    def _waste(self, run: ShardedTraining) -> Iterator[str]:
        if self.stage == 3 and run.whole["weights"] > MOST_WHOLE:
            yield (
                f"**But a rank holds the whole weights of {run.whole['weights']} layers at once**, and the limit is "
                f"{MOST_WHOLE}. What is gathered takes as much memory as if it had never been sharded, for as long "
                "as any list or variable refers to it."
            )
        elif "allreduce" in run.calls:
            yield (
                "**But it allreduces whole gradients.** That brings every rank the whole sum, of which it uses "
                f"only its own 1/{RANKS}. A reduce-scatter brings just that block, for half of the bytes."
            )
        elif run.whole["gradients"] > MOST_WHOLE:
            yield (
                f"**But a rank holds the whole gradients of {run.whole['gradients']} layers at once**, and the "
                f"limit is {MOST_WHOLE}. Scatter each as soon as backward has made it, and keep only the block."
            )
        elif run.sent > (budget := self.stage * LAYERS * LAYER_BYTES * (RANKS - 1) // RANKS):
            yield (
                f"**But a rank sends {format_size(run.sent)} in a step**, and {format_size(budget)} is enough: for "
                f"each layer, {'one allgather' if self.stage == 2 else 'two allgathers'} and one reduce-scatter."
            )
