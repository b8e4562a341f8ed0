"""Finds each collective's parts on the other ranks, and so tells waiting from transfer.

No clock is trusted. Ranks leave a collective together, so its ends give the offsets between their clocks.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from collviz.measurements.traces.calls import ROOTED, SYNCHRONISING
from collviz.measurements.traces.rank_trace import Operation, RankTrace

# One collective: each rank's part in it.
Parts = dict[int, Operation]
# The collectives that some operations would make up, for each group that they might belong to.
Options = list[list[Parts]]
Pair = tuple[Operation, Operation]
Traces = Mapping[int, RankTrace]
# Assumed: how far clocks drift during a trace; and how late a busy CPU may notice that a collective has ended.
_SLACK = {True: 1e-3, False: 10e-3}
_MOST_UNEVEN = 10_000  # one rank's part in an all-to-all, against another's


class Matching(NamedTuple):
    collectives: list[Parts]
    offsets: dict[int, float]  # added to a rank's times, they give those of a common clock
    # Collectives that should have had a part on another of these ranks, and had none at that time.
    strays: int


def match(traces: Traces) -> Matching:
    """Also fills in each operation's `waiting` and `transfer`."""
    series = _series(traces)
    tried = [found for key, own in series.items() for found in _alternatives(key, own, traces)]
    offsets = _offsets(tried, traces)
    slack = _SLACK[all(trace.on_gpu for trace in traces.values())]
    matched: list[Parts] = []
    for found in tried:
        # Where the trace does not name the group, it is the largest whose ranks were in the collective together.
        leeway = slack if len(found) == 1 else 0.0
        for parts in chain.from_iterable(found):
            if all(part.waiting is None for part in parts.values()) and _met(parts, offsets, leeway):
                _split(parts, offsets)
                matched.append(parts)
    for trace in traces.values():
        if trace.backend == "gloo":
            _share_the_link(trace.operations)
    for parts in matched:
        # The root of a broadcast may only have handed its data over.
        agreed = (max if _is_rooted(parts) else min)(part.transfer or 0.0 for part in parts.values())
        for part in parts.values():
            part.transfer = agreed
    strays = sum(
        part.waiting is None and part.collective in SYNCHRONISING and len(_present(part.members, traces)) > 1
        for trace in traces.values()
        for part in trace.operations
    )
    return Matching(matched, offsets, strays)


def _present(members: tuple[int, ...] | None, traces: Traces) -> list[int]:
    return [rank for rank in members or () if rank in traces]


Series = dict[int, dict[int, list[Operation]]]  # by rank, then by step


def _series(traces: Traces) -> dict[Any, Series]:
    """Operations that are alike. Sizes keep them in order even when two threads swap places."""
    series: dict[Any, Series] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for rank, trace in traces.items() if len(traces) > 1 else ():
        steps = trace.step_numbers([each.issued for each in trace.operations]).tolist()
        for each, step in zip(trace.operations, steps, strict=True):
            if each.collective in SYNCHRONISING or (each.collective in ROOTED and each.members):
                size = None if each.collective == "alltoall" else each.size
                series[each.members, each.group, each.collective, size][rank][step].append(each)
    return series


def _alternatives(key: Any, series: Series, traces: Traces) -> list[Options]:
    """For each distinct choice among groups, the collectives that each group would give, largest first."""
    members, name = key[:2]
    named = members or (name and tuple(series))
    choices = [[named]] if named else [traces[rank].groups for rank in series]
    found = []
    for groups in dict.fromkeys(map(tuple, choices)):
        present = ([rank for rank in group if rank in traces] for group in groups)
        if options := [lined for ranks in present if len(ranks) > 1 and (lined := _lined_up(ranks, series))]:
            found.append(options)
    return found


def _lined_up(ranks: list[int], series: Series) -> list[Parts]:
    """In each step, the first with the first and so on. A step in which the counts differ is left out."""
    if any(rank not in series for rank in ranks):
        return []
    return [
        dict(zip(ranks, parts, strict=True))
        for step in series[ranks[0]]
        if len({len(series[rank].get(step, ())) for rank in ranks}) == 1
        for parts in zip(*(series[rank][step] for rank in ranks), strict=True)
    ]


