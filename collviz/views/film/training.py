"""A modelled training step on a film's stage: gradients filling buckets, over the GPU's and the network's lanes."""

from __future__ import annotations

import math
from itertools import groupby, pairwise

import numpy as np

from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.training.ddp.curve import Tuning
from collviz.training.ddp.overlap import Step
from collviz.views.film.boards import status
from collviz.views.film.charts import Plot, dot
from collviz.views.film.motion import STAGE, morph
from collviz.views.film.shots import Drawing
from collviz.views.stills.cards import tick
from collviz.views.storyboard.shapes import Box, Label, Line, Shape, text_width

_LEFT = STAGE[0] + 116
_WIDTH = STAGE[2] - 140
_BUCKET_COLOURS = ("rank4", "rank3", "rank8", "rank13")


def _colour(bucket: int) -> str:
    return _BUCKET_COLOURS[bucket % len(_BUCKET_COLOURS)]


def _name(text: str, y: float) -> Label:
    return Label(_LEFT - 14, y, text, 20, align="right", bold=True)


def training_step(
    step: Step,
    span: float,
    start: float = 0,
    end: float | None = None,
    *,
    buckets: bool = True,
    half: int | None = None,
) -> Drawing:
    """Plays the step from `start` to `end`, on an axis of `span` seconds.

    Without `buckets` there are only the lanes. With `half` those fill the upper (0) or lower (1) half of the stage.
    """
    until = step.seconds if end is None else end

    def draw(share: float) -> list[Shape]:
        now = until - (until - start) * (1 - share)
        if half is not None:
            shapes = _lanes(step, now, span, STAGE[1] + 44 + half * STAGE[3] / 2, 54)
        elif not buckets:
            shapes = _lanes(step, now, span, STAGE[1] + 100, 90)
        else:
            shapes = _gradients(step, now, STAGE[1] + 44) + _lanes(step, now, span, STAGE[1] + 190, 66)
            if now >= step.seconds:
                shapes.append(Label(_LEFT + _WIDTH / 2, STAGE[1] + 392, _account(step), 21, bold=True))
        return [*shapes, status(f"{format_time(now)} {step.kind}")]

    return draw


def cap_sweep(tuning: Tuning, caps: list[float], span: float, last: float | None = None) -> Drawing:
    """The step at each cap in turn, over the curve that they trace. With `last`, it then goes back to that cap."""
    steps = [tuning.step(cap) for cap in caps]
    seconds = [step.seconds for step in steps]
    low, high = math.floor(min(seconds) * 100) / 100, math.ceil(max(seconds) * 100) / 100
    area = (_LEFT, STAGE[1] + 222, _WIDTH, 132)
    marks = {cap: f"{cap:g}" for cap in caps}
    plot = Plot(area, marks, "bucket cap in MiB", "time of a step (modelled)", low, high, log=False)
    axes = plot.axes(np.arange(low, high + 0.005, 0.01).tolist())
    order = list(range(len(caps))) if last is None else list(range(len(caps) - 1, caps.index(last) - 1, -1))

    def picture(index: int) -> list[Shape]:
        step, known = steps[index], index + 1 if last is None else len(caps)
        points = [plot.point(cap, time) for cap, time in zip(caps, seconds, strict=True)][:known]
        return [
            *_lanes(step, step.seconds, span, STAGE[1] + 32, 42),
            *axes,
            Line(points, "accent", 3.5),
            *(dot(point, "accent", 4.5) for point in points),
            dot(points[index], "ink", 9),
            status(f"{count(len(step.buckets), 'bucket')}: {format_time(step.seconds)} {step.kind}"),
        ]

    pictures = [picture(index) for index in order]
    changes = [morph(before, after) for before, after in pairwise(pictures[:1] + pictures)]

    def draw(share: float) -> list[Shape]:
        turn = min(int(share * len(changes)), len(changes) - 1)
        return changes[turn](min((share * len(changes) - turn) * 2, 1))

    return draw


def _account(step: Step) -> str:
    parts = {"computing": step.compute, "overhead": step.overhead, "waiting": step.exposed}
    return f"{format_time(step.seconds)} = " + " + ".join(
        f"{format_time(t)} {name}" for name, t in parts.items()
    )


