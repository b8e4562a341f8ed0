"""What the arrangements share."""

from __future__ import annotations

from collviz.views.storyboard.model import Arrangement, Card, Frame

MARGIN = 10
TALLEST_CARD = 150


def furnished(name: str, width: float, height: float, frames: list[Frame], cards: list[Card]) -> Arrangement:
    """An arrangement whose arrows and packets are in proportion to its cards."""
    tall = frames[0].height
    arrangement = Arrangement(name, width, height, frames, cards, weight=min(max(tall / 42, 1), 2.8))
    if frames[0].stripes != "shaded" and any(frames[0].cells):
        arrangement.packet = (min(frames[0].width * 0.5, 64), min(max(tall * 0.32, 14), 44))
    return arrangement
