"""Most of the playground's start goes on compiling Python, so a site with its own runtime does that beforehand.

Only the browser's Python can write its bytecode. Node.js, if there is one, runs it while the site is built.
"""

from __future__ import annotations

import json
import marshal
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from collviz.course.live.site import WHEEL, Site
from collviz.course.live.starters import RING
from collviz.views.playground import answer

STDLIB, PACKAGES = "stdlib.zip", "packages.zip"
_UNUSED = (".h", ".a", ".c", ".pxd", ".pyi", ".ipynb")
_SCRIPT = f"""
import {{ readFileSync, writeFileSync }} from "node:fs";
import {{ resolve }} from "node:path";
import {{ loadPyodide }} from "./pyodide/pyodide.mjs";
const python = await loadPyodide({{ indexURL: resolve("pyodide") + "/", packages: ["numpy"] }});
const extractDir = python.runPython("import site; site.getsitepackages()[0]");
python.unpackArchive(new Uint8Array(readFileSync("{WHEEL}")), "zip", {{ extractDir }});
python.pyimport("{__name__}").write_archives();
for (const name of ["{STDLIB}", "{PACKAGES}"]) writeFileSync("playground/" + name, python.FS.readFile(name));
"""


def precompile(site: Site) -> bool:
    """Whether the playground's folder got its two archives."""
    if not site.pyodide:
        return False
    if node := shutil.which("node"):
        command = [node, "--input-type=module", "--eval", _SCRIPT]
        if subprocess.run(command, cwd=site.folder, capture_output=True, check=False).returncode == 0:
            return True
    site.report("The playground will start sooner if the site is built with Node.js 20 or later on PATH.")
    return False


def write_archives() -> None:
    """Runs in Pyodide. Each module that the ring's answer loads becomes bytecode, and NumPy's tests are left out."""
    request = {"code": RING, "ranks": 4, "network": "infiniband-ndr", "size": "1 MiB", "rival": ""}
    list(answer(json.dumps(request)))
    stdlib = Path(next(entry for entry in sys.path if entry.endswith(".zip")))
    with ZipFile(stdlib) as source:
        _write(STDLIB, stdlib, ((name, source.read(name)) for name in source.namelist()))
    root = Path(__file__).parents[3]
    files = [
        path
        for path in root.rglob("*")
        if path.is_file() and not {"tests", "__pycache__"} & set(path.parts)
        if path.suffix not in _UNUSED or path.parent.name == "collviz"
    ]
    _write(PACKAGES, root, ((str(path.relative_to(root)), path.read_bytes()) for path in files))


def _write(archive: str, root: Path, files: Iterable[tuple[str, bytes]]) -> None:
    loaded = {getattr(module, "__file__", None) for module in list(sys.modules.values())}
    with ZipFile(archive, "w", ZIP_DEFLATED) as target:
        for name, content in files:
            path = str(root / name)
            # The player shows an algorithm's source.
            if path in loaded and name.endswith(".py") and not name.startswith("collviz/algorithms/"):
                code = compile(content, path, "exec", dont_inherit=True)
                target.writestr(f"{name}c", MAGIC_NUMBER + bytes(12) + marshal.dumps(code))
            else:
                target.writestr(name, content)
