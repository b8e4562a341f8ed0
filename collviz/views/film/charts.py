"""Bars that grow and curves that draw themselves, labelled directly and large enough for the back row."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from collviz.basics.units import format_time
from collviz.views.film.motion import STAGE, eased, faded
from collviz.views.film.shots import Drawing
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Rect, Shape, text_width

_SERIES = ("bad", "accent", "good")
# Times within this factor of the best are all marked as winners.
TIE = 1.02


def bars(
    title: str,
    seconds: Mapping[str, float],
    *,
    half: int | None = None,
    unit: Callable[[float], str] = format_time,
) -> Drawing:
    """Times, or what `unit` writes, as bars over the stage or its upper (0) or lower (1) half. The least is marked."""
    left, top, width, height = STAGE
    if half is not None:
        top, height = top + half * height / 2, height / 2
    pitch = min((height - 54) / len(seconds), 44 if half is not None else 70)
    top += (height - 44 - pitch * len(seconds)) / 2
    start = left + max(text_width(name, 22) for name in seconds) + 16
    longest, best = max(seconds.values()), min(seconds.values())
    scale = (left + width - 150 - start) / longest

    def draw(share: float) -> list[Shape]:
        shapes: list[Shape] = [Label(start, top + 18, title, 22, "accent", "left", True)]
        for place, (name, time) in enumerate(seconds.items()):
            y, now = top + 40 + (place + 0.5) * pitch, min(time, longest * share)
            colour = "good" if now == time <= best * TIE else "faint"
            shapes += [
                Label(start - 14, y, name, 22, align="right"),
                Box(start, y - pitch * 0.33, max(now * scale, 2), pitch * 0.66, colour, radius=4),
                Label(start + now * scale + 12, y, unit(now), 22, "ink", "left", True),
            ]
        return shapes

    return draw


@dataclass(frozen=True)
class Plot:
    """Time against a logarithmic axis, with a tick at each of `marks`. Time runs from `least` to `most`."""

    area: Rect
    marks: Mapping[float, str]
    across: str
    upward: str
    least: float
    most: float
    log: bool = True

    def point(self, x: float, seconds: float) -> Point:
        left, top, width, height = self.area
        first, last = min(self.marks), max(self.marks)
        warp: Callable[[float], float] = math.log if self.log else float
        rise = (warp(seconds) - warp(self.least)) / (warp(self.most) - warp(self.least))
        return left + width * math.log(x / first) / math.log(last / first), top + height * (1 - rise)

    def axes(self, times: Sequence[float]) -> list[Shape]:
        left, top, width, height = self.area
        shapes: list[Shape] = [
            Label(left, top - 20, self.upward, 18, "faint", "left"),
            Label(left + width / 2, top + height + 44, self.across, 18, "faint"),
            Line([(left, top + height), (left + width, top + height)], "edge", 1.5),
        ]
        for seconds in times:
            y = self.point(min(self.marks), seconds)[1]
            shapes += [
                Line([(left, y), (left + width, y)], "wire", 1),
                Label(left - 10, y, format_time(seconds), 18, "faint", "right"),
            ]
        for x, name in self.marks.items():
            shapes.append(Label(self.point(x, self.least)[0], top + height + 19, name, 18, "faint"))
        return shapes

    def line(self, xs: Sequence[float], seconds: Sequence[float], share: float = 1) -> list[Point]:
        """The first `share` of a curve."""
        points = np.array([self.point(x, y) for x, y in zip(xs, seconds, strict=True)])
        end = points[0, 0] + np.ptp(points[:, 0]) * share
        return [*((x, y) for x, y in points.tolist() if x < end), (end, float(np.interp(end, *points.T)))]

    def pointer(self, x: float, text: str) -> list[Shape]:
        """An upright line at `x`, with a note on its left."""
        (at, _), top = self.point(x, self.least), self.area[1]
        return [
            Line([(at, top), (at, top + self.area[3])], "ink", 1.5, dashed=True),
            Label(at - 10, top + 20, text, 22, "ink", "right", True),
        ]


def dot(point: Point, colour: str, radius: float = 6) -> Box:
    return Box(point[0] - radius, point[1] - radius, 2 * radius, 2 * radius, colour, radius=radius)


class Curves:
    """Modelled times on logarithmic axes. Each curve ends in its name and its last time."""

    def __init__(
        self,
        xs: Sequence[float],
        seconds: Mapping[str, Sequence[float]],
        marks: Mapping[float, str],
        across: str,
    ) -> None:
        self._xs, self._seconds = xs, seconds
        every = np.array(list(seconds.values()))
        least, most = every.min() / 1.5, every.max() * 1.2
        rounds = [
            m * 10.0**power for power in range(-9, 4) for m in ((1, 2, 5) if most < 100 * least else (1,))
        ]
        area = (STAGE[0] + 84, STAGE[1] + 38, STAGE[2] - 298, STAGE[3] - 98)
        self.plot = Plot(area, marks, across, "time of one allreduce (modelled)", least, most)
        self._axes = self.plot.axes([time for time in rounds if least <= time <= most])
        self._colours = dict(zip(seconds, _SERIES, strict=False))
        # The names stand beside the ends of their curves, pushed down where they would touch.
        self._levels: dict[str, float] = {}
        for name in sorted(self._colours, key=lambda name: -seconds[name][-1]):
            lowest = max(self._levels.values(), default=-math.inf)
            self._levels[name] = max(self.plot.point(xs[-1], seconds[name][-1])[1], lowest + 56)

    def draw(self, share: float) -> list[Shape]:
        return self.of(*self._colours)(share)

    def of(self, *names: str, axes: bool = True) -> Drawing:
        """Only these curves draw themselves."""

        def draw(share: float) -> list[Shape]:
            shapes = self._axes * axes
            for name in names:
                colour, times, y = self._colours[name], self._seconds[name], self._levels[name]
                points = self.plot.line(self._xs, times, eased(share, 0, 0.9))
                x = self.plot.point(self._xs[-1], times[-1])[0] + 16
                last = Label(x, y + 14, format_time(times[-1]), 20, "ink", "left")
                shapes += [Line(points, colour, 4), Label(x, y - 13, name, 22, colour, "left", True)]
                shapes += faded([last], eased(share, 0.88, 1))
            return shapes

        return draw

    def dots(self, name: str, seconds: Mapping[float, float]) -> list[Shape]:
        """Marks in a curve's colour, such as measurements, for those that lie within the plot's width."""
        return [
            replace(dot(self.plot.point(x, time), self._colours[name], 8), stroke="ink", weight=2)
            for x, time in seconds.items()
            if min(self._xs) <= x <= max(self._xs)
        ]