def _gaps(tried: list[Options], traces: Traces) -> dict[int, dict[int, float]]:
    """How much later one rank's clock reads than another's, from the surest collectives that they share."""
    seen: dict[tuple[int, int], dict[int, list[Pair]]] = defaultdict(lambda: defaultdict(list))
    for options in tried:
        for parts in options[0]:
            (first, reference), *others = parts.items()
            # Sizes do not confirm a match of all-to-alls, nor need they end together.
            doubt = 2 if len(options) > 1 else int(reference.collective == "alltoall")
            doubt = 3 if reference.collective in ROOTED else doubt
            for rank, part in others:
                seen[first, rank][doubt].append((reference, part))
    gaps: dict[int, dict[int, float]] = defaultdict(dict)
    for (first, rank), by_doubt in seen.items():
        least = min(by_doubt)
        gaps[first][rank] = _gap(traces[first], traces[rank], by_doubt[least], sure=least < 2)
        gaps[rank][first] = -gaps[first][rank]
    return gaps


def _gap(one: RankTrace, other: RankTrace, pairs: list[Pair], *, sure: bool) -> float:
    stated, found = other.origin - one.origin, [a.end - b.end for a, b in pairs]
    if not sure:
        # Not all of these ended together. Those that agree best with the clocks as they are count.
        found = sorted(found, key=lambda gap: abs(gap - stated))[: -(-len(found) // 4)]

    def met(gap: float) -> int:
        return sum(a.start - b.end <= gap <= a.end - b.start for a, b in pairs)

    # A busy CPU notices an end late, so one host's own clock is better than the ends, if it fits them.
    one_clock = one.host and one.host == other.host and not one.on_gpu
    fits = one_clock and met(stated) >= (met(median(found)) if sure else 1)
    return stated if fits else median(found)


def _offsets(tried: list[Options], traces: Traces) -> dict[int, float]:
    gaps = _gaps(tried, traces)
    offsets: dict[int, float] = {}
    for root, trace in traces.items():
        if root not in offsets:
            # Ranks that share no collective are drawn as beginning together.
            offsets[root], reached = -(trace.steps[0] if trace.steps else trace.whole).start, [root]
            for rank in reached:
                for other in gaps[rank].keys() - offsets.keys():
                    offsets[other] = offsets[rank] + gaps[rank][other]
                    reached.append(other)
    return offsets


def _is_rooted(parts: Parts) -> bool:
    return next(iter(parts.values())).collective in ROOTED


def _met(parts: Parts, offsets: dict[int, float], slack: float) -> bool:
    if _is_rooted(parts):
        return True
    sizes = [part.size for part in parts.values() if part.size]
    if sizes and max(sizes) > _MOST_UNEVEN * min(sizes):
        return False
    last_start = max(part.start + offsets[rank] for rank, part in parts.items())
    return all(part.end + offsets[rank] + slack >= last_start for rank, part in parts.items())


def _split(parts: Parts, offsets: dict[int, float]) -> None:
    """A rank waited only as far as both its early start and its longer duration show."""
    starts = sorted(part.start + offsets[rank] for rank, part in parts.items())
    shortest, rooted = min(part.seconds for part in parts.values()), _is_rooted(parts)
    for rank, part in parts.items():
        # In a broadcast, it cannot have waited for a rank that came after it had left.
        last_start = starts[bisect_right(starts, part.end + offsets[rank]) - 1 if rooted else -1]
        part.waiting = round(
            max(min(last_start - part.start - offsets[rank], part.seconds - shortest), 0.0), 9
        )
        part.transfer = part.seconds - part.waiting


def _share_the_link(operations: list[Operation]) -> None:
    """Gloo runs two collectives at once. Each is charged its share of the time, so that none counts twice."""
    spans = np.array([(each.start + (each.waiting or 0), each.end) for each in operations]).reshape(-1, 2)
    edges, places = np.unique(spans, return_inverse=True)
    places = places.reshape(-1, 2)
    running = np.cumsum(np.bincount(places.ravel(), np.tile([1.0, -1.0], len(spans))))
    shares = np.append(0, np.cumsum(np.diff(edges) / np.maximum(running[:-1], 1)))
    for each, seconds in zip(operations, np.diff(shares[places]).ravel().tolist(), strict=True):
        each.transfer = seconds
