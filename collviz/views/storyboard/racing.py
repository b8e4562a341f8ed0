"""Puts a Race together from several Timelines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from collviz.schedule.timeline import Timeline
from collviz.schedule.units import format_time
from collviz.schedule.wording import join
from collviz.views.storyboard.assembly import NARROW, WIDE, assemble
from collviz.views.storyboard.lanes import race_lanes
from collviz.views.storyboard.model import Clock, Race

MAX_ENTRANTS = 6
GAP = 12
_PICTURE_HEIGHT = 290
_TIE = 1.005


def entrant_names(timelines: list[Timeline], given: Sequence[str], networks: Sequence[Any]) -> list[str]:
    """The names given, or else whatever tells the entrants apart."""
    algorithms = [timeline.schedule.name for timeline in timelines]
    if len({timeline.schedule.collective for timeline in timelines}) == 1 < len(timelines):
        algorithms = [name.split("/", 1)[-1] for name in algorithms]
    places = [
        network if isinstance(network, str) else getattr(network, "name", "") or timeline.setting
        for network, timeline in zip(networks, timelines, strict=True)
    ]
    kinds = [timeline.kind for timeline in timelines]
    columns = [column for column in (algorithms, places, kinds) if len(set(column)) > 1] or [algorithms]
    found = [
        ", ".join(parts)
        for parts in zip(*(columns if kinds not in columns else [algorithms, kinds]), strict=True)
    ]
    names = [own or name for own, name in zip(given, found, strict=True)]
    return [f"{i + 1}: {name}" if names.count(name) > 1 else name for i, name in enumerate(names)]


def assemble_race(
    timelines: list[Timeline], names: list[str], layout: str | None, suggested: list[str | None]
) -> Race:
    columns = len(timelines) if len(timelines) <= 4 else 3
    rows = -(-len(timelines) // columns)
    stage = (
        (WIDE[0] - GAP * (columns - 1)) / columns,
        _PICTURE_HEIGHT if rows == 1 else _PICTURE_HEIGHT * 0.55,
    )
    boards = [
        assemble(
            t.schedule, timeline=t, itemsize=t.itemsize, layout=layout, suggested=suggestion, stage=stage
        )
        for t, suggestion in zip(timelines, suggested, strict=True)
    ]
    algorithms = list(dict.fromkeys(board.title for board in boards))
    for board, name in zip(boards, names, strict=True):
        board.title = name
    seconds = [timeline.seconds for timeline in timelines]
    best, worst = min(seconds), max(seconds)
    results = [
        f"{format_time(t.seconds)} {t.kind}"
        + (f", {t.seconds / best:.2f}×" if best and t.seconds > best * _TIE else "")
        for t in timelines
    ]
    basis = join(list(dict.fromkeys(timeline.kind for timeline in timelines)))
    setting = "; ".join(dict.fromkeys(timeline.setting for timeline in timelines))
    winners = [name for name, time in zip(names, seconds, strict=True) if time <= best * _TIE]
    caption = f"{join(winners)} {'finishes first' if len(winners) == 1 else 'tie'}, in {format_time(best)} ({basis})"
    if len(winners) < len(names):
        caption += f"; {names[seconds.index(worst)]} takes {format_time(worst)}"
    height = 44 + min(44 * len(timelines), 116)
    lanes = [race_lanes(timelines, names, width, height) for width, _ in (WIDE, NARROW)]
    return Race(
        title=f"Race: {algorithms[0]}" if len(algorithms) == 1 else "Race",
        subtitle=" and ".join(dict.fromkeys(board.subtitle for board in boards)),
        boards=boards,
        clock=Clock(basis, setting, worst, lanes),
        results=results,
        caption=caption + ".",
    )
