"""What a film's author writes with: scenes of captioned pictures, pauses to guess, and a takeaway."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from collviz.basics.errors import InputError
from collviz.views.film.camera import Focus, Framing, filmed, framing
from collviz.views.film.motion import MARGIN, SMALLEST_TEXT, STAGE, Layer, drawn, eased, edges, faded, morph
from collviz.views.film.shots import Drawing, Shot, reading_seconds
from collviz.views.stills.cards import tick
from collviz.views.stills.pages import HEIGHT, WIDTH
from collviz.views.storyboard.shapes import Box, Label, Shape, rank_colour

_HEADING_BOTTOM, _CAPTION_TOP = STAGE[1] - 4, 500
# Characters on a line, and their size. The second is for captions that the first cannot hold.
_CAPTION, _LONG_CAPTION = (72, 24), (82, 21)
_SETTING_CHARACTERS = 96
# How many characters of imbalance between two lines a break after each mark is worth.
_PAUSES = {".": 30, "?": 30, ":": 24, ",": 16}
# The picture and the camera take this long to get ready, while the eye is on the new caption.
_LEAD_SECONDS, _CAMERA_SECONDS = 1.0, 1.5
_SHORTEST_REST = 1.2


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


class _Picture(NamedTuple):
    """The camera sees only the `stage`. What is `above` it, in the heading, stays where it is."""

    stage: list[Shape]
    above: list[Shape]
    framing: Framing = Framing()


class Script:
    """Collects Shots. Each picture grows out of the one before, and every caption stays until it can be read."""

    def __init__(self) -> None:
        self._shots: list[Shot] = []
        self._scene = ""
        self._heading: list[Shape] = []
        self._layers: list[Layer] = []
        self._last: _Picture | None = None

    def question(self, title: str, question: str) -> None:
        """An opening card, for a film that does not open on a picture."""
        self._scene = title
        name: list[Shape] = [
            *(Box(WIDTH / 2 - 59 + 32 * r, 150, 22, 22, rank_colour(r), radius=11) for r in range(4)),
            Label(WIDTH / 2, 235, title, 40, bold=True),
        ]
        asked: list[Shape] = [
            Label(WIDTH / 2, 320 + 42 * row, line, 27, "accent")
            for row, line in enumerate(lines_of(question, 56))
        ]
        self._show(question, lambda share: _Picture(name + appearing(asked)(share), []), 0.8, [])

    def scene(self, title: str, setting: str = "") -> None:
        """What follows goes under this heading. `setting` says what the figures are for."""
        self._scene = title
        size = SMALLEST_TEXT * min(_SETTING_CHARACTERS / (len(setting) or 1), 1)
        self._heading = [
            Label(MARGIN, 28, title, 26, align="left", bold=True),
            Label(MARGIN, 59, setting, size, "faint", "left"),
        ]

    def say(
        self, caption: str, *layers: Layer, seconds: float = 0, focus: Focus | None = None, zoom: float = 2
    ) -> None:
        """Show a caption while the layers move for `seconds`. With no layers, the picture stays.

        The camera moves in on `focus`, by at most `zoom`, and the rest dims. With none it shows everything.
        """
        try:
            lines, size = lines_of(caption, _CAPTION[0]), _CAPTION[1]
        except InputError:
            lines, size = lines_of(caption, _LONG_CAPTION[0]), _LONG_CAPTION[1]
        panel = _panel([(line, "ink") for line in lines], size)
        self._show(caption, self._staged(layers, focus, zoom), seconds, panel)

    def guess(self, question: str, *choices: str, pause: float = 4) -> None:
        """Ask about the picture, and wait in silence for `pause` seconds while a bar runs out.

        The choices are read out after the question, and are in the subtitles.
        """
        offered = "      ".join(f"{chr(ord('A') + place)}:  {text}" for place, text in enumerate(choices))
        if choices and max(len(question), len(offered)) > _CAPTION[0]:
            raise InputError(
                f"A question and its choices each have a line of {_CAPTION[0]} characters: {question}"
            )
        lines = [(line, "ink") for line in lines_of(question, _CAPTION[0])] + [(offered, "accent")] * bool(
            choices
        )
        panel, picture = _panel(lines, _CAPTION[1]), self._staged((), None, 1)
        self._show(_asked(question, choices), lambda _: picture(1), 0, panel)
        still = self._shots[-1].draw(1)

        def waiting(share: float) -> list[Shape]:
            width = WIDTH * (1 - share)
            return [*still, Box((WIDTH - width) / 2, _CAPTION_TOP - 3, width, 6, "accent")]

        self._shots.append(Shot(waiting, pause, 0, "", self._scene))

    def takeaway(self, *points: str) -> None:
        """The closing card, one point at a time."""
        self._scene = "To remember"
        shown: list[Shape] = [Label(82, 120, self._scene, 36, "accent", "left", True)]
        y = 205
        for point in points:
            shown = [*shown, tick(96, y, 28, "good")]
            for line in lines_of(point, 56):
                shown.append(Label(134, y, line, 28, align="left"))
                y += 38
            y += 34
            self._show(point, _held(_Picture(shown, [])), 0, [])

    def finish(self) -> list[Shot]:
        return self._shots

    def _staged(
        self, layers: tuple[Layer, ...], focus: Focus | None, zoom: float
    ) -> Callable[[float], _Picture]:
        shown, heading = list(layers) or self._layers, self._heading
        self._layers = [drawn(shown, 1)]

        def picture(share: float) -> _Picture:
            stage, above = list[Shape](), list(heading)
            for shape in drawn(shown, share):
                (above if edges(shape)[3] < _HEADING_BOTTOM else stage).append(shape)
            return _Picture(stage, above, framing(focus, zoom, share))

        return picture

    def _show(
        self, caption: str, picture: Callable[[float], _Picture], seconds: float, panel: list[Shape]
    ) -> None:
        def draw(share: float) -> list[Shape]:
            stage, above, view = picture(share)
            return _page(filmed(stage, view, view), above, panel, zoomed=view.zoom > 1)

        old, new = self._last, picture(float(not seconds))
        lead = _LEAD_SECONDS
        if old and old != new:
            lead = _LEAD_SECONDS if old.framing == new.framing else _CAMERA_SECONDS
            self._shots.append(Shot(_transition(old, new, panel), lead, 0, caption, self._scene))
        elif seconds:  # as at the very first frame, which is a video's thumbnail
            self._shots.append(Shot(lambda _: draw(0), 0, lead, caption, self._scene))
        else:
            lead = 0
        rest = max(reading_seconds(caption) - seconds - lead, _SHORTEST_REST)
        self._shots.append(Shot(draw, seconds, rest, caption, self._scene))
        self._last = picture(1)


def _asked(question: str, choices: tuple[str, ...]) -> str:
    if len(choices) < 2:
        return " ".join([question, *choices])
    offered = f"{', '.join(choices[:-1])}, or {choices[-1]}?"
    # A symbol, such as p or n/p, keeps its case.
    return f"{question} " + re.sub(r"^(a(?= )|[a-z](?=[a-z]))", lambda first: first[0].upper(), offered)


def _held(picture: _Picture) -> Callable[[float], _Picture]:
    return lambda _: picture


def _panel(lines: list[tuple[str, str]], size: float) -> list[Shape]:
    """The caption's panel, from each line's text and colour."""
    top = (_CAPTION_TOP + HEIGHT) / 2 - (len(lines) - 1) * 15.5
    words = (Label(WIDTH / 2, top + 31 * row, text, size, colour) for row, (text, colour) in enumerate(lines))
    return [Box(0, _CAPTION_TOP, WIDTH, HEIGHT - _CAPTION_TOP, "panel"), *words]


def _page(stage: list[Shape], above: list[Shape], panel: list[Shape], *, zoomed: bool) -> list[Shape]:
    return [*stage, *[Box(0, 0, WIDTH, _HEADING_BOTTOM, "paper")] * zoomed, *above, *panel]


def _transition(old: _Picture, new: _Picture, panel: list[Shape]) -> Drawing:
    morphs = cache(lambda: (morph(old.stage, new.stage), morph(old.above, new.above)))
    zoomed = max(old.framing.zoom, new.framing.zoom) > 1

    def draw(share: float) -> list[Shape]:
        stage, above = (change(share) for change in morphs())
        return _page(filmed(stage, old.framing, new.framing, eased(share)), above, panel, zoomed=zoomed)

    return draw
