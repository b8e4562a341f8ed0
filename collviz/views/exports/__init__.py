"""`export`: the player, a picture, a film or a trace as a file, chosen by the file's suffix."""

from __future__ import annotations

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, user_path
from collviz.basics.units import Quantity
from collviz.views.exports.job import Job
from collviz.views.storyboard.subject import SimulationOptions, Subject
from collviz.views.storyboard.view import View

# Suffix: "module:function" in this package, loaded on use. A writer takes a Job and returns the files it wrote.
WRITERS = {
    ".html": "page:write_page",
    ".svg": "pictures:write_pictures",
    ".png": "pictures:write_pictures",
    ".pdf": "pictures:write_pdf",
    ".gif": "video:write_video",
    ".mp4": "video:write_video",
    ".json": "trace:write_trace",
    ".txt": "video:write_narration",
}
VIDEOS = (".gif", ".mp4")


def export(
    what: Any,
    path: PathLike,
    *,
    ranks: int | None = None,
    size: Quantity | None = None,
    length: int | None = None,
    dtype: Any = "float32",
    network: Any = None,
    layout: str | None = None,
    numbers: bool = False,
    clock: bool = False,
    step: int | None = None,
    theme: str | None = None,
    slides: bool = False,
    quality: str | None = None,
    renderer: str | None = None,
    voice: bool | PathLike | None = False,
    **network_options: Unpack[SimulationOptions],
) -> Path | list[Path]:
    """Write whatever `animate` or `race` can show, or a player that they returned, and give back the path.

    The suffix chooses the form:
    .html: the player, as one file that works offline.
    .svg, .png, .pdf: a sheet of all the steps. With `step`, a 16:9 picture of that step. With `slides`, one
        for every step: the pages of a PDF, or numbered files, whose paths are returned as a list.
    .gif, .mp4: every step, played. An MP4 gets its captions beside it, as .srt. `quality` is "draft", "low",
        "medium", "high", or a height and frame rate up to "1080p60". `renderer` is "manim" or "pyav"; by
        default manim draws an MP4 if it is installed. `voice` narrates an MP4: True for the default neural
        voice, a Piper voice's name or file, or a folder of your own recordings.
    .txt: the narration as a script, from which to make those recordings.
    .json: a Chrome trace for Perfetto, of anything that has times.

    A diagnosis of flight-recorder dumps gives its wait graph, as .png, .svg, .pdf or .html.

    The other keywords are those of `animate`. A file is replaced only once its successor is complete.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'The second argument is the file to write, such as "ring.html", not {path!r}.')
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise InputError(
            f"Cannot tell what to write to {path}. End the name in one of: {', '.join(WRITERS)}."
        )
    if suffix not in VIDEOS and (quality, renderer) != (None, None):
        raise InputError(f"`quality` and `renderer` are for {' and '.join(VIDEOS)}, not for {suffix}.")
    voice = False if voice is None else voice
    if voice is not False and suffix != ".mp4":
        raise InputError(f"`voice` is for .mp4, not for {suffix}.")
    if hasattr(what, "parties"):  # a diagnosis of dumps
        from collviz.views.exports.wait_graph import write_wait_graph

        return write_wait_graph(what, user_path(path, "write"), theme)
    given = (ranks, size, length, dtype, network, layout, network_options)
    subject = what if isinstance(what, Subject) else Subject(what, *given)
    view = View(numbers=numbers, clock=clock, step=step, theme=theme)
    if isinstance(shown := getattr(what, "subject", None), Subject):  # a player
        if replace(subject, what=None, layout=None) != Subject(None):
            raise InputError("A player already has its ranks, size and network, so leave them out.")
        subject = replace(shown, layout=layout) if layout else shown
        view = replace(view, numbers=numbers or what.view.numbers, theme=theme or what.view.theme)
    module, function = WRITERS[suffix].split(":")
    written = getattr(import_module(f"{__name__}.{module}"), function)(
        Job(
            subject,
            view,
            user_path(path, "write"),
            slides=slides,
            quality=quality,
            renderer=renderer,
            voice=voice,
        )
    )
    return written[0] if len(written) == 1 else written
