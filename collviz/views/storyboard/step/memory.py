"""What each rank holds, as levels over time and as strips of layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from collviz.schedule.job_timeline import Held, JobTimeline
from collviz.views.storyboard.shapes import rank_colour
from collviz.views.storyboard.step.model import NANOSECOND, Memory, Piece, Usage

# From the bottom up, what changes least first. "gathered" has the colour of an allgather.
_FILLS = {
    "cached": "wire",
    "workspace": "rank15",
    "optimiser": "rank7",
    "weights": "rank0",
    "gradients": "rank5",
    "activations": "rank4",
    "logits": "rank3",
    "gathered": "rank1",
}
_STRIPS = {"weights": "weights", "gathered": "weights"}
_MOST_LAYERS = 256
_HEADROOM = 1.06


def memory_of(timeline: JobTimeline, end: int) -> Memory | None:
    by_rank: dict[int, list[Held]] = {rank: [] for rank in timeline.ranks}
    for held in timeline.memory:
        if held.size > 0 and held.rank in by_rank:
            by_rank[held.rank].append(held)
    found = dict.fromkeys(held.kind for helds in by_rank.values() for held in helds)
    if not found:
        return None
    kinds = [kind for kind in _FILLS if kind in found] + [kind for kind in found if kind not in _FILLS]
    usage = [_usage(helds, kinds, end) for helds in by_rank.values()]
    top = max(timeline.capacity or 1, *map(peak, usage)) * _HEADROOM
    fills = [_FILLS.get(kind, rank_colour(8 + place)) for place, kind in enumerate(kinds)]
    layered = [held for held in by_rank[timeline.ranks[0]] if held.layer is not None] * (len(by_rank) == 1)
    return Memory(kinds, fills, usage, round(top), *_strips(layered, kinds, end))


def levels_at(usage: Usage, place: int) -> list[int]:
    return [level[min(place, len(level) - 1)] for level in usage.levels]


def peak(usage: Usage) -> int:
    return sum(levels_at(usage, usage.times.index(usage.fullest)))


def _ticks(seconds: Sequence[float], end: int) -> np.ndarray:
    """What is never freed is held until just after the end."""
    return np.clip(np.round(np.array(seconds, float) / NANOSECOND), 0, end + 1).astype(np.int64)


def _usage(helds: list[Held], kinds: list[str], end: int) -> Usage:
    moments = _ticks([0.0, *(held.start for held in helds), *(held.end for held in helds)], end)
    times, places = np.unique(moments, return_inverse=True)
    rows = np.array([kinds.index(held.kind) for held in helds] * 2, int)
    sizes = np.array([round(held.size) for held in helds], np.int64)
    changes = np.zeros((len(kinds), len(times)), np.int64)
    np.add.at(changes, (rows, places[1:]), np.concatenate([sizes, -sizes]))
    times, levels = times[times <= end], changes.cumsum(axis=1)[:, times <= end]
    return Usage(
        times.tolist(),
        [(level if np.ptp(level) else level[:1]).tolist() for level in levels],
        int(times[levels.sum(axis=0).argmax()]),
    )


def _strips(helds: list[Held], kinds: list[str], end: int) -> tuple[list[str], int, list[Piece]]:
    """A cell is full when it holds the largest piece that its strip ever has."""
    layers = max((held.layer or 0 for held in helds), default=-1) + 1
    if not 0 < layers <= _MOST_LAYERS:
        return [], 0, []
    largest: dict[str, float] = defaultdict(float)
    for held in helds:
        strip = _STRIPS.get(held.kind, held.kind)
        largest[strip] = max(largest[strip], held.size)
    strips = list(largest)
    starts, ends = (_ticks([held[side] for held in helds], end).tolist() for side in (3, 4))  # type: ignore[misc]
    pieces = []
    for held, start, stop in zip(helds, starts, ends, strict=True):
        strip = _STRIPS.get(held.kind, held.kind)
        share = round(1000 * held.size / largest[strip])
        pieces.append(Piece(strips.index(strip), held.layer or 0, start, stop, share, kinds.index(held.kind)))
    return strips, layers, pieces
