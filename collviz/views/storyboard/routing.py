"""Finds arrows that go round the cards, and clear spots on them for showing what they carried."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from collviz.views.storyboard.frames import Cast
from collviz.views.storyboard.model import Arrangement, Move, Point, Route, route_key
from collviz.views.storyboard.shapes import Label, Line, text_width

Key = tuple[int, int, int]  # frame, src, dst
Guides = dict[tuple[int, int], np.ndarray]

_SAMPLES = 80
_MOST_PARKED = 32
PACKET_MARGIN = 4
PACKET_FOOT = 13
WAIT_SIZE = 13


def resampled(path: np.ndarray, points: int) -> np.ndarray:
    """`points` points at equal distances along the path."""
    along = np.concatenate([[0], np.hypot(*np.diff(path, axis=0).T).cumsum()])
    wanted = np.linspace(0, along[-1], points)
    return np.column_stack([np.interp(wanted, along, path[:, axis]) for axis in (0, 1)])


def packet_cell(arrangement: Arrangement, move: Move) -> Point:
    """The width and height of each chunk of a message on its way."""
    cell = next(rect for rect in arrangement.frames[arrangement.frame_of(move)].cells if rect)
    width, height = arrangement.packet
    return min(cell[2] * 0.8, width / max(len(move.parts), 1), height * 1.3), min(cell[3], height)


def connect(arrangement: Arrangement, cast: Cast, guides: Guides | None = None, channel: float = 12) -> None:
    """Fill in the routes. `guides` are preferred paths, and `channel` is how far detours keep from cards."""
    boxes = _boxes(arrangement)
    index = {(card.frame, card.rank): i for i, card in enumerate(arrangement.cards)}
    together = _keys_by_step(arrangement, cast)
    crossing = {key for keys in together for key in keys if (key[0], key[2], key[1]) in keys}
    paths: dict[Key, np.ndarray] = {}
    for key in sorted({key for keys in together for key in keys}):
        ends = [index[key[0], key[1]], index[key[0], key[2]]]
        guide = (guides or {}).get(key[1:])
        options = [guide] if guide is not None else _candidates(boxes[ends], channel)
        lane = 2.6 * arrangement.weight * (key in crossing)
        paths[key] = _best(options, boxes, ends, lane, arrangement)
    for key, path in paths.items():
        arrangement.routes[route_key(*key)] = Route(simplified(path), None)
    if len(paths) <= 4 * len(arrangement.cards):
        wires = {(key[0], *sorted(key[1:])) if key not in crossing else key: key for key in paths}
        for key in wires.values():
            arrangement.scenery.append(
                Line(arrangement.routes[route_key(*key)].points, "wire", arrangement.weight)
            )
    park(arrangement, cast)


def _boxes(arrangement: Arrangement) -> np.ndarray:
    """Rows of centre x, centre y, half width, half height."""
    halves = np.array([(frame.width / 2, frame.height / 2) for frame in arrangement.frames])
    halves = halves[[card.frame for card in arrangement.cards]]
    return np.hstack([np.array([(card.x, card.y) for card in arrangement.cards]) + halves, halves])


def _keys_by_step(arrangement: Arrangement, cast: Cast) -> set[frozenset[Key]]:
    steps = [{(arrangement.frame_of(move), move.src, move.dst) for move in moves} for moves in cast.moves]
    if cast.waits:
        steps[-1] |= {(0, wait.rank, wait.peer) for wait in cast.waits}
    return set(map(frozenset, steps))


def in_boxes(points: np.ndarray, boxes: np.ndarray, margin: float | np.ndarray) -> np.ndarray:
    """For each point and box."""
    return (np.abs(points[:, None] - boxes[:, :2]) < boxes[:, 2:] + margin).all(axis=2)


def _candidates(ends: np.ndarray, channel: float) -> Iterator[np.ndarray]:
    """Paths from centre to centre, plainest first."""
    a, b = ends[:, :2]
    yield np.array([a, b])
    normal = np.array([a[1] - b[1], b[0] - a[0]])
    t = np.linspace(0, 1, 24)[:, None]
    if abs(normal).min() > 1:
        for bend in (0.1, -0.1, 0.2, -0.2, 0.32, -0.32):
            yield a + (b - a) * t + normal * bend * 4 * t * (1 - t)
    for axis in np.flatnonzero(np.abs(a - b) < 1):
        for side in (1, -1):
            # Cards in line: out of one side of the card, along the gap beside it, and in again.
            lean = np.sign(b - a) * ends[0, 2:] * 0.45 * np.eye(2)[1 - axis]
            corners = np.array([a + lean, a + lean, b - lean, b - lean])
            corners[1:3, axis] = a[axis] + side * (ends[0, 2 + axis] + channel)
            yield rounded(corners, channel)
    for axis in np.flatnonzero(np.abs(a - b) > 2 * ends[0, 2:] + channel):
        # Along the gap between two lines of cards, keeping to one side of it.
        corners = np.array([a, a, b, b])
        corners[1:3, axis] = (a[axis] + b[axis]) / 2 + np.sign(a[axis] - b[axis]) * channel * 0.6
        corners[:, 1 - axis] += np.sign(b[axis] - a[axis]) * ends[0, 3 - axis] * 0.3
        yield rounded(corners, channel)
    for bend in (0.25, -0.25, 0.45, -0.45, 0.7, -0.7):
        yield a + (b - a) * t + normal * bend * 4 * t * (1 - t)


def rounded(corners: np.ndarray, radius: float) -> np.ndarray:
    points, t = [corners[:1]], np.linspace(0, 1, 6)[:, None]
    for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
        a, b = (
            (end - corner) * min(radius / (np.hypot(*(end - corner)) + 1e-9), 0.5) for end in (before, after)
        )
        points.append(corner + a * (1 - t) ** 2 + b * t**2)
    return np.vstack([*points, corners[-1:]])


def _best(
    options: Iterator[np.ndarray] | list[np.ndarray],
    boxes: np.ndarray,
    ends: list[int],
    lane: float,
    stage: Arrangement,
) -> np.ndarray:
    """The first path that stays on the stage and off other cards, or else the one that strays least."""
    others, size = np.delete(boxes, ends, axis=0), np.array([stage.width, stage.height])
    best, least = boxes[ends, :2], np.inf
    for option in options:
        path = resampled(option, 4 * _SAMPLES)
        if lane:
            heading = np.gradient(path, axis=0)
            path = path + lane * heading[:, ::-1] * (1, -1) / (np.hypot(*heading.T)[:, None] + 1e-9)
        path = path[~in_boxes(path, boxes[ends], stage.weight).any(axis=1)]
        if len(path) < 2:
            continue
        probes = path[::4]
        strays = in_boxes(probes, others, 3).sum() + 9 * ((probes < 2) | (probes > size - 2)).sum()
        if strays < least:
            best, least = path, strays
        if not strays:
            break
    return best


def simplified(path: np.ndarray) -> list[Point]:
    """The same path to within a third of a pixel, by Douglas and Peucker's method."""
    chord, offsets = path[-1] - path[0], path - path[0]
    distances = np.abs(offsets[:, 0] * chord[1] - offsets[:, 1] * chord[0]) / (np.hypot(*chord) + 1e-9)
    furthest = int(distances.argmax())
    if distances[furthest] < 0.33:
        return [(round(float(x), 1), round(float(y), 1)) for x, y in (path[0], path[-1])]
    return simplified(path[: furthest + 1])[:-1] + simplified(path[furthest:])


