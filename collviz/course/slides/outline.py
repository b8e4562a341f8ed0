"""An executed notebook as slides: what is shown, in what order, and what goes to the speaker's notes."""

from __future__ import annotations

import base64
import pickle
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from collviz.course.cells import CHECKS, REVEALS
from collviz.course.prediction import Prediction
from collviz.course.site.spoilers import spoilers
from collviz.course.slides.content import (
    MIME,
    Block,
    Drawing,
    Listing,
    Remark,
    Run,
    Runs,
    Slide,
    Task,
    Text,
    plain,
    words_of,
)
from collviz.course.slides.prose import (
    Heading,
    Sources,
    card_runs,
    image,
    is_paragraph,
    key_points,
    printed,
    read_markdown,
    sentences,
)

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SET_UP = re.compile(r"^(import |from \S+ import |%(?!%)|lesson = load_lesson|lesson\.predict\().*\n?", re.M)
_WORTH_READING = re.compile(r"^(def |class |%%ranks)", re.MULTILINE)
_TASK = re.compile(r"(Exercise|Challenge)\b:? *")
_STAND_IN = "is not solved yet, so ours stands in"
_SHORT_CALL = 4  # lines
SUMMARY = "What to remember"


def outline(cells: Sequence[Any], name: str, folder: Path) -> list[Slide]:
    """`name` is the title of a notebook that has none, and `folder` is where its pictures are."""
    talk = _Talk(name)
    for cell, spoils in zip(cells, spoilers(cells), strict=True):
        if cell.cell_type == "markdown":
            for block in read_markdown(cell.source, Sources(folder, cell.get("attachments", {}))):
                talk.read(block)
        elif cell.cell_type == "code" and not REVEALS.search(cell.source):
            talk.run(cell.source, list(_shown(cell.outputs)), solved=spoils == "exercise")
    talk.end_section()
    return talk.slides


