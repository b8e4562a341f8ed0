"""Bytecode for what a lesson imports before its first player, which a browser is slow to compile.

Only the runtime's own Python can make it. Packages keep their source too, for tracebacks and players.
"""

from __future__ import annotations

import marshal
import shutil
import subprocess
import sys
import tarfile
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from types import ModuleType
from zipfile import ZIP_DEFLATED, ZipFile

LIBRARY, PACKAGES = "library.zip", "bytecode.tgz"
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
    with ZipFile(library) as standard, ZipFile(LIBRARY, "w", ZIP_DEFLATED) as compiled:
        for name in standard.namelist():
            if (file := f"{library}/{name}") in files and name.endswith(".py"):
                compiled.writestr(f"{name}c", _pyc(file, standard.read(name)))
            else:
                compiled.writestr(name, standard.read(name))
    with tarfile.open(PACKAGES, "w:gz", format=tarfile.GNU_FORMAT) as packages:
        for file in sorted(files):
            if file.startswith(f"{site}/") and file.endswith(".py"):
                Path("module.pyc").write_bytes(_pyc(file, Path(file).read_bytes()))
                packages.add("module.pyc", cache_from_source(file.removeprefix(f"{site}/")))
    return [LIBRARY, PACKAGES]


def _import_as_a_lesson_does() -> None:
    import piplite  # noqa: F401

    from collviz.algorithms.checking import check
    from collviz.algorithms.scorecard import scorecard
    from collviz.course.checkup import doctor
    from collviz.course.live.lite.kernel import prepare

    prepare("{}")
    # There is no page to print to, or to send widgets to.
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    sys.modules["pyodide_kernel"].ipython_shell.send_comm = lambda *_: None
    for result in (doctor(), check("allreduce/ring", ranks=2), scorecard("allreduce/ring", ranks=2)):
        result._repr_html_()
    # Only after `prepare`, since this loads IPython.
    from collviz.views.animation import animate

    animate("allreduce/ring", size="1MiB", network="tcp-10g")


def _pyc(file: str, source: bytes) -> bytes:
    code = compile(source, file, "exec", dont_inherit=True)
    return MAGIC_NUMBER + _CHECKED_HASH + source_hash(source) + marshal.dumps(code)
