"""The Storyboard: everything that a renderer needs, as plain data. No renderer knows an algorithm.

A rank's memory is drawn as *cells*: its chunks, then any scratch. At any moment each cell has a Holding, which
has a Look. Moments are counted in steps: 0 is the start, 2.5 is halfway through step 3, and 3 is its end. A
Storyboard with a Clock can also be read in seconds.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from collviz.schedule.judgement import Judgement
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.shapes import Point, Rect, Shape
from collviz.views.storyboard.step.model import StepBoard

# Chunks land this far through their step, which leaves a moment to see the result.
LANDING = 0.88
MAX_DETAILED_RANKS = 16
# The two ways through a switch.
ADDED, COPIED = "+", "*"


class Stripes(NamedTuple):
    """The contributions of the ranks first..stop. `flaw` is '' or marks a mistake: '×2', or '≠' if misplaced."""

    first: int
    stop: int
    flaw: str


class Look(NamedTuple):
    """How a cell is drawn. It is unset if there are no stripes, and one solid colour if it has a `label`."""

    stripes: tuple[Stripes, ...]
    label: str
    numbers: tuple[str, ...]  # its first few values, then '…' if there are more
    finished: bool


class Holding(NamedTuple):
    """What a cell holds from `step` on: the holding that `arrived`, added to the one `kept`. -1 is none."""

    look: int
    step: int
    rank: int
    cell: int
    kept: int
    arrived: int


class Part(NamedTuple):
    source: int  # cells
    target: int
    holding: int


class Move(NamedTuple):
    """A message, or a copy within a rank if `src` is `dst`. `start` and `end` are seconds on the Clock."""

    src: int
    dst: int
    parts: tuple[Part, ...]
    adds: bool
    label: str
    start: float
    end: float
    way: str = ""  # ADDED or COPIED, if a switch does that
    onward: tuple[int, ...] = ()  # for each part, the holding that the switch adds it into


class Change(NamedTuple):
    rank: int
    cell: int
    holding: int
    at: float  # in steps
    seconds: float


@dataclass
class Step:
    title: str  # "Step 2 of 6"
    phase: str  # the label of comm.step
    caption: str
    note: str  # figures that go with the caption
    moves: list[Move]
    changes: list[Change]
    listing: int  # the function that is running
    lines: list[int]


@dataclass
class Listing:
    name: str
    first_line: int
    lines: tuple[str, ...]


class Wait(NamedTuple):
    rank: int
    peer: int
    label: str


@dataclass
class Trouble:
    """The checker's explanation, shown at `step`. `rank` and `cell` are -1 if it names none."""

    step: int
    title: str
    what: str
    hint: str
    rank: int
    cell: int
    waits: list[Wait]


@dataclass
class Frame:
    """The inside of a card, measured from its corner. A cell that this card does not show is None."""

    width: float
    height: float
    cells: list[Rect | None]
    stripes: str  # "stacked", "across", or "shaded" by the share of ranks where stripes would be too thin
    header: float  # the height of the title; 0 if there is none
    title: str  # what comes before the rank's number
    foot: float  # the height of the strip under each cell, which names it and marks it finished
    digits: float  # the size of numbers; 0 if they do not fit


class Card(NamedTuple):
    """`state` is -1 for a card that follows the playback, or else the step whose result it keeps showing."""

    rank: int
    x: float
    y: float
    frame: int
    state: int = -1


class Route(NamedTuple):
    """An arrow. `park` is a clear spot for showing what it carried, if there is one."""

    points: list[Point]
    park: Point | None
    switched: bool = False  # it has three legs: up a link, along inside a switch, and down a link


@dataclass
class Arrangement:
    name: str
    width: float
    height: float
    frames: list[Frame]
    cards: list[Card]
    routes: dict[str, Route] = field(default_factory=dict)  # by `route_key`, and then any Move's `way`
    scenery: list[Shape] = field(default_factory=list)
    # Where time runs from left to right: how far the routes shift with each step.
    stride: float = 0
    # The most room that a message takes on its way. With none, it travels as a dot.
    packet: Point = (0, 0)
    weight: float = 2  # of arrows
    overlays: list[list[Shape]] = field(default_factory=list)  # by step: more scenery, such as links' loads

    def frame_of(self, move: Move) -> int:
        cell = move.parts[0].source if move.parts else 0
        return next(index for index, frame in enumerate(self.frames) if frame.cells[cell])


def route_key(frame: int, src: int, dst: int) -> str:
    return f"{frame}:{src}:{dst}"


@dataclass
class Lanes:
    """Bars against time. The times from 0 to `seconds` lie across `plot`."""

    width: float
    height: float
    shapes: list[Shape]
    plot: Rect
    seconds: float
    preview: float = 0.28  # how much of the future shows during playback; a race gives nothing away


@dataclass
class Clock:
    basis: str  # "measured", "emulated" or "modelled"
    setting: str
    seconds: float
    lanes: list[Lanes]  # wide, then narrow


@dataclass(repr=False)
class Storyboard:
    title: str
    subtitle: str
    ranks: int
    cells: list[str]  # "0", "1", … for chunks, "" for an uncut vector, "s0", … for scratch
    cell_names: list[str]  # "chunk 0"
    operator: str  # "+"
    looks: list[Look]
    holdings: list[Holding]
    start: list[list[int]]  # holdings, by rank and cell
    wanted: list[int]  # how many finished cells each rank must end with
    steps: list[Step]  # steps[0] is the start, where nothing moves
    listings: list[Listing]
    trouble: Trouble | None
    clock: Clock | None
    arrangements: list[Arrangement]  # the first suits the algorithm best
    narrow: list[Arrangement]  # the same for a narrow window
    warning: str  # that the algorithm is wrong, shown at every moment; or empty
    judgement: Judgement = field(repr=False)  # not for renderers

    @property
    def last(self) -> int:
        return len(self.steps) - 1

    def holdings_at(self, moment: float, *, clock: bool = False, state: int = -1) -> list[list[int]]:
        """By rank and cell, at `moment` in steps or in seconds, leaving out the steps after `state`."""
        held = [row.copy() for row in self.start]
        for step in self.steps[: state + 1 if state >= 0 else None]:
            for change in step.changes:
                if (change.seconds if clock else change.at) <= moment:
                    held[change.rank][change.cell] = change.holding
        return held

    def look(self, holding: int) -> Look:
        return self.looks[self.holdings[holding].look]

    def __repr__(self) -> str:
        return f"<Storyboard of {self.title}: {described(self)}>"


@dataclass(repr=False)
class Race:
    """Storyboards on one clock. Each has one small arrangement, and its `title` tells it from the others."""

    title: str
    subtitle: str
    boards: list[Storyboard]
    clock: Clock
    results: list[str]  # for each board: "1.2 ms, 3.1× as long"
    caption: str
    warning: str  # which entrants are wrong; or empty

    def __repr__(self) -> str:
        return f"<Race: {self.title}; {described(self)}>"


Story = Storyboard | Race | StepBoard | Flipbook


def described(story: Story) -> str:
    """The subtitle, with any warning."""
    return f"{story.subtitle}. ✗ {story.warning}" if story.warning else story.subtitle
