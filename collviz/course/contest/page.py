"""The leaderboard and a race of the leaders, for a projector."""

from __future__ import annotations

from html import escape
from importlib.resources import files
from pathlib import Path

from collviz.basics.errors import InputError
from collviz.basics.units import format_time
from collviz.course.contest.standings import BOUND, Standing, Standings
from collviz.course.pages import write_page
from collviz.views.player.page import fragment
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View

_LEADERS = 3
_NAME_IN_A_RACE = 24


def write_leaderboard(standings: Standings, path: Path) -> None:
    lines = standings.lines()
    rows = "".join(_row(standings, seconds, line, lines[-1][0]) for seconds, line in lines)
    out = "".join(f"<li><b>{escape(row.entrant)}:</b> {escape(row.note)}</li>" for row in standings.unranked)
    body = (
        f"<header><h1>{escape(standings.headline)}</h1><p>{escape(standings.setting)}</p></header>"
        '<section class="board" tabindex="0" aria-label="Leaderboard"><table><thead><tr><th>#<th>Entrant'
        f"<th>Modelled time</thead><tbody>{rows}</tbody></table><p>{BOUND}</p>"
        f"{f'<h2>Not ranked</h2><ul>{out}</ul>' if out else ''}</section>"
        f'<section class="race" aria-label="Race">{_race(standings)}</section>'
    )
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    write_page(path, standings.setting, style, body)


def _row(standings: Standings, seconds: float, line: Standing | str, slowest: float) -> str:
    if isinstance(line, str):
        kind, place, name, note = "yardstick", "", line, ""
    else:
        kind, place, name, note = "first" * (line.place == 1), standings.label(line), line.entrant, line.note
    bar = f'<div class="bar" style="width:{seconds / slowest:.1%}"></div>'
    return (
        f'<tr class="{kind}" title="{escape(note)}"><td>{place}<td><bdi>{escape(name)}</bdi>{bar}'
        f"<td>{format_time(seconds)}</tr>"
    )


def _race(standings: Standings) -> str:
    """Entries that send the very same messages share a lane, or a class of rings would race against itself."""
    lanes: dict[bytes, list[Standing]] = {}
    for row in standings.ranked:
        assert row.entry.simulation
        lanes.setdefault(row.entry.simulation.schedule.digest, []).append(row)
    if not lanes:
        return "<p>There is no race until an entry is proved.</p>"
    entrants = {}
    for first, *alike in list(lanes.values())[:_LEADERS]:
        name = first.entrant[:_NAME_IN_A_RACE] + "…" * (len(first.entrant) > _NAME_IN_A_RACE)
        while name in entrants:
            name += "′"
        entrants[name + f" and {len(alike)} more" * bool(alike)] = first.entry.simulation
    try:
        return fragment(Subject(entrants | {"best built-in": standings.built_in}).story, View())
    except InputError as error:
        return f"<p>The race cannot be drawn. {escape(str(error))}</p>"
