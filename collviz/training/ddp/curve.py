"""Step time against the cap, and what can be read from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

import numpy as np

from collviz.basics.report import Aside, Code, Part, Picture, Report, Reported, Strong, Table
from collviz.basics.units import Quantity, format_time
from collviz.schedule.problem import Problem
from collviz.training.ddp import advice, cautions
from collviz.training.ddp.overlap import Overlap, Step
from collviz.training.ddp.packing import MIB, format_cap, parse_cap
from collviz.training.ddp.trials import Trial, trial_table, trial_verdict
from collviz.training.profiles.profile import Profile, noted

NEAR = 0.02
_SMALLEST_CAP_MB = 0.001
_ROUND_NUMBERS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
# Step times this close are a tie: no profile is that exact.
_TIE = 1e-6


class Point(NamedTuple):
    cap_mb: float
    seconds: float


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
class Tuning(Reported):
    """Modelled step times, in seconds, for caps in MiB. A step runs from forward to the optimiser's end."""

    _overlap: Overlap
    # Real DDP, if it was run, and where.
    trials: tuple[Trial, ...] = ()
    trial_setting: str = ""
    # How much longer a step without DDP took among the trials than in the profile. No prediction uses it.
    drift: float = 0.0

    kind: ClassVar[str] = "modelled"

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
        cluster = self._overlap.costs.cluster
        doubts = cluster.fit.warnings if cluster and cluster.fit else ()
        return list(filter(None, [self._judged[1], cautions.too_large(self._overlap), mismatch, *doubts]))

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
        """√(s·o·w), to two digits. o is a bucket's fixed cost, and w the rate of the largest allreduce."""
        size, costs = self.profile.bytes, self._overlap.costs
        smallest, largest = costs.prices(np.array([4.0, size * self._overlap.sent_share])).alone
        root = math.sqrt(size * costs.fixed(smallest) * size / largest) if largest else size
        return float(f"{max(min(root, size) / MIB, _SMALLEST_CAP_MB):.2g}")

    @cached_property
    def lines(self) -> dict[str, str]:
        """The line to paste, for "ddp" and for Hugging Face's "trainer". With an obstacle, it is only a comment."""
        if self.obstacle:
            return dict.fromkeys(advice.PASTE_LABELS, f"# {self.headline}.")
        best, wholes = best_of(self.curve), [point for point in self.curve if isinstance(point.cap_mb, int)]
        whole = best if best in wholes else best_of(wholes)
        cap, whole_cap = (
            p.cap_mb if p.seconds < self.default_seconds and not self.keeps_default else None
            for p in (best, whole)
        )
        return advice.lines(cap, whole_cap, self._overlap.switches)

    @cached_property
    def notes(self) -> list[str]:
        remarks = [] if self.obstacle else advice.remarks(self._overlap, self.best_cap_mb)
        return [*self.warnings, *advice.on_settings(self._overlap), *remarks, *self.profile.notes]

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

    @property
    def headline(self) -> str:
        if self.obstacle:
            return f"No cap is recommended: {self.obstacle}"
        if self.keeps_default:
            reason = "the default is within 2% of the best" if self.gain > 0 else "no cap beats the default"
            return f"{'The cap hardly matters here' if self.hardly_matters else 'Leave the cap as it is'}: {reason}"
        return f"Set the cap to {format_cap(self.best_cap_mb)}: a step is {self.gain:.1%} shorter than with the default"

    @property
    def basis(self) -> str:
        profile, seconds = self.profile, self._overlap.optimiser
        optimiser = f" Optimiser: {format_time(seconds)}, {profile.optimiser_origin}." * bool(seconds)
        return f"Model: {profile.name}, {profile.origin}.{optimiser} Network: {self.setting}."

    def report(self) -> Report:
        advised, alt = not self.obstacle, "Modelled step time against the bucket cap"
        parts: list[Part] = [
            self._findings(),
            Picture("cap_curve.curve_figure", self, alt, [self._landmark_table()] * advised),
            Aside(self.basis),
        ]
        if self.trials:
            verdict = trial_verdict(self.trials, self.drift, self.trial_setting != self.setting)
            parts += [Strong(f"Real DDP, on {self.trial_setting}"), trial_table(self.trials), verdict]
        parts += noted(self.notes[len(self.warnings) :])
        lines = [text for key, line in self.lines.items() for text in (f"# {advice.PASTE_LABELS[key]}", line)]
        parts += [Code(lines)] * advised
        headline = self.headline + " (modelled)" * advised
        return Report(headline, parts, self.warnings, self._figures(), "note" if advised else "bad")

    def _findings(self) -> str:
        if self.obstacle:
            seconds = format_time(self.default_seconds)
            return f"Timed regardless, a step takes {seconds} with the default cap (modelled)."

        def span(low: float, high: float) -> str:
            if high == self.curve[-1].cap_mb:
                return f"{format_cap(low)} and up"
            return format_cap(low) + f" to {format_cap(high)}" * (low < high)

        return (
            f"The best explicit cap is {format_cap(self.best_cap_mb)}. Of those tried, these are within 2% of it: "
            f"{'; '.join(span(*near) for near in self.near_ranges)}. Without DDP a step takes "
            f"{format_time(self.best_seconds * self.efficiency)}, so the scaling efficiency is {self.efficiency:.0%}."
        )

    def _landmark_table(self) -> Table:
        rows: list[tuple[object, ...]] = []
        for label, cap in self.landmarks().items():
            step = self.step(cap)
            shown = "1, then 25 MiB" if cap is None else format_cap(cap)
            excess = "" if label == "best" else f"{step.seconds / self.best_seconds - 1:+.1%}"
            rows.append(
                (
                    label,
                    shown,
                    len(step.buckets),
                    format_time(step.seconds),
                    format_time(step.exposed),
                    excess,
                )
            )
        return Table(("", "cap", "buckets", "step, modelled", "exposed", "against the best"), rows)

    def _figures(self) -> dict[str, Any]:
        keys = "best_cap_mb best_seconds near_best_mb default_seconds gain hardly_matters keeps_default "
        keys += "correct fits near_ranges square_root_mb efficiency ranks kind setting lines notes"
        figures = {"obstacle": self.obstacle or None} | {key: getattr(self, key) for key in keys.split()}
        figures |= {"profile": self.profile.origin, "curve": [point._asdict() for point in self.curve]}
        if self.trials:
            measured = [trial._asdict() for trial in self.trials]
            figures |= {"measured": measured, "measured_on": self.trial_setting, "drift": self.drift}
        return figures
