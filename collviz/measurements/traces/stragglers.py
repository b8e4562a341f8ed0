"""Whether one rank keeps the others waiting, step after step.

Some rank is last in every step of a healthy job too. So a rank is named only if it is late by a margin that
matters, in more steps than chance explains and, where ranks share a machine's cores, for a cause of its own.
"""

from __future__ import annotations

import math
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.measurements.traces.breakdown import waits
from collviz.measurements.traces.matching import Parts, Traces
from collviz.measurements.traces.rank_trace import RankTrace, Step

FEWEST_STEPS = 3
# The least lateness that counts, as a share of the step and in seconds. A busy CPU delays any process by a
# few of the scheduler's slices.
_MARGIN = {"gpu": (0.05, 100e-6), "cpu": (0.2, 15e-3)}
_USUALLY = 0.75
_CHANCE = 1e-3
_MORE_WORK, _BEYOND_CONTENTION = 1.25, 4.0
_STRETCHES = 4


class Lateness(NamedTuple):
    """A rank that was late in `late_steps` of `steps`, typically by `seconds`."""

    rank: int
    seconds: float
    late_steps: int
    steps: int
    cause: str
    doubt: str  # why it is not named as a straggler, or ""


class _Steps(NamedTuple):
    """One rank's figures, in each of the steps that are compared."""

    seconds: np.ndarray
    waiting: np.ndarray
    exposed: np.ndarray
    compute: np.ndarray
    idle: np.ndarray
    pause: np.ndarray  # the longest
    load: np.ndarray


def late_ranks(traces: Traces, collectives: list[Parts]) -> list[Lateness]:
    """The latest comes first."""
    peers: dict[int, set[int]] = {}
    for ranks in {frozenset(parts) for parts in collectives}:
        for rank in ranks:
            peers.setdefault(rank, set()).update(ranks - {rank})
    windows = _windows({rank: traces[rank] for rank in peers}, collectives)
    table = {rank: np.array(_figures(traces[rank], steps)) for rank, steps in windows.items()}
    hosts = [trace.host for trace in traces.values()]
    found, late = [], {}
    for rank in table:
        own, usual = _Steps(*table[rank]), _Steps(*np.median([table[peer] for peer in peers[rank]], axis=0))
        # Waiting that compute hides costs nothing, and a rank that was itself held up elsewhere is not to blame.
        lag = np.minimum(usual.waiting - own.waiting, usual.exposed - own.exposed)
        share, least = _MARGIN["gpu" if traces[rank].on_gpu else "cpu"]
        late[rank] = lag >= np.maximum(share * usual.seconds, least)
        found.append((rank, lag, own, usual))
    troubled = int(np.any(list(late.values()), axis=0).sum())
    verdicts = []
    for rank, lag, own, usual in found:
        steps, times, trace = len(lag), int(late[rank].sum()), traces[rank]
        if times >= _USUALLY * steps or _beyond_chance(times, troubled, len(table)):
            seconds = float(np.median(lag[late[rank]]))
            own, usual = (_Steps(*np.array(each)[:, late[rank]]) for each in (own, usual))
            cause, is_its_own = _cause(own, usual, seconds, trace.on_gpu)
            shares_cores = not trace.on_gpu and (trace.host is None or hosts.count(trace.host) > 1)
            doubt = ""
            if times < FEWEST_STEPS:
                doubt = f"{count(steps, 'step')} cannot tell a straggler from chance. Record {FEWEST_STEPS} or more"
            elif shares_cores and not is_its_own:
                doubt = (
                    "that also happens to a healthy rank that shares its core. Trace it on an idle machine"
                )
            verdicts.append(Lateness(rank, seconds, times, steps, cause, doubt))
    return sorted(verdicts, key=lambda each: -each.seconds)


def _windows(traces: Traces, collectives: list[Parts]) -> dict[int, list[Step]]:
    """The steps that all ranks recorded. Without any, equal runs of the collectives that all took part in."""
    if not traces:
        return {}
    if shared := set.intersection(*({step.number for step in trace.steps} for trace in traces.values())):
        return {rank: [s for s in trace.steps if s.number in shared] for rank, trace in traces.items()}
    first = next(iter(traces))
    common = sorted((parts for parts in collectives if len(parts) == len(traces)), key=lambda p: p[first].end)
    if len(common) < 2:
        return {rank: [trace.whole] for rank, trace in traces.items()}
    cuts = [common[place] for place in np.unique(np.linspace(0, len(common) - 1, _STRETCHES + 1).astype(int))]
    return {rank: [Step(0, a[rank].end, b[rank].end, 0.0) for a, b in pairwise(cuts)] for rank in traces}


def _figures(trace: RankTrace, steps: list[Step]) -> _Steps:
    starts, ends = np.array([(step.start, step.end) for step in steps]).T
    began, elements = trace.products
    load = np.append(0, np.cumsum(elements))
    compute = trace.computing.within(starts, ends)
    return _Steps(
        ends - starts,
        waits(trace).within(starts, ends),
        (trace.computing | trace.communicating).within(starts, ends) - compute,
        compute,
        ends - starts - trace.busy.within(starts, ends),
        np.array([trace.busy.longest_gap(step.start, step.end) for step in steps]),
        load[np.searchsorted(began, ends)] - load[np.searchsorted(began, starts)],
    )


def _beyond_chance(times: int, troubled: int, ranks: int) -> bool:
    """Whether, of the steps in which some rank was late, too many fall to this one. It is Chernoff's bound."""
    share, fair = times / max(troubled, 1), 1 / ranks
    if share <= fair or times < FEWEST_STEPS:
        return False
    surprise = share * math.log(share / fair) + (
        (1 - share) * math.log((1 - share) / (1 - fair)) if share < 1 else 0
    )
    return ranks * math.exp(-troubled * surprise) < _CHANCE


def _cause(own: _Steps, usual: _Steps, lag: float, on_gpu: bool) -> tuple[str, bool]:
    """What the rank did meanwhile, and whether other processes on its core could not have caused that."""
    compute, idle, pause = (
        median(getattr(own, key) - getattr(usual, key)) for key in ("compute", "idle", "pause")
    )
    more_work = own.load.sum() > _MORE_WORK * usual.load.sum()
    far_slower = median(own.compute + own.idle) > _BEYOND_CONTENTION * median(usual.compute + usual.idle)
    if compute > max(idle, 0):
        what = (
            "it is given more work"
            if more_work
            else "look for a larger batch, or a slower or throttled device"
        )
        return (
            f"It computes for {format_time(compute)} longer than its peers: {what}.",
            more_work or far_slower,
        )
    if idle <= 0:
        return "", False
    who = "Its GPU stands idle" if on_gpu else "It runs no operator"
    return (
        f"{who} for {format_time(idle)} longer than its peers: look at its data loading, logging and other work "
        "on the host.",
        more_work or far_slower or pause > lag / 2,
    )
