"""Ranks that take turns in one interpreter: each goes on until it has to wait."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from collviz.runtime.browser.program import Line, tick
from collviz.runtime.transports.signals import count_word


def take_turns(lines: list[list[Line]], deadlines: list[list[float]]) -> list[tuple[float, list[float]]]:
    """Run every rank's lines. Returns for each the origin, and when it set out and finished each step."""
    origin = time.perf_counter()
    words: dict[int, int] = defaultdict(int)
    times = [[origin] for _ in lines]

    def rank(number: int, own: Sequence[Line]) -> Iterator[bool]:
        due = iter(deadlines[number])
        for word, needed, actions, reached in own:
            while words[word] < needed:
                yield True
            for function, arguments in actions:
                if function is not tick:
                    function(*arguments)
                    continue
                # A browser's clock is coarse, and no step may end at the moment at which it began.
                earliest = max(origin + next(due, 0.0), times[number][-1])
                while (now := time.perf_counter()) <= earliest:
                    yield True
                times[number].append(now)
            if reached:
                words[count_word(number)] = reached

    waiting = [rank(number, own) for number, own in enumerate(lines)]
    while waiting := [each for each in waiting if next(each, False)]:
        pass
    return [(origin, own) for own in times]
