"""A JobTimeline as plain data, which stills/step.py and player/chart.js both draw. Times are whole nanoseconds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from collviz.schedule.job_timeline import Call
from collviz.views.storyboard.shapes import Point, Rect, Shape

NANOSECOND = 1e-9


@dataclass(frozen=True)
class Deed:
    """What many spans have in common. One with no `fill` is a stretch of idleness."""

    fill: str
    name: str  # for the legend: "forward", "allgather"
    label: str  # for a box that has room: "layer 3"
    phrase: str  # for the caption: "the forward pass of layer 3"
    computes: bool = False
    call: int = -1  # among the board's `calls`


@dataclass
class Lane:
    """Spans in order of time. A micro-batch of -1 is none."""

    rank: int  # among the board's `ranks`
    name: str
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    deeds: list[int] = field(default_factory=list)
    batches: list[int] = field(default_factory=list)


class Feed(NamedTuple):
    source: int  # a lane
    sent: int
    target: int
    taken: int
    batch: int


@dataclass
class Usage:
    """One rank's bytes from each of `times` on, by kind. A kind that never changes has one level."""

    times: list[int]
    levels: list[list[int]]
    fullest: int  # the moment


class Piece(NamedTuple):
    """While it is held, it fills `share` thousandths of a layer's cell in the strips."""

    strip: int
    layer: int
    start: int
    end: int
    share: int
    kind: int


@dataclass
class Memory:
    kinds: list[str]  # from the bottom up
    fills: list[str]
    usage: list[Usage]  # by rank
    top: int  # of the axis
    strips: list[str]
    layers: int
    pieces: list[Piece]


@dataclass
class Plan:
    """Where everything goes, at one width. Time runs across `plot`."""

    width: float
    height: float
    scenery: list[Shape]
    overlay: list[Shape]  # what goes over the memory
    plot: Rect
    lanes: list[Rect]
    bands: list[Rect]  # one for each rank, from edge to edge
    playhead: list[tuple[float, float]] = field(default_factory=list)  # its parts, which spare the words
    gauges: list[Rect] = field(default_factory=list)
    memory: Rect | None = None
    key: Point = (0, 0)  # where the total held at the playhead is written
    keys: list[Point] = field(default_factory=list)  # and each kind's part of it
    strips: list[Rect] = field(default_factory=list)


@dataclass(repr=False, eq=False)
class StepBoard:
    title: str
    subtitle: str
    warning: str
    note: str
    basis: str
    end: int
    ranks: list[str]
    focus: int  # the rank that the caption and the memory are of, at first
    idle: str  # what the caption says of a rank that does nothing
    digits: int  # of the highest micro-batch
    deeds: list[Deed]
    lanes: list[Lane]
    feeds: list[Feed]
    marks: list[tuple[int, str]]
    memory: Memory | None
    plans: list[Plan]  # wide, then narrow
    calls: list[Call] = field(repr=False)  # not for renderers

    @property
    def seconds(self) -> float:
        return self.end * NANOSECOND

    @property
    def telling(self) -> float:
        """The moment for a still, in seconds: when memory is fullest, or else the end."""
        return self.memory.usage[self.focus].fullest * NANOSECOND if self.memory else self.seconds

    def __repr__(self) -> str:
        return f"<StepBoard of {self.title}: {self.subtitle}>"
