"""One DDP step on two streams: the device computes, while the network works through the queue of buckets."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from collviz.basics.report import Picture, Report, Reported
from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.training.ddp.costs import Costs, Prices
from collviz.training.ddp.packing import Layout, cap_phrase, pack
from collviz.training.profiles.profile import Profile
from collviz.training.step import Contention, StepTimeline, Task, schedule

_DEVICE, _NETWORK = "device", "network"


@dataclass(frozen=True, kw_only=True)
class Switches:
    """How DDP is set up, apart from its cap."""

    find_unused_parameters: bool = False
    static_graph: bool = False
    gradient_as_bucket_view: bool = False
    compress: bool = False
    accumulation: int = 1
    optimiser: bool = True


class Layer(NamedTuple):
    """The stretch of backward that ends with one gradient. Times are seconds from the start of the step."""

    name: str
    bytes: int
    bucket: int
    start: float
    end: float


class Transfer(NamedTuple):
    """One bucket: full at `ready`, and on the network from `start` to `end`."""

    bytes: int
    ready: float
    start: float
    end: float


@dataclass(frozen=True, repr=False, kw_only=True)
class Step(Reported):
    """The modelled timeline of one step, in seconds from its start."""

    name: str
    cap_mb: float | None
    accumulation: int
    layers: list[Layer]
    buckets: list[Transfer]
    backward_start: float
    backward_end: float
    # After backward, when the device idles. In between, it copies buckets back.
    waits: list[tuple[float, float]]
    seconds: float
    compute: float  # the same step without DDP
    optimiser: float = 0.0  # the part of `compute` that ends the step

    kind: ClassVar[str] = "modelled"

    @property
    def exposed(self) -> float:
        """Seconds for which the device only waits for the network."""
        return sum(end - start for start, end in self.waits)

    @property
    def overhead(self) -> float:
        """The rest of what DDP adds: copies, launches and stolen processor time."""
        return max(self.seconds - self.compute - self.exposed, 0.0)

    @property
    def title(self) -> str:
        return f"{self.name} in {count(len(self.buckets), 'bucket')}, with {cap_phrase(self.cap_mb)}"

    def report(self) -> Report:
        account = (
            f"{format_time(self.seconds)} a step = {format_time(self.compute)} computing + "
            f"{format_time(self.exposed)} exposed + {format_time(self.overhead)} overhead (modelled)"
        )
        figures = {
            key: getattr(self, key)
            for key in ("cap_mb", "seconds", "compute", "exposed", "overhead", "optimiser", "kind")
        }
        picture = Picture("bucket_lanes.step_figure", self, account, [account])
        return Report(self.title, [picture], figures=figures, tone="note")


class Overlap:
    """A profile, a network and DDP's switches, ready to be asked about any cap."""

    def __init__(self, profile: Profile, costs: Costs, switches: Switches) -> None:
        self.profile, self.costs, self.switches = profile, costs, switches
        parameters = profile.parameters
        self.optimiser = profile.optimiser * switches.optimiser
        self.compute = switches.accumulation * profile.seconds + self.optimiser
        self._sizes = np.array([p.bytes for p in parameters], float)
        # A sparse gradient's rows are gathered from all ranks, which loads a link as half that many reduced would.
        self._sent = np.array(
            [
                min(p.bytes, 2 * p.elements if switches.compress else p.bytes)
                if p.sparse_bytes is None
                else p.sparse_bytes * costs.ranks / 2
                for p in parameters
            ],
            float,
        )
        dense = np.array([p.sparse_bytes is None for p in parameters])
        self._copies = dense * (profile.copy_overhead + self._sizes * profile.copy_per_byte)
        # Each gradient is copied into its bucket as it arrives. Unused ones are dealt with first.
        self._arrival = np.argsort([p.ready is not None for p in parameters], kind="stable")
        self._stored = np.array([p.ready or 0.0 for p in parameters])
        self._stored[self._arrival] += np.cumsum(self._copies[self._arrival])
        self._known: dict[Layout, float] = {}

    @property
    def sent_share(self) -> float:
        """Bytes sent for each byte in a bucket."""
        return float(self._sent.sum() / self._sizes.sum())

    def layout(self, cap_mb: float | None) -> Layout:
        return pack(self.profile, cap_mb, rebuilt=not self.switches.find_unused_parameters)

    def seconds(self, caps: Sequence[float | None]) -> list[float]:
        """The step time for each cap."""
        layouts = [self.layout(cap) for cap in caps]
        new = [layout for layout in dict.fromkeys(layouts) if layout not in self._known]
        for layout, prices in zip(new, self._prices(new), strict=True):
            self._known[layout] = self._run(layout, prices)[0].seconds
        return [self._known[layout] for layout in layouts]

    def step(self, cap_mb: float | None) -> Step:
        layout = self.layout(cap_mb)
        bucket_of = {place: number for number, members in enumerate(layout) for place in members}
        stored = self._stored[self._arrival]
        launched = np.append(0, np.cumsum(self._launch_costs(layout)))
        work = stored + launched[np.searchsorted(self._full(layout), stored)]
        timeline, reached = self._run(layout, self._prices([layout])[0], work)
        starts, ends = timeline.starts, timeline.ends
        times = [ends["forward"], *map(ends.__getitem__, reached)]
        parameters = self.profile.parameters
        layers = [
            Layer(parameters[place].name, parameters[place].bytes, bucket_of[place], start, end)
            for place, start, end in zip(self._arrival.tolist(), times, times[1:], strict=False)
        ]
        sizes = _over_buckets(np.add, self._sizes, layout).tolist()
        sent = [("allreduce", number) for number in range(len(layout))]
        buckets = [
            Transfer(int(size), ends[timeline.tasks[name].after[0]], starts[name], ends[name])
            for size, name in zip(sizes, sent, strict=True)
        ]
        return Step(
            name=self.profile.name,
            cap_mb=cap_mb,
            accumulation=self.switches.accumulation,
            layers=layers,
            buckets=buckets,
            backward_start=ends["forward"],
            backward_end=ends["backward"],
            waits=[(wait.start, wait.end) for wait in timeline.waits(_DEVICE)],
            seconds=timeline.seconds,
            compute=self.compute,
            optimiser=self.optimiser,
        )

    def _prices(self, layouts: list[Layout]) -> list[Prices]:
        """For each layout: its buckets, then the map of used parameters, then the broadcast of the buffers."""
        if not layouts:
            return []
        others = [4 * len(self._sizes), self.profile.buffer_bytes / 2]
        sizes = [np.append(_over_buckets(np.add, self._sent, layout), others) for layout in layouts]
        distinct, places = np.unique(np.concatenate(sizes), return_inverse=True)
        table = np.array(self.costs.prices(distinct))[:, places]
        return [Prices(*part) for part in np.split(table, np.cumsum([len(s) for s in sizes])[:-1], axis=1)]

    def _full(self, layout: Layout) -> np.ndarray:
        """The work done when each bucket may go. A full bucket waits for those before it."""
        return np.maximum.accumulate(_over_buckets(np.maximum, self._stored, layout))

    def _launch_costs(self, layout: Layout) -> np.ndarray:
        """Compression adds a cast to float16 and one back, each moving three quarters of what a copy does."""
        casts = 1.5 * self.switches.compress * self.profile.copy_per_byte
        return self.costs.overhead + casts * _over_buckets(np.add, self._sizes, layout)

    def _run(
        self, layout: Layout, prices: Prices, marks: Sequence[float] | np.ndarray = ()
    ) -> tuple[StepTimeline, list[Hashable]]:
        """Backward is cut into a task at each launch, and at each of `marks`, which are seconds of its work.

        The list names the task that ends at each mark.
        """
        profile, switches = self.profile, self.switches
        device, network, full = (_DEVICE,), (_NETWORK,), self._full(layout)
        launches = full + np.cumsum(self._launch_costs(layout))
        copies = _over_buckets(np.add, self._copies * (not switches.gradient_as_bucket_view), layout)
        if switches.find_unused_parameters:
            launches, copies = np.append(launches, launches[-1]), np.append(copies, 0.0)
        cuts, places = np.unique(np.append(launches, marks), return_inverse=True)
        reached: list[Hashable] = [("backward", place) for place in places.tolist()]
        alone, busy, stolen = (seconds.tolist() for seconds in prices)

        tasks: dict[Hashable, Task] = {
            "buffers": Task("broadcast", device, alone[-1] if profile.buffer_bytes else 0.0),
            "forward": Task("compute", device, switches.accumulation * profile.seconds - profile.backward),
        }
        for number, work in enumerate(np.diff(cuts, prepend=0).tolist()):
            tasks["backward", number] = Task("compute", device, work)
        rest = float(profile.backward + self._copies.sum() - full[-1])
        tasks["backward"] = Task("compute", device, max(rest, 0.0))
        for number, copy in enumerate(copies.tolist()):
            name = "allreduce", number
            contends = stolen[number] or busy[number] != alone[number]
            shared = Contention(_DEVICE, busy[number], stolen[number]) if contends else None
            tasks[name] = Task("allreduce", network, alone[number], (reached[number],), shared)
            tasks["copy back", number] = Task("copy", device, copy, (name,))
        tasks["optimiser"] = Task("optimiser", device, self.optimiser)
        return schedule(tasks), reached[len(launches) :]


def _over_buckets(combine: np.ufunc, values: np.ndarray, layout: Layout) -> np.ndarray:
    places, starts = _flattened(layout)
    return np.asarray(combine.reduceat(values[places], starts))


@lru_cache(maxsize=512)
def _flattened(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    return np.array([place for members in layout for place in members]), np.cumsum(
        [0, *map(len, layout[:-1])]
    )
