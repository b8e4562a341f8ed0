"""A player's story as a few drawings: an algorithm's steps, or the telling moments of what runs on a clock."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from collviz.basics.units import format_time
from collviz.basics.wording import numbered
from collviz.course import bypass
from collviz.course.slides.content import Drawing
from collviz.views.stills import pages
from collviz.views.stills.picture import arrow, lanes_picture, picture
from collviz.views.stills.step import step_caption, step_picture
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race, Story, Storyboard
from collviz.views.storyboard.shapes import Box, Label, Point, Rect, Shape, moved, text_width
from collviz.views.storyboard.step.model import StepBoard
from collviz.views.storyboard.view import View

# A still of a race has its own heading and captions outside this band. A slide has placeholders for them.
_RACE_BAND = (50, pages.HEIGHT - 40)
# In slides. A short algorithm is followed step by step, and a long one only sketched.
_ALL_STEPS, _SOME_STEPS = 8, 5


def drawings(story: Story, view: View, most: int | None) -> list[Drawing]:
    if isinstance(story, Race):
        made = list(_race(story, view))
    elif isinstance(story, StepBoard):
        made = list(_across_ranks(story))
    elif isinstance(story, Flipbook):
        made = list(_acts(story))
    else:
        made = list(_steps(story, view, most))
    bounds = around([point for each in made for shape in each.shapes for point in _corners(shape)])
    warning = f"✗ {story.warning.rstrip('.')}. " * bool(story.warning)
    return [replace(each, bounds=bounds, small_print=warning + each.small_print) for each in made]


def _chosen_steps(board: Storyboard, most: int | None, wanted: int | None) -> list[int]:
    """The end, the start and where phases change come first."""
    last = board.trouble.step if board.trouble else board.last
    changes = [n for n in range(2, last + 1) if board.steps[n].phase != board.steps[n - 1].phase]
    turns = [n for change in changes for n in (change - 1, change)]
    order = [last, wanted or 0, 0, 1, *turns[:4], last // 2, 3 * last // 4, *turns, *range(last)]
    most = most or (_ALL_STEPS if last < _ALL_STEPS else _SOME_STEPS)
    return sorted(list(dict.fromkeys(n for n in order if n <= last))[:most])


def _steps(board: Storyboard, view: View, most: int | None) -> Iterator[Drawing]:
    arrangement, trouble = view.arrangement(board), board.trouble
    numbers = _chosen_steps(board, most, view.opening_step(board))
    for before, number in zip([0, *numbers], numbers, strict=False):
        step, gap = board.steps[number], range(before + 1, number)
        left_out = f"Left out: {numbered('step', gap)}" * bool(gap)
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


def bypass_drawing() -> Drawing:
    shapes: list[Shape] = []
    for column, (way, stops) in enumerate(bypass._WAYS.items()):
        x = 300 * column
        shapes += [Label(x + 90, 14, way, 22, bold=True), Label(x + 90, 356, bypass._copies(way), 18)]
        for place, name in enumerate(bypass._PLACES):
            y, used = 40 + 84 * place, place in stops
            shapes.append(Box(x, y, 180, 40, "panel" * used, "faint", 1, 8, dashed=not used))
            shapes.append(Label(x + 90, y + 20, name, 18, "ink" if used else "faint"))
        for start, end in pairwise(stops):
            top, bottom, copied = 60 + 84 * start, 60 + 84 * end, end != stops[-1]
            straight: list[Point] = [(x + 90, top + 20), (x + 90, bottom - 20)]
            detour: list[Point] = [(x + 180, top), (x + 220, top), (x + 220, bottom), (x + 180, bottom)]
            shapes += arrow(straight if end == start + 1 else detour, "bad" if copied else "good", 3)
    caption = "A red arrow is a copy. Along a green one, the NIC reads the data itself."
    return Drawing("From the GPU's memory to the wire", shapes, caption, "", bounds=(0, 0, 822, 370))


def around(points: list[Point]) -> Rect:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _sentences(*parts: str) -> str:
    return " ".join(f"{part.rstrip('.')}." for part in parts if part)


def _corners(shape: Shape) -> list[Point]:
    if isinstance(shape, Box):
        return [(shape.x, shape.y), (shape.x + shape.width, shape.y + shape.height)]
    if isinstance(shape, Label):
        left, top, width, height = label_box(shape)
        return [(left, top), (left + width, top + height)]
    return shape.points


def label_box(label: Label) -> Rect:
    width = text_width(label.text, label.size)
    left = label.x - width * {"left": 0, "center": 0.5, "right": 1}[label.align]
    return left, label.y - 0.6 * label.size, width, 1.2 * label.size
