"""What an algorithm costs, counted from its Schedule and set beside the least that is possible."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Folded, Part, Report, Reported, Table
from collviz.basics.units import Quantity, element_count, format_size, itemsize, whole_number
from collviz.basics.wording import count, join
from collviz.schedule.checker import MAX_RANKS, MAX_VERBS
from collviz.schedule.diagnose import is_right
from collviz.schedule.progress import require_runnable
from collviz.schedule.record import record
from collviz.schedule.rounding import rounding_of
from collviz.schedule.rounds import rounds_of
from collviz.schedule.schedule import COPY, SEND, Schedule

_HEADER = ("algorithm", "rounds", "messages", "bytes", "bytes / size", "scratch", "staging", "same bits")
_LEGEND = (
    "Messages and bytes are the most that any one rank sends, or receives. Staging is the most that a rank "
    "both reads and overwrites in one step, and so must hold twice. With the same bits, rounding leaves "
    "every rank with an identical result."
)
_FOOTNOTE = "* for ranks that send and receive one message at a time"
_LOSSY = (
    "With lossy messages the result is right only up to rounding. Roundings is the most times that one "
    "contribution is rounded on its way, and bytes include the scales."
)
_DEFAULT_ELEMENTS_PER_RANK = 1024


@dataclass(frozen=True)
class Scorecard(Reported):
    """Counts for one algorithm, number of ranks and size. Nothing here is timed."""

    algorithm: str
    collective: str
    ranks: int
    size: int
    correct: bool
    rounds: int
    min_rounds: int
    busiest_messages: int
    busiest_bytes: int
    min_bytes: float
    total_bytes: int
    scratch_bytes: int
    staging_bytes: int
    # Whether all ranks that end with an element added its contributions in the same order.
    same_bits: bool
    # The most times that lossy messages round one contribution.
    roundings: int = 0
    in_switch: bool = False
    # The busbw at which the busiest link would be full, as a multiple of that link's rate.
    busbw_limit: float = 0.0

    def report(self) -> Report:
        return Scorecards([self]).report()


class Scorecards(Reported, tuple[Scorecard, ...]):
    """Several scorecards for one collective, side by side."""

    @property
    def title(self) -> str:
        size = f" of {format_size(self[0].size)}" * (self[0].collective != "barrier")
        return f"{self[0].collective}{size} on {count(self[0].ranks, 'rank')}"

    @property
    def warning(self) -> str:
        """Comes before the figures, since a wrong algorithm can undercut any bound."""
        if not (wrong := [card.algorithm for card in self if not card.correct]):
            return ""
        gives, its = ("give", "Their") if len(wrong) > 1 else ("gives", "Its")
        return (
            f"{join(wrong)} {gives} a wrong result here. {its} counts cannot be compared with the bound or "
            "with a correct algorithm's. The checker explains the mistake."
        )

    def rows(self) -> list[tuple[str, ...]]:
        def share(amount: float) -> tuple[str, str]:
            has_vector = self[0].size and self[0].collective != "barrier"
            return format_size(amount), f"{amount / self[0].size:.2f}" if has_vector else ""

        rows: list[tuple[str, ...]] = [
            (
                card.algorithm + ("" if card.correct else " (wrong result)"),
                str(card.rounds),
                str(card.busiest_messages),
                *share(card.busiest_bytes),
                format_size(card.scratch_bytes),
                format_size(card.staging_bytes),
                ("yes" if card.same_bits else "no") if card.correct else "",
            )
            for card in self
        ]
        name = "lower bound" + "†" * any(card.in_switch or card.roundings for card in self)
        bound = (name, f"{self[0].min_rounds}*", "", *share(self[0].min_bytes), "0 B", "0 B", "")
        rows.append(tuple(map(Aside, bound)))
        if not self._lossy:
            return rows
        return [(*row, text) for row, text in zip(rows, [*(str(c.roundings) for c in self), ""], strict=True)]

    @property
    def _lossy(self) -> bool:
        return any(card.roundings for card in self)

    def _savings(self) -> list[Part]:
        """Why some of these may pass the bound."""
        notes: list[Part] = [
            f"In {card.algorithm}, a sum that the switch adds or a piece that it multicasts crosses a rank's "
            f"link only once, so the busiest link carries {format_size(card.busiest_bytes)} one way. busbw is "
            f"worked out as if it carried the bound's {format_size(card.min_bytes)}, and so can reach "
            f"{card.busbw_limit:.2f} times the link's rate."
            for card in self
            if card.correct and card.in_switch and card.busbw_limit > 1
        ]
        if self._lossy:
            notes.append(_LOSSY)
        if any(card.in_switch or card.roundings for card in self):
            notes.append(Aside("† for exact messages, and switches that only forward"))
        return notes

    def report(self) -> Report:
        header = (*_HEADER, "roundings") if self._lossy else _HEADER
        legend = Folded("What the columns mean", [Aside(_LEGEND)], in_text=True)
        parts: list[Part] = [Table(header, self.rows()), *self._savings(), Aside(_FOOTNOTE), legend]
        return Report(self.title, parts, [self.warning], tone="bad" if self.warning else "note")


@overload
def scorecard(
    algorithm: AlgorithmLike, ranks: int, size: Quantity | None = ..., *, dtype: Any = ...
) -> Scorecard: ...
@overload
def scorecard(
    algorithm: list[Any] | tuple[AlgorithmLike, ...],
    ranks: int,
    size: Quantity | None = ...,
    *,
    dtype: Any = ...,
) -> Scorecards: ...
def scorecard(
    algorithm: AlgorithmLike | Sequence[AlgorithmLike],
    ranks: int,
    size: Quantity | None = None,
    *,
    dtype: Any = "float32",
) -> Scorecard | Scorecards:
    """Rounds, bytes through the busiest rank and scratch memory, beside the lower bounds.

    A list of algorithms gives a sequence of scorecards that displays as one table. Without `size`, the
    vector has 1,024 elements per rank.
    """
    ranks = whole_number(ranks, "ranks", most=MAX_RANKS)
    length = ranks * _DEFAULT_ELEMENTS_PER_RANK if size is None else element_count(size, dtype)

    def score(one: Any) -> Scorecard:
        schedule = record(get_algorithm(one), ranks, length, max_verbs=MAX_VERBS)
        schedule.require_dtype(dtype)
        return _score(schedule, itemsize(dtype))

    if not isinstance(algorithm, list | tuple):
        return score(algorithm)
    if len({get_algorithm(one).collective for one in algorithm}) != 1:
        raise InputError("To be compared, the algorithms must all perform the same collective.")
    return Scorecards(map(score, algorithm))


def _score(schedule: Schedule, width: int) -> Scorecard:
    p, size, messages = schedule.ranks, schedule.length * width, require_runnable(schedule).messages
    collective, sizes = schedule.collective, schedule.message_bytes(width)
    ends = ((messages.src, schedule.leaves), (messages.dst, schedule.enters))
    busiest = max(int(np.bincount(rank[own], sizes[own], p).max()) for rank, own in ends)
    # nccl-tests' bus factor is this very bound, as a share of the size.
    least = size * collective.bus_factor(p) if p > 1 else 0.0
    if counts := collective.counts:
        least = float(width * counts.busiest)
    # Otherwise each sum is kept by one rank, or nothing is added at all.
    rounding = rounding_of(schedule) if schedule.lossy or collective.name == "allreduce" else None
    return Scorecard(
        algorithm=schedule.name,
        collective=schedule.collective.name,
        ranks=p,
        size=size,
        correct=is_right(schedule),
        rounds=rounds_of(schedule).count,
        min_rounds=(counts.most_peers if counts else p - 1).bit_length(),
        busiest_messages=max(int(np.bincount(rank[own], minlength=p).max()) for rank, own in ends),
        busiest_bytes=busiest,
        min_bytes=least,
        total_bytes=int(sizes[schedule.leaves].sum()),
        scratch_bytes=width * int(schedule.scratch.max()),
        staging_bytes=width * max((_staged(schedule, s) for s in range(len(schedule.steps.rank))), default=0),
        same_bits=rounding is None or rounding.same_bits is not False,
        roundings=rounding.times if rounding else 0,
        in_switch=schedule.uses_switch,
        busbw_limit=least / busiest if busiest else 0.0,
    )


def _staged(schedule: Schedule, step: int) -> int:
    """Elements that the step overwrites while a send, or the same copy, still needs them."""

    def shared(read: Sequence[tuple[int, int]], written: Sequence[tuple[int, int]]) -> int:
        return _covered(read) + _covered(written) - _covered([*read, *written])

    ops, rows = schedule.ops, schedule.ops_of(step)
    sent = [span for op in rows if ops.kind[op] == SEND for span in schedule.spans(op)]
    written = [span for op in rows if ops.kind[op] != SEND for span in schedule.spans(op)]
    copies = [
        shared(schedule.pieces[ops.source[op]], schedule.spans(op)) for op in rows if ops.kind[op] == COPY
    ]
    return shared(sent, written) + max(copies, default=0)


def _covered(spans: Sequence[tuple[int, int]]) -> int:
    total = reached = 0
    for start, stop in sorted(spans):
        total, reached = total + max(stop - max(start, reached), 0), max(stop, reached)
    return total
