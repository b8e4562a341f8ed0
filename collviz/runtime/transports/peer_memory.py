"""Each receiver reads straight from the sender's memory, so a message costs one pass and no copy.

A rank's count goes up when it opens a step and after each message that it has read. So a receiver waits for
the sender's count to show that the step is open, and the sender for the receiver's to show that it was read.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from collviz.runtime.transports.arithmetic import Action
from collviz.runtime.transports.interface import Task
from collviz.runtime.transports.owners import has_owners, owners_work
from collviz.runtime.transports.plan import Move, Space, Spans, StepPlan, overlap
from collviz.runtime.transports.signals import NEEDS_FENCE, Signals, awaited_word, count_word, fence
from collviz.schedule.rounds import rounds_of
from collviz.schedule.schedule import Schedule

_AFTER_WAITING: list[Action] = [(fence, ())] if NEEDS_FENCE else []


class _Line(NamedTuple):
    """Wait for `word` to reach `needed`, do the actions, then raise the own count and wake who waits for it.

    A word or a count of 0 means that there is none.
    """

    word: int
    needed: int
    actions: Sequence[Action]
    reached: int = 0
    sleepers: Sequence[int] = ()


class _Step(StepPlan):
    def __init__(self, schedule: Schedule, step: int, due: Sequence[float] | None) -> None:
        super().__init__(schedule, step)
        first = int(schedule.steps.first_of_rank[self.rank])
        self.opened = int(schedule.steps.first_op[step] - schedule.steps.first_op[first]) + step - first + 1
        # Waiting in the order written could hang: a later message's sender may be holding up an earlier one.
        ticks = rounds_of(schedule).moves
        self.receives.sort(key=lambda op: (due[op] if due else 0, ticks[op]))
        self.read = {op: self.opened + turn for turn, op in enumerate(self.receives, 1)}
        # Sends carry the values held when the step began, so what it also writes is offered as a copy.
        written = [span for op in self.writes for span in schedule.spans(op)]
        sent = {schedule.spans(op): op for op in self.sends}
        self.staged = {spans: self.spare(op) for spans, op in sent.items() if overlap(spans, written)}

    def offer(self, send: int) -> Spans:
        return self.staged.get(self.schedule.spans(send), self.schedule.spans(send))


class PeerMemoryRoute:
    def __init__(
        self,
        signals: Signals,
        settle: Callable[[], None] | None,
        schedule: Schedule,
        due: Sequence[float] | None,
    ) -> None:
        """`settle` must be called before peers are told that memory has been written or read."""
        self._signals, self._schedule, self._due = signals, schedule, due
        self._before_telling: list[Action] = [(call, ()) for call in (settle, NEEDS_FENCE and fence) if call]
        self._steps: dict[int, _Step] = {}
        own = [self._step(step) for step in schedule.steps_of(signals.rank)]
        self._moves = [(step, self._arrivals(step)) for step in own]
        self.work = max((step.extent for step in own), default=schedule.length) - schedule.length

    def _step(self, step: int) -> _Step:
        if step not in self._steps:
            self._steps[step] = _Step(self._schedule, step, self._due)
        return self._steps[step]

    def _other_end(self, op: int) -> tuple[_Step, int]:
        partner = int(self._schedule.partner[op])
        return self._step(int(self._schedule.ops.step[partner])), partner

    def _arrivals(self, step: _Step) -> list[tuple[int | None, list[Move]]]:
        """The moves, each list with the receive that it must wait for, if any."""
        unapplied = deque(step.writes)
        early: dict[int, Move] = {}
        arrivals: list[tuple[int | None, list[Move]]] = []

        def catch_up() -> None:
            while unapplied and (unapplied[0] in early or unapplied[0] in step.copies):
                op = unapplied.popleft()
                arrivals.append((None, [early[op]] if op in early else step.copy(op)))

        catch_up()
        for op in step.receives:
            sender, send = self._other_end(op)
            if op == unapplied[0]:
                arrivals.append((op, [step.write(unapplied.popleft(), sender.rank, sender.offer(send))]))
                catch_up()
            else:
                aside = step.spare(op)
                arrivals.append((op, [Move(sender.rank, sender.offer(send), aside)]))
                early[op] = step.write(op, step.rank, aside)
        return arrivals

    def bind(self, task: Task, space_of: Callable[[int], Space]) -> Callable[[], None]:
        # A clocked run must show the steps as they were written.
        on_host = isinstance(task.space.data, np.ndarray)
        as_owner = on_host and not task.tick and has_owners(self._schedule, task.space.width)
        lines = (self._owners_lines if as_owner else self._lines)(task, space_of)
        # Plain tuples unpack faster than named ones.
        return partial(
            _execute, self._signals, count_word(self._signals.rank), [tuple(line) for line in lines]
        )

    def _owners_lines(self, task: Task, space_of: Callable[[int], Space]) -> list[_Line]:
        """A count of 1 says that the vector is ready, and 2 that this rank has finished with everyone's."""
        rank = self._signals.rank
        spaces = {peer: space_of(peer) for peer in range(self._schedule.ranks) if peer != rank}
        lines = []
        for reached, actions in enumerate([[], owners_work(task, rank, spaces)], 1):
            lines.append(
                _Line(0, 0, actions + self._before_telling, reached, list(map(awaited_word, spaces)))
            )
            lines += [_Line(count_word(peer), reached, _AFTER_WAITING) for peer in spaces]
        return lines

    def _lines(self, task: Task, space_of: Callable[[int], Space]) -> list[_Line]:
        senders = {step.peer(op) for step, _ in self._moves for op in step.receives}
        spaces = {peer: space_of(peer) for peer in senders} | {self._signals.rank: task.space}
        lines: list[_Line] = []
        for step, arrivals in self._moves:
            if step.sends:
                staging = task.rounding(step)
                staging += task.actions([Move(step.rank, *pair) for pair in step.staged.items()], spaces)
                readers = sorted({awaited_word(step.peer(op)) for op in step.sends})
                lines.append(_Line(0, 0, staging + self._before_telling, step.opened, readers))
            for op, moves in arrivals:
                actions = task.actions(moves, spaces)
                if op is None:
                    lines.append(_Line(0, 0, actions))
                    continue
                sender, _ = self._other_end(op)
                actions = _AFTER_WAITING + actions + self._before_telling
                word, awaited = count_word(sender.rank), awaited_word(sender.rank)
                lines.append(_Line(word, sender.opened, actions, step.read[op], [awaited]))
            for receiver, receive in map(self._other_end, step.sends):
                lines.append(_Line(count_word(receiver.rank), receiver.read[receive], _AFTER_WAITING))
            if task.tick:
                lines.append(_Line(0, 0, [*self._before_telling, (task.tick, ())]))
        return lines


def _execute(signals: Signals, own: int, lines: list[tuple[Any, ...]]) -> None:
    words, base = signals.words, signals.base
    for word, needed, actions, reached, sleepers in lines:
        if word and words[word] < base + needed:
            signals.wait(word, base + needed)
        for function, arguments in actions:
            function(*arguments)
        if reached:
            words[own] = base + reached
            for awaited in sleepers:
                if words[awaited] == own:
                    signals.ring(awaited)