def _gradients(step: Step, now: float, top: float) -> list[Shape]:
    """Each gradient is as wide as it is large. Its bucket is outlined while on the network, and then ticked."""
    gap = min(10, 100 / len(step.buckets))
    scale = (_WIDTH - gap * len(step.buckets)) / sum(layer.bytes for layer in step.layers)
    shapes: list[Shape] = [
        _name("Buckets", top + 28),
        Label(_LEFT, top - 22, "gradients, in the order that backward makes them", 18, "faint", "left"),
    ]
    x = _LEFT + gap / 2
    for index, layers in groupby(step.layers, lambda layer: layer.bucket):
        bucket, left = step.buckets[index], x
        for layer in layers:
            width = layer.bytes * scale
            start = max(layer.start, step.buckets[index - 1].ready if index else 0)
            filled = 1 if now >= layer.end else 0 if now <= start else (now - start) / (layer.end - start)
            if width >= 1:
                edge = min(width / 8, 1)
                shapes.append(Box(x + edge, top, width - 2 * edge, 56, "slot"))
                shapes.append(
                    Box(x + edge, top + 56 * (1 - filled), width - 2 * edge, 56 * filled, _colour(index))
                )
            x += width
        sending, sent = bucket.start <= now < bucket.end, now >= bucket.end
        pen, pad = ("ink", 3) if sending else ("good" if sent else "faint", 1.5), gap / 4
        corners = [(left - pad, top - 4), (left - pad, top + 60), (x + pad, top + 60), (x + pad, top - 4)]
        shapes.append(Line(corners, *pen))
        if sent:
            shapes.append(tick((left + x) / 2, top + 78, 17, "good"))
        elif sending and x - left > 100:
            shapes.append(Label((left + x) / 2, top + 78, "allreduce", 18, bold=True))
        x += gap
    return shapes


def _lanes(step: Step, now: float, span: float, top: float, height: float) -> list[Shape]:
    scale, lower = _WIDTH / span, top + height + 10
    bottom = lower + height

    def block(start: float, end: float, y: float, colour: str, word: str = "", ink: str = "") -> list[Shape]:
        x, width = _LEFT + start * scale, (min(end, now) - start) * scale
        if width <= 0:
            return []
        shapes: list[Shape] = [Box(x, y, max(width - 1, width * 0.8), height, colour)]
        if word and width > text_width(word, 20):
            shapes.append(Label(x + width / 2, y + height / 2, word, 20, ink or f"on-{colour}", bold=True))
        return shapes

    shapes: list[Shape] = [_name("GPU", top + height / 2), _name("Network", lower + height / 2)]
    shapes += [Box(_LEFT, y, _WIDTH, height, "panel") for y in (top, lower)]
    every = 0.02 if span > 0.06 else 0.01
    for index in range(int(span / every) + 1):
        x = _LEFT + index * every * scale
        shapes.append(Line([(x, bottom), (x, bottom + 6)], "faint", 1))
        shapes.append(Label(x, bottom + 19, format_time(index * every), 18, "faint"))
    shapes += block(0, step.backward_start, top, "edge", "forward", "ink")
    for index, group in groupby(step.layers, lambda layer: layer.bucket):
        layers = list(group)
        shapes += block(layers[0].start, layers[-1].end, top, _colour(index))
    for index, bucket in enumerate(step.buckets):
        filled = max(layer.end for layer in step.layers if layer.bucket == index)
        shapes += block(filled, bucket.ready, top, "ink")
    shapes += block(step.backward_end, step.seconds - step.optimiser, top, "ink")
    shapes += block(step.seconds - step.optimiser, step.seconds, top, "edge", "optimiser", "ink")
    for start, end in step.waits:
        shapes += block(start, end, top, "bad", "waiting", "paper")
    for index, bucket in enumerate(step.buckets):
        shapes += block(bucket.start, bucket.end, lower, _colour(index), "allreduce")
    if now > step.backward_start:
        shapes.append(
            Label(_LEFT + step.backward_start * scale, top - 18, "backward →", 20, "ink", "left", True)
        )
    for x, colour, word in [
        (_LEFT + _WIDTH - 240, "ink", "overhead"),
        (_LEFT + _WIDTH - 98, "bad", "waiting"),
    ]:
        shapes += [
            Line([(x, top - 18), (x + 14, top - 18)], colour, 14),
            Label(x + 21, top - 18, word, 20, "faint", "left"),
        ]
    x = _LEFT + now * scale
    return [*shapes, Line([(x, top - 5), (x, bottom)], "accent", 2.5)]
