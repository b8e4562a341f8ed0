"""What a picture adds when a rank begins late, and the ranks no longer take each step together."""

from __future__ import annotations

from dataclasses import replace

from collviz.basics.units import format_time
from collviz.basics.wording import count, numbered, sentence
from collviz.schedule.timeline import Timeline
from collviz.views.storyboard.model import Step
from collviz.views.storyboard.shapes import Label, Line, Rect, Shape, text_width

_MOST_NAMED = 6


def retold(steps: list[Step], timeline: Timeline | None) -> list[Step]:
    """The steps, with captions that say who is held up."""
    if not timeline or not timeline.late_start:
        return steps
    rank, delay = timeline.late_start
    cause = f"rank {rank} begins {format_time(delay)} late"
    opening = replace(steps[0], caption=f"{steps[0].caption} But {cause}.")
    return [opening, *(_held_up(step, cause, delay) for step in steps[1:])]


def _held_up(step: Step, cause: str, delay: float) -> Step:
    held = {move.src for move in step.moves if move.start >= delay}
    if not held or all(move.start >= delay for move in step.moves):
        return step
    who = numbered("rank", held) if len(held) <= _MOST_NAMED else count(len(held), "rank")
    until = format_time(min(move.start for move in step.moves if move.start >= delay))
    return replace(
        step,
        caption=f"{sentence(cause)}, so {who} cannot send in this step until {until}. The rest go ahead.",
    )


def waiting(timeline: Timeline, plot: Rect) -> list[Shape]:
    """The delay, along the late rank's lane."""
    if not timeline.late_start:
        return []
    (rank, delay), (left, top, width, height) = timeline.late_start, plot
    y, end = top + (rank + 0.5) * height / timeline.schedule.ranks, left + width * delay / timeline.seconds
    words = f"{format_time(delay)} late"
    after_words = left + text_width(words, 11) + 10
    if after_words > end:
        return [Line([(left, y), (end, y)], "ink", 2, dashed=True)]
    return [
        Label(left + 4, y, words, 11, "ink", "left"),
        Line([(after_words, y), (end, y)], "ink", 2, dashed=True),
    ]
