"""Runs in Pyodide while the site is built: does what a visitor does first, and keeps the bytecode that it took."""

from __future__ import annotations

import json
import marshal
import sys
from importlib.util import MAGIC_NUMBER, source_from_cache, source_hash
from pathlib import Path
from types import ModuleType
from zipfile import ZipFile

_ROOT = Path(__file__).parents[4]
# A .pyc with these flags is used while its source has the same hash, whatever its date.
_CHECKED_HASH = (3).to_bytes(4, "little")


def rehearse(*bundles: str) -> None:
    """Leaves BUNDLE.zip for each, and library.zip, in site-packages."""
    for bundle in bundles:
        {"core": _playground, "lessons": _first_lesson}[bundle]()
        with ZipFile(_ROOT / f"{bundle}.zip", "w") as archive:
            for file in _loaded("__cached__"):
                if file.is_relative_to(_ROOT) and file.exists():
                    source, code = Path(source_from_cache(str(file))).read_bytes(), file.read_bytes()[16:]
                    archive.writestr(str(file.relative_to(_ROOT)), _pyc(source, code))
                    file.unlink()
    library = next(entry for entry in sys.path if entry.endswith(".zip"))
    with ZipFile(library) as standard, ZipFile(_ROOT / "library.zip", "w") as archive:
        for file in _loaded("__file__"):
            if file.is_relative_to(library) and file.suffix == ".py":
                source = standard.read(name := str(file.relative_to(library)))
                code = marshal.dumps(compile(source, file, "exec", dont_inherit=True))
                archive.writestr(f"{name}c", _pyc(source, code))


def _loaded(attribute: str) -> list[Path]:
    modules = [module for module in sys.modules.values() if type(module) is ModuleType]
    return sorted({Path(file) for module in modules if (file := vars(module).get(attribute))})


def _pyc(source: bytes, code: bytes) -> bytes:
    return MAGIC_NUMBER + _CHECKED_HASH + source_hash(source) + code


def _playground() -> None:
    from collviz.views.playground import answer

    code = "from collviz.algorithms.lookup import get_algorithm\nring = get_algorithm('allreduce/ring')"
    request = {"code": code, "ranks": 4, "network": "infiniband-ndr", "size": "1 MiB", "rival": ""}
    next(update for update in answer(json.dumps(request)) if "player" in json.loads(update))


def _first_lesson() -> None:
    from collviz.course.live.lite.kernel import prepare

    prepare("{}")
    # There is no page to print to, or to send widgets to.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    sys.modules["pyodide_kernel"].ipython_shell.send_comm = lambda *_: None
    # Only after `prepare`, since these load IPython.
    from collviz.course.checkup import doctor
    from collviz.course.lesson import load_lesson
    from collviz.views.animation import animate

    doctor()._repr_html_()
    animate("allreduce/ring", size="1MiB", network="tcp-10g")
    load_lesson("00_start_here")
