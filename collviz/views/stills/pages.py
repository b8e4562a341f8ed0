"""Whole pages: a 16:9 slide of any moment, and sheets with every step."""

from __future__ import annotations

import textwrap

from collviz.basics.units import format_time
from collviz.views.stills.picture import lanes_picture, picture, step_at
from collviz.views.stills.step import step_caption, step_picture
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race, Story, Storyboard
from collviz.views.storyboard.racing import GAP
from collviz.views.storyboard.shapes import Box, Label, Page, Shape, moved, shortened, text_width
from collviz.views.storyboard.step.model import StepBoard
from collviz.views.storyboard.view import View

WIDTH, HEIGHT = 1024, 576
_MARGIN = 32
_PROSE_WIDTH = 0.54  # of an average character of running text, over its size
_PANEL_HEIGHT = 540
_PANELS_PER_PAGE = 3  # on A4, any more would make the captions too small to read


def duration(story: Story, view: View) -> float:
    """The last moment: in seconds for a race, a step across ranks or with `view.clock`, and otherwise in steps."""
    if isinstance(story, Flipbook):
        return 1
    if isinstance(story, StepBoard):
        return story.seconds
    if isinstance(story, Race):
        return story.clock.seconds
    return story.clock.seconds if view.clock and story.clock else story.last


def slide(story: Story, moment: float, view: View) -> Page:
    """The picture at any moment from 0 to `duration`, under a title and over its caption."""
    if isinstance(story, Flipbook):
        return Page(WIDTH, HEIGHT, _flipped(story, moment))
    if isinstance(story, StepBoard):
        return Page(WIDTH, HEIGHT, _step(story, moment, veiled=view.clock))
    if isinstance(story, Race):
        return Page(WIDTH, HEIGHT, _race(story, moment))
    number, arrangement = step_at(story, moment, clock=view.clock), view.arrangement(story)
    step, words = story.steps[number], _words(story, number, clock=view.clock)
    status = step.title + f" · {step.phase}" * bool(step.phase)
    drawn = picture(story, arrangement, moment, clock=view.clock, numbers=view.numbers)
    bottom = HEIGHT - 12 - _height(words)
    shapes = moved(words, 0, bottom)
    if view.clock and story.clock:
        status, lanes = f"{format_time(moment)} {story.clock.basis}", story.clock.lanes[0]
        bottom -= lanes.height + 6
        shapes += moved(lanes_picture(lanes, moment), _MARGIN, bottom)
    scale = min((bottom - 66) / arrangement.height, 1)
    shapes += moved(
        drawn, (WIDTH - arrangement.width * scale) / 2, (bottom + 54 - arrangement.height * scale) / 2, scale
    )
    return Page(WIDTH, HEIGHT, _heading(story, status) + shapes)


