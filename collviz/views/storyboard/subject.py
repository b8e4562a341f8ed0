"""From whatever a user asks to see to its Storyboard or Race."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from collviz.algorithms.lookup import NAMES, get_algorithm
from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import Quantity, element_count, itemsize, whole_number
from collviz.costs.estimates import Estimate
from collviz.hardware.presets import NetworkOptions
from collviz.hardware.wiring import LEAF_SPINE, stated_sides, wiring_named
from collviz.inference.expert_step import ExpertStep, estimate_experts
from collviz.inference.routing import Routing
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.checker import Verdict
from collviz.schedule.job_timeline import JobTimeline
from collviz.schedule.judgement import Judgement
from collviz.schedule.record import record
from collviz.schedule.schedule import Schedule
from collviz.schedule.timeline import Timeline
from collviz.simulator.simulation import SlowLinks, SlowRanks, simulate
from collviz.training.parallel.estimates import TrainingEstimate
from collviz.views.storyboard.assembly import MAX_VERBS, assemble, refuse_ranks
from collviz.views.storyboard.choices import likeness_of
from collviz.views.storyboard.experts.assembly import assemble_experts
from collviz.views.storyboard.ledger import SAMPLES, Numbers
from collviz.views.storyboard.model import Story, Storyboard
from collviz.views.storyboard.racing import MAX_ENTRANTS, assemble_race, entrant_names
from collviz.views.storyboard.step.assembly import assemble_step

if TYPE_CHECKING:
    from collviz.runtime.world.run import Run

DEFAULT_RANKS = 4
_FOLDS: dict[str, tuple[np.ufunc, str]] = {
    "prod": (np.multiply, "×"),
    "min": (np.minimum, "min"),
    "max": (np.maximum, "max"),
}
_KEYWORDS = ["ranks", "size", "length", "dtype", "network", "layout", "numbers", "step", "clock", "theme"]


class SimulationOptions(NetworkOptions, total=False):
    """The keywords that are passed on to `simulate`."""

    slow_ranks: SlowRanks | None
    slow_links: SlowLinks | None
    late_ranks: Mapping[int, Quantity] | None
    seed: int


@dataclass
class Subject:
    """An algorithm, name, Verdict, Estimate, Run, Simulation or Timeline; or, to race, a list or dict of them.
    Or a JobTimeline, or a result that has one; or a Routing.

    Nothing is computed until it is asked for, since a trace needs only `timelines`, which have no size limit.
    """

    what: Any
    ranks: int | None = None
    size: Quantity | None = None
    length: int | None = None
    dtype: Any = "float32"
    network: Any = None
    layout: str | None = None
    network_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.what, Routing):
            self.what = estimate_experts(self.what)
        if self.size is not None and self.length is not None:
            raise InputError("Give `size` in bytes or `length` in elements, not both.")
        for name in self.network_options.keys() - SimulationOptions.__annotations__.keys():
            raise unknown_name("keyword", name, [*_KEYWORDS, *SimulationOptions.__annotations__])

    @property
    def is_race(self) -> bool:
        return any(isinstance(given, list | tuple | dict) for given in (self.what, self.network))

    @cached_property
    def job(self) -> JobTimeline | None:
        """The step across ranks, if that is what this is."""
        what = self.what
        if isinstance(what, TrainingEstimate):
            what = what.sketch()
        if not isinstance(timeline := getattr(what, "timeline", what), JobTimeline):
            return None
        if self._modelled or (self.ranks, self.size, self.length, self.layout) != (None,) * 4:
            raise InputError("A step has its own times, so leave out the ranks, size, network and layout.")
        return timeline

    @cached_property
    def story(self) -> Story:
        if self.job and isinstance(self.what, ExpertStep):
            return assemble_experts(self.what)
        if self.job:
            return assemble_step(self.job)
        if self.ranks is not None:
            refuse_ranks(whole_number(self.ranks, "ranks"))
        if not self.is_race:
            return self._storyboard()
        suggested = [_suggested(timeline.schedule) for timeline in self.timelines]
        return assemble_race(self.timelines, self._plain_names, self.layout, suggested)

    @cached_property
    def timelines(self) -> list[Timeline]:
        """One for each entrant of a race, or else just one."""
        return [self._timeline(what, network) for _, what, network in self._entrants]

    @property
    def names(self) -> list[str]:
        """What to call each of the `timelines`, where there is no other room for a verdict."""
        return [
            name if timeline.correct else f"✗ {name}, which is wrong for this case"
            for name, timeline in zip(self._plain_names, self.timelines, strict=True)
        ]

    @property
    def judgements(self) -> list[Judgement]:
        """One for each entrant of a race, or else just one."""
        if self.is_race or self._modelled:
            return [timeline.judgement for timeline in self.timelines]
        return [self.story.judgement] if not self.job and isinstance(self.story, Storyboard) else []

    @property
    def _plain_names(self) -> list[str]:
        given, _, networks = zip(*self._entrants, strict=True)
        return entrant_names(self.timelines, given, networks)

    @cached_property
    def _entrants(self) -> list[tuple[str, Any, Any]]:
        entrants = [
            (", ".join(filter(None, [name, place])), what, network)
            for name, what in _named(self.what)
            for place, network in _named(self.network)
        ]
        if self.is_race and not 2 <= len(entrants) <= MAX_ENTRANTS:
            raise InputError(
                f"A race needs 2 to {MAX_ENTRANTS} entrants, not {len(entrants)}. List several algorithms, "
                "or several networks."
            )
        return entrants

    @property
    def _modelled(self) -> bool:
        return self.network is not None or bool(self.network_options)

    def _timeline(self, what: Any, network: Any) -> Timeline:
        if isinstance(what, Estimate):
            raise InputError("An estimate has no times for single messages, so it cannot be raced or traced.")
        if isinstance(timeline := getattr(what, "timeline", what), JobTimeline):
            raise InputError("A race is for collectives. Animate each step across ranks by itself.")
        if isinstance(timeline, Timeline):
            self._refuse_changes(timeline.schedule, what)
            return timeline
        sized = self.size is not None or self.length is not None
        if not self._modelled or not (sized or _has_own_size(what)):
            raise InputError(
                'To put times on an algorithm, give a size and a network, such as size="4MiB" and '
                'network="infiniband-ndr" (--size and --network). A run or a simulation has its times already.'
            )
        size = (
            self.size if self.length is None else whole_number(self.length, "length") * itemsize(self.dtype)
        )
        options = self.network_options
        filled = "nodes" in options or stated_sides(wiring_named(options.get("topology") or LEAF_SPINE))
        ranks = DEFAULT_RANKS if self.ranks is None and not filled else self.ranks
        return simulate(
            what, ranks=ranks, size=size, network=network, dtype=self.dtype, **self.network_options
        )

    def _refuse_changes(self, schedule: Schedule, what: Any) -> None:
        if (
            self.ranks not in (None, schedule.ranks)
            or self._modelled
            or (self.size, self.length) != (None, None)
        ):
            raise InputError(
                f"This {type(what).__name__} is for {schedule.case}, so leave out the ranks, size and network."
            )

    def _of_estimate(self, estimate: Estimate) -> Storyboard:
        if self._modelled or (self.ranks, self.size, self.length) != (None, None, None):
            raise InputError("An estimate already has its ranks, size and network, so leave them out.")
        drawn = likeness_of(estimate)
        schedule = _shortest(drawn.algorithm, drawn.ranks)
        board = assemble(schedule, layout=self.layout, suggested=_suggested(schedule))
        board.title, board.subtitle = drawn.title, drawn.subtitle
        board.steps[0].caption = drawn.caveat or board.steps[0].caption
        return board

    def _storyboard(self) -> Storyboard:
        what = self.what
        if isinstance(what, Estimate):
            return self._of_estimate(what)
        if isinstance(what, Verdict):
            if what.schedule and not what.ok:
                self._refuse_changes(what.schedule, what)
                return assemble(what.schedule, layout=self.layout, suggested=_suggested(what.schedule))
            what = what.algorithm
        if isinstance(getattr(what, "timeline", what), Timeline) or self._modelled:
            timeline = self._timeline(what, self.network)
            return assemble(
                timeline.schedule,
                timeline=timeline,
                numbers=_numbers_of(what) if hasattr(what, "samples") else None,
                itemsize=timeline.itemsize,
                layout=self.layout,
                suggested=_suggested(timeline.schedule),
            )
        algorithm, ranks = get_algorithm(what), DEFAULT_RANKS if self.ranks is None else self.ranks
        algorithm = _with_few_segments(algorithm)
        length = self.length if self.size is None else element_count(self.size, self.dtype)
        schedule = (
            _shortest(algorithm, ranks)
            if length is None
            else record(algorithm, ranks, length, max_verbs=MAX_VERBS)
        )
        width = None if self.size is None else itemsize(self.dtype)
        return assemble(schedule, itemsize=width, layout=self.layout, suggested=_suggested(schedule))


def _named(given: Any) -> Sequence[tuple[str, Any]]:
    if isinstance(given, dict):
        return [(str(name), item) for name, item in given.items()]
    return [("", item) for item in (given if isinstance(given, list | tuple) else [given])]


def _suggested(schedule: Schedule) -> str | None:
    name = schedule.name.partition("(")[0]
    about = get_algorithm(name).about if name in NAMES else None
    return about.layout if about else None


def _has_own_size(what: Any) -> bool:
    algorithm = get_algorithm(what)
    return not algorithm.collective.needs_size(algorithm.settings)


def _with_few_segments(algorithm: Algorithm) -> Algorithm:
    """A built-in pipeline whose default is tuned for speed has too many segments to follow by eye."""
    segments, about = algorithm.settings.get("segments"), algorithm.about
    tuned = (
        about and segments and "segments" not in dict(algorithm.bound) and (segments > 8 or about.in_switch)
    )
    return algorithm.options(segments=2) if tuned else algorithm


def _shortest(algorithm: Algorithm, ranks: int) -> Schedule:
    """The algorithm on a vector just long enough that no piece is empty: one element a chunk, if that works."""

    def attempt(length: int) -> Schedule:
        return record(algorithm, ranks, length, max_verbs=MAX_VERBS)

    first = schedule = attempt(ranks)
    for factor in (2, 4, 8, 16):
        if schedule.piece_lengths.all():
            break
        schedule = attempt(ranks * factor)
    if not schedule.piece_lengths.all():
        return first
    chunks = len(schedule.cuts) - 1
    length = chunks if chunks > 2 else SAMPLES
    if length == schedule.length or algorithm.collective.has_blocks or schedule.fault:
        return schedule
    neater = attempt(length)
    alike = len(neater.cuts) == len(schedule.cuts) and len(neater.ops.kind) == len(schedule.ops.kind)
    return neater if alike and not neater.fault and neater.piece_lengths.all() else schedule


def _numbers_of(run: Run) -> Numbers:
    schedule = run.schedule
    fold, operator = _FOLDS.get(run.op, (np.add, "+"))

    def read(rank: int, start: int, stop: int) -> np.ndarray:
        if run.inputs is not None:
            offset = schedule.input_span(rank)[0]
            return run.inputs[rank][start - offset : stop - offset]
        # Of a long vector, a Run keeps only the first element of each chunk.
        return np.array([run.samples[rank, schedule.cuts.index(start)] if start in schedule.cuts else np.nan])

    return Numbers(read, fold, operator, SAMPLES if run.inputs is not None else 1)
