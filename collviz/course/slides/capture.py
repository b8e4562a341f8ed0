"""Runs inside a lesson's kernel, and makes its results display as blocks for slides."""

from __future__ import annotations

import base64
import io
import pickle
import re
from collections.abc import Iterator, Sequence
from typing import Any

from lxml import html
from matplotlib.figure import Figure

from collviz.basics import report as parts
from collviz.basics.report import MARKS, Part, Report, Reported, present
from collviz.course.bypass import Bypass
from collviz.course.exercise import Exercise, Outcome
from collviz.course.lesson import Lesson
from collviz.course.prediction import Prediction
from collviz.course.slides.content import MIME, Grid, Image, Listing, Remark, Run, Runs, Task, Text, plain
from collviz.course.slides.frames import bypass_drawing, drawings
from collviz.course.slides.prose import card_runs
from collviz.views.card import figure_of
from collviz.views.player.widget import Player
from collviz.views.stills import paint
from collviz.views.storyboard.shapes import Page
from collviz.views.storyboard.view import View
from collviz.views.widgets.slider_figure import SliderFigure
from collviz.views.widgets.training_explorer import TrainingExplorer

# Pixels along a figure's longer side: more than a projector of 1920 × 1080 has.
_PIXELS = 2400
_LARGEST = 3  # a figure is enlarged at most so many times
_BASIS = re.compile(r"\b(measured|emulated|modelled|simulated)\b", re.IGNORECASE)


def install(shell: Any, steps: int | None) -> None:
    usual = shell.display_formatter.format

    def for_slides(value: object, *args: Any, **options: Any) -> Any:
        if not (blocks := list(_blocks(value, steps))):
            return usual(value, *args, **options)
        return {MIME: base64.b64encode(pickle.dumps(blocks)).decode()}, {}

    shell.display_formatter.format = for_slides


def solved(lesson: Lesson, name: str) -> Any:
    """Hand in the solution, so that later cells have something to show. Only the task is displayed."""
    from IPython.display import display

    solution = lesson._exercise(name).solution
    display(lesson.check(name, solution))
    return solution


def _blocks(value: object, steps: int | None) -> Iterator[object]:
    match value:
        case Prediction():
            yield value
        case Outcome():
            yield _task(value.exercise)
        case Player():
            yield from drawings(value.subject.story, value.view, steps)
        case TrainingExplorer():
            yield from drawings(value._board, View(), steps)
        case SliderFigure():
            yield _image(value.figure, value.alt)
            yield from _caption(value._picture.caption)
        case Bypass():
            yield bypass_drawing()
        case Figure():
            yield _image(value, _described(value))
        case Reported():
            yield from _report(value.report())


def _task(exercise: Exercise) -> Task:
    hints = [f"Hint {n}: {plain(card_runs(hint))}" for n, hint in enumerate(exercise.hints, 1)]
    title = f"{'Challenge' if exercise.challenge else 'Your turn'}: {exercise.title}"
    return Task(title, [*hints, str(exercise.reveal().report())])


def _report(report: Report) -> Iterator[object]:
    """Its warnings, its headline and what says whether it was measured go wherever its numbers go."""
    mark = MARKS["bad" if report.tone == "bad" else "warning"]
    for warning in filter(None, report.warnings):
        yield Text([Run(mark), *_runs(warning)], colour="bad", role="label")
    if report.headline:
        tone = "plain" if any(report.warnings) else report.tone
        runs = [run._replace(bold=True) for run in [Run(MARKS[tone]), *_runs(report.headline)]]
        yield Text(runs, colour=tone if tone in ("good", "bad") else "ink", role="label")
    labelled = bool(_BASIS.search(report.headline))
    for number, block in enumerate(_parts(report.parts)):
        if isinstance(block, Text):
            words = plain(block.runs)
            if words.startswith(("*", "†")):
                block.role = "label"
            elif not labelled and _BASIS.search(words):
                block.role, block.small, labelled = "label", True, True
            elif not number and block.role == "extra":
                block.role = "gist"
        yield block


def _parts(some: Sequence[Part]) -> Iterator[object]:
    for part in present(some):
        match part:
            case parts.Table():
                rows = [list(map(_runs, row)) for row in (part.header, *part.rows) if row]
                yield Grid(rows, part.sides(max(map(len, rows))), has_header=bool(part.header))
            case parts.Lead():
                yield Text([Run(f"{part.title}. ", bold=True), *_runs(part.text)])
            case parts.Bullets():
                yield from (Text(_runs(sentence), "•") for sentence in part.sentences)
            case parts.Code() | parts.Printed() | parts.Verbatim():
                yield Listing(str(part).splitlines(), python=isinstance(part, parts.Code))
            case parts.Folded():
                if said := str(Report("", part.parts)):
                    yield Remark(f"{part.summary}\n{said}")
            case parts.Picture():
                if (figure := figure_of(part)) is None:
                    yield from _parts(part.numbers)
                else:
                    yield _image(figure if isinstance(figure, Figure) else figure.page, part.alt)
                    yield from _parts([parts.Folded("The numbers", part.numbers)])
            case _:
                small = isinstance(part, parts.Aside)
                yield Text(_runs(part), colour="faint" if small else "ink", small=small, role="extra")


def _runs(value: object) -> Runs:
    if isinstance(value, parts.Prose):
        return card_runs(value)
    return [Run(str(value), bold=isinstance(value, parts.Strong))]


def _caption(markup: str) -> Iterator[Text | Remark]:
    """An explorer's picture needs the whole slide, so only its warnings are shown."""
    root = html.fragment_fromstring(markup, create_parent=True)
    for element in root.iter("div", "tr", "br", "td", "th", "summary"):
        element.tail = (" | " if element.tag in ("td", "th") else "\n") + (element.tail or "")
    lines = [line.strip(" |") for line in root.text_content().splitlines()]
    yield from (Text([Run(line)], colour="bad", small=True) for line in lines if line.startswith(("✗", "⚠")))
    yield Remark("\n".join(filter(None, ["In the notebook, this picture has controls.", *lines])))


def _image(figure: Figure | Page, alt: str) -> Image:
    if isinstance(figure, Page):
        drawn = paint.encoded(figure, "light", "png", scale=_PIXELS / figure.width)
        return Image(drawn, alt, figure.width * _LARGEST, figure.height * _LARGEST)
    inches, png = figure.get_size_inches(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_PIXELS / max(inches), bbox_inches="tight")
    width, height = (float(side) * 72 * _LARGEST for side in inches)
    return Image(png.getvalue(), alt, width, height)


def _described(figure: Figure) -> str:
    charts = []
    for axes in figure.axes:
        against = " against ".join(filter(None, [axes.get_ylabel(), axes.get_xlabel()]))
        charts.append(": ".join(filter(None, [axes.get_title() or axes.get_title("left"), against])))
    return ". ".join(filter(None, ["A chart", figure.get_suptitle(), *charts]))
