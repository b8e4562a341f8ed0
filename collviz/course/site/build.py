"""Executes lessons and writes a page for each."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from collviz.basics.errors import RunError, unknown_name
from collviz.basics.files import make_folder
from collviz.course.cells import CHECKS
from collviz.course.folder import notebooks
from collviz.course.kernel import own_kernel
from collviz.course.site.contents import link_pages
from collviz.course.site.page import Entry, lesson_body, write_site_page
from collviz.course.site.wording import for_reading

_CELL_SECONDS = 600
_SET_UP = "from collviz.course.site import frozen as _frozen; _frozen.install(get_ipython())"


def build_site(folder: Path, only: Sequence[str] | None, report: Callable[[str], None]) -> Path:
    """Write a page per lesson, and return the index. It also lists the lessons that were built there before."""
    chosen = sorted({find_lesson(name) for name in only}) if only else notebooks()
    folder = make_folder(folder)
    books = {path: nbformat.read(path, 4) for path in notebooks()}
    course = {path: _entry(path.stem, book.cells[0].source) for path, book in books.items()}
    for number, path in enumerate(chosen, 1):
        book, entry = books[path], course[path]
        report(f"[{number}/{len(chosen)}] {entry.title}")
        write_site_page(
            folder / entry.file, entry.title, lesson_body(for_reading(executed(book, entry.name)))
        )
        # After each, so that a later failure leaves a whole site.
        index = link_pages(folder, list(course.values()))
    return index


def _entry(name: str, opening: str) -> Entry:
    question = re.search(r"\n\n\*\*([^*]+\?)\*\*", opening)
    return Entry(
        name, opening.partition("\n")[0].lstrip("# "), question[1].replace("`", "") if question else ""
    )


def find_lesson(name: str) -> Path:
    known = {path.stem: path for path in notebooks()}
    for stem, path in known.items():
        if name.removesuffix(".ipynb") in (stem, stem[3:]) or name.zfill(2) == stem[:2]:
            return path
    raise unknown_name("lesson", name, known)


def executed(
    book: nbformat.NotebookNode, name: str, set_up: str = _SET_UP, folder: Path | None = None
) -> list[nbformat.NotebookNode]:
    """The cells as they are written, with the outputs of a learner who has solved every exercise.

    `set_up` runs first, and imports as `_frozen` a module with `solved`. With no `folder`, it runs in an empty one.
    """
    written = [cell.source for cell in book.cells]
    for cell in book.cells:
        if cell.cell_type == "code":
            cell.source = CHECKS.sub(r'\2 = _frozen.solved(lesson, "\1")', cell.source).replace(
                "lesson.progress()", ""
            )
    book.cells.insert(0, nbformat.v4.new_code_cell(set_up))
    with tempfile.TemporaryDirectory(prefix="collviz-", ignore_cleanup_errors=True) as desk:
        client = NotebookClient(book, km=own_kernel(), timeout=_CELL_SECONDS, store_widget_state=False)
        try:
            # A cell's errors come as messages. The kernel's own stream has only its start-up log.
            with client.setup_kernel(cwd=str(folder or desk), cleanup_kc=True, stderr=subprocess.DEVNULL):
                # Not `client.execute`, which takes over Ctrl+C and ends in a traceback.
                for index, cell in enumerate(book.cells):
                    client.execute_cell(cell, index)
        except CellExecutionError as error:
            # The error's own text is a traceback, full of a terminal's colour codes.
            cause = f"{error.ename}: {error.evalue}"
            raise RunError(
                f"The lesson {name} failed in cell {index}, with {cause}\n\n{cell.source}"
            ) from None
        except (CellTimeoutError, DeadKernelError) as error:
            raise RunError(f"The lesson {name} failed: {error}") from None
    for cell, source in zip(book.cells[1:], written, strict=True):
        cell.source = source.replace("lesson.progress()", "").strip()
    return [cell for cell in book.cells[1:] if cell.source]
