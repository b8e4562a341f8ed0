"""A video in pieces that are drawn, and kept, apart. A piece is known by the very shapes of its frames."""

from __future__ import annotations

import hashlib
import io
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache
from importlib.metadata import version
from itertools import groupby
from math import ceil
from operator import attrgetter
from pathlib import Path

from collviz.views.exports.quality import Quality
from collviz.views.film.shots import Shot, playing_seconds
from collviz.views.storyboard.shapes import Shape, theme_named

Picture = tuple[list[Shape], int]

_VIEWS = Path(__file__).parents[1]
# Everything between a frame's shapes and its bytes.
_PAINTED_WITH = ("film/canvas.py", "film/lettering.py", "exports/encoders.py")
_LIBRARIES = ("av", "manim", "matplotlib", "pycairo", "typst")
_LONGEST_TRANSITION_SECONDS = 2


def pieces_of(shots: Sequence[Shot], rate: int) -> Iterator[list[Shot]]:
    """The scenes, each lengthened to whole frames so that one's timing cannot shift another's.

    The transition into a scene shows the one before, so it is a piece of its own.
    """
    for place, (_, members) in enumerate(groupby(shots, lambda shot: shot.scene)):
        scene = list(members)
        for piece in [scene[:1], scene[1:]] if place and scene[1:] and is_transition(scene[:1]) else [scene]:
            yield in_whole_frames(piece, rate)


def in_whole_frames(shots: Sequence[Shot], rate: int) -> list[Shot]:
    seconds, last = playing_seconds(shots), shots[-1]
    spare = max(ceil(seconds * rate - 1e-6), 1) / rate - seconds
    # A movement that runs on into the next piece must not stop for a frame.
    if last.moving and not last.resting:
        return [*shots[:-1], last._replace(moving=last.moving + spare)]
    return [*shots[:-1], last._replace(resting=last.resting + spare)]


def is_transition(piece: Sequence[Shot]) -> bool:
    return len(piece) == 1 and not piece[0].resting and piece[0].moving <= _LONGEST_TRANSITION_SECONDS


def fingerprint(pictures: Iterable[Picture], quality: Quality, theme: str) -> str:
    digest = hashlib.sha256(repr((_tools(), quality, theme_named(theme))).encode())
    for shapes, ticks in pictures:
        pickler = pickle.Pickler(file := io.BytesIO())
        pickler.fast = True  # equal values then give equal bytes, whether or not they are one object
        pickler.dump((ticks, [_reader(type(shape))(shape) for shape in shapes]))  # type: ignore[arg-type]
        digest.update(file.getbuffer())
    return digest.hexdigest()


@cache
def _reader(kind: type) -> attrgetter:
    return attrgetter("__class__.__name__", *(field.name for field in fields(kind)))


@cache
def _tools() -> list[object]:
    return [*map(version, _LIBRARIES), *((_VIEWS / file).read_bytes() for file in _PAINTED_WITH)]
