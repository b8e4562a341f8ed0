"""Runs inside a lesson's kernel, and makes its results display as plain HTML."""

from __future__ import annotations

from typing import Any

from collviz.basics.report import Folded, Report
from collviz.course.lesson import Lesson
from collviz.views import markup
from collviz.views.card import card
from collviz.views.player.widget import Player
from collviz.views.widgets.slider_figure import SliderFigure


def install(shell: Any) -> None:
    shell.display_formatter.ipython_display_formatter.enabled = False
    as_html = shell.display_formatter.formatters["text/html"]
    as_html.for_type(Player, lambda player: player.html())
    as_html.for_type(SliderFigure, _still)


def _still(widget: SliderFigure) -> str:
    note = markup.paragraph("A still picture. In the notebook, this has controls.", faint=True)
    return markup.join(
        [widget.figure.markup(widget.alt), markup.paragraph(markup.Markup(widget._picture.caption)), note]
    )


def solved(lesson: Lesson, name: str) -> Any:
    """Hand in the solution, so that later cells have something to show, and display it folded away."""
    from IPython.display import display

    exercise = lesson.exercises[name]
    lesson.check(name, exercise.solution)
    solution = Folded("Show the solution", exercise.reveal().report().parts)
    page = card(Report(f"Your turn: {exercise.title}", [exercise.hint_chain(then=solution)]))
    display({"text/html": str(page)}, raw=True, metadata={"hints": True})
    return exercise.solution
