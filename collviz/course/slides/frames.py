"""A player's story as a few drawings: an algorithm's steps, or the telling moments of what runs on a clock."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from collviz.basics.units import format_time
from collviz.course.slides.content import Drawing
from collviz.views.stills import pages
from collviz.views.stills.picture import lanes_picture, picture
from collviz.views.stills.step import step_caption, step_picture
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race, Story, Storyboard
from collviz.views.storyboard.shapes import Box, Label, Point, Shape, moved, text_width
from collviz.views.storyboard.step.model import StepBoard
from collviz.views.storyboard.view import View

# A still of a race has its own heading and captions outside this band. A slide has placeholders for them.
_RACE_BAND = (50, pages.HEIGHT - 40)


def drawings(story: Story, view: View, most: int) -> list[Drawing]:
    if isinstance(story, Race):
        made = list(_race(story, view))
    elif isinstance(story, StepBoard):
        made = list(_across_ranks(story))
    elif isinstance(story, Flipbook):
        made = list(_acts(story))
    else:
        made = list(_steps(story, view, most))
    corners = [point for each in made for shape in each.shapes for point in _corners(shape)]
    xs, ys = zip(*corners, strict=True)
    bounds = (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
    warning = f"✗ {story.warning.rstrip('.')}. " * bool(story.warning)
    return [replace(each, bounds=bounds, small_print=warning + each.small_print) for each in made]


def chosen_steps(board: Storyboard, most: int, wanted: int | None = None) -> list[int]:
    """The end, the start and where phases change come first, and then the steps that show a pattern beginning."""
    last = board.trouble.step if board.trouble else board.last
    changes = [n for n in range(2, last + 1) if board.steps[n].phase != board.steps[n - 1].phase]
    turns = [n for change in changes for n in (change - 1, change)]
    order = [last, *[wanted or 0], 0, 1, *turns[:4], 2, *(n + 1 for n in changes[:1]), *turns, *range(last)]
    return sorted(list(dict.fromkeys(n for n in order if n <= last))[:most])


def _steps(board: Storyboard, view: View, most: int) -> Iterator[Drawing]:
    arrangement, trouble = view.arrangement(board), board.trouble
    numbers = chosen_steps(board, most, view.opening_step(board))
    for before, number in zip([0, *numbers], numbers, strict=False):
        step, gap = board.steps[number], range(before + 1, number)
        left_out = f"Steps {gap[0]} to {gap[-1]} are left out" if len(gap) > 1 else ""
        left_out = f"Step {gap[0]} is left out" if len(gap) == 1 else left_out
        drawn = Drawing(
            f"{board.title}: {step.title}" + f" · {step.phase}" * bool(step.phase),
            picture(board, arrangement, number, numbers=view.numbers),
            step.caption,
            _sentences(left_out, step.note, board.subtitle),
            "\n".join(f"{board.steps[n].title}: {board.steps[n].caption}" for n in gap[:20]),
        )
        if trouble and number == trouble.step:
            hint = trouble.hint.replace("`", "")
            drawn = replace(drawn, caption=f"{trouble.title}. {trouble.what}", notes=hint, wrong=True)
        yield drawn
    if view.clock and (clock := board.clock):
        lanes = clock.lanes[0]
        end = picture(board, arrangement, clock.seconds, clock=True, numbers=view.numbers)
        scale = 1 - lanes.height / (arrangement.height + lanes.height)
        yield Drawing(
            f"{board.title}: on the clock",
            moved(end, arrangement.width * (1 - scale) / 2, 0, scale)
            + moved(lanes_picture(lanes, clock.seconds), 0, arrangement.height * scale + 6),
            f"It takes {format_time(clock.seconds)}, {clock.basis}.",
            clock.setting,
        )


def _race(race: Race, view: View) -> Iterator[Drawing]:
    end, (top, bottom) = race.clock.seconds, _RACE_BAND
    first = min(board.clock.seconds for board in race.boards if board.clock)
    captions = {first / 2: "Who will finish first?"} | {first: "The first is home."} | {end: race.caption}
    for moment, caption in captions.items():
        shapes = pages.slide(race, moment, view).shapes
        yield Drawing(
            f"{race.title}: {format_time(moment)}, {race.clock.basis}",
            [shape for shape in shapes if not isinstance(shape, Label) or top < shape.y < bottom],
            caption,
            _sentences(race.subtitle, race.clock.setting),
        )


def _across_ranks(board: StepBoard) -> Iterator[Drawing]:
    for moment in sorted({board.telling, board.seconds}):
        yield Drawing(
            board.title,
            step_picture(board, moment, veiled=False),
            step_caption(board, moment),
            _sentences(f"At {format_time(moment)}, {board.basis}", board.note),
        )


def _acts(book: Flipbook) -> Iterator[Drawing]:
    for act in book.acts:
        shapes = book.sheets[0].picture(act.end)
        yield Drawing(f"{book.title}: {act.name}", shapes, act.caption, _sentences(book.subtitle, book.note))


def _sentences(*parts: str) -> str:
    return " ".join(f"{part.rstrip('.')}." for part in parts if part)


def _corners(shape: Shape) -> list[Point]:
    if isinstance(shape, Box):
        return [(shape.x, shape.y), (shape.x + shape.width, shape.y + shape.height)]
    if isinstance(shape, Label):
        left, top, width, height = label_box(shape)
        return [(left, top), (left + width, top + height)]
    return shape.points


def label_box(label: Label) -> tuple[float, float, float, float]:
    width = text_width(label.text, label.size)
    left = label.x - width * {"left": 0, "center": 0.5, "right": 1}[label.align]
    return left, label.y - 0.6 * label.size, width, 1.2 * label.size
