"""The checker: proves an algorithm case by case, and reports the smallest case that fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from collviz.display import Displayed
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.diagnose import diagnose
from collviz.schedule.errors import InputError, Unsupported
from collviz.schedule.problem import Problem
from collviz.schedule.record import record
from collviz.schedule.schedule import Schedule
from collviz.schedule.units import whole_number
from collviz.schedule.wording import count, number_list

AWKWARD_RANKS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17)
MAX_RANKS = 256
MAX_VERBS = 600_000
_RANKS_FOR_PRINTING = 4


class Case(NamedTuple):
    ranks: int
    length: int
    root: int


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """The checker's answer. It is true when the algorithm is proved for every case in `proved`."""

    algorithm: Algorithm
    problems: tuple[Problem, ...]
    proved: tuple[Case, ...]
    # The case that fails; for a proof, the one whose `print` output is shown.
    schedule: Schedule | None
    # Rank counts that the algorithm itself refused, with its reason.
    skipped: dict[int, str] = field(default_factory=dict)

    _card = "verdict"

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    @property
    def printed(self) -> dict[int, str]:
        """What each rank printed, in one case."""
        return self.schedule.printed if self.schedule else {}

    @property
    def headline(self) -> str:
        if self.ok:
            return f"{self.algorithm} is a correct {self.algorithm.collective.name.replace('_', '-')}"
        if self.schedule is None:
            return f"{self.algorithm} could not be checked"
        return f"{self.algorithm} fails with {self.schedule.case}"

    @property
    def scope(self) -> str:
        """What was proved, in a sentence or two."""
        if self.ok:
            lengths = [case.length for case in self.proved]
            span = count(max(lengths), "element")
            if min(lengths) < max(lengths):
                span = f"{min(lengths)} to {span}"
            text = (
                f"For any input values, {self.algorithm.collective.promise}. Proved for "
                f"{_rank_counts([case.ranks for case in self.proved])}, in {count(len(self.proved), 'case')} "
                f"with {span}."
            )
        else:
            failing = self.schedule.ranks if self.schedule else 0
            smaller = [case.ranks for case in self.proved if case.ranks < failing]
            text = f"It is right for {_rank_counts(smaller)}." if set(smaller) - {1} else ""
            if same := [case for case in self.proved if case.ranks == failing]:
                root = f" and root {same[0].root}" if self.algorithm.collective.rooted else ""
                text += f" With {count(failing, 'rank')} it is right for {count(same[0].length, 'element')}{root}."
        if self.skipped and self.schedule:
            text += f" It is not defined for {_rank_counts(list(self.skipped))}."
        return text.strip()

    def __str__(self) -> str:
        parts = [f"{'✓' if self.ok else '✗'} {self.headline}. {self.scope}".strip(), *map(str, self.problems)]
        if self.schedule and self.printed:
            lines = [f"rank {r} | {line}" for r, text in self.printed.items() for line in text.splitlines()]
            parts.append("\n".join([f"Printed with {self.schedule.case}:", *lines]))
        return "\n\n".join(parts)

    __repr__ = __str__


def _rank_counts(counts: list[int]) -> str:
    return f"{number_list(counts)} rank{'' if set(counts) == {1} else 's'}"


def prove(
    algorithm: Algorithm, rank_counts: Sequence[int] | None = None, length: int | None = None
) -> Verdict:
    """Check these rank counts, all of which must work; or the awkward ones, which the algorithm may refuse."""
    if rank_counts is not None and not rank_counts:
        raise InputError("ranks is empty, so there is nothing to check.")
    counts = [whole_number(p, "ranks", most=MAX_RANKS) for p in rank_counts or AWKWARD_RANKS]
    root = dict(algorithm.bound).get("root", 0) if algorithm.collective.rooted else 0
    if rank_counts is None:
        counts = [p for p in counts if p > whole_number(root, "root", least=0)] or [root + 1]
        if length is not None and algorithm.collective.name == "alltoall":
            counts = [p for p in counts if length % p == 0]
    proved: list[Case] = []
    skipped: dict[int, str] = {}
    shown: Schedule | None = None
    for ranks in sorted(set(counts)):
        try:
            for variant, elements in _cases(algorithm, ranks, length):
                schedule = record(variant, ranks, elements, max_verbs=MAX_VERBS)
                if problems := diagnose(schedule):
                    return Verdict(algorithm, problems, tuple(proved), schedule, skipped)
                proved.append(Case(ranks, elements, schedule.root))
                if shown is None or shown.ranks < ranks <= _RANKS_FOR_PRINTING:
                    shown = schedule
        except Unsupported as refusal:
            skipped[ranks] = str(refusal)
            if rank_counts is not None:
                break
    if skipped and (rank_counts is not None or all(case.ranks == 1 for case in proved)):
        refused = Problem("unsupported", next(iter(skipped.values())))
        return Verdict(algorithm, (refused,), tuple(proved), None, skipped)
    return Verdict(algorithm, (), tuple(proved), shown, skipped)


def _cases(algorithm: Algorithm, ranks: int, length: int | None) -> Iterator[tuple[Algorithm, int]]:
    """The plainest case first, so that a mistake that needs no odd length is shown without one."""
    if length is not None:
        lengths = [length]
    elif algorithm.collective.name == "alltoall":
        lengths = [ranks, 3 * ranks]
    else:
        # Even, fewer elements than ranks, uneven, and long enough that no small piece is empty.
        lengths = list(dict.fromkeys([ranks, max(ranks // 2, 1), 2 * ranks + 1, 101 * ranks - 1]))
    for elements in lengths:
        yield algorithm, elements
    if algorithm.collective.rooted and "root" in algorithm.settings and "root" not in dict(algorithm.bound):
        roots = range(ranks) if ranks <= 8 else (0, 1, ranks // 2, ranks - 1)
        for root in roots:
            if root != algorithm.settings["root"]:
                yield algorithm.options(root=root), lengths[-1]
