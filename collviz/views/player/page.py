"""The player's script, style and data as text, and as HTML that needs nothing else."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Collection
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from collviz.views.player.still import inline_picture, still
from collviz.views.storyboard.flipbook import Flipbook
from collviz.views.storyboard.model import LANDING, Story, Storyboard
from collviz.views.storyboard.shapes import CHARACTER_WIDTH, SHADES, THEMES, Box, Label, Line
from collviz.views.storyboard.step import calls
from collviz.views.storyboard.step.model import NANOSECOND, StepBoard
from collviz.views.storyboard.view import View

# Each comes after those that it imports.
_MODULES = ["dom", "paint", "cards", "history", "traffic", "stage", "playback", "controls", "panels"]
_MODULES += ["provenance", "surroundings", "board", "race", "player"]
_STYLES = ["player", "words", "modes"]
# Only a step across ranks carries these.
_STEP_MODULES, _STEP_STYLES = ["chart", "step", "flipbook"], ["step"]
_STILL_ADVICE = (
    "This is a still, because scripts are off here. To play it in JupyterLab, click <b>Trust HTML</b> above. "
    "Or open the file in a web browser."
)
_IMPORT_OR_EXPORT = re.compile(r"^import [^;]+;\n|^export ", re.MULTILINE)


def joined(names: list[str], suffix: str) -> str:
    texts = (files(__package__).joinpath(f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)
    return _IMPORT_OR_EXPORT.sub("", "\n".join(texts))


@cache
def script(step: bool = False) -> str:
    """The modules joined into one, which defines `mount(element, data)`. A widget cannot import files."""
    return joined(_MODULES + _STEP_MODULES * step, "js")


@cache
def style(step: bool = False) -> str:
    return joined(_STYLES + _STEP_STYLES * step, "css")


def _plain(value: Any) -> Any:
    """Dataclasses become objects and named tuples arrays, with no more digits than can be seen."""
    if isinstance(value, float):
        return float(f"{value:.6g}" if abs(value) < 1 else f"{value:.3f}")
    if isinstance(value, list | tuple):
        return [item if type(item) is int else _plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    fields = {
        field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.repr
    }
    if isinstance(value, Box | Label | Line):
        return {"is": type(value).__name__} | {
            name: item for name, item in fields.items() if item or name in ("x", "y")
        }
    return fields


def openings(board: StepBoard, wanted: Collection[int]) -> dict[str, Any]:
    """For each of a step's calls, whether it opens; and for those `wanted`, what. Alike calls share a board."""
    numbers: dict[tuple[Any, int], int] = {}
    entries: list[Any] = [calls.opens(call) for call in board.calls]
    for index in filter(entries.__getitem__, wanted):
        algorithm, ranks, title, subtitle, caveat = calls.likeness(board.calls[index])
        number = numbers.setdefault((algorithm, ranks), len(numbers))
        entries[index] = {"board": number, "title": title, "subtitle": subtitle, "caveat": caveat}
    return {"calls": entries, "boards": [_plain(calls.storyboard(*key)) for key in numbers]}


def data(story: Story, view: View, *, live: bool = False) -> str:
    """Everything that `mount` needs, as JSON that is safe inside a script element.

    A `live` step opens at its fullest, and asks its kernel for a collective's animation.
    """
    settings = {"numbers": bool(view.numbers), "clock": bool(view.clock), "theme": view.theme}
    opening = {"step": view.opening_step(story)} if isinstance(story, Storyboard) else {}
    if isinstance(story, StepBoard):
        opening = {"at": round(story.telling / NANOSECOND) * live}
    measures = {"landing": LANDING, "shades": SHADES, "character": CHARACTER_WIDTH}
    content = {"story": _plain(story), "view": settings | opening, "themes": THEMES, "measures": measures}
    if isinstance(story, StepBoard):
        content |= openings(story, () if live else range(len(story.calls)))
    return json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")


def fragment(
    story: Story, view: View, *, mount: str = "mount", no_script: str = "This player needs JavaScript."
) -> str:
    """A player to put anywhere in a page, as often as wanted. `mount` names a function of player.js."""
    step = isinstance(story, StepBoard | Flipbook)
    return (
        f'<div><style>{style(step)}</style><script type="application/json">{data(story, view)}</script>'
        f'<script>(() => {{"use strict";\n{script(step)}\nconst own = document.currentScript;\n'
        f"{mount}(own.parentElement, JSON.parse(own.previousElementSibling.textContent));\n}})();</script>"
        f"<noscript>{no_script}</noscript></div>"
    )


def whole_page(story: Story, view: View) -> str:
    picture = (
        f'<p style="font:15px system-ui">{_STILL_ADVICE}</p>{inline_picture(still(story, view), view.theme)}'
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="{view.theme or "light dark"}"><link rel="icon" href="data:,">'
        f"<title>{escape(story.title)}: {escape(story.subtitle)}</title></head>\n"
        f'<body class="cv-page"><main>{fragment(story, view, mount="mountAsPage", no_script=picture)}'
        "</main></body></html>\n"
    )
