"""What a film's author writes with: a question, scenes of captioned pictures, and a takeaway."""

from __future__ import annotations

import re
from dataclasses import replace

from collviz.basics.errors import InputError
from collviz.views.film.shots import Drawing, Shot, reading_seconds
from collviz.views.stills.cards import tick
from collviz.views.stills.pages import HEIGHT, WIDTH
from collviz.views.storyboard.shapes import Box, Label, Rect, Shape, rank_colour

MARGIN = 32
# The part of the page between the heading and the caption.
STAGE: Rect = (MARGIN, 80, WIDTH - 2 * MARGIN, 412)
_CAPTION_TOP = 500
_CAPTION_SIZE = 21
_CAPTION_CHARACTERS = 82
# How many characters of imbalance between two lines a break after each mark is worth.
_PAUSES = {".": 30, ":": 24, ",": 16}
_DISSOLVE_SECONDS = 0.3
# A caption appears this long before its movement, so that the eye can leave it in time.
_LEAD_SECONDS = 1.0
_SHORTEST_REST = 1.0

Layer = Drawing | list[Shape]


def eased(share: float, start: float = 0, end: float = 1) -> float:
    """Smoothly from 0 to 1, while `share` goes from `start` to `end`."""
    share = min(max((share - start) / (end - start), 0), 1)
    return share * share * (3 - 2 * share)


def faded(shapes: list[Shape], opacity: float) -> list[Shape]:
    return [replace(shape, fade=1 - (1 - shape.fade) * opacity) for shape in shapes if opacity > 0]


def appearing(shapes: list[Shape]) -> Drawing:
    return lambda share: faded(shapes, eased(share))


def lines_of(text: str, characters: int) -> list[str]:
    """One line or two, broken near the middle and if possible after punctuation, but never after a number."""
    if len(text) <= characters:
        return [text]
    breaks = [(text[: space.start()], text[space.end() :]) for space in re.finditer(r"(?<!\d) ", text)]
    fitting = [lines for lines in breaks if max(map(len, lines)) <= characters]
    if not fitting:
        raise InputError(f"This does not fit on two lines of {characters} characters: {text}")
    return list(min(fitting, key=lambda lines: max(map(len, lines)) - _PAUSES.get(lines[0][-1], 0)))


class Script:
    """Collects Shots. Every caption stays until it can have been read."""

    def __init__(self) -> None:
        self._shots: list[Shot] = []
        self._heading: list[Shape] = []
        self._layers: list[Layer] = []
        self._cut = True
        self._scene = ""

    def question(self, title: str, question: str) -> None:
        """The opening card."""
        self._scene = title
        dots: list[Shape] = [
            Box(WIDTH / 2 - 59 + 32 * rank, 150, 22, 22, rank_colour(rank), radius=11) for rank in range(4)
        ]
        name: list[Shape] = [Label(WIDTH / 2, 235, title, 40, bold=True)]
        asked: list[Shape] = [
            Label(WIDTH / 2, 320 + 42 * row, line, 27, "accent")
            for row, line in enumerate(lines_of(question, 56))
        ]

        def draw(share: float) -> list[Shape]:
            return dots + name + faded(asked, eased(share))

        self._add(Shot(draw, 0.8, reading_seconds(question), question), cut=True)

    def scene(self, title: str, setting: str = "") -> None:
        """What follows goes under this heading. `setting` says what the figures are for."""
        self._scene = title
        self._heading = [
            Label(MARGIN, 30, title, 25, align="left", bold=True),
            Label(MARGIN, 60, setting, 15, "faint", "left"),
        ]
        self._cut = True

    def say(self, caption: str, *layers: Layer, seconds: float = 0) -> None:
        """Show a caption while the layers move for `seconds`. With no layers, the picture stays."""
        self._layers = list(layers) or self._layers
        lines = lines_of(caption, _CAPTION_CHARACTERS)
        middle, shown = (_CAPTION_TOP + HEIGHT) / 2, self._layers
        frame: list[Shape] = [*self._heading, Box(0, _CAPTION_TOP, WIDTH, HEIGHT - _CAPTION_TOP, "panel")]
        for row, line in enumerate(lines):
            frame.append(Label(WIDTH / 2, middle + (row - (len(lines) - 1) / 2) * 29, line, _CAPTION_SIZE))

        def draw(share: float) -> list[Shape]:
            return [
                shape for layer in shown for shape in (layer(share) if callable(layer) else layer)
            ] + frame

        lead = _LEAD_SECONDS * bool(seconds)
        if lead:
            self._add(Shot(lambda _: draw(0), 0, lead, caption))
        self._add(
            Shot(draw, seconds, max(reading_seconds(caption) - seconds - lead, _SHORTEST_REST), caption)
        )

    def takeaway(self, *points: str) -> None:
        """The closing card, one point at a time."""
        self._scene = "To remember"
        shown: list[Shape] = [Label(112, 110, "To remember", 34, "accent", "left", True)]
        y = 200
        for place, point in enumerate(points):
            new: list[Shape] = [tick(126, y, 26, "good")]
            for line in lines_of(point, 58):
                new.append(Label(162, y, line, 25, align="left"))
                y += 35
            y += 38
            rest = reading_seconds(point) + (point == points[-1])
            self._add(Shot(_adding(shown, new), 0.4, rest - 0.4, point), cut=not place)
            shown = shown + new

    def finish(self) -> list[Shot]:
        return self._shots

    def _add(self, shot: Shot, *, cut: bool = False) -> None:
        # The very first frame is a video's thumbnail, so it is not dissolved into.
        if (cut or self._cut) and self._shots:
            last = self._shots[-1]
            self._shots.append(Shot(_veiled(last.draw(1), 1, 0), _DISSOLVE_SECONDS, 0, last.caption, last.scene))
            first = _veiled(shot.draw(float(not shot.moving)), 0, 1)
            self._shots.append(Shot(first, _DISSOLVE_SECONDS, 0, shot.caption, self._scene))
        self._shots.append(shot._replace(scene=self._scene))
        self._cut = False


def _adding(old: list[Shape], new: list[Shape]) -> Drawing:
    return lambda share: old + faded(new, eased(share))


def _veiled(shapes: list[Shape], first: float, last: float) -> Drawing:
    return lambda share: [
        *shapes,
        Box(0, 0, WIDTH, HEIGHT, "paper", fade=first + (last - first) * eased(share)),
    ]