class _Talk:
    """Prose waits in `passage` until what follows it says where it belongs."""

    def __init__(self, name: str) -> None:
        self.slides = [Slide([Run(name)], layout="title")]
        self.heading: Runs = [Run(name)]
        self.section = self.heading
        self.passage: list[Block] = []
        self.notes: list[str] = []
        self.titled = self.opening = False
        self.fresh = True  # the heading has no slide yet

    def read(self, block: Heading | Block) -> None:
        if not isinstance(block, Heading):
            self.passage.append(block)
            return
        self.end_section()
        self.heading, self.fresh = block.runs, True
        self.opening = block.level == 1 and not self.titled
        if self.opening:
            self.slides[0].title, self.titled = block.runs, True
        if not _TASK.match(plain(block.runs)):
            self.section = block.runs

    def end_section(self) -> None:
        self._tell()
        self.slides[-1].notes += self.notes
        self.notes = []

    def run(self, source: str, shown: list[Any], *, solved: bool) -> None:
        code = _SET_UP.sub("", CHECKS.sub("", source)).strip()
        listing = Listing(re.sub(r"\n{3,}", "\n\n", code).splitlines(), python=True)
        if task := next((each for each in shown if isinstance(each, Task)), None):
            self._set(task, listing if "..." in code else None)
            return
        self._tell()
        results = [each for each in shown if not isinstance(each, Prediction)]
        beside = len(listing.lines) <= _SHORT_CALL and "print(" not in code and "lesson." not in code
        if code and (_WORTH_READING.search(code) or not shown) and "lesson.yours(" not in code:
            self._add(Slide(self.section, [listing]))
            beside = False
        elif code and results:
            self.notes.append(f"The code:\n{code}")
        if solved and results:
            self.notes.append("This uses an exercise's solution, so show it after the class has tried.")
        self._show(results, listing if beside and code else None)
        for prediction in (each for each in shown if isinstance(each, Prediction)):
            self._ask(prediction)

    def _add(self, slide: Slide) -> None:
        slide.notes, self.notes, self.fresh = self.notes + slide.notes, [], False
        self.slides.append(slide)

    def _tell(self) -> None:
        passage, self.passage = self.passage, []
        if not passage:
            return
        said = [words_of(block) for block in passage]
        if self.opening and any(isinstance(block, Text) and block.marker for block in passage):
            self._open(passage, said)
        elif self.fresh and _TASK.match(plain(self.heading)):
            self._add(Slide(self.heading, passage, said))
        elif points := key_points(passage, opens_section=self.fresh):
            self._add(Slide(self.section, points, said))
        elif self.fresh:
            self.notes += said
        else:
            # The start of a passage discusses the result above it, and its end leads to the next.
            self.slides[-1].notes += said[:-1] or said
            self.notes += said[-1:]
        self.opening = False

    def _open(self, passage: list[Block], said: list[str]) -> None:
        first, cover = passage[0], self.slides[0]
        cover.notes += said
        if length := re.search(r"takes (about \w+ minutes)", " ".join(said)):
            cover.blocks = [Text([Run(length[1].capitalize())])]
        goals = [block for block in passage if not is_paragraph(block)]
        if isinstance(first, Text) and all(run.bold for run in first.runs if run.text):
            question = [run._replace(bold=False) for run in first.runs]
            self._add(Slide(question, notes=said[:2], layout="question"))
        promised = "you will" in " ".join(said)
        self._add(Slide([Run("In this lesson you will")] if promised else self.heading, goals, said))

    def _set(self, task: Task, stub: Listing | None) -> None:
        if not _TASK.match(plain(self.heading)):
            self._tell()
        passage, self.passage = self.passage, []
        blocks: list[Block] = []
        for block in passage:
            if isinstance(block, Text) and not block.marker:
                said = [
                    each for each in sentences(block.runs) if not plain(each).startswith("In the notebook")
                ]
                block = replace(block, runs=[run for each in said for run in [*each, Run(" ")]])
            blocks += [block] * (not words_of(block).startswith("This is optional"))
        title = f"{'Challenge' if task.challenge else 'Your turn'}: {task.title}"
        hints = [f"Hint {n}: {plain(card_runs(hint))}" for n, hint in enumerate(task.hints, 1)]
        self._add(Slide([Run(title)], blocks + [stub] * bool(stub), [*map(words_of, passage), *hints]))  # type: ignore[list-item]

    def _ask(self, prediction: Prediction) -> None:
        question = Text([run._replace(bold=True) for run in card_runs(prediction.question)])
        answers = list(zip(ascii_uppercase, prediction.answers, strict=False))
        choices = [Text(card_runs(answer.text), f"{letter}.") for letter, answer in answers]
        whys = [
            f"{letter} is {'right' if answer.is_right else 'wrong'}. {plain(card_runs(answer.why))}"
            for letter, answer in answers
        ]
        self._add(
            Slide([Run("Predict")], [question, *choices], ["Take a vote before the next slide.", *whys])
        )
        letter, right = next(each for each in answers if each[1].is_right)
        chosen = [run._replace(bold=True) for run in [Run("✓ "), *card_runs(right.text)]]
        blocks: list[Block] = [
            Text(card_runs(prediction.question), colour="faint"),
            Text(chosen, colour="good"),
            Text(card_runs(right.why)),
        ]
        self._add(Slide([Run(f"The answer is {letter}")], blocks, whys))

    def _show(self, results: list[Any], call: Listing | None) -> None:
        self.notes += [each.text for each in results if isinstance(each, Remark)]
        visible = (each for each in results if not isinstance(each, Remark))
        for drawn, group in groupby(visible, lambda each: isinstance(each, Drawing)):
            if drawn:
                for each in group:
                    notes = [each.caption, each.small_print, each.notes]
                    self._add(Slide([Run(each.title)], notes=notes, layout="drawing", exhibit=each))
                continue
            blocks = list(group)
            wordy = call and all(isinstance(block, Text | Listing) for block in blocks)
            self._add(Slide(self.section, [call, *blocks] if call and wordy else blocks, is_result=True))


def _shown(outputs: Sequence[Any]) -> Iterator[object]:
    for is_stream, group in groupby(outputs, lambda output: output.output_type == "stream"):
        if is_stream:
            text = _COLOUR_CODE.sub("", "".join(each.text for each in group if each.name == "stdout"))
            if text.strip() and _STAND_IN not in text:
                yield printed(text)
            continue
        for data in (output.get("data", {}) for output in group):
            text = _COLOUR_CODE.sub("", data.get("text/plain", ""))
            if MIME in data:
                # From the kernel that we have just run: a notebook's saved outputs are never read.
                yield from pickle.loads(base64.b64decode(data[MIME]))
            elif picture := data.get("image/png") or data.get("image/jpeg"):
                yield image(base64.b64decode(picture), text)
            elif marked := data.get("text/markdown") or data.get("text/latex"):
                for block in read_markdown(marked, Sources(Path(), {})):
                    yield Text(block.runs) if isinstance(block, Heading) else block
            elif any("widget" in kind for kind in data) or text.startswith("<IPython."):
                yield Remark("The notebook shows something here that a slide cannot hold.")
            elif text.strip():
                yield printed(text)
