"""Where the lessons are, and copying them for a learner."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from collviz.basics.files import explained, make_folder, replacing

_IN_A_WHEEL = Path(__file__).parent / "lessons"
SOURCE = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else Path(__file__).parents[2] / "lessons"
# What each file looked like when it was copied, which tells a learner's edits from an older lesson.
_RECORD = ".collviz-copied.json"


def notebooks() -> list[Path]:
    return sorted(SOURCE.glob("*.ipynb"))


def copy_lessons(folder: Path) -> list[str]:
    """Add missing lessons and update untouched ones. Returns the edited ones that have a newer version."""
    folder = make_folder(folder)
    if folder.samefile(SOURCE):
        return []
    copied, outdated = _read_record(folder), []
    for source in notebooks():
        target, fresh = folder / source.name, _digest(source)
        if copied.get(source.name) == fresh and target.exists():
            continue
        if target.exists() and _digest(target) not in (fresh, copied.get(source.name)):
            outdated.append(source.name)
            continue
        with replacing(target) as draft:
            draft.write_bytes(source.read_bytes())
        copied[source.name] = fresh
    with replacing(folder / _RECORD) as draft:
        draft.write_text(json.dumps({"version": 1, "files": copied}, indent=1))
    return outdated


def _digest(path: Path) -> str:
    with explained("read", path):
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _read_record(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _RECORD).read_text())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}
