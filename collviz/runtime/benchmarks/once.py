"""One verified run on made-up data, in a World or under torchrun."""

from __future__ import annotations

import os
from functools import partial
from typing import NamedTuple

import numpy as np

from collviz.algorithms.judging import judge
from collviz.basics.report import Report
from collviz.basics.units import format_size, format_time, itemsize
from collviz.basics.wording import count
from collviz.runtime import launcher, limits
from collviz.runtime.benchmarks import measuring
from collviz.runtime.benchmarks.pattern import Pattern
from collviz.runtime.rank.engine import Order
from collviz.runtime.world.run import unmeasured
from collviz.runtime.world.world import World
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.record import record


class Outcome(NamedTuple):
    pids: list[int]
    seconds: float
    # Elements, over all ranks.
    wrong: int
    kind: str
    setting: str
    notes: list[str]

    def report(self, algorithm: Algorithm, length: int, dtype: str, op: str) -> Report:
        # Some mistakes leave these numbers right, as adding twice does to a maximum.
        collective, ranks = algorithm.collective, len(self.pids)
        judgement, length = (
            judge(algorithm, ranks, length),
            collective.fitted(ranks, length, algorithm.settings)[1],
        )
        correct = not self.wrong and judgement.correct
        what = f"{op} of " * collective.reduces + f"{format_size(length * itemsize(dtype))} of {dtype}"
        verdict = "correct on every rank" if correct else "wrong, although these values came out right"
        verdict += ", up to rounding" * bool(correct and judgement.caveat)
        if collective.is_barrier:
            what, verdict = count(ranks, "rank"), "all passed" if correct else "a rank can leave too early"
        verdict = f"{count(self.wrong, 'element')} wrong" if self.wrong else verdict
        time = f"Time: {format_time(self.seconds)} ({self.kind}; {self.setting})."
        return Report(
            f"{algorithm}, {what}: {verdict}.",
            [time, f"Process ids: {', '.join(map(str, self.pids))}.", *self.notes],
            [judgement.caveat],
            figures={"correct": correct, "algorithm": str(algorithm), **self._asdict()},
            tone="good" if correct else "bad",
        )


def on_world(world: World, algorithm: Algorithm, length: int, dtype: str, op: str) -> Outcome:
    size = length * itemsize(dtype)
    purpose = f"The inputs, buffers and results of {count(world.ranks, 'rank')} with {format_size(size)} each"
    limits.require_memory(3 * world.ranks * size, purpose)
    schedule = record(algorithm, world.ranks, length)
    pattern = Pattern(schedule, dtype, op)
    if counts := schedule.collective.counts:
        algorithm = algorithm.options(counts=counts)
    run = world.run(algorithm, [pattern.given(rank) for rank in range(world.ranks)], op=op)
    wrong = sum(pattern.wrong(rank, output) for rank, output in enumerate(run.outputs))
    notes = run.notes
    if problem := run.timeline.problem:
        notes.append(f"The checker says: {problem.message}")
    return Outcome(list(run.pids), run.seconds, wrong, run.timeline.kind, run.timeline.setting, notes)


def under_launcher(
    ranks: int | None, backend: str | None, algorithm: Algorithm, length: int, dtype: str, op: str
) -> Outcome:
    with launcher.join(backend=backend, ranks=ranks) as rank:
        order = Order.record(algorithm, rank.size, length, itemsize(dtype), None)
        vector = rank.buffer(order.schedule.length, dtype)
        call = partial(rank.run, order, vector, op=op)
        call()  # connections are made on first use
        seconds, wrong = measuring.verified_run(rank, order, vector, call, op)
        pids = rank.run("allgather/ring", np.full(rank.size, os.getpid())).tolist()
        return Outcome(pids, seconds, wrong, "measured", launcher.setting(rank), unmeasured(order.schedule))
