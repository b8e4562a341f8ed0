"""A step across ranks, in a film."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from collviz.basics.errors import InputError
from collviz.views.film.motion import STAGE
from collviz.views.film.shots import Drawing
from collviz.views.stills.step import step_picture
from collviz.views.storyboard.shapes import moved
from collviz.views.storyboard.step.assembly import assemble_step
from collviz.views.storyboard.subject import Subject

# The player's lettering is too small for a film, so the picture is laid out small and enlarged.
_ENLARGED = 1.75


def across_ranks(what: Any, first: float = 0, last: float = 1, *, memory: bool = True) -> Drawing:
    """The playhead crosses a training estimate, a trace or a JobTimeline, from one share of it to another."""
    if not (timeline := Subject(what).job):
        raise InputError(f"across_ranks needs a step across ranks, not {type(what).__name__}.")
    x, y, width, height = STAGE
    shown = timeline if memory else replace(timeline, memory=())
    board = assemble_step(shown, height / _ENLARGED, width / _ENLARGED)
    scale = min(_ENLARGED, height / board.plans[0].height)
    x += (width - board.plans[0].width * scale) / 2
    return lambda share: moved(
        step_picture(board, board.seconds * (first + (last - first) * share), veiled=True), x, y, scale
    )
