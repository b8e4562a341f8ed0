"""A rank's card as shapes. The player's cards.js draws the same."""

from __future__ import annotations

import math

from collviz.views.storyboard.model import Card, Frame, Look, Storyboard
from collviz.views.storyboard.shapes import SHADES, Box, Label, Line, Rect, Shape, rank_colour, text_width


def card_shapes(
    board: Storyboard, card: Card, frame: Frame, held: list[int], *, numbers: bool
) -> list[Shape]:
    looks = [board.look(holding) for holding in held]
    shown = [(cell, rect) for cell, rect in enumerate(frame.cells) if rect]
    done = 0 < board.wanted[card.rank] == sum(look.finished for look in looks)
    shapes: list[Shape] = []
    if frame.height >= 10:
        edge, weight = ("good", 1.8) if done else ("edge", 1)
        shapes.append(
            Box(card.x, card.y, frame.width, frame.height, "card", edge, weight, min(frame.height / 8, 10))
        )
    if frame.header:
        shapes += _title(card, frame, done=done, chip=frame.stripes != "shaded")
    for cell, (x, y, width, height) in shown:
        rect = (card.x + x, card.y + y, width, height)
        shapes += cell_shapes(board.ranks, looks[cell], rect, frame.stripes, frame.digits * numbers)
        shapes += _foot(rect, frame.foot, board.cells[cell], finished=looks[cell].finished)
    return shapes


def _title(card: Card, frame: Frame, *, done: bool, chip: bool) -> list[Shape]:
    size, y, text = frame.header * 0.45 + 4.5, card.y + frame.header * 0.5, f"{frame.title}{card.rank}"
    if not chip:
        return [Label(card.x + frame.width / 2, y, text, min(size, frame.width / 2), bold=True)]
    x, side = card.x + min(frame.width * 0.06, 9), size * 0.72
    shapes: list[Shape] = [
        Box(x, y - side / 2, side, side, rank_colour(card.rank), radius=side / 2),
        Label(x + side * 1.4, y, text, size, align="left", bold=True),
    ]
    if done and frame.width > text_width(text, size) + size * 3.2:
        shapes.append(tick(card.x + frame.width - size, y, size * 0.8, "good"))
    return shapes


def tick(x: float, y: float, size: float, colour: str) -> Line:
    points = [(x - size * 0.45, y), (x - size * 0.12, y + size * 0.33), (x + size * 0.45, y - size * 0.35)]
    return Line(points, colour, max(size / 5.5, 1.2))


def _foot(rect: Rect, foot: float, name: str, *, finished: bool) -> list[Shape]:
    x, y, width, height = rect
    if foot < 10:
        return [Box(x, y + height + 1.2, width, foot - 1.2, "good")] if finished and foot else []
    size, middle, centre = foot * 0.5 + 3.5, y + height + 1.5 + foot / 2, x + width / 2
    name = name if text_width(name, size) <= width + 2 else ""
    if not finished:
        return [Label(centre, middle, name, size, "faint")] * bool(name)
    shapes: list[Shape] = [Box(x, y + height + 2, width, foot - 1, "good", radius=3)]
    if name and width < text_width(name, size) + size + 4:
        return [*shapes, Label(centre, middle, name, size, "paper", bold=True)]
    shapes += [Label(centre - size * 0.55, middle, name, size, "paper", bold=True)] * bool(name)
    return [
        *shapes,
        tick(centre + (text_width(name, size) / 2 + 1) * bool(name), middle, size * 0.75, "paper"),
    ]


