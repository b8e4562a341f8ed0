"""The few sentences of a passage that belong on a slide. They are chosen, and never reworded."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeGuard

from collviz.course.slides.content import Block, Grid, Run, Runs, Text, plain, words_of
from collviz.course.slides.prose import ELSEWHERE

_SENTENCE_END = re.compile(r"(?:(?<=[.?!])|(?<=\.\)))\s+(?=[A-Z(]|$)")
_LEANS_BACK = re.compile(
    r"(This|That|These|Those|It|Its|They|Their|So|But|And|Such|Then|Both|Each|After|\w+ therefore)\b"
)
_ABOUT_THE_PAGE = re.compile(r"^This is optional|^Allow .* (hour|minutes)|\bunfold a hint")
_ASIDE = re.compile(rf"{ELSEWHERE}|^\(.*\)$")
# In words.
_SHORT, _LONG = 12, 32


def is_paragraph(block: object) -> TypeGuard[Text]:
    return isinstance(block, Text) and not block.marker


def _sentences(runs: Runs, left_out: re.Pattern[str] = _ASIDE) -> list[Runs]:
    found: list[Runs] = [[]]
    for run in runs:
        for place, piece in enumerate([run.text] if run.code else _SENTENCE_END.split(run.text)):
            if place or (piece.startswith(" ") and plain(found[-1]).endswith((".", "?", "!", ".)"))):
                found.append([])
            if text := piece if found[-1] else piece.lstrip():
                found[-1].append(run._replace(text=text))
    return [each for each in found if each and not left_out.search(plain(each))]


def opening(runs: Runs, words: int = _LONG) -> Runs:
    """The first sentence, and those after it that keep it within so many words."""
    said = _sentences(runs)
    count = next((n for n in range(1, len(said)) if _length(_spaced(said[: n + 1])) > words), len(said))
    return _spaced(said[:count])


def key_points(blocks: Sequence[Block], *, opens: bool) -> list[Block]:
    """Lists, tables, formulas, what leads up to each, and sentences with a bold term, which define or conclude."""
    points: list[Block] = []
    # A numbered list of things to try makes no sense with some left out.
    to_try = any(isinstance(b, Text) and b.marker[:1].isdigit() and ELSEWHERE in words_of(b) for b in blocks)
    blocks = [b for b in blocks if not (to_try and isinstance(b, Text) and b.marker[:1].isdigit())]
    needed = False  # the paragraph below leans on this one
    for block, following in reversed(list(zip(blocks, [*blocks[1:], None], strict=False))):
        if not is_paragraph(block):
            points[:0], needed = filter(words_of, [_brief(block)]), False
            continue
        said = _sentences(block.runs)
        kept = {n for n, each in enumerate(said) if any(run.bold for run in each)}
        if opens and block is blocks[0]:
            kept |= set(range(len(_sentences(opening(block.runs)))))
        if following is not None and not is_paragraph(following):
            kept |= set(range(len(said))[0 if _length(block.runs) <= _LONG else -1 :])
        # "This is a deadlock" says nothing without the sentence before it, nor "Prove it" without the next.
        for n in reversed(range(len(said))):
            kept |= {n} if needed else set()
            needed = n in kept and bool(_LEANS_BACK.match(plain(said[n])))
        kept |= {n + 1 for n in kept if _length(said[n]) < 5}
        stretches = [list(some) for wanted, some in groupby(range(len(said)), kept.__contains__) if wanted]
        points[:0] = [point for some in stretches for point in _as_points([said[n] for n in some])]
    return points


def in_full(blocks: Sequence[Block]) -> list[Block]:
    """As an exercise needs."""
    return [
        p
        for b in blocks
        for p in (_as_points(_sentences(b.runs, _ABOUT_THE_PAGE)) if is_paragraph(b) else [b])
    ]


def _as_points(said: Sequence[Runs]) -> list[Text]:
    """Short paragraphs."""
    points: list[Text] = []
    for sentence in said:
        so_far = points[-1].runs if points else []
        belongs = _LEANS_BACK.match(plain(sentence)) or min(_length(so_far), 2 * _length(sentence)) <= _SHORT
        if so_far and belongs and _length(so_far) + _length(sentence) <= _LONG:
            points[-1].runs = _spaced([so_far, sentence])
        else:
            points.append(Text(sentence))
    return points


def _brief(block: Block) -> Block:
    """A long item of a list, or a long cell of a table, is cut after a sentence."""
    if isinstance(block, Grid):
        rows = [[opening(cell, 20) if _length(cell) > 20 else cell for cell in row] for row in block.rows]
        return replace(block, rows=rows)
    if isinstance(block, Text):
        runs = opening(block.runs)
        return replace(block, runs=runs, marker=block.marker * bool(runs))
    return block


def _spaced(said: Sequence[Runs]) -> Runs:
    return [run for sentence in said for run in [Run(" "), *sentence]][1:]


def _length(runs: Runs) -> int:
    return len(plain(runs).split())
