"""The shots that play any Story from start to finish, for GIF and MP4."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby, pairwise

from collviz.basics.wording import sentence
from collviz.views.film.shots import Drawing, Shot, reading_seconds
from collviz.views.stills.pages import duration, slide
from collviz.views.stills.picture import step_at
from collviz.views.stills.step import step_caption
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race, Story, Storyboard
from collviz.views.storyboard.step.model import StepBoard
from collviz.views.storyboard.view import View

OPENING = "The start"
_MOST_PHASES = 8
_STEP_SECONDS = 1.5
_REST_SECONDS = 1.2
_CLOCK_SECONDS = 12
_CLOCK_SLICES = 48
# Algorithms with many steps play faster, to end within this.
_LONGEST_SECONDS = 120


def shots_of(story: Story, view: View) -> list[Shot]:
    if isinstance(story, Flipbook):
        return [
            Shot(between(story, view, a, b), story.seconds * (b - a), 2.5, act.caption, sentence(act.name))
            for act, a, b in story.spans()
        ]
    end = duration(story, view)
    if isinstance(story, StepBoard):
        # The frames say what each rank is doing, which changes too fast for subtitles.
        opening, closing = f"{story.title}.", step_caption(story, end)
        middle = [
            Shot(between(story, replace(view, clock=True), 0, end), _CLOCK_SECONDS, 0, opening, "The step")
        ]
    elif isinstance(story, Race):
        names = "; ".join(board.title for board in story.boards)
        opening, closing = f"They start together, on one clock: {names}.", story.caption
        middle = [Shot(between(story, view, 0, end), _CLOCK_SECONDS, 0, opening, "The race")]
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
        titles = chapter_titles(story)
        middle = [
            Shot(between(story, view, a, b), moving, resting, _caption(story, k), titles[k])
            for a, b, k in spans
        ]
    reading = reading_seconds(closing) if isinstance(story, Storyboard) and story.trouble else 2.5
    return [
        Shot(between(story, view, 0, 0), 0, 2, f"{story.warning} {opening}".strip(), OPENING),
        *middle,
        Shot(between(story, view, end, end), 0, reading, closing, closing_title(story)),
    ]


def between(story: Story, view: View, first: float, last: float) -> Drawing:
    return lambda share: slide(story, last - (last - first) * (1 - share), view).shapes


def chapter_titles(board: Storyboard) -> list[str]:
    """For each step, its phase, unless the phases change too often to be chapters."""
    phases = [step.phase for step in board.steps[1:]]
    few = len(list(groupby(phases))) <= _MOST_PHASES
    titles = [OPENING, *(sentence(phase) if phase and few else "The steps" for phase in phases)]
    if board.trouble and board.trouble.step:
        titles[board.trouble.step] = closing_title(board)
    return titles


def closing_title(story: Story) -> str:
    return "The mistake" if isinstance(story, Storyboard) and story.trouble else "The result"


def _caption(board: Storyboard, number: int) -> str:
    step, trouble = board.steps[number], board.trouble
    if trouble and number == trouble.step:
        return f"{trouble.title}. {trouble.what}"
    return f"{step.title}{f', {step.phase}' * bool(step.phase)}: {step.caption}"
