"""Flows that share links max-min fairly."""

from __future__ import annotations

import heapq
from itertools import count, pairwise

import numpy as np

from collviz.schedule.record import TooLarge

# Events closer than this share of the time so far are one event. Rounding would otherwise split ties.
_TIE = 1e-11
# Work is counted in flows whose rate is worked out once. The limit is about a minute of it.
MAX_WORK, _WORK_PER_PASS, _MANY_FLOWS = 500_000_000, 1_000, 20_000


def fair_rates(routes: np.ndarray, capacity: np.ndarray) -> np.ndarray:
    """The max-min fair rate of each flow: none can go faster except at the cost of a slower one.

    `routes` has a row of links for each flow. Link 0 pads the rows and has infinite capacity.
    """
    return _share_out(routes, capacity)[0]


def _share_out(routes: np.ndarray, capacity: np.ndarray) -> tuple[np.ndarray, int]:
    """The rates, and the work that it took to find them."""
    work = _WORK_PER_PASS
    links = np.ascontiguousarray(routes.T, np.intp)
    rates, unsettled, spare = np.empty(len(routes)), np.arange(len(routes)), capacity.copy()
    while len(unsettled):
        work += len(unsettled) + _WORK_PER_PASS
        users = np.bincount(links.ravel(), minlength=len(spare))
        offers = (spare / np.maximum(users, 1))[links]
        least = offers.min(axis=0)
        # A link is a bottleneck once none of its flows is held lower elsewhere.
        passed_over = offers > least * (1 + _TIE)
        bottleneck = np.ones(len(spare), bool)
        bottleneck[links[passed_over]] = False
        settled = bottleneck[links].any(axis=0)
        rates[unsettled] = least
        if settled.all():
            break
        taken = least[None, settled].repeat(len(links), axis=0)
        spare -= np.bincount(links.compress(settled, axis=1).ravel(), taken.ravel(), len(spare))
        links, unsettled = links.compress(~settled, axis=1), unsettled[~settled]
    return rates, work


class Flows:
    """Messages on shared links. Their rates change whenever one starts or ends, so time moves in order."""

    def __init__(self, routes: np.ndarray, sizes: np.ndarray, capacity: np.ndarray) -> None:
        self._routes, self._sizes, self._capacity = routes, sizes, capacity
        self._now = 0.0
        self._queue: list[tuple[float, int, np.ndarray]] = []
        self._order = count()
        self._flowing, self._left, self._rates = np.empty(0, np.intp), np.empty(0), np.empty(0)
        self._stale = False
        self._work = 0

    def __bool__(self) -> bool:
        return bool(self._queue) or len(self._flowing) > 0

    def add(self, messages: np.ndarray, times: np.ndarray) -> None:
        """Each message will start to flow at its time."""
        order = times.argsort()
        messages, times = messages[order], times[order]
        (gaps,) = (times[1:] - times[:-1] > times[1:] * _TIE).nonzero()
        edges = [0, *(gaps + 1).tolist(), len(times)]
        for first, stop in pairwise(edges):
            heapq.heappush(self._queue, (float(times[first]), next(self._order), messages[first:stop]))

    def finish_next(self) -> tuple[np.ndarray, float]:
        """Run until some messages have arrived, and return them with the time."""
        while True:
            self._admit()
            needed = self._left / self._rates
            finish = self._now + needed.min(initial=np.inf)
            until = min(finish, self._queue[0][0]) if self._queue else finish
            done = needed <= until - self._now + until * _TIE
            self._left -= self._rates * (until - self._now)
            self._now = until
            if done.any():
                arrived, going = self._flowing[done], ~done
                self._flowing, self._left, self._rates = (
                    self._flowing[going],
                    self._left[going],
                    self._rates[going],
                )
                self._stale = True
                return arrived, until

    def _admit(self) -> None:
        starting = []
        while self._queue and self._queue[0][0] <= self._now * (1 + _TIE):
            starting.append(heapq.heappop(self._queue)[2])
        if starting:
            new = np.concatenate(starting)
            self._flowing = np.concatenate([self._flowing, new])
            self._left = np.concatenate([self._left, self._sizes[new]])
        if len(self._flowing) and (starting or self._stale):
            self._rates, work = _share_out(self._routes.take(self._flowing, axis=0), self._capacity)
            self._stale = False
            self._work += work
            # Each distinct time of arrival will need the rates again, so a hopeless case shows at once.
            many = len(self._flowing) > _MANY_FLOWS
            ahead = len(np.unique((self._left / self._rates).astype(np.float32))) if many else 0
            if self._work + work * ahead // 2 > MAX_WORK:
                raise TooLarge("Too many of its messages compete for links.")
