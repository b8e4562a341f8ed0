"""Arrangements round a ring: the circle, and the star with its hub in the middle."""

from __future__ import annotations

from collections import Counter

import numpy as np

from collviz.views.storyboard.frames import Cast, frame
from collviz.views.storyboard.model import Arrangement, Card
from collviz.views.storyboard.placing import MARGIN, TALLEST_CARD, furnished
from collviz.views.storyboard.routing import Guides, connect
from collviz.views.storyboard.trees import tree

_TRACK = 1440
_MOST_IN_A_FAN = 7


def circle(cast: Cast, width: float, height: float) -> Arrangement:
    p = cast.ranks
    size, track, stops = fit_ring(cast, p, width, height, hub=False)
    cards = [_card(rank, track[stop], size) for rank, stop in enumerate(stops)]
    arrangement = furnished("circle", width, height, [frame(cast, *size.tolist())], cards)
    guides: Guides = {}
    for rank in range(p if p > 1 else 0):
        after = (rank + 1) % p
        guides[rank, after] = track[stops[rank] : (stops[after] or _TRACK) + 1]
        guides.setdefault((after, rank), guides[rank, after][::-1])
    # When everyone talks to everyone, neighbours are nothing special.
    connect(arrangement, cast, guides if len(cast.pairs) <= 2 * p or p > 6 else None)
    return arrangement


def _card(rank: int, centre: np.ndarray, size: np.ndarray) -> Card:
    x, y = (centre - size / 2).tolist()
    return Card(rank, x, y, 0)


def hub_of(cast: Cast) -> int:
    """The rank with the most peers."""
    peers = Counter(rank for pair in cast.pairs for rank in pair)
    return max(range(cast.ranks), key=lambda rank: peers[rank])


def star(cast: Cast, width: float, height: float) -> Arrangement:
    hub = hub_of(cast)
    others = [rank for rank in range(cast.ranks) if rank != hub]
    if len(others) <= _MOST_IN_A_FAN * width / 960:
        return tree(cast, width, height, name="star", forest=[(hub, {hub: others}, list(range(cast.cells)))])
    size, track, stops = fit_ring(cast, len(others), width, height, hub=True)
    centres = {hub: np.array([width, height]) / 2} | dict(zip(others, track[stops], strict=True))
    cards = [_card(rank, centres[rank], size) for rank in range(cast.ranks)]
    arrangement = furnished("star", width, height, [frame(cast, *size.tolist())], cards)
    connect(arrangement, cast)
    return arrangement


def fit_ring(
    cast: Cast, places: int, width: float, height: float, *, hub: bool
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The largest card size that leaves room for arrows; the track; and each card's index along it."""
    stage = np.array([width, height])
    gap = min(np.interp(places, [4, 6, 8, 12, 16, 32, 128], [84, 70, 48, 30, 23, 14, 3]), width / 9)
    gap *= min(np.sqrt(width * height / (960 * 440)) * 1.15, 1) * (0.5 if hub else 1)
    # A fuller curve than an ellipse has room for larger cards.
    power = 2 / np.interp(places, [6, 16], [2, 2.9])
    angle = np.linspace(0, 2 * np.pi, _TRACK + 1) - (np.pi / 2 if places == 2 and width > height * 0.9 else 0)
    unit = np.column_stack([np.sin(angle), -np.cos(angle)])
    unit = np.sign(unit) * np.abs(unit) ** power
    size = np.array([cast.aspect, 1]) * TALLEST_CARD * (1.1 if places > 2 else 1.35)
    while True:
        radii = np.maximum((stage - size) / 2 - MARGIN, 1)
        radii[0] = min(radii[0], radii[1] * 2.6 + 6 * places) * (places > 1)
        track = stage / 2 + unit * radii * (1, places > 1)
        along = np.concatenate(
            [[0], np.linalg.norm(np.diff(track, axis=0) / (size + gap), 6, axis=1).cumsum()]
        )
        stops = np.searchsorted(along, along[-1] * np.arange(places) / places - 1e-9)
        centres = np.vstack([track[stops], *[stage / 2] * hub])
        clear = (np.abs(centres[:, None] - centres) - size).max(axis=2) + np.eye(len(centres)) * 1e6
        fits = clear.min() >= gap and (size + 2 * MARGIN <= stage).all()
        if (fits and (not hub or clear[-1].min() >= 3 * gap)) or size[1] < 3:
            # An odd ring has no card at the bottom, so it is moved down to look centred.
            track[:, 1] += (height - track[stops, 1].min() - track[stops, 1].max()) / 4 * (not hub)
            return size, track, stops.tolist()
        size = size * 0.975
