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
    word_count,
    words_of,
)
from collviz.course.slides.points import in_full, is_paragraph, key_points, opening
from collviz.course.slides.prose import Heading, Sources, card_runs, image, printed, read_markdown

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SET_UP = re.compile(
    r"^(import |from \S+ import [^(\n]+$|%(?!%)|lesson = load_lesson|lesson\.predict\(|\w+ = lesson\.yours\().*\n?",
    re.MULTILINE,
)
_WORTH_READING = re.compile(r"^(def |class |%%ranks)", re.MULTILINE)
_TASK = re.compile(r"(Exercise|Challenge)\b:? *")
_STAND_IN = "is not solved yet, so ours stands in"
_SHORT_CALL = 8  # lines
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
        self.slides = [Slide([Run(name)], kind="cover")]
        self.heading: Runs = [Run(name)]
        self.section = self.heading
        self.passage: list[Block] = []
        self.notes: list[str] = []
        self.titled = self.opening = False
        self.lead: list[Block] = []  # what the prose says of the cell that is being shown
        self.fresh = True  # the heading has no slide yet

    def read(self, block: Heading | Block) -> None:
        if not isinstance(block, Heading):
            self.passage.append(block)
            return
        if not plain(block.runs):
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
        if self.fresh and self.heading != self.slides[0].title:
            self._add(Slide(self.heading, kind="question"))
        self.slides[-1].notes += self.notes
        self.notes = []

    def run(self, source: str, shown: list[Any], *, solved: bool) -> None:
        code = _SET_UP.sub("", CHECKS.sub("", source)).strip()
        listing = _listing(code)
        if task := next((each for each in shown if isinstance(each, Task)), None):
            # `answer = ...` is not worth showing.
            self._set(task, [listing] if "..." in code and len(listing.lines) > 1 else [])
            return
        predictions = [each for each in shown if isinstance(each, Prediction)]
        results = [each for each in shown if not isinstance(each, Prediction)]
        # Before a question, a remark is likelier to be on the result above.
        on_result = predictions and self.slides[-1].kind == "result" and len(self.passage) == 1
        self._tell(leads=bool(code or shown) and not on_result)
        # A bare value means nothing without the code that made it.
        bare = results and all(isinstance(each, Listing) for each in results)
        worth_reading = _WORTH_READING.search(code)
        beside = bare and len(listing.lines) <= _SHORT_CALL and (worth_reading or "print(" not in code)
        if code and beside:
            results.insert(0, listing)
        elif worth_reading:
            self._add(Slide(self.section, [listing]))
        elif code:
            self.notes.append(f"The code:\n{code}")
        if solved and results:
            self.notes.append("This may give an exercise away, so show it after the class has tried.")
        self._show(results)
        for prediction in predictions:
            self._ask(prediction)
        self.lead = []

    def _add(self, slide: Slide) -> None:
        slide.notes, self.notes, self.fresh = self.notes + slide.notes, [], False
        slide.blocks, self.lead = ([] if slide.exhibit else self.lead + slide.blocks), []
        self.slides.append(slide)

    def _tell(self, *, leads: bool = False) -> None:
        """`leads` if a cell comes next. The start of a passage discusses the result above, and its end leads on."""
        passage, self.passage = self.passage, []
        if not passage:
            return
        said, before = [words_of(block) for block in passage], self.slides[-1]
        first, last = passage[0], passage[-1]
        if self.opening and any(isinstance(block, Text) and block.marker for block in passage):
            self._open(passage, said)
        elif self.fresh and (_TASK.match(plain(self.heading)) or plain(self.heading) == SUMMARY):
            self._add(
                Slide(
                    self.heading,
                    in_full(passage),
                    said,
                    "whole" if plain(self.heading) == SUMMARY else "prose",
                )
            )
        else:
            # A lone paragraph before a cell is all about that cell, unless it is long.
            looks_back = not self.fresh and (len(passage) > 1 or not leads or word_count(passage) > 45)
            if looks_back:
                before.notes += said[:1]
                before.blocks += (
                    _gist(first) if before.kind == "result" and all(map(is_paragraph, passage[:2])) else []
                )
            lead = _gist(last) if leads and (len(passage) > 1 or not (self.fresh or looks_back)) else []
            if points := key_points(passage, opens=self.fresh):
                self._add(Slide(self.section, points, said, new_subject=not key_points([first], opens=False)))
            self.notes += said[-1:] * leads if points else said[looks_back:]
            self.lead = lead
        self.opening = False

    def _open(self, passage: list[Block], said: list[str]) -> None:
        first, cover = passage[0], self.slides[0]
        cover.notes += said
        if length := re.search(r"takes (about \w+ minutes)", " ".join(said)):
            cover.blocks = [Text([Run(length[1].capitalize())])]
        goals = [block for block in passage if not is_paragraph(block)]
        if isinstance(first, Text) and all(run.bold for run in first.runs if run.text):
            question = [run._replace(bold=False) for run in first.runs]
            self._add(Slide(question, notes=said[:2], kind="question"))
        promised = "you will" in " ".join(said)
        self._add(Slide([Run("In this lesson you will")] if promised else self.heading, goals, said))

    def _set(self, task: Task, stub: list[Block]) -> None:
        if not _TASK.match(plain(self.heading)):
            self._tell()
        passage, self.passage = self.passage, []
        self._add(
            Slide([Run(task.title)], in_full(passage) + stub, [*map(words_of, passage), *task.notes], "whole")
        )

    def _ask(self, prediction: Prediction) -> None:
        asked: list[Block] = [Text(_strong(prediction.question))]
        answered, whys = list(asked), []
        for letter, answer in zip(ascii_uppercase, prediction.answers, strict=False):
            choice = Text(card_runs(answer.text), f"{letter}.")
            asked.append(choice)
            if answer.is_right:
                right, why = letter, Text(card_runs(answer.why))
                answered.append(replace(choice, runs=_strong(f"{answer.text} ✓"), colour="good"))
            else:
                answered.append(replace(choice, colour="faint"))
            whys.append(
                f"{letter} is {'right' if answer.is_right else 'wrong'}. {plain(card_runs(answer.why))}"
            )
        self._add(Slide([Run("Predict")], asked, ["Take a vote before the next slide."], "whole"))
        self._add(Slide([Run(f"The answer is {right}")], [*answered, why], whys, "whole"))

    def _show(self, results: list[Any]) -> None:
        self.notes += [each.text for each in results if isinstance(each, Remark)]
        visible = (each for each in results if not isinstance(each, Remark))
        for drawn, group in groupby(visible, lambda each: isinstance(each, Drawing)):
            if drawn:
                for each in group:
                    notes = [each.caption, each.small_print, each.notes]
                    self._add(Slide([Run(each.title)], notes=notes, exhibit=each))
            else:
                self._add(Slide(self.section, list(group), kind="result"))


def _listing(code: str) -> Listing:
    """The longest line sets the size of the type, so a comment at its end moves above it."""
    code = re.sub(r"""(?m)^(?=.{74})( *)([^#\n ][^#\n]*?)  (# [^"\n]*)$""", r"\1\3\n\1\2", code)
    return Listing(re.sub(r"\n{3,}", "\n\n", code).splitlines(), python=True)


def _gist(block: Block) -> list[Block]:
    """Of a paragraph that has no key point."""
    runs = opening(block.runs) if is_paragraph(block) and not key_points([block], opens=False) else []
    return [Text(runs, role="gist")] if runs else []


def _strong(text: str) -> Runs:
    return [run._replace(bold=True) for run in card_runs(text)]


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
