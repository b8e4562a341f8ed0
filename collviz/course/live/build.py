"""Writes the live site, and replaces nothing but the files of an earlier one."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from collviz.basics.errors import InputError
from collviz.basics.files import explained, make_folder, replacing, user_path
from collviz.course.live.colab import write_colab
from collviz.course.live.lessons import build_lessons, kernel_packages
from collviz.course.live.pages import write_pages
from collviz.course.live.python.folder import write_python
from collviz.course.live.site import Repository, Site

_RECORD = ".collviz-live.json"
_ADVICE = "Name a new or empty folder with -o."


def build_live_site(
    folder: Path, pyodide: Path | None, repository: str | None, report: Callable[[str], None]
) -> Path:
    """Returns the folder. A build that fails leaves the earlier site as it was."""
    public = None if repository is None else Repository.at(repository)
    runtime = pyodide and user_path(pyodide).resolve()
    folder = make_folder(folder).resolve()
    earlier = _own_files(folder)
    with explained("write", folder), tempfile.TemporaryDirectory(prefix=".collviz-", dir=folder) as draft:
        site = Site(Path(draft), runtime, public, report)
        site.copy_runtime()
        in_browser = build_lessons(site)
        write_python(site, kernel_packages() if in_browser else None)
        if public:
            write_colab(site)
        write_pages(site, in_browser)
        # Without it, GitHub Pages leaves out names that start with an underscore.
        (site.folder / ".nojekyll").touch()
        _move_in(site.folder, folder, earlier)
    return folder


def _own_files(folder: Path) -> set[str]:
    if not (folder / _RECORD).exists():
        if others := sorted(path.name for path in folder.iterdir() if not path.name.startswith(".")):
            raise InputError(f"{folder} holds {others[0]}, and is not a live site of collviz. {_ADVICE}")
        return set()
    try:
        return set(json.loads((folder / _RECORD).read_bytes())["files"]) & _files(folder)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / _RECORD}, the list of the site's files, is damaged. {_ADVICE}") from None


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _move_in(draft: Path, folder: Path, earlier: set[str]) -> None:
    fresh = _files(draft)
    if taken := sorted(name for name in fresh - earlier - {".nojekyll"} if (folder / name).exists()):
        raise InputError(f"{folder / taken[0]} is in the way, and collviz did not write it. {_ADVICE}")
    # Both sets are on record meanwhile, so that an interrupted move can be done again.
    _record(folder, earlier | fresh)
    for name in earlier - fresh:
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()
    for name in fresh:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    _record(folder, fresh)


def _record(folder: Path, files: set[str]) -> None:
    with replacing(folder / _RECORD) as draft:
        draft.write_text(json.dumps({"version": 1, "files": sorted(files)}), encoding="utf-8")
