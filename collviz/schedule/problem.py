"""One mistake in an algorithm, explained."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from collviz.basics.errors import CollvizError
from collviz.schedule.source import Site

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
