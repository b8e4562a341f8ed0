"""One mistake in an algorithm, explained."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from collviz.basics.errors import CollvizError
from collviz.basics.report import Aside, Code, Lead, Part, Prose
from collviz.schedule.source import Site

_CONTEXT_LINES = 2

Kind = Literal[
    "deadlock",
    "unreceived",
    "unsent",
    "unequal_lengths",
    "bad_peer",
    "lost",
    "doubled",
    "overwritten",
    "misplaced",
    "unset",
    "early",
    "exception",
    "endless_loop",
    "reads_values",
    "misuse",
    "unsupported",
]

TITLES: dict[Kind, str] = {
    "deadlock": "Deadlock",
    "unreceived": "A send that nobody receives",
    "unsent": "A receive that nobody sends",
    "unequal_lengths": "Unequal lengths",
    "bad_peer": "No such peer",
    "lost": "A contribution is lost",
    "doubled": "A contribution is added twice",
    "overwritten": "A contribution is overwritten",
    "misplaced": "Data is in the wrong chunk",
    "unset": "Unset elements are used",
    "early": "A rank leaves too early",
    "exception": "The function raised an exception",
    "endless_loop": "A loop never ends",
    "reads_values": "The values cannot be read",
    "misuse": "A verb is misused",
    "unsupported": "Not defined for this case",
}


@dataclass(frozen=True)
class Problem:
    """What went wrong and where. `step` counts from 1, as in the player."""

    kind: Kind
    what: str
    hint: str = ""
    rank: int | None = None
    step: int | None = None
    chunk: int | None = None
    site: Site | None = None
    # Rows of the Schedule to blame. For a deadlock: the waiting verb of each rank, in cycle order.
    ops: tuple[int, ...] = ()

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def message(self) -> str:
        """The whole explanation as plain text."""
        lines = [f"{self.title}. {self.what}", f"  {self.site}" if self.site else "", self.hint]
        return "\n".join(filter(None, lines))

    def parts(self) -> list[Part]:
        """For a Report: the mistake, the line that made it among its neighbours, and the hint."""
        parts: list[Part] = [Lead(self.title, self.what)]
        if site := self.site:
            index = site.line - site.source.first_line
            first = max(index - _CONTEXT_LINES, 0)
            lines = site.source.lines[first : index + _CONTEXT_LINES + 1]
            parts.append(Code(lines, site.source.first_line + first, site.line))
            if site.source.file or not lines:
                parts.append(Aside(site.place))
        return [*parts, Prose(self.hint)]

    def __str__(self) -> str:
        return self.message


class AlgorithmError(CollvizError):
    """An algorithm cannot run to its end. `problem` is the checker's explanation."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


class Mistake(BaseException):
    """Ends the recording of one rank. A learner's `except Exception` cannot swallow it.

    `what` continues a sentence that begins "In step 3, rank 1".
    """

    def __init__(self, kind: Kind, what: str, hint: str = "") -> None:
        super().__init__(what)
        self.kind, self.what, self.hint = kind, what, hint
