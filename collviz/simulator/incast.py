"""A teaching model of incast: many senders, one switch port, and four ways to keep its queue in bounds.

Traffic is a fluid and all senders behave alike. The model shows why each mechanism is needed. It does not
predict any real switch.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Aside, Part, Picture, Report, Reported, Strong, Table
from collviz.basics.units import Quantity, format_size, format_time, parse_size, parse_time, whole_number
from collviz.basics.wording import count
from collviz.hardware.link import Link
from collviz.hardware.links import get_link

SCHEMES = {"lossy": "No flow control", "pfc": "PFC", "pfc+ecn": "PFC and ECN", "credits": "Credits"}

DURATION = 4e-3
_STEP = 0.25e-6
# Marking as in the HPCC simulator (alibaba-edu/High-Precision-Congestion-Control), for each 25 Gb/s of link.
_KMIN, _KMAX, _PMAX, _PER_RATE = 100e3, 400e3, 0.2, 25e9 / 8
# One notification in 50 µs, as in DCQCN's simulator (bobzhuyb/ns3-rdma).
_REACTION = 50e-6
# Assumed: the buffer for each 25 Gb/s, the share of the link that the senders together add back at each
# reaction, and how far the queue falls before a pause ends.
_BUFFER, _RECOVERY, _RESUME = 1e6, 0.04, 0.9


class Port(NamedTuple):
    """Bytes, seconds and bytes per second."""

    senders: int
    rate: float
    round_trip: float
    buffer: float
    headroom: float
    kmin: float
    kmax: float

    @property
    def pause_at(self) -> float:
        return self.buffer - self.headroom

    @property
    def needed_headroom(self) -> float:
        """What arrives between sending a pause and feeling it, less what leaves meanwhile."""
        return (self.senders - 1) * self.rate * self.round_trip

    def marked_share(self, queue: float) -> float:
        return 1.0 if queue > self.kmax else _PMAX * max(queue - self.kmin, 0) / (self.kmax - self.kmin)


class Outcome(NamedTuple):
    queue: np.ndarray  # bytes, at each of Incast.times
    dropped: float  # bytes
    blocked: float  # share of the time for which the senders' links were stopped, for all their traffic
    utilisation: float  # of the port
    delay: float  # seconds that a packet spends in the queue, on average over the second half


@dataclass(frozen=True, eq=False, repr=False)
class Incast(Reported):
    """Index it with "lossy", "pfc", "pfc+ecn" or "credits" for that scheme's Outcome."""

    port: Port
    times: np.ndarray
    outcomes: dict[str, Outcome]

    kind: ClassVar[str] = "modelled"

    def __getitem__(self, scheme: str) -> Outcome:
        if scheme not in self.outcomes:
            raise unknown_name("scheme", scheme, self.outcomes)
        return self.outcomes[scheme]

    def report(self) -> Report:
        port = self.port
        rows = [
            (
                SCHEMES[scheme],
                Strong(format_size(o.dropped)) if o.dropped >= 1 else "nothing",
                f"{o.blocked:.0%}",
                f"{o.utilisation:.0%}",
                format_time(o.delay),
            )
            for scheme, o in self.outcomes.items()
        ]
        parts: list[Part] = [
            Picture(
                "incast.queue_figure",
                self,
                "The length of the port's queue over time, under each of four schemes",
            ),
            Table(["scheme", "dropped", "senders' links stopped", "port busy", "wait in the queue"], rows),
            Aside(
                f"A pause takes {format_time(port.round_trip)} to be felt, in which the queue grows by "
                f"{format_size(port.needed_headroom)}; the headroom is {format_size(port.headroom)}. Credits need "
                "none. Traffic is a fluid here and nothing is sent again, so this shows why each mechanism exists "
                "and predicts no real switch."
            ),
        ]
        into = f"one {port.rate * 8 / 1e9:.4g} Gb/s port"
        return Report(f"{count(port.senders, 'sender')} into {into}: a teaching model", parts)


def incast(
    *,
    senders: int = 8,
    link: Link | str = "roce-25g",
    round_trip: Quantity = "4us",
    buffer: Quantity | None = None,
    headroom: Quantity | None = None,
    kmin: Quantity | None = None,
    kmax: Quantity | None = None,
) -> Incast:
    """A teaching model: `senders` all send at full speed to one receiver for 4 ms.

    round_trip: between a sender and the switch.
    buffer: the port's queue. By default 1 MB for each 25 Gb/s of the link.
    headroom: PFC pauses the senders when this much of the buffer is left. By default, a round trip of data
        for each sender.
    kmin, kmax: ECN marks some packets from the first length of queue, and all from the second. By default
        100 kB and 400 kB for each 25 Gb/s.
    """
    senders, rate = whole_number(senders, "senders", least=2, most=4096), get_link(link).line_rate
    trip = parse_time(round_trip)
    if not 2 * _STEP <= trip <= _REACTION:
        raise InputError(f"round_trip must be from {format_time(2 * _STEP)} to {format_time(_REACTION)}.")
    trip = round(trip / (2 * _STEP)) * 2 * _STEP

    def size(given: Quantity | None, default: float) -> float:
        return default if given is None else parse_size(given)

    scale = rate / _PER_RATE
    limits = size(buffer, _BUFFER * scale), size(headroom, senders * rate * trip)
    port = Port(senders, rate, trip, *limits, size(kmin, _KMIN * scale), size(kmax, _KMAX * scale))
    if port.headroom >= port.buffer:
        raise InputError(
            f"The headroom of {format_size(port.headroom)} leaves nothing of the {format_size(port.buffer)} buffer. "
            "Give a larger buffer, or less headroom."
        )
    if port.kmin >= port.kmax:
        raise InputError(
            f"kmin ({format_size(port.kmin)}) must be less than kmax ({format_size(port.kmax)})."
        )
    times = np.arange(round(DURATION / _STEP)) * _STEP
    return Incast(port, times, {scheme: _play(port, scheme, len(times)) for scheme in SCHEMES})


def _play(port: Port, scheme: str, steps: int) -> Outcome:
    hop, reaction = round(port.round_trip / 2 / _STEP), round(_REACTION / _STEP)
    drain = port.rate * _STEP
    # What is on the cables: data towards the switch, and pauses, marks and credits coming back.
    forward, backward = deque([0.0] * hop), deque([(False, 0.0, 0.0)] * hop)
    queue = dropped = blocked = delivered = marks = 0.0
    speed, credit, pausing = 1.0, port.buffer, False
    lengths = np.zeros(steps)
    for step in range(steps):
        paused, marked, freed = backward.popleft()
        marks, credit = marks + marked / reaction, credit + freed
        if scheme == "pfc+ecn" and step % reaction == reaction - 1:
            speed, marks = min(1.0, speed * (1 - marks / 2) + _RECOVERY / port.senders), 0.0
        wanted = port.senders * speed * drain
        sent = min(wanted, credit) if scheme == "credits" else 0.0 if paused else wanted
        credit, blocked = credit - sent, blocked + 1 - sent / wanted
        forward.append(sent)

        queue += forward.popleft()
        leaving = min(queue, drain)
        overflow = max(queue - leaving - port.buffer, 0.0)
        queue -= leaving + overflow
        dropped, delivered, lengths[step] = dropped + overflow, delivered + leaving, queue
        if scheme.startswith("pfc"):
            pausing = queue > port.pause_at * (_RESUME if pausing else 1)
        backward.append((pausing, port.marked_share(queue), leaving))
    delay = float(lengths[steps // 2 :].mean()) / port.rate
    return Outcome(lengths, dropped, blocked / steps, delivered / drain / (steps - hop), delay)
