"""Executes a lesson or a notebook, and writes its deck."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import nbformat

from collviz.basics.errors import InputError
from collviz.basics.files import check_writable, read_text, replacing, user_path
from collviz.course.cells import MAX_BYTES, code_cells
from collviz.course.folder import SOURCE, notebooks
from collviz.course.site.build import executed, find_lesson
from collviz.course.site.wording import for_reading
from collviz.course.slides.content import plain
from collviz.course.slides.deck import write_deck
from collviz.course.slides.films import film_slide, films_of
from collviz.course.slides.outline import SUMMARY, outline
from collviz.views.exports.quality import Quality

_SET_UP = "from collviz.course.slides import capture as _frozen; _frozen.install(get_ipython(), {steps})"


def find_notebook(name: str) -> Path:
    """A file if it is written as one, and otherwise a lesson of the course."""
    path = user_path(name)
    lesson_by_name = not path.exists() and (SOURCE / name) in notebooks()
    is_file = path.suffix or len(path.parts) > 1
    return path if is_file and not lesson_by_name else find_lesson(name)


def usual_films(notebook: Path) -> list[str]:
    """A copy of a lesson has them too, so long as it keeps its name."""
    return films_of(int(notebook.name[:2])) if SOURCE / notebook.name in notebooks() else []


def build_deck(
    notebook: Path,
    path: Path,
    *,
    steps: int | None,
    films: Sequence[str],
    quality: Quality,
    voice: str | None,
    overwrite: bool,
    report: Callable[[str], None],
) -> int:
    """Returns the number of slides."""
    _refuse_to_lose(path, overwrite)
    check_writable(path)
    book = _read(notebook)
    report(f"Running {notebook.name}")
    # An instructor's notebook may read the files beside it. A lesson must not litter the course's folder.
    folder = None if notebook.resolve().parent == SOURCE.resolve() else notebook.parent
    cells = for_reading(executed(book, notebook.stem, _SET_UP.format(steps=steps), folder))
    slides = outline(cells, notebook.stem, notebook.parent)
    # A film gives the predictions' answers away, so it comes after them.
    at = next((n for n, slide in enumerate(slides) if n and plain(slide.title) == SUMMARY), len(slides))
    with tempfile.TemporaryDirectory(prefix="collviz-") as videos, replacing(path) as draft:
        for place, name in enumerate(films, at):
            report(f"Rendering the film {name}")
            slides.insert(place, film_slide(name, Path(videos), quality, voice))
        written = write_deck(slides, draft)
        _refuse_to_lose(path, overwrite)
    return written


def _refuse_to_lose(path: Path, overwrite: bool) -> None:
    if path.is_file() and not overwrite:
        raise InputError(
            f"{path} exists, and may have been edited. Choose another name with -o, or replace it with --force."
        )


def _read(path: Path) -> nbformat.NotebookNode:
    """Only the cells' sources, tags and attachments. Outputs come from running it."""
    code_cells(path)  # says what is wrong with a file that is not a notebook
    makers = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    cells = []
    try:
        for saved in json.loads(read_text(path, max_bytes=MAX_BYTES))["cells"]:
            if saved["cell_type"] in makers:
                cell = makers[saved["cell_type"]]("".join(saved["source"]))
                cell.metadata["tags"] = list(saved.get("metadata", {}).get("tags", []))
                cell.update({"attachments": saved["attachments"]} if saved.get("attachments") else {})
                cells.append(cell)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path.name} is not a notebook: it is damaged.") from None
    if not any(cell.source.strip() for cell in cells):
        raise InputError(f"{path.name} has nothing in its cells, so there is nothing to put on a slide.")
    book = nbformat.v4.new_notebook()
    book.cells = cells
    return book
