"""Captions for an algorithm whose chunks are added up one of two trees and handed back down it."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

from collviz.basics.wording import numbered
from collviz.schedule.schedule import Schedule
from collviz.views.storyboard.model import Move


@lru_cache(maxsize=1)
def roots_of(schedule: Schedule) -> list[int]:
    """The two roots, or nothing for any other algorithm."""
    ops, messages = schedule.ops, schedule.messages
    up: dict[object, set[tuple[int, int]]] = defaultdict(set)
    down: dict[object, set[tuple[int, int]]] = defaultdict(set)
    columns = ops.piece[messages.send], ops.reduce[messages.recv], messages.src, messages.dst
    for piece, adds, src, dst in zip(*(column.tolist() for column in columns), strict=True):
        (up if adds else down)[schedule.pieces[piece]].add((src, dst) if adds else (dst, src))
    trees = {frozenset(edges) for edges in up.values()}
    if up != down or len(trees) != 2 or schedule.ranks < 3:
        return []
    roots = [set(range(schedule.ranks)) - {child for child, _ in tree} for tree in trees]
    sound = all(len(root) == 1 for root in roots) and all(len(tree) == schedule.ranks - 1 for tree in trees)
    return sorted(root.pop() for root in roots) if sound else []


def idea(roots: list[int]) -> str:
    return (
        f"Two trees, rooted at {numbered('rank', set(roots))}, share the chunks: "
        "sums go up, and finished chunks come down."
    )


def sending(moves: list[Move]) -> str:
    rising = {part.source for move in moves if move.adds for part in move.parts}
    falling = {part.source for move in moves if not move.adds for part in move.parts}
    one = len(rising) == 1
    up = f"{numbered('chunk', rising)} {'goes' if one else 'go'} up a level" if rising else ""
    down = (
        f"finished {numbered('chunk', falling)} {'comes' if len(falling) == 1 else 'come'} down"
        if falling
        else ""
    )
    if up and down:
        return f"the trees work both ways at once: {up} to be added, while {down}"
    if up:
        return f"{up}: children send, and each parent adds what it receives to its own"
    return f"{down} a level: parents send, and each child keeps what it receives"
