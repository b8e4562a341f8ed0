"""The verdict that travels with an algorithm: is it right for the very case that is timed, tuned or run?"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from math import gcd

import numpy as np

from collviz.algorithms.lookup import NAMES, AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError, Unsupported
from collviz.basics.wording import count
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.checker import MAX_VERBS
from collviz.schedule.judgement import MAX_WORK, Judgement, judge_schedule
from collviz.schedule.problem import Problem
from collviz.schedule.record import TooLarge, record
from collviz.schedule.repair import explain

_STAND_IN_RANKS = 64
_PROBE_RANKS = 4
# Lengths times ranks squared, which is about the verbs of a ring: a few seconds in all.
_WORK_FOR_MANY = 40_000


def judge(algorithm: AlgorithmLike, ranks: int, length: int) -> Judgement:
    """Check this case, or one with fewer ranks if it is too large. A refusal (Unsupported) is raised."""
    algorithm = get_algorithm(algorithm)
    if is_built_in(algorithm) and not algorithm.settings.get("wire"):
        return Judgement(str(algorithm))
    return _judge(Version.of(algorithm), int(ranks), int(length))


def judge_each(algorithm: Algorithm, ranks: int, lengths: Iterable[int]) -> dict[int, Judgement]:
    """For each length, or for an even spread of them if they are many. Here a refusal is a verdict too."""
    distinct = sorted(set(lengths))
    most = min(len(distinct), max(_WORK_FOR_MANY // max(ranks, 16) ** 2, 4))
    found = {}
    for index in np.linspace(0, len(distinct) - 1, most).round().astype(int):
        length = distinct[index]
        try:
            found[length] = judge(algorithm, ranks, length)
        except Unsupported as refusal:
            case = f"{count(ranks, 'rank')} and {count(length, 'element')}"
            found[length] = Judgement(str(algorithm), Problem("unsupported", str(refusal)), case)
    return found


def gravest(judgements: Iterable[Judgement]) -> Judgement:
    """The first that is wrong; or else the first with a warning; or else the first."""
    return min(judgements, key=lambda each: (each.correct, each.proved), default=Judgement(""))


def lengths_of(algorithm: Algorithm, ranks: int, sizes: np.ndarray, itemsize: int = 4) -> list[int]:
    """The shortest vector that the collective accepts with at least each of these sizes in bytes."""
    unit = ranks if algorithm.collective.name == "alltoall" else 1
    return [int(-(-size // (itemsize * unit))) * unit for size in np.ravel(sizes).tolist()]


def is_built_in(algorithm: Algorithm) -> bool:
    """Whether this is the catalogue's own function, which the tests prove along with its options."""
    return algorithm.name in NAMES and replace(algorithm, bound=()) == get_algorithm(algorithm.name)


@dataclass(frozen=True)
class Version:
    """An algorithm as it behaves now, for use as a cache's key.

    In a notebook, mending a helper changes an algorithm without redefining it. A tiny recording notices.
    """

    algorithm: Algorithm = field(compare=False)
    key: tuple[object, ...]

    @classmethod
    def of(cls, algorithm: Algorithm) -> Version:
        probe = None
        if not is_built_in(algorithm):
            with suppress(InputError):
                probe = record(_rooted_within(algorithm, _PROBE_RANKS), _PROBE_RANKS, 12).digest
        # An option may be a list, which has no hash.
        return cls(algorithm, (algorithm.function, algorithm.collective.name, str(algorithm), probe))


@lru_cache(maxsize=16_384)
def _judge(version: Version, ranks: int, length: int) -> Judgement:
    algorithm = version.algorithm
    judgement = _judge_exactly(algorithm, ranks, length)
    if not judgement.too_large or ranks <= _STAND_IN_RANKS:
        return judgement
    # The stand-in is as even or as awkward as the real case, since that is what mistakes depend on.
    fewer = _STAND_IN_RANKS - gcd(ranks, 16) * (ranks.bit_count() > 1)
    length += -length % fewer if length % ranks == 0 else 0
    with suppress(InputError):
        smaller = _judge(Version.of(_rooted_within(algorithm, fewer)), fewer, length)
        return replace(smaller, name=judgement.name, too_large=True)
    return judgement


def _judge_exactly(algorithm: Algorithm, ranks: int, length: int) -> Judgement:
    if ranks**2 <= MAX_WORK:
        with suppress(TooLarge):
            most = min(MAX_VERBS, MAX_WORK // max(ranks, 1))
            recording = partial(record, algorithm, ranks, length, max_verbs=most)
            judgement = judge_schedule(recording())
            # Thousands of these are cached, so the search records again, and no Schedule is kept.
            return judgement if judgement.correct else replace(judgement, search=lambda: explain(recording()))
    return Judgement(str(algorithm), too_large=True)


def _rooted_within(algorithm: Algorithm, ranks: int) -> Algorithm:
    root = algorithm.settings.get("root")
    return algorithm.options(root=root % ranks) if isinstance(root, int) and root >= ranks else algorithm
