"""A video as plain data: a list of Shots, each drawn with the Storyboard's shapes on a 16:9 page."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from collviz.basics.wording import printable
from collviz.views.storyboard.shapes import Label, Shape

# The picture when a movement is this far along, from 0 to 1.
Drawing = Callable[[float], list[Shape]]

_CHARACTERS_READ_PER_SECOND = 16


@dataclass(slots=True)
class Formula(Label):
    """A label whose text is Typst mathematics. Only manim typesets it."""


class Shot(NamedTuple):
    """Seconds of movement, then seconds of rest on its last picture.

    Neighbours with one `caption` are a sentence, and those with one `scene` are a chapter.
    """

    draw: Drawing
    moving: float
    resting: float
    caption: str = ""
    scene: str = ""


def reading_seconds(caption: str) -> float:
    return 0.7 + len(caption) / _CHARACTERS_READ_PER_SECOND


def playing_seconds(shots: Sequence[Shot]) -> float:
    return sum(shot.moving + shot.resting for shot in shots)


def frame_counts(shots: Sequence[Shot], rate: float) -> Iterator[tuple[Shot, int, int]]:
    """Each shot with its frames of movement and of rest. Rounding never adds up, so captions keep time."""
    seconds, frames = 0.0, 0
    for shot in shots:
        moving = round((seconds + shot.moving) * rate) - frames
        seconds += shot.moving + shot.resting
        resting = round(seconds * rate) - frames - moving
        frames += moving + resting
        yield shot, moving, resting


def pictures(shots: Sequence[Shot], rate: float) -> Iterator[tuple[list[Shape], int]]:
    """Each picture, and the number of frames for which it stays."""
    for shot, moving, resting in frame_counts(shots, rate):
        for frame in range(moving):
            yield shot.draw((frame + 1) / moving), 1
        if resting > 0:
            yield shot.draw(1), resting


def cues(shots: Sequence[Shot]) -> Iterator[tuple[float, float, str]]:
    """The start, end and words of each caption."""
    return _spans(shots, lambda shot: shot.caption)


def chapters(shots: Sequence[Shot]) -> Iterator[tuple[float, float, str]]:
    """The start, end and title of each scene."""
    return _spans(shots, lambda shot: " ".join(printable(shot.scene).split()))


def _spans(shots: Sequence[Shot], words_of: Callable[[Shot], str]) -> Iterator[tuple[float, float, str]]:
    start = 0.0
    for words, alike in groupby(shots, words_of):
        end = start + playing_seconds(list(alike))
        if words:
            yield start, end, words
        start = end


def subtitles(shots: Sequence[Shot]) -> str:
    """The captions as a SubRip file."""

    def stamp(seconds: float) -> str:
        whole, thousandths = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{thousandths:03}"

    def plain(text: str) -> str:
        # SubRip has no escapes. An invisible word joiner keeps players from seeing a tag or a time.
        return re.sub(r"[<{\\]|--(?=>)", "\\g<0>\u2060", " ".join(text.split()))

    return "".join(
        f"{number}\n{stamp(start)} --> {stamp(end)}\n{plain(caption)}\n\n"
        for number, (start, end, caption) in enumerate(cues(shots), 1)
    )
