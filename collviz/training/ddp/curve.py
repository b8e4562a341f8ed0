"""Step time against the cap, and what can be read from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import ClassVar, NamedTuple

import numpy as np

from collviz.basics.display import Displayed
from collviz.basics.units import Quantity
from collviz.schedule.problem import Problem
from collviz.training.ddp import advice, cautions
from collviz.training.ddp.overlap import Overlap, Step
from collviz.training.ddp.packing import DEFAULT_CAP_MB, MIB, parse_cap
from collviz.training.profiles.profile import Profile

NEAR = 0.02
_SMALLEST_CAP_MB = 0.001
_ROUND_NUMBERS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
# Step times this close are a tie: no profile is that exact.
_TIE = 1e-6


class Point(NamedTuple):
    cap_mb: float
    seconds: float


class Trial(NamedTuple):
    """Real DDP at one cap: the median step, its quartiles, and what was predicted beforehand."""

    cap_mb: float | None
    seconds: float
    low: float
    high: float
    predicted: float

    @property
    def error(self) -> float:
        return self.predicted / self.seconds - 1


def caps_for(profile: Profile) -> list[float]:
    """Round numbers of MiB, from far below a typical tensor to the whole model, and at least to 100."""
    total = profile.bytes / MIB
    lowest = min(1, max(total / 1000, _SMALLEST_CAP_MB))
    caps = [round(n * 10.0**power, 6) for power in range(-3, 13) for n in _ROUND_NUMBERS]
    highest = next(cap for cap in caps if cap >= max(total, 100))
    return [int(cap) if cap.is_integer() else cap for cap in caps if lowest <= cap <= highest]


def best_of(points: list[Point]) -> Point:
    """The middle of the lowest stretch, which leaves the most room for error."""
    lowest = min(points, key=lambda point: point.seconds)
    tied = _stretch(points, lowest, _TIE)
    return tied[(len(tied) - 1) // 2]


def _stretch(points: list[Point], around: Point, margin: float) -> list[Point]:
    """The unbroken run of points within `margin` of the one given."""
    first = last = points.index(around)
    limit = around.seconds * (1 + margin)
    while first > 0 and points[first - 1].seconds <= limit:
        first -= 1
    while last + 1 < len(points) and points[last + 1].seconds <= limit:
        last += 1
    return points[first : last + 1]


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Displayed):
    """Modelled step times, in seconds, for caps in MiB. A step is forward, backward and the allreduces."""

    _overlap: Overlap
    # Real DDP, if it was run, and where.
    trials: tuple[Trial, ...] = ()
    trial_setting: str = ""
    # How much longer a step without DDP took among the trials than in the profile. No prediction uses it.
    drift: float = 0.0

    kind: ClassVar[str] = "modelled"
    _card = "tuning"

    @property
    def profile(self) -> Profile:
        return self._overlap.profile

    @property
    def ranks(self) -> int:
        return self._overlap.costs.ranks

    @property
    def setting(self) -> str:
        return self._overlap.costs.setting

    @cached_property
    def curve(self) -> list[Point]:
        root = self.square_root_mb
        caps = sorted({*caps_for(self.profile), int(root) if root.is_integer() else root})
        return list(map(Point, caps, self._overlap.seconds(caps)))

    @property
    def best_cap_mb(self) -> float:
        return best_of(self.curve).cap_mb

    @property
    def best_seconds(self) -> float:
        return best_of(self.curve).seconds

    @property
    def default_seconds(self) -> float:
        return self.seconds(None)

    @property
    def gain(self) -> float:
        """The share of the default's step that the best cap saves. It is negative if the default is better still."""
        return 1 - self.best_seconds / self.default_seconds

    @cached_property
    def near_ranges(self) -> list[tuple[float, float]]:
        """Every unbroken range of caps that are within 2% of the best."""
        limit = self.best_seconds * (1 + NEAR)
        runs = [list(run) for near, run in groupby(self.curve, lambda point: point.seconds <= limit) if near]
        return [(run[0].cap_mb, run[-1].cap_mb) for run in runs]

    @property
    def near_best_mb(self) -> tuple[float, float]:
        """The one of `near_ranges` that holds the best cap."""
        return next((low, high) for low, high in self.near_ranges if low <= self.best_cap_mb <= high)

    @cached_property
    def _judged(self) -> tuple[Problem | None, str]:
        return cautions.judged(self._overlap, [self.best_cap_mb, None, self.curve[-1].cap_mb])

    @property
    def problem(self) -> Problem | None:
        """The algorithm's first mistake on this model's buckets."""
        return self._judged[0]

    @property
    def correct(self) -> bool:
        return self.problem is None

    @property
    def fits(self) -> bool:
        return not cautions.too_large(self._overlap)

    @property
    def obstacle(self) -> str:
        """Why no cap is recommended, or ''."""
        return "the algorithm is wrong" if not self.correct else "the model would not fit" * (not self.fits)

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the `notes` that come before the conclusion."""
        mismatch = cautions.mismatch(self.profile, self._overlap.costs)
        return list(filter(None, [self._judged[1], cautions.too_large(self._overlap), mismatch]))

    @property
    def hardly_matters(self) -> bool:
        """Whether the default and 100 MiB, the two usual choices, are both within 2% of the best."""
        return self.keeps_default and self.seconds(100) <= self.best_seconds * (1 + NEAR)

    @property
    def keeps_default(self) -> bool:
        """Whether the default is within 2% of the best."""
        return self.default_seconds <= self.best_seconds * (1 + NEAR)

    @property
    def efficiency(self) -> float:
        """Scaling efficiency at the best cap: the step on one device, divided by the step under DDP."""
        return self._overlap.compute / self.best_seconds

    @cached_property
    def square_root_mb(self) -> float:
        """√(s·o·w), to two digits. o is the cost of the smallest allreduce, and w the rate of the largest."""
        size, costs = self.profile.bytes, self._overlap.costs
        smallest, largest = costs.prices(np.array([4.0, size * self._overlap.sent_share])).alone
        root = math.sqrt(size * (smallest + costs.overhead) * size / largest) if largest else size
        return float(f"{max(min(root, size) / MIB, _SMALLEST_CAP_MB):.2g}")

    @cached_property
    def lines(self) -> dict[str, str]:
        """The line to paste, for "ddp" and for Hugging Face's "trainer". With an obstacle, it is only a comment."""
        if self.obstacle:
            return dict.fromkeys(advice.PASTE_LABELS, f"# {advice.headline(self)}.")
        best, wholes = best_of(self.curve), [point for point in self.curve if isinstance(point.cap_mb, int)]
        whole = best if best in wholes else best_of(wholes)
        cap, whole_cap = (
            p.cap_mb if p.seconds < self.default_seconds and not self.keeps_default else None
            for p in (best, whole)
        )
        return advice.lines(cap, whole_cap, self._overlap.switches)

    @cached_property
    def notes(self) -> list[str]:
        return [*self.warnings, *advice.remarks(self)]

    def seconds(self, cap_mb: Quantity | None = None) -> float:
        """The step time at any cap. None is DDP's default."""
        return self._overlap.seconds([parse_cap(cap_mb)])[0]

    def step(self, cap_mb: Quantity | None = None) -> Step:
        """The timeline at any cap. None is DDP's default."""
        return self._overlap.step(parse_cap(cap_mb))

    def landmarks(self) -> dict[str, float | None]:
        """The caps that people ask about."""
        return {
            "best": self.best_cap_mb,
            "default": None,
            "square-root rule": self.square_root_mb,
            "100 MiB": 100,
        }

    def __str__(self) -> str:
        return advice.summary(self)

    __repr__ = __str__


