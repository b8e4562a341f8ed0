"""A diagnosis of dumps as a picture, or as a page that holds its whole card."""

from __future__ import annotations

import textwrap
from pathlib import Path

from collviz.basics.errors import InputError
from collviz.basics.files import replacing
from collviz.measurements.dumps.result import DumpDiagnosis
from collviz.views.card import card
from collviz.views.stills import paint
from collviz.views.stills.waits import WIDTH, wait_page
from collviz.views.storyboard.shapes import Label, Page, Shape, moved

_MARGIN = 28
_HEAD = '<!doctype html><html lang="en"><meta charset="utf-8"><title>Who waits for whom</title>'


def write_wait_graph(diagnosis: DumpDiagnosis, path: Path, theme: str | None) -> Path:
    kind = path.suffix.lower()[1:]
    if kind == "html":
        content = f'{_HEAD}<body style="max-width:920px;margin:24px auto">{card(diagnosis.report())}'.encode()
    elif kind in ("png", "svg", "pdf"):
        content = paint.encoded(_titled(diagnosis), theme, kind, scale=2)
    else:
        raise InputError(f"A wait graph can be written as .png, .svg, .pdf or .html, not as {path.suffix}.")
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path


def _titled(diagnosis: DumpDiagnosis) -> Page:
    report = diagnosis.report()
    shapes: list[Shape] = []
    y: float = _MARGIN

    def write(text: str, size: float, colour: str, *, bold: bool = False) -> None:
        nonlocal y
        for line in textwrap.wrap(text, int(WIDTH / (size * (0.63 if bold else 0.54))), max_lines=4):
            shapes.append(Label(_MARGIN, y, line, size, colour, "left", bold))
            y += size * 1.45

    for warning in report.warnings:
        write(warning, 13, "bad")
    y += 6
    write(report.headline, 18, "ink", bold=True)
    if diagnosis.parties:
        page = wait_page(diagnosis)
        shapes += moved(page.shapes, _MARGIN, y)
        y += page.height + 18
    for found in diagnosis.findings[:3]:
        write(
            " ".join([found.summary * (found.summary != report.headline), found.detail, found.doubt]).strip(),
            13,
            "faint",
        )
    write(f"Certainty: {diagnosis.certainty}.", 13, "faint")
    return Page(WIDTH + 2 * _MARGIN, y + _MARGIN / 2, shapes)