def cell_shapes(ranks: int, look: Look, rect: Rect, style: str, digits: float = 0) -> list[Shape]:
    x, y, width, height = rect
    flawed = any(run.flaw for run in look.stripes)
    if not look.stripes:
        return [Box(*rect, "", "edge", 1, dashed=True) if min(width, height) >= 8 else Box(*rect, "panel")]
    if style == "shaded":
        share = sum(run.stop - run.first for run in look.stripes) / ranks if not look.label else 0.5
        return [Box(*rect, "bad" if flawed else "good" if look.finished else f"shade{round(share * SHADES)}")]
    if digits:
        band = min(max(height * 0.16, 3), 12)
        shapes = [Box(*rect, "slot"), *_stripes(ranks, look, (x, y, width, band), across=True, named=False)]
        shapes += _numbers(look.numbers, (x, y + band, width, height - band), digits)
    else:
        shapes = _stripes(ranks, look, rect, across=style == "across", named=True)
    if flawed:
        shapes.append(Box(*rect, "", "bad", 2))
    elif style == "across" and not look.label:
        shapes.append(Box(*rect, "", "edge", 1))
    return shapes


def _stripes(ranks: int, look: Look, rect: Rect, *, across: bool, named: bool) -> list[Shape]:
    x, y, width, height = rect
    if look.label:
        return _stripe(rect, look.stripes[0].first, look.label * named, look.stripes[0].flaw)
    pitch = (width if across else height) / ranks
    gap = 0 if across else 1.5 if pitch >= 12 else 0.8 if pitch >= 5.5 else 0
    pitch += gap / ranks

    def place(rank: int) -> Rect:
        return (
            (x + rank * pitch, y, pitch - gap, height)
            if across
            else (x, y + rank * pitch, width, pitch - gap)
        )

    flaws = {rank: run.flaw for run in look.stripes for rank in range(run.first, run.stop)}
    shapes: list[Shape] = (
        [Box(*place(r), "slot") for r in range(ranks) if r not in flaws] if gap else [Box(*rect, "slot")]
    )
    for rank, flaw in flaws.items():
        shapes += _stripe(place(rank), rank, str(rank) * named, flaw)
    return shapes


def _stripe(rect: Rect, rank: int, text: str, flaw: str) -> list[Shape]:
    x, y, width, height = rect
    colour, text = rank_colour(rank), f"{text} {flaw}".strip()
    shapes: list[Shape] = [Box(*rect, colour)]
    size = min(height * 0.78, (width - 2) / text_width(text.replace("→", "->") or " ", 1), 15)
    if text and size >= 8.5:
        shapes.append(Label(x + width / 2, y + height / 2, text, size, f"on-{colour}", bold=bool(flaw)))
    elif "→" in text and (size := min(height / 3.2, (width - 1) / _upright_width(text), 13)) >= 8.5:
        for line, word in enumerate(text.replace("→", " ↓ ").split()[:3], -1):
            shapes.append(
                Label(x + width / 2, y + height / 2 + line * size * 1.05, word, size, f"on-{colour}")
            )
    elif flaw:
        corners = [(x, y), (x + width, y + height), (x + width, y), (x, y + height)]
        shapes += [Line(corners[:2], f"on-{colour}", 1.2), Line(corners[2:], f"on-{colour}", 1.2)]
    return shapes


def _upright_width(text: str) -> float:
    """Over the font's size. The arrow is wider than a digit."""
    return max(0.86, *(text_width(word, 1) for word in text.split("→")))


def _numbers(numbers: tuple[str, ...], rect: Rect, size: float) -> list[Shape]:
    """As many as fit, in a row or in a column."""
    x, y, width, height = rect
    longest = max(map(len, numbers), default=1)
    down, along = height / (len(numbers) * 1.2), width / (len(numbers) * text_width("0" * (longest + 1), 1))
    in_row, size = along > down, min(size, max(down, along, 11))
    room = max(math.floor(max(down, along) * len(numbers) / size + 1e-6), 1)
    shown = numbers if room >= len(numbers) else (*numbers[: room - 1], "…") if room > 1 else numbers[:1]
    shares = [(index + 0.5) / len(shown) for index in range(len(shown))]
    return [
        Label(
            x + width * (share if in_row else 0.5),
            y + height * (0.5 if in_row else share),
            text,
            size,
            bold=True,
        )
        for share, text in zip(shares, shown, strict=True)
    ]
