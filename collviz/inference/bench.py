"""`bench_strategies`: the strategies timed side by side on real ranks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError, RunError
from collviz.basics.report import Aside, Picture, Report, Reported, Table
from collviz.basics.units import format_size, format_time, itemsize, whole_number
from collviz.basics.wording import count
from collviz.inference.strategies import EXECUTED, TRAFFIC_HEADER, Traffic, get_strategy, traffic_of
from collviz.inference.worlds import float_dtype, kind_of, require_world
from collviz.runtime import limits
from collviz.runtime.rank.backends import has_gpu_each
from collviz.schedule.progress import require_runnable
from collviz.schedule.record import record

if TYPE_CHECKING:
    from collviz.runtime.world.world import World

_MAX_CASES = 200


class Timing(NamedTuple):
    strategy: str
    tokens: int
    bytes: int
    seconds: float  # the median, over the repeats, of the slowest rank's time
    traffic: Traffic
    same_bits: bool  # whether every rank ended with identical rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StrategyBench(Reported):
    """A Timing for each strategy and number of tokens. `kind` says whether they were measured or emulated."""

    timings: tuple[Timing, ...]
    ranks: int
    hidden: int
    dtype: str
    kind: str
    setting: str
    crowded: bool  # whether ranks had to take turns on a core or a GPU

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(timing.strategy for timing in self.timings))

    def by_tokens(self) -> dict[int, list[Timing]]:
        counts = sorted({timing.tokens for timing in self.timings})
        return {tokens: [timing for timing in self.timings if timing.tokens == tokens] for tokens in counts}

    def report(self) -> Report:
        rows = list(self.by_tokens().values())
        times = Table(
            ["tokens", "message", *self.strategies],
            [
                [f"{row[0].tokens:,}", format_size(row[0].bytes), *(format_time(t.seconds) for t in row)]
                for row in rows
            ],
        )
        counts = [[t.strategy, *t.traffic.cells(), "yes" if t.same_bits else "no"] for t in rows[-1]]
        alt, largest = "Each strategy's time against the size of the message", rows[-1][0]
        setting = f"{self.setting}; rows of {self.hidden:,} {self.dtype} numbers. Every result was checked."
        return Report(
            f"Product, allreduce, residual add and norm, {self.kind}",
            [
                Aside(
                    setting
                    + " The ranks take turns to run, so each also waits for the others' work." * self.crowded
                ),
                Picture("strategy_bench.figure", self, alt, [times]) if len(rows) > 1 else times,
                f"What the busiest rank does for {count(largest.tokens, 'token')} ({format_size(largest.bytes)}):",
                Table(["strategy", *TRAFFIC_HEADER, "same bits"], counts),
            ],
        )


def bench_strategies(
    world: World,
    strategies: Iterable[AlgorithmLike] = EXECUTED,
    *,
    tokens: Iterable[int] | int = (1, 4, 16, 64, 256, 1024),
    hidden: int = 1024,
    dtype: Any = "float32",
    repeats: int = 15,
) -> StrategyBench:
    """Time the end of a split block on the ranks of `world`, for messages of `tokens` × `hidden` elements.

    What is timed is the last matrix product, the sum over ranks, the residual add and the RMSNorm. The product
    is made thin, so that it costs little more than writing its result. `strategies` are "ring", "one_shot",
    "two_shot", "user_buffers" or any allreduce algorithms. Each result is checked before it is timed.
    """
    from collviz.inference.timing import time_seams

    ranks, dtype = require_world(world).ranks, float_dtype(dtype)
    chosen = [get_strategy(strategy) for strategy in _several(strategies)]
    counts = sorted({whole_number(number, "tokens") for number in _several(tokens)})
    hidden, repeats = whole_number(hidden, "hidden"), whole_number(repeats, "repeats", most=10_000)
    if not 0 < len(chosen) * len(counts) <= _MAX_CASES:
        raise InputError(
            f"Give at least one strategy and one number of tokens, and at most {_MAX_CASES} pairs."
        )
    if len(titles := [strategy.title for strategy in chosen]) > len(set(titles)):
        raise InputError(f"Two of the strategies are both called {max(titles, key=titles.count)}.")
    row = hidden * itemsize(dtype)
    if world.backend != "cuda":
        # Each strategy keeps a product, a residual and a result, and one-shot may set every peer's vector aside.
        copies = 3 * len(chosen) + ranks + 6
        limits.require_memory(ranks * copies * (counts[-1] + ranks) * row, "The strategies' buffers")

    timings = []
    # The largest comes first, so that one buffer serves them all.
    for number in reversed(counts):
        for allreduce in filter(None, (strategy.allreduce for strategy in chosen)):
            require_runnable(record(allreduce, ranks, number * hidden))
        answers = world.call(time_seams, chosen, number, hidden, dtype, repeats)
        for strategy, each in zip(chosen, zip(*answers, strict=True), strict=True):
            if not all(trial.correct for trial in each):
                raise RunError(f"{strategy.title} gives the wrong sum on {ranks} ranks. cv.check says why.")
            seconds = float(np.median(np.max([trial.seconds for trial in each], axis=0)))
            traffic = traffic_of(strategy, ranks=ranks, tokens=number, hidden=hidden, dtype=dtype)
            same_bits = len({trial.digest for trial in each}) == 1
            timings.append(Timing(strategy.title, number, number * row, seconds, traffic, same_bits))
    return StrategyBench(
        timings=tuple(sorted(timings, key=lambda timing: timing.tokens)),
        ranks=ranks,
        hidden=hidden,
        dtype=dtype,
        kind=kind_of(world),
        setting=world.setting,
        crowded=ranks > 1 and not has_gpu_each(ranks) if world.backend == "cuda" else ranks > limits.cores(),
    )


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
