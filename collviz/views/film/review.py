"""Looking a film over without rendering it: a contact sheet, and what the back row would complain of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL import Image, ImageDraw

from collviz.basics.errors import InputError
from collviz.basics.files import replacing, user_path
from collviz.views.exports.quality import Quality
from collviz.views.exports.renderers import painter
from collviz.views.film.lettering import formula_outline
from collviz.views.film.motion import SMALLEST_TEXT, STAGE, edges
from collviz.views.film.shots import Formula, Shot, playing_seconds
from collviz.views.stills.pages import HEIGHT, WIDTH
from collviz.views.storyboard.shapes import Box, Label, Rect, Shape

_LONGEST_STILL = 7
_MOST_FRAMES = 200
# Text that is fainter than this is in the background, or on its way in or out.
_FAINTEST = 0.3


def frames(shots: Sequence[Shot], times: Sequence[float]) -> Iterator[tuple[float, Shot, float]]:
    """At each time, the shot and how far along its movement is."""
    starts = np.cumsum([0, *(shot.moving + shot.resting for shot in shots[:-1])])
    for time in times:
        index = int(np.searchsorted(starts, time, side="right")) - 1
        shot = shots[index]
        yield time, shot, min((time - float(starts[index])) / shot.moving, 1) if shot.moving else 1


def contact_sheet(
    shots: Sequence[Shot],
    path: str | Path,
    *,
    every: float = 5,
    start: float = 0,
    end: float | None = None,
    columns: int = 4,
    theme: str = "dark",
) -> None:
    """A PNG, 1,920 pixels wide, with a frame from every few seconds."""
    end = playing_seconds(shots) if end is None else min(end, playing_seconds(shots))
    if not (every > 0 and 0 <= start < end <= start + every * _MOST_FRAMES and 1 <= columns <= 8):
        raise InputError(
            f"A contact sheet has 1 to {_MOST_FRAMES} frames from within the film, in 1 to 8 columns."
        )
    times, size = np.arange(start, end, every).tolist(), Quality(540 // columns * 2, 1)
    paint, (width, height) = painter("manim", size, theme), (size.width, size.height + 22)
    sheet = Image.new("RGB", (width * columns, height * -(-len(times) // columns)), "#555555")
    for place, (time, shot, share) in enumerate(frames(shots, times)):
        x, y = place % columns * width, place // columns * height
        sheet.paste(
            Image.fromarray(paint(shot.draw(share))[:, :, :3]).crop((1, 0, width - 1, size.height)),
            (x + 1, y + 22),
        )
        ImageDraw.Draw(sheet).text((x + 4, y + 3), f"{time:g} s", font_size=15)
    with replacing(user_path(path, "write")) as draft:
        sheet.save(draft, "PNG")


def faults(shots: Sequence[Shot], *, every: float = 5) -> list[str]:
    """Text that is small, cut off or overlapped, and pictures that stand still too long.

    It looks at the end of every shot, and at a frame from every few seconds.
    """
    ends = np.cumsum([shot.moving + shot.resting for shot in shots]).tolist()
    moments = [(end, shot, 1.0) for end, shot in zip(ends, shots, strict=True)]
    moments += [frame for frame in frames(shots, np.arange(0, ends[-1], every).tolist()) if frame[2] < 1]
    found = list(_stills(shots))
    for time, shot, share in moments:
        found += [(time, fault) for fault in _illegible(shot.draw(share), moving=share < 1)]
    first = {fault: time for time, fault in sorted(found, reverse=True)}
    return [f"At {time:.1f} s: {fault}" for fault, time in sorted(first.items(), key=lambda item: item[1])]


def _stills(shots: Sequence[Shot]) -> Iterator[tuple[float, str]]:
    def stage(shot: Shot, share: float) -> list[Shape]:
        return [s for s in shot.draw(share) if edges(s)[3] > STAGE[1] and edges(s)[1] < STAGE[1] + STAGE[3]]

    time, last = 0.0, None
    sentences = [list(alike) for _, alike in groupby(shots, lambda shot: shot.caption)]
    for sentence, following in zip(sentences, [*sentences[1:], shots[-1:]], strict=True):
        words, still = sentence[0].caption, sentence[-1].resting
        # A question and its pause are about the picture that is there.
        asking = not (words and following[0].caption)
        if not asking and all(stage(shot, share) == last for shot in sentence for share in (1, 0.5)):
            yield time, f"nothing moves for the sentence {words!r}"
        elif still > _LONGEST_STILL:
            yield time, f"the picture stands for {still:.0f} s under {words!r}"
        time, last = time + playing_seconds(sentence), stage(sentence[-1], 1)


@cache
def _width(text: str, bold: bool) -> float:
    font = FontProperties(family="DejaVu Sans", size=100, weight="bold" if bold else "normal")
    return text_to_path.get_text_width_height_descent(text, font, False)[0] / 100


def _inked(label: Label) -> Rect:
    """Left, top, right and bottom of the letters."""
    if isinstance(label, Formula):
        points, width = formula_outline(label.text)
        above, below = points[:, 1].max(), -points[:, 1].min()
    else:
        width, above, below = _width(label.text, label.bold), 0.4, 0.5
    left = label.x - width * label.size * {"left": 0, "center": 0.5, "right": 1}[label.align]
    return left, label.y - above * label.size, left + width * label.size, label.y + below * label.size


def _illegible(shapes: list[Shape], *, moving: bool) -> Iterator[str]:
    shown = [
        (k, s)
        for k, s in enumerate(shapes)
        if isinstance(s, Label) and s.text.strip() and s.fade < 1 - _FAINTEST
    ]
    boxes = np.array([_inked(label) for _, label in shown]).reshape(-1, 2, 2)
    low, high = boxes[:, 0], boxes[:, 1]
    for (_, label), near, far in zip(shown, low, high, strict=True):
        if label.size < SMALLEST_TEXT - 0.01:
            yield f"{label.text!r} is smaller than {SMALLEST_TEXT}"
        if near.min() < 4 or far[0] > WIDTH - 4 or far[1] > HEIGHT - 4:
            yield f"{label.text!r} runs off the page"
    touching = (low[:, None] < high).all(axis=2)
    for a, b in np.argwhere(np.triu(touching & touching.T, 1)):
        (first, under), (last, over) = shown[a], shown[b]
        # Something solid may carry its text past other text.
        carried = moving and any(
            isinstance(box, Box) and box.fill and not box.fade and _holds(box, over)
            for box in shapes[first:last]
        )
        if not carried:
            yield f"{under.text!r} and {over.text!r} overlap"


def _holds(box: Box, label: Label) -> bool:
    return box.x <= label.x <= box.x + box.width and box.y <= label.y <= box.y + box.height
