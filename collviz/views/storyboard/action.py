"""What moves and what changes in each step."""

from __future__ import annotations

from dataclasses import dataclass, field

from collviz.schedule.contents import Execution, Memory, Segment
from collviz.schedule.rounds import NEVER, rounds_of, step_number
from collviz.schedule.schedule import COPY, Schedule
from collviz.schedule.timeline import Timeline
from collviz.views.storyboard.ledger import UNSET_HOLDING, Ledger
from collviz.views.storyboard.model import LANDING, Change, Move, Part

_AT_ONCE = 0.001


@dataclass
class Action:
    """One step. `ops` are its rows of the Schedule, and `lengths` the elements in each move."""

    moves: list[Move] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    ops: list[int] = field(default_factory=list)


class Script:
    """`actions[k]` is step k. With `epilogue`, copies after the last message get a step of their own."""

    def __init__(
        self, schedule: Schedule, ledger: Ledger, timeline: Timeline | None, *, epilogue: bool
    ) -> None:
        self._schedule, self._ledger, self._timeline, self._epilogue = schedule, ledger, timeline, epilogue
        self._rounds = rounds_of(schedule)
        self._execution = Execution(schedule)
        self._latest: dict[tuple[int, int], Change] = {}
        self._arrival: dict[int, float] = {}
        if timeline:
            self._arrival = dict(
                zip(schedule.messages.recv.tolist(), timeline.message_end.tolist(), strict=True)
            )
        self.actions = [Action() for _ in range(self._rounds.count + 2)]
        self.start = [
            [self._held(rank, cell) for cell in range(len(ledger.edges) - 1)]
            for rank in range(schedule.ranks)
        ]
        self._execution.run(self._note_write)
        self._add_messages()
        self._add_copies()
        if not self.actions[-1].ops:
            self.actions.pop()

    def _held(self, rank: int, cell: int) -> int:
        memory: Memory = self._execution.memories[rank]
        start, stop = self._ledger.edges[cell : cell + 2]
        stop = min(stop, self._schedule.length + int(self._schedule.scratch[rank]))
        return self._ledger.of_cell(rank, cell, memory.read(start, stop)) if start < stop else UNSET_HOLDING

    def _step_of(self, op: int) -> tuple[int, float]:
        """The step that shows `op`, and the moment at which it takes effect."""
        rounds, step = self._rounds, self._schedule.ops.step[op]
        number = step_number(self._schedule, op)
        if rounds.posted[step] == rounds.done[step]:  # the rank only copies, which takes no tick
            if self._epilogue and rounds.done[step] == rounds.count:
                number = rounds.count + 1
            elif rounds.done[step] == 0:
                return 1, _AT_ONCE
        return number, round(number - 1 + LANDING, 3)

    def _note_write(self, op: int, segment: Segment) -> None:
        rank, (_, at) = int(self._schedule.ops.rank[op]), self._step_of(op)
        seconds = 0.0
        if self._timeline:
            seconds = self._arrival.get(op, float(self._timeline.step_end[self._schedule.ops.step[op]]))
        for cell in self._ledger.cells_in(segment.start, segment.stop):
            change = Change(rank, cell, self._held(rank, cell), at, seconds)
            # Receives apply in the order written, so one that arrives early waits its turn.
            if earlier := self._latest.get((rank, cell)):
                change = change._replace(at=max(at, earlier.at), seconds=max(seconds, earlier.seconds))
            self._latest[rank, cell] = change
            self.actions[int(change.at) + 1].changes.append(change)

    def _add_messages(self) -> None:
        timeline = self._timeline
        columns = zip(*(column.tolist() for column in self._schedule.messages), strict=True)
        for row, (send, recv, src, dst, length) in enumerate(columns):
            if (tick := self._rounds.moves[send]) != NEVER:
                times = (timeline.message_start[row], timeline.message_end[row]) if timeline else (0, 0)
                action = self.actions[tick + 1]
                action.moves.append(self._move(src, dst, send, recv, *map(float, times)))
                action.lengths.append(length)
                action.ops += (send, recv)

    def _add_copies(self) -> None:
        ops, timeline = self._schedule.ops, self._timeline
        for op in (ops.kind == COPY).nonzero()[0].tolist():
            if op in self._execution.carried:
                (number, _), rank, step = self._step_of(op), int(ops.rank[op]), ops.step[op]
                self.actions[number].ops.append(op)
                if number > self._rounds.count:
                    times = (timeline.step_start[step], timeline.step_end[step]) if timeline else (0, 0)
                    self.actions[number].moves.append(self._move(rank, rank, op, op, *map(float, times)))

    def _move(self, src: int, dst: int, send: int, recv: int, start: float, end: float) -> Move:
        ledger, schedule = self._ledger, self._schedule
        targets = schedule.spans(recv)
        parts: dict[int, Part] = {}
        offset, target = 0, 0  # the place in the message, counted from the start of targets[target]
        for first, last, content in self._execution.carried[send]:
            for cell in ledger.cells_in(first, last):
                piece = Segment(max(first, ledger.edges[cell]), min(last, ledger.edges[cell + 1]), content)
                while target < len(targets) - 1 and offset >= targets[target][1] - targets[target][0]:
                    offset, target = offset - (targets[target][1] - targets[target][0]), target + 1
                if cell not in parts:
                    landing = min(targets[target][0] + offset, targets[target][1] - 1) if targets else first
                    parts[cell] = Part(cell, ledger.cell_at(landing), ledger.of_segment(piece))
                offset += piece.stop - piece.start
        label = _short_name(list(parts), len(schedule.cuts) - 1)
        return Move(src, dst, tuple(parts.values()), bool(schedule.ops.reduce[recv]), label, start, end)


def _short_name(cells: list[int], chunks: int) -> str:
    """'2' or '0–3'; nothing for the whole vector, scratch or a scattered list."""
    if not cells or max(cells) >= chunks or len(cells) == chunks:
        return ""
    if len(cells) <= 2:
        return ",".join(map(str, cells))
    return f"{cells[0]}–{cells[-1]}" if cells == list(range(cells[0], cells[-1] + 1)) else ""
