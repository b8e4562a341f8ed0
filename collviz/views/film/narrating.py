"""Any Storyboard or Race as shots with sentences to be heard. Steps that repeat are told once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from math import log2

from collviz.basics.units import format_time
from collviz.basics.wording import count, join, sentence
from collviz.views.film.playing import OPENING, between, chapter_titles, closing_title, shots_of
from collviz.views.film.shots import Shot
from collviz.views.stills.pages import duration
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import Race, Story, Storyboard, Trouble
from collviz.views.storyboard.step.model import StepBoard
from collviz.views.storyboard.view import View

_STEP_SECONDS = 2.2
_RACE_SECONDS = 10
# Beyond this many kinds of step, each phase tells only its first few and its last.
_MOST_TOLD = 10
_MOST_CLAUSES = 3
# A voice sets every rest anew, so this only says that there is one.
_REST = 1


def narrated_shots(story: Story, view: View) -> list[Shot]:
    if isinstance(story, StepBoard | Flipbook):
        return shots_of(story, view)
    return list(_race(story, view) if isinstance(story, Race) else _algorithm(story, view))


def _algorithm(board: Storyboard, view: View) -> Iterator[Shot]:
    trouble, moment = board.trouble, _moments(board, view)
    last = trouble.step if trouble else board.last

    def still(step: int, words: str, scene: str) -> Shot:
        return Shot(between(board, view, moment(step), moment(step)), 0, _REST, words, scene)

    def played(steps: range, words: str, scene: str) -> Shot:
        drawing = between(board, view, moment(steps[0] - 1), moment(steps[-1]))
        return Shot(drawing, _STEP_SECONDS * (1 + log2(len(steps))), _REST, words, scene)

    yield still(0, f"This is {_name(board.title)}, on {_case(board)}.", OPENING)
    if board.warning:
        yield still(0, "It has a mistake. Watch for it." if trouble else board.warning, OPENING)
    yield still(0, board.steps[0].caption, OPENING)
    if not (board.last or trouble):
        yield still(0, board.steps[0].note, OPENING)

    titles = chapter_titles(board)
    phases = [
        (title, _runs(board, list(steps)))
        for title, steps in groupby(range(1, last + (not trouble)), titles.__getitem__)
    ]
    room = _MOST_TOLD if sum(len(runs) for _, runs in phases) <= _MOST_TOLD else _MOST_TOLD // len(phases)
    for place, (title, runs) in enumerate(phases):
        phase = board.steps[runs[0][0]].phase
        if phase and sentence(phase) == title and len(phases) > 1:
            yield still(runs[0][0] - 1, f"The {'next' if place else 'first'} phase is {phase}.", title)
        for steps, words in _passages(board, runs, max(room, 2)):
            yield played(steps, words, title)
        progress = board.steps[runs[-1][-1]].note.rpartition("leaving ")[2]
        if place + 1 < len(phases) <= 4 and re.match(r"[1-9].* finished$", progress):
            yield still(runs[-1][-1], f"That leaves {progress}.", title)

    ending = closing_title(board)
    if trouble:
        found = f"{trouble.title[:1].lower()}{trouble.title[1:]}."
        if last:
            yield played(range(last, last + 1), f"Here the mistake shows: {found}", ending)
        else:
            yield still(0, f"The mistake shows at once: {found}", ending)
        yield still(last, _explained(trouble), ending)
        # Nobody can follow a line of code by ear, and the picture has it.
        hint = re.sub(r"Write `.+?` instead\.", "The corrected line is shown below.", trouble.hint)
        yield still(last, hint.replace("`", ""), ending)
    elif last:
        yield still(last, _outcome(board), ending)


def _moments(board: Storyboard, view: View) -> Callable[[int], float]:
    """When a step ends: in steps, or with `view.clock` in seconds."""
    if not (view.clock and board.clock):
        return float

    def moment(step: int) -> float:
        if step == board.last:
            return duration(board, view)
        # Any later, and the picture would be captioned with the next step.
        return max((move.end for each in board.steps[: step + 1] for move in each.moves), default=0) * (
            1 - 1e-9
        )

    return moment


def _runs(board: Storyboard, steps: list[int]) -> list[range]:
    """Neighbouring steps that do the same."""
    alike = [list(run) for _, run in groupby(steps, lambda step: board.steps[step].caption)]
    return [range(run[0], run[-1] + 1) for run in alike]


def _passages(board: Storyboard, runs: list[range], room: int) -> Iterator[tuple[range, str]]:
    told = runs if len(runs) <= room else runs[: min(room - 1, 3)]
    for run in told:
        yield run[:1], board.steps[run[0]].caption
        if repeats := run[1:]:
            times = {1: "once more", 2: "twice more"}.get(len(repeats), f"{len(repeats)} more times")
            yield repeats, f"That happens {times}, {'up to' if len(repeats) > 1 else 'in'} step {run[-1]}."
    if rest := range(told[-1].stop, runs[-1].stop):
        if skipped := rest[:-1]:
            yield skipped, f"It goes on for {count(len(skipped), 'more step')}, up to step {skipped[-1]}."
        caption = board.steps[rest[-1]].caption
        yield rest[-1:], f"In step {rest[-1]}, {caption[:1].lower()}{caption[1:]}"


def _outcome(board: Storyboard) -> str:
    moves = sum(move.src != move.dst for step in board.steps for move in step.moves)
    words = f"That took {count(board.last, 'step')} and {count(moves, 'message')}"
    if board.clock:
        words += f", in {_basis(board.clock.basis)} time of {format_time(board.clock.seconds)}"
    return f"{words}.{' The checker proves the result right.' * board.judgement.proved}"


def _race(race: Race, view: View) -> Iterator[Shot]:
    def still(moment: float, words: str, scene: str) -> Shot:
        return Shot(between(race, view, moment, moment), 0, _REST, words, scene)

    def seconds(board: Storyboard) -> float:
        return board.clock.seconds if board.clock else 0

    names = [_name(board.title) for board in race.boards]
    listed = "; ".join(names) if any("," in name for name in names) else join(names)
    yield still(0, f"This is a race between {listed}, on {_case(race)}.", OPENING)
    if race.warning:
        yield still(0, race.warning, OPENING)
    right = [board for board in race.boards if not board.warning]
    if len({board.last for board in right}) > 1:
        steps = [f"{_name(board.title)} takes {count(board.last, 'step')}" for board in right]
        yield still(0, f"{sentence(join(steps))}. Which will be first?", OPENING)

    now, words, end = (
        0.0,
        f"They start together, on one clock. The times are {race.clock.basis}.",
        race.clock.seconds,
    )
    for time, alike in groupby(sorted(race.boards, key=seconds), lambda board: format_time(seconds(board))):
        boards = list(alike)
        then = seconds(boards[-1])
        running = max(_RACE_SECONDS * (then - now) / end if end else 0, 1)
        yield Shot(between(race, view, now, then), running, 0, words, "The race")
        now, words = then, ""
        if finished := [_name(board.title) for board in boards if not board.warning]:
            verb = "finishes" if len(finished) == 1 else "finish"
            yield still(now, f"After {time}, {join(finished)} {verb}.", "The race")
        for board in boards:
            if board.warning:
                why = _explained(board.trouble) if board.trouble else board.warning
                yield still(now, f"After {time}, {_name(board.title)} stops, but is wrong. {why}", "The race")
    yield still(end, sentence(race.caption), closing_title(race))


def _name(title: str) -> str:
    """'allreduce/ring' is 'the ring allreduce'."""
    parts = re.fullmatch(r"(\w+)/(\w+)(\(.*\))?", title)
    return (
        f"the {parts[2]} {parts[1]}".replace("_", " ") + f" {parts[3]}" * bool(parts[3]) if parts else title
    )


def _case(story: Story) -> str:
    """The ranks and the size. A length in elements is the picture's own choice, and not worth saying."""
    return re.sub(r", [\d,]+ elements?$", "", story.subtitle).replace(", ", ", with ", 1)


def _basis(basis: str) -> str:
    return f"{'an' if basis.startswith('e') else 'a'} {basis}"


def _explained(trouble: Trouble) -> str:
    """The checker's words, without every link of a long chain of waits."""
    clauses = trouble.what.split("; ")
    if len(clauses) > _MOST_CLAUSES + 1:
        clauses = [*clauses[:2], f"and so on, until {clauses[-1].removeprefix('and ')}"]
    return "; ".join(clauses).replace("`", "")
