"""The index, and the links between pages. They cover every lesson in the folder, whenever it was built."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from collviz.basics.files import explained, replacing
from collviz.course.site.page import Entry, write_site_page

_NAVIGATION = re.compile(r'<nav aria-label="Lessons">.*?</nav>', re.DOTALL)
_LINK = re.compile(r'<a data-lesson="(\w+)"[^>]*>')
_ABOUT = (
    "<h1>collviz</h1><p>How many GPUs add up their vectors, as fast as the wires allow.</p><p>This copy of the "
    "course has already been run. Players, predictions and hints work here, with no network. Work each exercise "
    "on paper before you unfold it. To change the code or move a slider, use the notebooks.</p>"
)


def link_pages(folder: Path, course: Sequence[Entry]) -> Path:
    """Write the index, and bring the links of every page up to date."""
    built = [entry for entry in course if (folder / entry.file).is_file()]
    files, index = {entry.name: f' href="{entry.file}"' for entry in built}, folder / "index.html"
    items = "".join(
        f'<li><a href="{entry.file}">{escape(entry.title)}</a><br>{escape(entry.question)}</li>'
        for entry in built
    )
    write_site_page(
        index, "The course", f'<div class="prose">{_ABOUT}<ul class="contents">{items}</ul></div>'
    )
    for path in [index, *(folder / entry.file for entry in built)]:
        with explained("read", path):
            page = path.read_text(encoding="utf-8", errors="replace")
        page = _NAVIGATION.sub(_navigation(built, path.name).replace("\\", r"\\"), page, count=1)
        page = _LINK.sub(lambda link: f'<a data-lesson="{link[1]}"{files.get(link[1], "")}>', page)
        with replacing(path) as draft:
            draft.write_text(page, encoding="utf-8")
    return index


def _navigation(built: Sequence[Entry], current: str) -> str:
    links = "".join(
        f'<a href="{entry.file}"{" aria-current=page" * (entry.file == current)}>{escape(entry.title)}</a>'
        for entry in built
    )
    return f'<nav aria-label="Lessons"><a href="index.html"><b>collviz</b> <span>All lessons</span></a>{links}</nav>'
