"""Real ranks on an imagined network: the network's model sets each step's deadline, and the ranks keep to it."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from collviz.basics.errors import InputError
from collviz.hardware.cluster import Cluster
from collviz.hardware.faults import topology_of
from collviz.hardware.presets import get_network
from collviz.hardware.topology import Topology
from collviz.runtime.rank.pacing import Overrun, Pace
from collviz.schedule.rounds import rounds_of
from collviz.schedule.timeline import Timeline
from collviz.simulator.simulation import on_cluster, play

if TYPE_CHECKING:
    from collviz.hardware.faults import SlowLinks, SlowRanks
    from collviz.hardware.presets import NetworkLike
    from collviz.schedule.algorithm import Algorithm
    from collviz.schedule.schedule import Schedule

# The default slowdown makes a typical message last this long, and leaves a lone core time for every copy.
_MESSAGE_SECONDS = 0.005
_HOST_SECONDS_PER_BYTE = 1e-9
_HOST_SECONDS_PER_MESSAGE = 2e-4
_LONGEST_RUN_SECONDS = 3600
# A step is an overrun if it is late by more than both of these.
_TOLERATED_SECONDS, _TOLERATED_SHARE = 0.002, 0.02


class Forecast(NamedTuple):
    """The modelled Timeline, and how many times slower the ranks will play it."""

    model: Timeline
    slowdown: float

    @property
    def pace(self) -> Pace:
        schedule = self.model.schedule
        due = np.zeros(len(schedule.ops.kind))
        due[schedule.messages.recv] = self.model.message_start * self.slowdown
        return Pace(due.tolist(), (self.model.step_end * self.slowdown).tolist(), self.slowdown)

    def outcome(
        self, schedule: Schedule, start: np.ndarray, end: np.ndarray
    ) -> tuple[Timeline, tuple[Overrun, ...]]:
        """The Timeline, in the network's time, of steps that really began and ended at these times."""
        model, steps = self.model, schedule.steps
        start, end = start / self.slowdown, end / self.slowdown
        late = end - model.step_end
        allowed = max(_TOLERATED_SECONDS / self.slowdown, _TOLERATED_SHARE * model.seconds)
        overruns = tuple(
            Overrun(int(steps.rank[s]), max(int(rounds_of(schedule).done[s]), 1), float(late[s]))
            for s in np.flatnonzero(late > allowed)
        )
        setting = f"real processes, slowed {self.slowdown:,g} times; {model.setting}"
        return Timeline.from_steps("emulated", schedule, model.itemsize, setting, start, end), overruns


@dataclass(frozen=True)
class Emulation:
    topology: Topology
    slowdown: float | None

    @classmethod
    def of(
        cls,
        network: NetworkLike,
        ranks: int,
        slowdown: float | None,
        slow_ranks: SlowRanks | None,
        slow_links: SlowLinks | None,
    ) -> Emulation:
        if slowdown is not None and not (isinstance(slowdown, numbers.Real) and 0 < slowdown < math.inf):
            raise InputError(f"slowdown must be a positive number, such as 1000, not {slowdown!r}.")
        cluster = get_network(network, ranks=ranks)
        return cls(topology_of(cluster, ranks, slow_ranks, slow_links), slowdown)

    @property
    def cluster(self) -> Cluster:
        return self.topology.cluster

    def fitted(self, algorithm: Algorithm) -> Algorithm:
        return on_cluster(algorithm, self.cluster, self.topology.ranks)

    def forecast(self, schedule: Schedule, width: int) -> Forecast:
        model = play(schedule, width, self.topology)
        slowdown = float(self.slowdown or _ample_slowdown(model))
        if (seconds := model.seconds * slowdown) > _LONGEST_RUN_SECONDS:
            raise InputError(
                f"Slowed {slowdown:,g} times, this run would take {seconds / 3600:,.1f} hours, and the limit is "
                "one. Use a smaller slowdown or less data."
            )
        return Forecast(model, slowdown)


def _ample_slowdown(model: Timeline) -> float:
    """The first of 1, 2, 5, 10, 20, ... at which this machine's own speed should not show."""
    lengths = model.schedule.messages.length
    if not len(lengths) or not model.seconds:
        return 1.0
    host = lengths.sum() * model.itemsize * _HOST_SECONDS_PER_BYTE + len(lengths) * _HOST_SECONDS_PER_MESSAGE
    typical = float(np.median(model.message_end - model.message_start)) or model.seconds
    # A run whose messages differ hugely is not drawn out for the sake of the small ones.
    least = max(1.0, host / model.seconds, min(_MESSAGE_SECONDS / typical, 1 / model.seconds))
    decade = 10 ** math.floor(math.log10(least))
    return float(next(step * decade for step in (1, 2, 5, 10) if step * decade >= least))
