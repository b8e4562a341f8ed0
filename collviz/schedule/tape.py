"""Collects the verbs of one rank after another, as rows of integers."""

from __future__ import annotations

from types import CodeType, FrameType

import numpy as np

from collviz.schedule.piece import Piece, PieceTable
from collviz.schedule.problem import Mistake
from collviz.schedule.schedule import RECV, Call, Ops, Steps
from collviz.schedule.source import Site, Source

VERBS_PER_RANK = 200_000
_COLUMNS = 7
# The rarer facts of a verb share one column with `reduce`, its lowest bit, to keep recording quick.
WIRE, _FOLLOWS, _FAN = 2, 8, 16


class Tape:
    def __init__(self, ranks: int, length: int) -> None:
        self.table = PieceTable(length)
        self.sites: list[Site] = []
        self.calls: list[Call] = []
        self.labels = {"": 0}
        self.scratch = np.zeros(ranks, np.int64)
        self.verbs = 0
        self.rank = 0
        self.in_step = False
        # The flags of a send that names no format of its own.
        self.wire = 0
        # Label of each of this rank's steps; -1 for a verb outside `comm.step`.
        self.step_labels: list[int] = []
        self.rows: list[int] = []
        self._ranks = ranks
        self._finished: list[tuple[np.ndarray, np.ndarray]] = []
        # Keyed by id, since hashing a code object is slow. Holding the code keeps its id unique.
        self._functions: dict[int, tuple[CodeType, Source, dict[int, int]]] = {}
        self._code: CodeType | None = None
        self._sites_in_code: dict[int, int] = {}

    def add(self, kind: int, peer: int, piece: int, source: int, flags: int, caller: FrameType) -> None:
        site = self._sites_in_code.get(caller.f_lasti) if caller.f_code is self._code else None
        if site is None:
            site = self._site_number(caller)
        self.rows += (len(self.step_labels), kind, peer, piece, source, flags, site)
        if not self.in_step:
            self.step_labels.append(-1)
        if len(self.rows) > VERBS_PER_RANK * _COLUMNS:
            hint = "Check that the loop's variable moves towards its end. That many verbs is also the limit."
            raise Mistake("endless_loop", f"has used {VERBS_PER_RANK:,} verbs and is still going.", hint)

    def add_switched(self, kind: int, peers: list[int], piece: int, flags: int, caller: FrameType) -> None:
        """A row for each peer, all in one step. What the later ones send is added to what the first does."""
        bare, self.in_step = not self.in_step, True
        flags |= len(peers) * _FAN
        later = flags | _FOLLOWS | (kind == RECV)
        for index, peer in enumerate(peers):
            self.add(kind, peer, piece, -1, later if index else flags, caller)
        if bare:
            self.in_step = False
            self.step_labels += [-1] * bool(peers)

    def note_call(self, name: str, first_row: int, caller: FrameType) -> None:
        ops = range(self.verbs + first_row // _COLUMNS, self.verbs + len(self.rows) // _COLUMNS)
        self.calls.append(Call(name, ops, Site(self.source(caller.f_code), caller.f_lineno)))

    def allocate(self, n: int) -> Piece:
        start = self.table.length + int(self.scratch[self.rank])
        self.scratch[self.rank] += n
        return self.table.piece([(start, start + n)])

    def source(self, code: CodeType) -> Source:
        if id(code) not in self._functions:
            self._functions[id(code)] = (code, Source.of(code), {})
        return self._functions[id(code)][1]

    def _site_number(self, caller: FrameType) -> int:
        source = self.source(caller.f_code)
        self._code, _, self._sites_in_code = self._functions[id(caller.f_code)]
        if caller.f_lasti not in self._sites_in_code:
            self._sites_in_code[caller.f_lasti] = len(self.sites)
            self.sites.append(Site(source, caller.f_lineno))
        return self._sites_in_code[caller.f_lasti]

    def finish_rank(self, keep_steps: int | None = None) -> None:
        """Put away this rank's whole steps, or only the first `keep_steps`, and turn to the next rank."""
        labels = np.array(self.step_labels[:keep_steps], np.int32)
        rows = np.array(self.rows, np.int32).reshape(-1, _COLUMNS)
        self._finished.append((rows[rows[:, 0] < len(labels)], labels))
        self.verbs += len(rows)
        self.rank, self.rows, self.step_labels, self.in_step = self.rank + 1, [], [], False

    def columns(self) -> tuple[Ops, Steps]:
        while self.rank < self._ranks:
            self.finish_rank()
        ranks = np.arange(self._ranks, dtype=np.int32)
        step_counts = [len(labels) for _, labels in self._finished]
        first_step = np.cumsum([0, *step_counts], dtype=np.int32)
        rank = np.repeat(ranks, [len(rows) for rows, _ in self._finished])
        step, kind, peer, piece, source, flags, site = (
            np.concatenate([rows[:, column] for rows, _ in self._finished]) for column in range(_COLUMNS)
        )
        step += first_step[rank]
        label = np.concatenate([labels for _, labels in self._finished])
        first_op = np.searchsorted(step, np.arange(len(label) + 1, dtype=np.int32)).astype(np.int32)
        low = flags.astype(np.int8)
        flags //= _FAN
        reduce, leads, wire = (low & 1) > 0, (low & _FOLLOWS) == 0, (low & _FOLLOWS - 1) // WIRE
        ops = Ops(rank, step, kind.astype(np.int8), peer, piece, source, reduce, site, flags, leads, wire)
        return ops, Steps(
            np.repeat(ranks, step_counts), np.maximum(label, 0), label < 0, first_op, first_step
        )


class Step:
    """The context of `comm.step`. A step with no verbs leaves no trace."""

    __slots__ = ("_label", "_rows_before", "_tape")

    def __init__(self, tape: Tape, label: str) -> None:
        self._tape, self._label = tape, label

    def __enter__(self) -> None:
        if self._tape.in_step:
            hint = "Steps cannot be nested. Leave one before opening the next, or calling another algorithm."
            raise Mistake("misuse", "opens a step inside another step.", hint)
        self._tape.in_step = True
        self._rows_before = len(self._tape.rows)

    def __exit__(self, error: object, value: object, traceback: object) -> None:
        tape = self._tape
        if error is None:
            tape.in_step = False
            if len(tape.rows) > self._rows_before:
                tape.step_labels.append(tape.labels.setdefault(self._label, len(tape.labels)))
