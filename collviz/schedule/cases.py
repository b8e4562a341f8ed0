"""The cases in which the checker tries an algorithm."""

from __future__ import annotations

import sys
from collections.abc import Collection
from typing import NamedTuple

from collviz.basics.wording import number_list
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.counts import Counts
from collviz.schedule.record import effort

# From 2^14 to 2^32 elements. DDP's default bucket, 25 MiB of float32, is just under 2^23.
# In a browser, len() stops at 2^31.
_LONG_POWERS = [power for power in range(14, 33, 3) if 2 ** (power + 1) <= sys.maxsize]
_GROWTH, _SPARE_WORK, _SPARE_SECONDS = 8, 32, 0.003


class Case(NamedTuple):
    ranks: int
    length: int
    root: int


def rank_counts(counts: Collection[int]) -> str:
    return f"{number_list(counts)} rank{'' if set(counts) == {1} else 's'}"


def own_root(algorithm: Algorithm) -> int:
    return algorithm.settings.get("root", 0) if algorithm.collective.rooted else 0


def in_case(algorithm: Algorithm, case: Case) -> Algorithm:
    return algorithm if case.root == own_root(algorithm) else algorithm.options(root=case.root)


def other_roots(algorithm: Algorithm, ranks: int) -> list[int]:
    if not algorithm.collective.rooted or "root" not in algorithm.settings or "root" in dict(algorithm.bound):
        return []
    roots = range(ranks) if ranks <= 8 else (0, 1, ranks // 2, ranks - 1)
    return [root for root in roots if root != own_root(algorithm)]


def short_lengths(algorithm: Algorithm, ranks: int) -> list[int]:
    """The plainest first, so that a mistake that needs no odd length is shown without one."""
    collective, settings = algorithm.collective, algorithm.settings
    if not collective.needs_size(settings):
        return [1 if collective.is_barrier else Counts.of(settings["counts"]).longest]
    if collective.name == "alltoallv":
        return [3 * ranks, 2 * ranks - 1, 101 * ranks - 1]
    if collective.name == "alltoall":
        return [ranks, 3 * ranks]
    # Even, fewer elements than ranks, uneven, and long enough that no small piece is empty.
    return list(dict.fromkeys([ranks, max(ranks // 2, 1), 2 * ranks + 1, 101 * ranks - 1]))


def long_length(ranks: int, power: int, *, even: bool) -> int:
    """Just over 2^power elements."""
    return (2**power // ranks + 1) * ranks + (not even)


def affordable_powers(algorithm: Algorithm, ranks: int, *, even: bool) -> list[int]:
    """The long lengths that are cheap to record.

    Length costs nothing, unless the function cuts segments of a fixed size or builds something as long as
    the vector. So the lengths rise by stages, and stop when the work does.
    """
    work, seconds = effort(algorithm, ranks, ranks)
    most_work, most_seconds = _GROWTH * work + _SPARE_WORK, _GROWTH * seconds + _SPARE_SECONDS
    powers = []
    for power in _LONG_POWERS:
        # A second try forgives a pause to collect garbage.
        tries = (effort(algorithm, ranks, long_length(ranks, power, even=even)) for _ in range(2))
        if not any(work <= most_work and seconds <= most_seconds for work, seconds in tries):
            break
        powers.append(power)
    return powers
