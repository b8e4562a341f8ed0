"""Pieces for a film's own pictures: tiles that carry a number or a word, and moving them from place to place."""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise

from collviz.basics.errors import InputError
from collviz.views.film.motion import blended, eased
from collviz.views.film.shots import Drawing
from collviz.views.storyboard.shapes import Box, Label, Point, Shape, moved

_STRONG = ("ink", "faint", "accent", "good", "bad")


def tile(
    middle: Point, text: object, fill: str = "slot", size: Point = (56, 44), lettering: float = 24
) -> list[Shape]:
    """A box with `text` on it, in a colour that can be read there."""
    (x, y), (width, height) = middle, size
    ink = f"on-{fill}" if fill.startswith("rank") else "paper" if fill in _STRONG else "ink"
    return [
        Box(x - width / 2, y - height / 2, width, height, fill, radius=6),
        Label(x, y, str(text), lettering, ink, bold=True),
    ]


def glide(*pictures: list[Shape], stagger: float = 0, arc: float = 0) -> Drawing:
    """Each shape moves through the places of its counterparts, and takes their colour and text as it arrives.

    Later shapes set out later, by up to `stagger` of a leg. A text keeps time with the shape before it.
    On the way, each rises by `arc`.
    """
    if len(pictures) < 2 or len({tuple(map(type, picture)) for picture in pictures}) > 1:
        raise InputError("glide needs two or more pictures with the same kinds of shape, in the same order.")
    if not 0 <= stagger < 1:
        raise InputError(f"`stagger` is a share from 0 to below 1, not {stagger}.")

    def leg(before: list[Shape], after: list[Shape], share: float) -> list[Shape]:
        delay, shapes = 0.0, []
        for place, (old, new) in enumerate(zip(before, after, strict=True)):
            if not isinstance(old, Label):
                delay = stagger * place / len(before)
            gone = eased(share, delay, delay + 1 - stagger)
            if gone >= 1 or old == new:
                shapes.append(new)
            else:  # `blended` has the looks of its second shape, so go backwards from the new one
                shapes += moved([blended(new, old, 1 - gone)], 0, -arc * math.sin(math.pi * gone))
        return shapes

    return in_turn(*(partial(leg, *ends) for ends in pairwise(pictures)))


def in_turn(*movements: Drawing) -> Drawing:
    """Each movement has an equal turn, and gives way to the next."""

    def draw(share: float) -> list[Shape]:
        turn = min(int(share * len(movements)), len(movements) - 1)
        return movements[turn](share * len(movements) - turn)

    return draw
