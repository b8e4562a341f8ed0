"""The shots that play any Storyboard or Race from start to finish, for GIF and MP4."""

from __future__ import annotations

from itertools import pairwise

from collviz.views.film.shots import Drawing, Shot, reading_seconds
from collviz.views.stills.pages import duration, slide
from collviz.views.stills.picture import step_at
from collviz.views.storyboard.model import Race, Story, Storyboard
from collviz.views.storyboard.view import View

_STEP_SECONDS = 1.5
_REST_SECONDS = 1.2
_CLOCK_SECONDS = 12
_CLOCK_SLICES = 48
# Algorithms with many steps play faster, to end within this.
_LONGEST_SECONDS = 120


def shots_of(story: Story, view: View) -> list[Shot]:
    end = duration(story, view)

    def between(first: float, last: float) -> Drawing:
        return lambda share: slide(story, last - (last - first) * (1 - share), view).shapes

    if isinstance(story, Race):
        names = "; ".join(board.title for board in story.boards)
        opening, closing = f"They start together, on one clock: {names}.", story.caption
        middle = [Shot(between(0, end), _CLOCK_SECONDS, 0, opening)]
    else:
        opening, closing = _caption(story, 0), _caption(story, step_at(story, end, clock=view.clock))
        if view.clock:
            times = [end * k / _CLOCK_SLICES for k in range(_CLOCK_SLICES + 1)]
            spans = [(a, b, step_at(story, (a + b) / 2, clock=True)) for a, b in pairwise(times)]
            moving, resting = _CLOCK_SECONDS / _CLOCK_SLICES, 0.0
        else:
            spans = [(k - 1, k, k) for k in range(1, story.last + 1)]
            haste = min(_LONGEST_SECONDS / (max(story.last, 1) * (_STEP_SECONDS + _REST_SECONDS)), 1)
            moving, resting = _STEP_SECONDS * haste, _REST_SECONDS * haste
        middle = [Shot(between(a, b), moving, resting, _caption(story, k)) for a, b, k in spans]
    mistaken = isinstance(story, Storyboard) and story.trouble
    return [
        Shot(between(0, 0), 0, 2, f"{story.warning} {opening}".strip()),
        *middle,
        Shot(between(end, end), 0, reading_seconds(closing) if mistaken else 2.5, closing),
    ]


def _caption(board: Storyboard, number: int) -> str:
    step, trouble = board.steps[number], board.trouble
    if trouble and number == trouble.step:
        return f"{trouble.title}. {trouble.what}"
    return f"{step.title}{f', {step.phase}' * bool(step.phase)}: {step.caption}"