def park(arrangement: Arrangement, cast: Cast) -> None:
    """Give each route a spot that is clear of cards and headings, and of the other arrows and spots of its steps."""
    if not arrangement.packet[0]:
        return
    halves: dict[Key, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for move in (move for moves in cast.moves for move in moves):
        width, height = packet_cell(arrangement, move)
        foot = PACKET_FOOT * bool(move.label and height >= 24)
        whole = max(width * len(move.parts), text_width(move.label, 11) * bool(foot)), height + foot
        key = (arrangement.frame_of(move), move.src, move.dst)
        halves[key] = np.maximum(halves[key], np.array(whole) / 2 + PACKET_MARGIN)
    for wait in cast.waits:
        halves[0, wait.rank, wait.peer] = np.array([text_width(wait.label, WAIT_SIZE) / 2 + 6, 11])
    steps = _keys_by_step(arrangement, cast)
    company = {key: set().union(*(keys for keys in steps if key in keys)) - {key} for key in halves}
    paths = {
        key: resampled(np.array(arrangement.routes[route_key(*key)].points), _SAMPLES + 1) for key in halves
    }
    headings = [_box_of(shape) for shape in arrangement.scenery if isinstance(shape, Label)]
    cards, size = (
        np.vstack([_boxes(arrangement), *headings]),
        np.array([arrangement.width, arrangement.height]),
    )
    taken: dict[Key, np.ndarray] = {}
    for key, half in sorted(halves.items()):
        if len(company[key]) > _MOST_PARKED:
            continue
        spots = _spots(paths[key], half)
        boxes = np.vstack([cards, *(taken[other] for other in company[key] if other in taken)])
        # Its own ends stay in view too, so that the arrow still reads as one.
        points = np.vstack([paths[key][[0, -1]], *(paths[other] for other in company[key])])
        lines = np.hstack([points, np.zeros_like(points)])
        lines[:2, 2:] = 16 if cast.waits else 11
        blocked = in_boxes(spots, boxes, half + 3).any(axis=1) | in_boxes(spots, lines, half + 2).any(axis=1)
        blocked |= ((spots < half + 2) | (spots > size - half - 2)).any(axis=1)
        if not blocked.all():
            x, y = spots[blocked.argmin()].tolist()
            taken[key] = np.array([x, y, *half])
            arrangement.routes[route_key(*key)] = Route(arrangement.routes[route_key(*key)].points, (x, y))


def _box_of(label: Label) -> np.ndarray:
    """Centre and half sizes, as for a card, with room for the badge on a packet's corner."""
    half = text_width(label.text, label.size) / 2
    return np.array(
        [label.x + half * {"left": 1, "right": -1}.get(label.align, 0), label.y, half + 8, label.size / 2]
    )


def _spots(path: np.ndarray, half: np.ndarray) -> np.ndarray:
    """On the arrow, from its middle outwards; then on either side of those places."""
    on = [path[round(share * _SAMPLES)] for share in (0.5, 0.42, 0.58, 0.33, 0.25, 0.67, 0.18)]
    heading = path[_SAMPLES // 2 + 1] - path[_SAMPLES // 2 - 1]
    normal = heading[::-1] * (1, -1) / (np.hypot(*heading) + 1e-9)
    reaches = np.abs(normal) @ half + np.array([10, 24, 40])
    return np.array(
        [*on, *(at + normal * reach * side for at in on[:4] for reach in reaches for side in (1, -1))]
    )