def sheets(board: Storyboard, view: View, *, paged: bool) -> list[Page]:
    """Every step as a panel: on one sheet, or with `paged` on as many upright pages as it takes."""
    arrangement = view.arrangement(board)
    numbers = list(range(board.last + 1))
    columns = 1 if paged else 2 if len(numbers) <= 8 else 3 if len(numbers) <= 24 else 4
    columns, per_page = min(columns, len(numbers)), _PANELS_PER_PAGE if paged else len(numbers)
    panel_height = max(
        _PANEL_HEIGHT, 490 + _height(_words(board, board.trouble.step if board.trouble else 0))
    )
    pages = []
    for first in range(0, len(numbers), per_page):
        shapes = moved(_heading(board, ""), 0, 0, 1.5 if columns > 1 else 1)
        for place, number in enumerate(numbers[first : first + per_page]):
            step = board.steps[number]
            panel: list[Shape] = [
                Box(12, 0, WIDTH - 24, panel_height, "", "edge", 1, 14),
                Label(
                    _MARGIN,
                    24,
                    shortened(step.title + f" · {step.phase}" * bool(step.phase), 22, 900),
                    22,
                    "accent",
                    "left",
                    True,
                ),
                *moved(picture(board, arrangement, number, numbers=view.numbers), _MARGIN, 44),
                *moved(_words(board, number), 0, 482),
            ]
            shapes += moved(panel, place % columns * WIDTH, 90 + place // columns * (panel_height + 20))
        rows = -(-(min(per_page, len(numbers)) if not paged else per_page) // columns)
        pages.append(Page(columns * WIDTH, 90 + rows * (panel_height + 20), shapes))
    return pages


def _heading(story: Story, status: str) -> list[Shape]:
    status = shortened(status, 18, 400)
    room = WIDTH - 2 * _MARGIN - text_width(status, 18) - 16
    subtitle = shortened(story.subtitle, 14, room / 2 if story.warning else room)
    left = _MARGIN + text_width(subtitle, 14) + 12
    warning = shortened(f"✗ {story.warning}", 13, WIDTH - _MARGIN - left)
    return [
        Label(_MARGIN, 24, shortened(story.title, 23, room), 21, align="left", bold=True),
        Label(_MARGIN, 46, subtitle, 14, "faint", "left"),
        *[Label(left, 46, warning, 13, "bad", "left", True)] * bool(story.warning),
        Label(WIDTH - _MARGIN, 25, status, 17, "accent", "right", True),
    ]


def _paragraphs(*paragraphs: tuple[str, float, str]) -> list[Shape]:
    """Centred text from y = 0 downwards. Each paragraph is (text, size, colour)."""
    labels: list[Shape] = []
    y = 0.0
    for text, size, colour in paragraphs:
        room = int((WIDTH - 2 * _MARGIN) / (size * _PROSE_WIDTH))
        for line in textwrap.wrap(text, room, max_lines=3, placeholder=" …"):
            labels.append(Label(WIDTH / 2, y + size * 0.7, line, size, colour))
            y += size * 1.4
    return labels


def _height(words: list[Shape]) -> float:
    return max((label.y + label.size for label in words if isinstance(label, Label)), default=0)


def _words(board: Storyboard, number: int, *, clock: bool = False) -> list[Shape]:
    step, trouble = board.steps[number], board.trouble
    if trouble and number == trouble.step:
        return _paragraphs(
            (f"{trouble.title}. {trouble.what}", 16, "bad"), (trouble.hint.replace("`", ""), 14, "faint")
        )
    fits = len(step.caption) * 19 * _PROSE_WIDTH <= WIDTH - 2 * _MARGIN
    note = board.clock.setting if clock and board.clock else step.note
    return _paragraphs((step.caption, 19 if fits else 16, "ink"), (note, 14, "faint"))


def _step(board: StepBoard, seconds: float, *, veiled: bool) -> list[Shape]:
    plan, top, room = board.plans[0], 62, HEIGHT - 128
    scale = min(room / plan.height, 1)
    drawn = step_picture(board, seconds, veiled=veiled)
    words = _paragraphs((step_caption(board, seconds), 14, "ink"), (board.note, 10, "faint"))
    return [
        *_heading(board, format_time(seconds)),
        *moved(drawn, (WIDTH - plan.width * scale) / 2, top + (room - plan.height * scale) / 2, scale),
        *moved(words, 0, HEIGHT - 4 - max(_height(words), 54)),
    ]


def _flipped(book: Flipbook, at: float) -> list[Shape]:
    act, sheet = book.act(at), book.sheets[0]
    words = _paragraphs((act.caption, 14, "ink"), (book.note, 10, "faint"))
    return [
        *_heading(book, act.name),
        *moved(sheet.picture(at), (WIDTH - sheet.width) / 2, 72),
        *moved(words, 0, HEIGHT - 8 - max(_height(words), 54)),
    ]


def _race(race: Race, seconds: float) -> list[Shape]:
    over, lanes = seconds >= race.clock.seconds, race.clock.lanes[0]
    shapes = _heading(race, f"{format_time(seconds)} {race.clock.basis}")
    width, height = race.boards[0].arrangements[0].width, race.boards[0].arrangements[0].height
    columns = round((lanes.width + GAP) / (width + GAP))
    rows = -(-len(race.boards) // columns)
    top = 68 if race.warning else 56
    scale = min(((HEIGHT - top - 56 - lanes.height) / rows - 40) / height, 1)
    for place, (board, result) in enumerate(zip(race.boards, race.results, strict=True)):
        assert board.clock
        x, y = _MARGIN + place % columns * (width + GAP), top + place // columns * (height * scale + 40)
        drawn = picture(board, board.arrangements[0], seconds, clock=True)
        shapes += moved(drawn, x + width * (1 - scale) / 2, y + 38, scale)
        shapes.append(Label(x + width / 2, y + 9, shortened(board.title, 17, width), 16, bold=True))
        finished = seconds >= board.clock.seconds
        if board.warning:
            shapes.append(
                Label(x + width / 2, y + 28, f"✗ {result if finished else 'wrong'}", 13, "bad", bold=True)
            )
        elif finished:
            shapes.append(Label(x + width / 2, y + 28, result, 13, "good", bold=True))
    shapes += moved(lanes_picture(lanes, seconds), _MARGIN, HEIGHT - 54 - lanes.height)
    lines = [(race.caption * over, 16.0, "ink", 36), (race.clock.setting, 12.0, "faint", 15)]
    for text, size, colour, above in lines:
        shapes.append(
            Label(WIDTH / 2, HEIGHT - above, shortened(text, size * 0.87, WIDTH - 2 * _MARGIN), size, colour)
        )
    return shapes
