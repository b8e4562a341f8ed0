"""Where an algorithm's time goes, as bars, and the bars turning into the terms of a formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import format_time
from collviz.schedule.rounds import rounds_of
from collviz.simulator.simulation import Simulation
from collviz.views.film.boards import status
from collviz.views.film.charts import TIE
from collviz.views.film.motion import STAGE, between, eased, faded
from collviz.views.film.shots import Drawing, Formula
from collviz.views.storyboard.shapes import Box, Label, Line, Point, Shape

LATENCY, BYTES = "bad", "accent"


def step_times(run: Simulation) -> list[tuple[float, float]]:
    """The seconds of latency and of bytes in each step, which ends when its last message has arrived."""
    messages, cluster = run.schedule.messages, run.cluster
    steps = np.array(rounds_of(run.schedule).moves)[messages.send]
    crossing = messages.src // cluster.ranks_per_node != messages.dst // cluster.ranks_per_node
    times, start = [], 0.0
    for step in np.unique(steps):
        end = run.seconds if step == steps.max() else max(float(run.message_end[steps == step].max()), start)
        link = cluster.fabric if crossing[steps == step].any() else cluster.inside
        latency = min(link.latency + link.overhead, end - start)
        times.append((latency, end - start - latency))
        start = end
    return times


def lanes(runs: Mapping[str, Simulation], *, half: int | None = None) -> Drawing:
    """A race on one clock, over the whole stage or its upper (0) or lower (1) half. Each step is a block."""
    left, top, width, height = STAGE
    if half is not None:
        top, height = top + half * height / 2, height / 2
    pitch = min((height - 36) / len(runs), 130)
    top += (height - 36 - pitch * len(runs)) / 2
    longest = max(run.seconds for run in runs.values())
    best = min((run.seconds for run in runs.values() if run.correct), default=0)
    scale, times = width / longest, [step_times(run) for run in runs.values()]
    key: list[Shape] = []
    for x, colour, name in [(left + width - 230, LATENCY, "latency"), (left + width - 90, BYTES, "bytes")]:
        key += [
            Line([(x, top + 16), (x + 18, top + 16)], colour, 18),
            Label(x + 26, top + 16, name, 22, colour, "left"),
        ]

    def draw(share: float) -> list[Shape]:
        now, shapes = longest * share, list(key)
        for place, ((name, run), steps) in enumerate(zip(runs.items(), times, strict=True)):
            y, done, start = top + 36 + place * pitch, now >= run.seconds, 0.0
            colour = "good" if done and len(runs) > 1 and run.seconds <= TIE * best else "ink"
            title = name + f": {format_time(run.seconds)}" * done
            if not run.correct:
                title, colour = f"{title}  ✗ wrong", "bad"
            thickness = min(pitch - 48, 64)
            shapes += [
                Label(left, y + 14, title, 24, colour, "left", True),
                Box(left, y + 36, width, thickness, "panel"),
            ]
            for latency, moving in steps:
                gap = min((latency + moving) * scale / 8, 4)
                drawn = scale - gap / ((latency + moving) or 1)
                x, room = left + start * scale, (now - start) * scale
                for seconds, fill in [(latency, LATENCY), (moving, BYTES)]:
                    if room > 0:
                        shapes.append(Box(x, y + 36, min(seconds * drawn, room), thickness, fill))
                    x, room = x + seconds * drawn, room - seconds * drawn
                start += latency + moving
        return [*shapes, status(f"{format_time(now)} {next(iter(runs.values())).kind}")]

    return draw


class Term(NamedTuple):
    """Typst mathematics that stands for the boxes of one colour, with a few words under it."""

    formula: str
    colour: str
    note: str = ""


def into_terms(picture: list[Shape], *terms: Term, y: float = 368) -> list[Drawing]:
    """A movement for each term: copies of its boxes line up under the picture, and shrink into it."""
    pitch = min(STAGE[2] / len(terms), 420)
    first = STAGE[0] + (STAGE[2] - pitch * (len(terms) - 1)) / 2
    shown, movements = picture, []
    for place, term in enumerate(terms):
        boxes = [shape for shape in picture if isinstance(shape, Box) and shape.fill == term.colour]
        if not boxes:
            raise InputError(
                f"The picture has no box of the colour {term.colour} to turn into {term.formula}."
            )
        x = first + place * pitch
        written: list[Shape] = [
            Formula(x, y, term.formula, 44, term.colour),
            Label(x, y + 98, term.note, 22, term.colour),
            *[Formula(x - pitch / 2, y, "+", 44)] * bool(place),
        ]
        movements.append(_gathering(shown, boxes, written, (x, y), pitch - 90))
        shown = movements[-1](1)
    return movements


def _gathering(
    picture: list[Shape], boxes: list[Box], written: list[Shape], at: Point, room: float
) -> Drawing:
    total = sum(box.width for box in boxes)
    squeeze = min(room / total, 1)
    lefts = (at[0] + squeeze * (np.cumsum([0, *(box.width for box in boxes)]) - total / 2)).tolist()

    def draw(share: float) -> list[Shape]:
        shapes, flat = list(picture), eased(share, 0.65, 0.9)
        for place, (box, left) in enumerate(zip(boxes, lefts, strict=False)):
            delay = 0.25 * place / len(boxes)
            flown = eased(share, delay, delay + 0.35)
            top, height = between(at[1] - 28, at[1] + 68, flat), between(56, 6, flat)
            start, end = (box.x, box.y, box.width, box.height), (left, top, box.width * squeeze, height)
            x, y, width, height = (between(a, b, flown) for a, b in zip(start, end, strict=True))
            shapes += [Box(x, y, width, height, box.fill)] * bool(flown)
        return shapes + faded(written, eased(share, 0.72, 1))

    return draw
