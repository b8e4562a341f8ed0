"""The stage, and the movements that any shapes can make on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from collviz.views.film.shots import Drawing
from collviz.views.stills.pages import WIDTH
from collviz.views.storyboard.shapes import Box, Label, Line, Rect, Shape

MARGIN = 32
# The part of the page between the heading and the caption.
STAGE: Rect = (MARGIN, 80, WIDTH - 2 * MARGIN, 412)
# The least size of text that the back row can read: a 32nd of the picture's height.
SMALLEST_TEXT = 18
# The width of an average character of DejaVu Sans, over its size.
_CHARACTER_WIDTH = {False: 0.55, True: 0.63}
_MEASURES = {
    Box: ("x", "y", "width", "height", "weight", "radius", "fade"),
    Label: ("x", "y", "size", "fade"),
    Line: ("weight", "fade"),
}

Layer = Drawing | list[Shape]


def eased(share: float, start: float = 0, end: float = 1) -> float:
    """Smoothly from 0 to 1, while `share` goes from `start` to `end`."""
    share = min(max((share - start) / (end - start), 0), 1)
    return share * share * (3 - 2 * share)


def between(first: float, last: float, share: float) -> float:
    return last if share >= 1 else first + (last - first) * share


def faded(shapes: Sequence[Shape], opacity: float) -> list[Shape]:
    if opacity >= 1:
        return list(shapes)
    return [replace(shape, fade=1 - (1 - shape.fade) * opacity) for shape in shapes if opacity > 0]


def drawn(layers: Sequence[Layer], share: float) -> list[Shape]:
    return [shape for layer in layers for shape in (layer(share) if callable(layer) else layer)]


def one_by_one(*layers: Layer) -> Drawing:
    """Each layer has its turn, and then stays. Shapes fade in, and a movement plays."""

    def draw(share: float) -> list[Shape]:
        shapes: list[Shape] = []
        for place, layer in enumerate(layers):
            turn = min(max(share * len(layers) - place, 0), 1)
            shapes += faded(drawn([layer], turn), eased(turn, 0, 0.2 if callable(layer) else 0.6))
        return shapes

    return draw


def edges(shape: Shape) -> Rect:
    """Left, top, right and bottom. Those of text are estimated."""
    if isinstance(shape, Box):
        return shape.x, shape.y, shape.x + shape.width, shape.y + shape.height
    if isinstance(shape, Line):
        xs, ys = zip(*shape.points or [(0, 0)], strict=True)
        return min(xs), min(ys), max(xs), max(ys)
    width = len(shape.text) * shape.size * _CHARACTER_WIDTH[shape.bold]
    left = shape.x - width * {"left": 0, "center": 0.5, "right": 1}[shape.align]
    return left, shape.y - shape.size / 2, left + width, shape.y + shape.size / 2


def around(shapes: Sequence[Shape]) -> Rect:
    """The least rectangle that holds the shapes."""
    lefts, tops, rights, bottoms = zip(*map(edges, shapes), strict=True)
    return min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops)


def morph(before: list[Shape], after: list[Shape]) -> Drawing:
    """One picture turns into another: what both have stays or glides to its new place, and the rest fades."""
    source = _pairs(before, after)
    target = {old: new for new, old in source.items()}
    # What leaves keeps its depth: just above the last shape beneath it that stays.
    order: list[tuple[float, Shape | None, Shape | None]] = [
        (new, before[source[new]] if new in source else None, shape) for new, shape in enumerate(after)
    ]
    beneath = -1
    for old, shape in enumerate(before):
        beneath = target.get(old, beneath)
        if old not in target:
            order.append((beneath + 0.5, shape, None))
    order.sort(key=lambda entry: entry[0])

    def draw(share: float) -> list[Shape]:
        if share >= 1:
            return after
        shapes: list[Shape] = []
        for _, old, new in order:
            if old and new:
                shapes.append(new if old == new else blended(old, new, eased(share)))
            elif old:
                shapes += faded([old], 1 - eased(share, 0, 0.35 if isinstance(old, Label) else 0.85))
            elif new:
                shapes += faded([new], eased(share, 0.65 if isinstance(new, Label) else 0.15, 1))
        return shapes

    return draw


def _kind(shape: Shape) -> Hashable:
    if isinstance(shape, Label):
        return type(shape).__name__, shape.text, shape.fill, shape.align, shape.bold
    return shape.fill, shape.stroke, shape.dashed, len(shape.points) if isinstance(shape, Line) else None


def _place(shape: Shape) -> Hashable:
    return tuple(round(edge, 3) for edge in edges(shape))


def _pairs(before: list[Shape], after: list[Shape]) -> dict[int, int]:
    """Which old shape each new one was: one like it in the same place, or else the same among equally many."""
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, shapes in enumerate([before, after]):
        for index, shape in enumerate(shapes):
            groups[_kind(shape)][side].append(index)
    source: dict[int, int] = {}
    for olds, news in groups.values():
        places = {_place(before[old]): old for old in olds}
        kept = {new: places.pop(place) for new in news if (place := _place(after[new])) in places}
        source |= kept
        # A lone number that turns up elsewhere is a coincidence.
        chance = news and isinstance(first := after[news[0]], Label) and len(first.text) < 3
        if len(olds) == len(news) and not kept and not chance:
            source |= zip(news, olds, strict=True)
    return source


def blended(old: Shape, new: Shape, share: float) -> Shape:
    names = next(names for kind, names in _MEASURES.items() if isinstance(new, kind))
    values: dict[str, Any] = {name: between(getattr(old, name), getattr(new, name), share) for name in names}
    if isinstance(old, Line) and isinstance(new, Line):
        values["points"] = [
            (between(a, x, share), between(b, y, share))
            for (a, b), (x, y) in zip(old.points, new.points, strict=True)
        ]
    return replace(new, **values)
