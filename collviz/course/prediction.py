"""A question to answer before an experiment. Every answer, right or wrong, explains itself."""

from __future__ import annotations

from string import ascii_uppercase
from typing import NamedTuple

from collviz.basics.errors import InputError
from collviz.views import markup
from collviz.views.markup import Markup


class Answer(NamedTuple):
    text: str
    why: str
    is_right: bool


def right(text: str, why: str) -> Answer:
    """The right answer to a Prediction, and why it is."""
    return Answer(text, why, True)


def wrong(text: str, why: str) -> Answer:
    """A tempting answer to a Prediction, and where its reasoning fails."""
    return Answer(text, why, False)


class Prediction:
    """A question whose answers unfold when clicked. It is plain HTML, so it needs no kernel."""

    def __init__(self, question: str, *answers: Answer) -> None:
        if len(answers) < 2 or sum(answer.is_right for answer in answers) != 1:
            raise InputError("A prediction needs one right answer and at least one wrong one.")
        self.question, self.answers = question, answers

    def __repr__(self) -> str:
        lines = [f"  {letter}. {a.text}" for letter, a in zip(ascii_uppercase, self.answers, strict=False)]
        return "\n".join([f"Predict: {self.question}", *lines])

    def _repr_html_(self) -> str:
        choices = map(_choice, ascii_uppercase, self.answers)
        question = markup.paragraph(markup.prose(self.question))
        return markup.card("Predict, then click your answer", question, *choices, tone="note")


def _choice(letter: str, answer: Answer) -> Markup:
    label = markup.tag("b", letter, style="margin-right:12px;opacity:.65")
    style = "cursor:pointer;display:block;padding:6px 12px"
    summary = markup.tag("summary", label, markup.prose(answer.text), style=style)
    why = markup.card(
        "Yes" if answer.is_right else "Not quite",
        markup.paragraph(markup.prose(answer.why)),
        tone="good" if answer.is_right else "bad",
    )
    frame = "margin:6px 0;border:1px solid rgba(128,128,128,.4);border-radius:6px;background:var(--jp-layout-color0)"
    return markup.tag("details", summary, markup.tag("div", why, style="padding:0 10px 6px"), style=frame)
