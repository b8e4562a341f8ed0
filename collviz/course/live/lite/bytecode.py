"""Bytecode for what a lesson imports before its first player, which a browser is slow to compile.

Only the runtime's own Python can make it. It lies beside the source, so tracebacks and players keep their lines.
"""

from __future__ import annotations

import marshal
import shutil
import subprocess
import sys
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from types import ModuleType
from zipfile import ZIP_DEFLATED, ZipFile

LIBRARY, PACKAGES = "library.zip", "bytecode.zip"
# A .pyc with these flags is used only while its source has the same hash.
_CHECKED_HASH = (3).to_bytes(4, "little")


def write_bytecode(folder: Path) -> bool:
    """Add LIBRARY and PACKAGES to the kernel's folder, if Node is there to run its Pyodide."""
    if not (node := shutil.which("node")):
        return False
    script = Path(__file__).with_name("compiling.cjs")
    return not subprocess.run([node, script, folder], capture_output=True, check=False).returncode


def compile_imports() -> list[str]:
    """Runs in Pyodide, and returns the files that it wrote."""
    _import_as_a_lesson_does()
    site = Path(__file__).parents[4]
    library = next(entry for entry in sys.path if entry.endswith(".zip"))
    modules = [module for module in sys.modules.values() if type(module) is ModuleType]
    files = {vars(module).get("__file__") or "" for module in modules}
    shutil.copy(library, LIBRARY)
    with ZipFile(LIBRARY, "a", ZIP_DEFLATED) as standard, ZipFile(PACKAGES, "w", ZIP_DEFLATED) as packages:
        for file in sorted(Path(file) for file in files if file.endswith(".py")):
            if file.is_relative_to(site):
                packages.writestr(cache_from_source(file.relative_to(site)), _pyc(file, file.read_bytes()))
            elif (name := str(file).removeprefix(f"{library}/")) in standard.namelist():
                standard.writestr(f"{name}c", _pyc(file, standard.read(name)))
    return [LIBRARY, PACKAGES]


def _import_as_a_lesson_does() -> None:
    import piplite  # noqa: F401

    from collviz.algorithms.checking import check
    from collviz.algorithms.scorecard import scorecard
    from collviz.course.checkup import doctor
    from collviz.course.live.lite.kernel import prepare
    from collviz.views.animation import animate

    prepare("{}")
    # There is no page to print to, or to send widgets to.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    sys.modules["pyodide_kernel"].ipython_shell.send_comm = lambda *_: None
    for result in (doctor(), check("allreduce/ring", ranks=2), scorecard("allreduce/ring", ranks=2)):
        result._repr_html_()
    animate("allreduce/ring", size="1MiB", network="tcp-10g")


def _pyc(file: Path, source: bytes) -> bytes:
    code = compile(source, file, "exec", dont_inherit=True)
    return MAGIC_NUMBER + _CHECKED_HASH + source_hash(source) + marshal.dumps(code)
