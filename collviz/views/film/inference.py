"""What one GPU does between a layer's last product and the next layer, under a strategy."""

from __future__ import annotations

from typing import NamedTuple

from collviz.basics.units import format_size
from collviz.inference.estimates import InferenceEstimate
from collviz.inference.strategies import Strategy, Traffic, get_strategy, traffic_of
from collviz.views.film.motion import STAGE, eased
from collviz.views.film.shots import Drawing
from collviz.views.stills.picture import arrow
from collviz.views.storyboard.shapes import Box, Label, Shape, rank_colour

_CARD_WIDTH, _CARD_HEIGHT = 164, 156
_PARTIAL, _SUMMED, _NORMED = rank_colour(0), rank_colour(1), "good"


class _Station(NamedTuple):
    """`own` is the colour of this GPU's share of the rows, and `others` that of the rest."""

    title: str
    detail: str
    own: str
    others: str


def layer_output(served: InferenceEstimate, strategy: str, *, half: int) -> Drawing:
    """The way of a prompt's rows under `strategy`, in the upper (0) or lower (1) half. The upper has the key."""
    chosen, ranks = get_strategy(strategy), served.ranks
    traffic = traffic_of(
        chosen, ranks=ranks, tokens=served.prefill.tokens, hidden=served.model.hidden, dtype="bfloat16"
    )
    draw = route(chosen, traffic, ranks=ranks, row=half)
    return draw if half else lambda share: key() + draw(share)


def key() -> list[Shape]:
    shapes: list[Shape] = []
    for x, colour, name in [
        (580, _PARTIAL, "partial sum"),
        (740, _SUMMED, "summed"),
        (876, _NORMED, "normed"),
    ]:
        shapes += [Box(x, 20, 16, 16, colour, radius=3), Label(x + 24, 28, name, 18, "faint", "left")]
    return shapes


def route(strategy: Strategy, traffic: Traffic, *, ranks: int, row: int) -> Drawing:
    """The stations light up one after another, in the upper (0) or lower (1) `row` of the stage."""
    summing = _Station("Sum", f"1/{ranks} of the rows", _SUMMED, "slot")
    rows = f"{traffic.normalised:,} rows"
    stations: list[_Station | None]
    if traffic.staged:
        stations = [
            _Station("Product", "private memory", _PARTIAL, _PARTIAL),
            _Station("Copy", f"{format_size(traffic.staged)} staged", _PARTIAL, _PARTIAL),
            summing,
            _Station("Share", "with all peers", _SUMMED, _SUMMED),
            _Station("Norm", rows, _NORMED, _NORMED),
        ]
    else:
        stations = [
            _Station("Product", "shared memory", _PARTIAL, _PARTIAL),
            None,
            summing,
            _Station("Norm", rows, _NORMED, "slot"),
            _Station("Share", "with all peers", _NORMED, _NORMED),
        ]
    top, pitch = STAGE[1] + 36 + row * STAGE[3] / 2, (STAGE[2] - _CARD_WIDTH) / (len(stations) - 1)

    def draw(share: float) -> list[Shape]:
        shapes: list[Shape] = [
            Label(STAGE[0], top - 18, strategy.title.capitalize(), 22, "accent", "left", True)
        ]
        reached, middle = 0.0, top + _CARD_HEIGHT / 2
        for place, station in enumerate(stations):
            x, lit = STAGE[0] + place * pitch, eased(share * len(stations), place, place + 0.7)
            if station is None:
                shapes.append(
                    Label(x + _CARD_WIDTH / 2, middle - 22, "no copy", 19, "good", bold=True, fade=1 - lit)
                )
                continue
            if reached:
                shapes += arrow([(reached + 5, middle), (x - 5, middle)], "arrow" if lit else "wire", 2.5)
            shapes += _card(station, x, top, ranks, lit)
            reached = x + _CARD_WIDTH
        return shapes

    return draw


def _card(station: _Station, x: float, y: float, ranks: int, lit: float) -> list[Shape]:
    centre, pitch = x + _CARD_WIDTH / 2, 84 / ranks
    shapes: list[Shape] = [
        Box(x, y, _CARD_WIDTH, _CARD_HEIGHT, "card", "edge", 1.2, 10),
        Label(centre, y + 19, station.title, 19, "ink" if lit else "faint", bold=True),
        Label(centre, y + _CARD_HEIGHT - 18, station.detail, 18, fade=1 - lit),
    ]
    for band in range(ranks):
        left, top, width = x + 18, y + 38 + band * pitch, _CARD_WIDTH - 36
        colour = station.others if band else station.own
        shapes += [Box(left, top, width, pitch - 2, "slot"), Box(left, top, width * lit, pitch - 2, colour)]
    return shapes
