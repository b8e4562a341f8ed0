"""Nothing overlaps or is cut off, measured with the real font."""

from functools import cache

import numpy as np
import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

import collviz as cv
from collviz.views.stills.pages import slide
from collviz.views.storyboard.routing import resampled
from collviz.views.storyboard.shapes import THEMES, Label
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View

POWERS_OF_TWO = ["allgather/recursive_doubling", "reduce_scatter/recursive_doubling"]
# Every algorithm at 4 and 6 ranks, and one of each arrangement at 16 and beyond.
CASES = [
    (a.name, ranks) for a in cv.catalogue() for ranks in (4, 6) if ranks == 4 or a.name not in POWERS_OF_TWO
]
LARGE = ["ring", "rabenseifner", "parameter_server", "double_binary_tree", "torus"]
CASES += [(f"allreduce/{name}", ranks) for name in LARGE for ranks in (16, 32)]


@cache
def width_of(text, bold):
    font = FontProperties(family="DejaVu Sans", size=100, weight="bold" if bold else "normal")
    return text_to_path.get_text_width_height_descent(text, font, False)[0] / 100


def bounds(label):
    width = width_of(label.text, label.bold) * label.size
    left = label.x - width * {"left": 0, "center": 0.5, "right": 1}[label.align]
    return left, label.y - label.size * 0.37, left + width, label.y + label.size * 0.37


def overlap(first, second):
    """For each pair of (left, top, right, bottom) rows."""
    a, b = np.array(first).reshape(-1, 1, 4), np.array(second).reshape(1, -1, 4)
    return ((a[..., :2] < b[..., 2:] - 0.01) & (b[..., :2] < a[..., 2:] - 0.01)).all(axis=2)


@pytest.mark.parametrize(("name", "ranks"), CASES)
def test_pictures_are_clear(name, ranks):
    board = Subject(name, ranks).story
    for plan in board.arrangements + board.narrow:
        cards = [
            (c.x, c.y, c.x + plan.frames[c.frame].width, c.y + plan.frames[c.frame].height)
            for c in plan.cards
        ]
        assert overlap(cards, cards).sum() == len(cards), plan.name
        assert np.min(cards) >= 0 and (np.max(cards, axis=0)[2:] <= (plan.width, plan.height)).all()

    plan = board.arrangements[0]
    words = [bounds(shape) for shape in plan.scenery if isinstance(shape, Label)]
    cards = [
        (c.x, c.y, c.x + plan.frames[c.frame].width, c.y + plan.frames[c.frame].height) for c in plan.cards
    ]
    for key, route in plan.routes.items():
        points = resampled(np.array(route.points), 100)
        assert not overlap(np.hstack([points, points]), cards + words).any(), key

    for step, numbers in [(0, False), (board.last // 2, False), (board.last, True)]:
        page = slide(board, step, View(numbers=numbers))
        labels = [shape for shape in page.shapes if isinstance(shape, Label) and shape.text]
        boxes = np.array([bounds(label) for label in labels])
        clashes = np.argwhere(np.triu(overlap(boxes, boxes), 1))
        assert not [(labels[a].text, labels[b].text) for a, b in clashes]
        assert boxes.min() >= 0 and (boxes[:, 2:] <= (page.width, page.height)).all()
        assert min(label.size for label in labels) >= 7.9


def luminance(colour):
    channels = np.array([int(colour[i : i + 2], 16) for i in (1, 3, 5)]) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ (
        0.2126,
        0.7152,
        0.0722,
    )


@pytest.mark.parametrize("theme", THEMES)
def test_text_has_the_contrast_that_wcag_asks(theme):
    colours = THEMES[theme]
    pairs = [
        (text, ground) for text in ("ink", "faint", "accent", "good", "bad") for ground in ("paper", "card")
    ]
    pairs += [(f"on-rank{rank}", f"rank{rank}") for rank in range(16)]
    for pair in pairs:
        darker, lighter = sorted(luminance(colours[name]) + 0.05 for name in pair)
        assert lighter / darker >= 4.5, pair