def caps_to_try(tuning: Tuning) -> list[float | None]:
    """The landmarks and a spread of others, leaving out those that give the same buckets as one already there."""
    total = tuning.profile.bytes / MIB
    spread = [
        min(tuning.curve, key=lambda p: abs(math.log(p.cap_mb * k / total))).cap_mb
        for k in (200, 50, 15, 5, 2.5)
    ]
    layout, marks = tuning._overlap.layout, [tuning.best_cap_mb, tuning.square_root_mb]
    distinct: dict[object, float] = {}
    for cap in [*marks, 100, *spread, DEFAULT_CAP_MB]:
        distinct.setdefault(layout(cap), cap)
    return [*sorted(distinct.values()), None]


def with_trials(
    tuning: Tuning, predictor: Tuning, caps: list[float | None], times: list[list[float]]
) -> Tuning:
    """`times` has a row for each cap, and a last one without DDP."""
    *quartiles, (alone, _, _) = np.percentile(times, [50, 25, 75], axis=1).T.tolist()
    trials = (
        Trial(cap, median, low, high, predictor.seconds(cap))
        for cap, (median, low, high) in zip(caps, quartiles, strict=True)
    )
    drift = alone / predictor._overlap.compute - 1
    return replace(tuning, trials=tuple(trials), trial_setting=predictor.setting, drift=drift)
