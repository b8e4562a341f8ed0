"""Puts a Race together from several Timelines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from collviz.basics.units import format_time
from collviz.basics.wording import join
from collviz.schedule.timeline import Timeline
from collviz.views.storyboard.assembly import NARROW, WIDE, assemble
from collviz.views.storyboard.lanes import race_lanes
from collviz.views.storyboard.model import Clock, Race, Storyboard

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
        board.warning = replace(board.judgement, name=name).headline
    right = [(name, t.seconds) for name, t in zip(names, timelines, strict=True) if t.correct]
    best = min((seconds for _, seconds in right), default=0.0)
    basis = join(list(dict.fromkeys(timeline.kind for timeline in timelines)))
    setting = "; ".join(dict.fromkeys(timeline.setting for timeline in timelines))
    marked = ["✗ " * (not t.correct) + name for name, t in zip(names, timelines, strict=True)]
    height = 44 + min(44 * len(timelines), 116)
    lanes = [race_lanes(timelines, marked, width, height) for width, _ in (WIDE, NARROW)]
    return Race(
        title=f"Race: {algorithms[0]}" if len(algorithms) == 1 else "Race",
        subtitle=" and ".join(dict.fromkeys(board.subtitle for board in boards)),
        boards=boards,
        clock=Clock(basis, setting, max(timeline.seconds for timeline in timelines), lanes),
        results=[_result(timeline, best) for timeline in timelines],
        caption=_caption(right, len(timelines), basis),
        warning=_warning(boards),
    )


def _result(timeline: Timeline, best: float) -> str:
    time = f"{format_time(timeline.seconds)} {timeline.kind}"
    if not timeline.correct:
        return f"wrong; {time}"
    if not best or timeline.seconds <= best * _TIE:
        return time
    ratio = timeline.seconds / best
    return f"{time}, {ratio:{',.0f' if ratio >= 100 else '.3g'}}× as long"


def _caption(right: list[tuple[str, float]], entrants: int, basis: str) -> str:
    """Only the entrants that are right have a place."""
    if not right:
        return "Every entrant is wrong, so there is no winner."
    (_, best), (last, worst) = (pick(right, key=lambda entrant: entrant[1]) for pick in (min, max))
    time = f"{format_time(best)} ({basis})"
    if len(right) == 1:
        return f"Only {last} is right, so it wins, in {time}."
    winners = [name for name, seconds in right if seconds <= best * _TIE]
    among = "Of those that are right, " * (len(right) < entrants)
    rest = f"; {last} takes {format_time(worst)}" * (len(winners) < len(right))
    return f"{among}{join(winners)} {'finishes first' if len(winners) == 1 else 'tie'}, in {time}{rest}."


def _warning(boards: list[Storyboard]) -> str:
    wrong = [board for board in boards if board.warning]
    if len(wrong) > 1:
        return f"{join([board.title for board in wrong])} are wrong for this case, and cannot win."
    return f"{wrong[0].warning} It cannot win." if wrong else ""
