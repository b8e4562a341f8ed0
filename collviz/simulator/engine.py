"""Plays a Schedule on a Topology, in NumPy batches.

Most messages never share a link, so their duration is known as soon as they start. Those are played in waves,
as far ahead as their dependencies allow. Only the rest go through `Flows`, one event at a time.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from collviz.hardware.topology import Topology
from collviz.schedule.progress import require_runnable
from collviz.schedule.schedule import COPY, Schedule
from collviz.simulator.flows import Flows
from collviz.simulator.switching import without_copies


class Engine:
    """After `run`, the start and end of every step and message, in seconds."""

    def __init__(self, schedule: Schedule, itemsize: int, topology: Topology) -> None:
        self._schedule = schedule
        ops, messages, steps = schedule.ops, schedule.messages, len(schedule.steps.rank)
        if schedule.fault or (schedule.piece_lengths[ops.piece[messages.recv]] != messages.length).any():
            require_runnable(schedule)
        self._sender, self._receiver = ops.step[messages.send], ops.step[messages.recv]
        self._by_receiver = np.argsort(self._receiver, kind="stable").astype(np.int32)
        self._first_sent, self._first_received = (
            np.cumsum(np.bincount(ends + 1, minlength=steps + 1), dtype=np.int32)
            for ends in (self._sender, self._receiver)
        )
        self._waiting = np.bincount(ops.step[ops.kind != COPY], minlength=steps).astype(np.int32)
        self._has_next = np.ones(steps, bool)
        self._has_next[schedule.steps.first_of_rank[1:][np.diff(schedule.steps.first_of_rank) > 0] - 1] = (
            False
        )
        self._open, self._entry = np.zeros(steps, bool), np.empty(steps, np.int32)

        slowdown = topology.slowdown[schedule.steps.rank]
        overhead = topology.overhead(messages.src, messages.dst)
        sending = np.bincount(self._sender, overhead * schedule.leaves, steps)
        receiving = np.bincount(self._receiver, overhead * schedule.enters, steps)
        # Until a step opens these hold what it will spend, and from then on the times at which it has.
        self.step_posted = np.maximum(sending, receiving) * slowdown
        self._adding = reduced_elements(schedule) * (itemsize * topology.cluster.reduction) * slowdown
        del slowdown, overhead, sending, receiving

        self.routes = topology.routes(messages.src, messages.dst)
        self.sizes = schedule.message_bytes(itemsize)
        self._alone = self.sizes / reduce(np.minimum, (topology.capacity[column] for column in self.routes.T))
        if schedule.uses_switch:
            self.routes = without_copies(self.routes, schedule, topology)
        self._shares = self._may_share(len(topology.capacity))
        self._flows = Flows(self.routes, self.sizes, topology.capacity)
        # A message that shares waits this long and then joins the flows. Any other has arrived by then.
        self._delay = topology.latency(messages.src, messages.dst)
        self._alone += self._delay
        self._delay[~self._shares] = self._alone[~self._shares]

        self.step_start, self.step_end = np.zeros(steps), np.zeros(steps)
        self.message_start, self.message_end = np.zeros(len(self.sizes)), np.zeros(len(self.sizes))

    def run(self, rank_start: np.ndarray) -> None:
        first = self._schedule.steps.first_of_rank
        busy = np.diff(first) > 0
        self._advance(first[:-1][busy], rank_start[busy])
        while self._flows:
            arrived, time = self._flows.finish_next()
            times = np.full(len(arrived), time)
            if (
                self._schedule.uses_switch
            ):  # a copy loads only part of its route, yet is no faster than the whole
                times = np.maximum(times, self.message_start[arrived] + self._alone[arrived])
            self._advance(*self._close(self._arrive(arrived, times)))
        if self._waiting.any():
            require_runnable(self._schedule)

    def _advance(self, steps: np.ndarray, times: np.ndarray) -> None:
        """Open these steps, and all that follow without waiting for a shared link."""
        while len(steps):
            self.step_start[steps] = times
            self.step_end[steps] = self.step_posted[steps] = self.step_posted[steps] + times
            only_copying = steps[self._waiting[steps] == 0]
            ready = self._matched(steps)
            start = np.maximum(self.step_posted[self._sender[ready]], self.step_posted[self._receiver[ready]])
            self.message_start[ready] = start
            later, shares = start + self._delay[ready], self._shares[ready]
            if shares.any():
                self._flows.add(ready[shares], later[shares])
                ready, later = ready[~shares], later[~shares]
            if not len(ready) + len(only_copying):
                return
            steps, times = self._close(np.concatenate([self._arrive(ready, later), only_copying]))

    def _matched(self, steps: np.ndarray) -> np.ndarray:
        """Post the steps, and return the messages that both ends have now posted, each once."""
        incoming = self._by_receiver[_rows(self._first_received, steps)].astype(np.intp)
        incoming = incoming[self._open[self._sender[incoming]]]
        self._open[steps] = True
        outgoing = _rows(self._first_sent, steps)
        return np.concatenate([incoming, outgoing[self._open[self._receiver[outgoing]]]])

    def _arrive(self, messages: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Returns the steps that have nothing left to wait for."""
        self.message_end[messages] = times
        steps = np.concatenate([self._sender[messages], self._receiver[messages]], dtype=np.intp)
        np.maximum.at(self.step_end, steps, np.concatenate([times, times]))
        np.subtract.at(self._waiting, steps, np.int32(1))
        complete = steps[self._waiting[steps] == 0]
        # Of a step that is listed several times, one entry's number stays written.
        self._entry[complete] = entries = np.arange(len(complete))
        return complete[self._entry[complete] == entries]

    def _close(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Do the steps' adding, and return the steps that follow with their start times."""
        self.step_end[steps] += self._adding[steps]
        steps = steps[self._has_next[steps]]
        return steps + 1, self.step_end[steps]

    def _may_share(self, links: int) -> np.ndarray:
        """Messages on a link cannot overlap if all have one rank at the same end, each in a step of its own."""
        messages, shared = self._schedule.messages, np.arange(links) > 0
        for rank, step, first in [
            (messages.src, self._sender, self._first_sent),
            (messages.dst, self._receiver, self._first_received),
        ]:
            crowded, owner = np.zeros(links, bool), np.zeros(links, np.int32)
            together = np.flatnonzero(np.diff(first)[step] > 1)
            for column in self.routes.T:
                owner[column] = rank
            for column in self.routes.T:
                crowded[column[owner[column] != rank]] = True
            used = self.routes.take(together, axis=0)
            in_doubt = (shared & ~crowded)[used]
            uses = step[together].astype(np.int64).repeat(in_doubt.sum(axis=1)) * links + used[in_doubt]
            uses.sort()
            crowded[uses[1:][uses[1:] == uses[:-1]] % links] = True
            shared &= crowded
        return reduce(np.logical_or, (shared[column] for column in self.routes.T)) & (self.sizes > 0)


def reduced_elements(schedule: Schedule) -> np.ndarray:
    """How many elements each step adds, in receives and in copies."""
    ops = schedule.ops
    lengths = schedule.piece_lengths[ops.piece[schedule.adds]]
    return np.bincount(ops.step[schedule.adds], lengths, len(schedule.steps.rank))


def _rows(first: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """first[g], ..., first[g + 1] - 1 for every g in `groups`."""
    stops = first[1:][groups]
    counts = stops - first[groups]
    ends = counts.cumsum()
    return np.arange(ends[-1]) + (stops - ends).repeat(counts)
