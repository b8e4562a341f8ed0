"""What the playground's worker runs: from the editor's text to a verdict, a player and a scorecard."""

from __future__ import annotations

import io
import json
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from types import ModuleType
from typing import Any

from collviz.algorithms.checking import check
from collviz.algorithms.lookup import NAMES
from collviz.basics.errors import CollvizError, InputError
from collviz.basics.report import Code, Report, Table, Verbatim
from collviz.basics.units import element_count, format_size, format_time, itemsize
from collviz.basics.wording import count
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.cases import rank_counts
from collviz.schedule.checker import AWKWARD_RANKS, Verdict, prove
from collviz.views.card import card

# Verdicts give this as the place of a line.
_FILE = "editor"
_MOST_PRINTED = 4_000

Update = dict[str, Any]


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(_MOST_PRINTED - self.tell(), 0)])
        return len(text)

    def html(self) -> str:
        text = self.getvalue() + "\n… (cut short)" * (self.tell() == _MOST_PRINTED)
        return card(Report("Printed", [Verbatim(text)])) if text else ""


def answer(request: str) -> Iterator[str]:
    """JSON updates for the page, the verdict first. The worker may drop the rest after any of them."""
    return map(json.dumps, _updates(**json.loads(request)))


def _updates(code: str, ranks: int, network: str, size: str, rival: str) -> Iterator[Update]:
    # Code pasted from a web page is often indented with no-break spaces.
    code, printed = code.replace("\xa0", " "), _Printed()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            algorithm = _load(code)
            verdict = prove(algorithm, [ranks], every_case=False, search=False)
    except BaseException as error:
        yield _failure(error, code) | {"printed": printed.html()}
        return
    collective = algorithm.collective.name
    first = _judged(verdict) | {"printed": printed.html(), "collective": collective}
    if verdict.ok or not verdict.schedule:
        yield first
    else:
        # The search takes up to seconds, and may move the blame, so no line is marked until it ends.
        yield first | {"line": None, "others": "Looking for the line to change…"}
        verdict = check(algorithm, ranks)
        yield _judged(verdict) | {"others": ""}
    rivals = [rival] if rival in NAMES and rival.startswith(f"{collective}/") else []
    try:
        yield from _shown(verdict, rivals, ranks, network, size)
    except CollvizError as error:
        yield {"time": _warning("This case cannot be shown", error)}
    if verdict.ok:
        yield from _other_rank_counts(algorithm, ranks)


def _load(code: str) -> Algorithm:
    """The last algorithm that the code defines."""
    linecache.cache[_FILE] = (len(code), None, f"{code}\n".splitlines(keepends=True), _FILE)
    module = sys.modules["__playground__"] = ModuleType("__playground__")  # dataclasses look for it there
    exec(compile(code, _FILE, "exec", dont_inherit=True), vars(module))
    if found := [each for each in vars(module).values() if isinstance(each, Algorithm)]:
        return found[-1]
    raise InputError('There is no algorithm here. Put @cv.algorithm("allreduce") above your function.')


def _failure(error: BaseException, code: str) -> Update:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE]
    line = lines[-1] if lines else None
    if isinstance(error, SyntaxError) and error.filename == _FILE:
        line, what = error.lineno, f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, ModuleNotFoundError):
        what = f"There is no module {error.name!r} here. The playground has collviz and NumPy."
    else:
        what = str(error) if isinstance(error, CollvizError) else f"{type(error).__name__}: {error}"
    quoted = Code(code.split("\n")[line - 1 : line], line, line) if line else None
    report = Report("The code does not run", [what[:_MOST_PRINTED], quoted], tone="bad")
    return {"verdict": card(report), "line": line, "ok": False}


def _judged(verdict: Verdict) -> Update:
    site = verdict.problems[0].site if verdict.problems else None
    line = site.line if site and site.source.file == _FILE else None
    return {"verdict": card(verdict.report()), "line": line, "ok": verdict.ok}


def _shown(verdict: Verdict, rivals: list[str], ranks: int, network: str, size: str) -> Iterator[Update]:
    # Loaded only after the first verdict is out.
    from collviz.algorithms.scorecard import scorecard
    from collviz.views.player.page import data
    from collviz.views.storyboard.subject import Subject
    from collviz.views.storyboard.view import View

    if not verdict.ok:
        if verdict.schedule:
            yield {"player": data(Subject(verdict).story, View())}
        return
    entrants, length = [verdict.algorithm, *rivals], element_count(size, "float32")
    if verdict.algorithm.collective.name == "alltoall":
        length -= length % ranks
    nbytes = length * itemsize("float32")
    subject = Subject(entrants if rivals else verdict.algorithm, ranks, nbytes, network=network)
    try:
        timelines = subject.timelines
    except InputError as error:
        # This network or this rival is not for the case, but the algorithm itself can still be shown.
        entrants, subject = entrants[:1], Subject(verdict.algorithm, ranks)
        time = _warning("There is no time for this case", error)
    else:
        times = Table([], [(each.schedule.name, format_time(each.seconds)) for each in timelines])
        case = f"{format_size(timelines[0].size)} on {count(ranks, 'rank')} of {network}"
        warnings = list(dict.fromkeys(each.warning for each in timelines))
        time = card(Report(f"Modelled time for {case}", [times], warnings, tone="note"))
    yield {"time": time, "scorecard": card(scorecard(entrants, ranks, nbytes).report())}
    try:
        yield {"player": data(subject.story, View())}
    except InputError as error:
        yield {"time": _warning("There is no picture", error) + time}


def _warning(title: str, error: CollvizError) -> str:
    return card(Report(title, [str(error)], tone="warning"))


def _other_rank_counts(algorithm: Algorithm, chosen: int) -> Iterator[Update]:
    """One count at a time, so that a new request need not wait for all of them."""
    proved, refused = [], []
    for ranks in sorted(set(AWKWARD_RANKS) - {chosen}):
        yield {"others": "Trying other numbers of ranks…"}
        try:
            verdict = check(algorithm, ranks)
        except InputError:
            refused.append(ranks)
            continue
        if verdict.ok:
            proved.append(ranks)
        elif verdict.problems[0].kind == "unsupported":
            refused.append(ranks)
        else:
            yield _judged(verdict) | {"others": f"It is right for the {chosen} ranks that are shown below."}
            return
    also = f"Also proved for {rank_counts(proved)}. " if proved else ""
    yield {"others": also + (f"Nothing is proved for {rank_counts(refused)}." if refused else "")}
