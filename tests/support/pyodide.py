"""A stand-in for Pyodide's official distribution, put together from npm and PyPI.

It has the official core and lock file, cut down to what collviz uses. Pure packages have the official versions.
Compiled ones are their makers' own builds for the browser, so matplotlib, which has none, is missing.

    python -m tests.support.pyodide [WHEEL ...]     prints the folder; wheels that you compiled are added
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

VERSION = "314.0.8"
FULL = "COLLVIZ_FULL_PYODIDE"
_CORE = ["pyodide.mjs", "pyodide.js", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip"]
_WANTED = ["numpy", "micropip", "ipython", "jedi", "cloudpickle", "pydantic", "packaging"]
# The official versions of these have no browser build on PyPI, or go with one that has none.
_OTHER_VERSIONS = {
    "numpy": "2.6.0rc1",
    "contourpy": "1.4.0",
    "pydantic-core": "2.50.5",
    "pydantic": "2.14.4",
    "typing-extensions": "4.16.0",
    "typing-inspection": "0.4.5",
    "annotated-types": "0.8.0",
}


def stand_in(*compiled):
    """The folder of the stand-in, which is made once and kept in the user's cache."""
    recipe = repr([VERSION, _WANTED, _OTHER_VERSIONS, *map(_sha256, compiled)])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "collviz"
    folder = cache / f"pyodide-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            made = _assemble(Path(scratch), compiled)
            # Another process of the tests may have been quicker.
            if not folder.exists():
                made.rename(folder)
    return folder


def full_runtime():
    """A distribution with matplotlib. Tests that ask for it carry the mark `full_pyodide`."""
    if not os.environ.get(FULL):
        pytest.skip(f"{FULL} does not name a Pyodide with matplotlib")
    return Path(os.environ[FULL])


def _assemble(scratch, compiled):
    subprocess.run(
        [shutil.which("npm"), "pack", "--silent", f"pyodide@{VERSION}"],
        cwd=scratch,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
        archive.extractall(scratch, filter="data")
    folder = scratch / "pyodide"
    folder.mkdir()
    for file in [*(scratch / "package" / name for name in _CORE), *compiled]:
        shutil.copy(file, folder)
    lock = json.loads((scratch / "package" / "pyodide-lock.json").read_text())
    official, given = lock["packages"], list(map(_name, compiled))
    names = _with_dependencies([*_WANTED, *given], official)
    pins = [f"{n}=={_OTHER_VERSIONS.get(n, official[n]['version'])}" for n in names if n not in given]
    platform = f"--platform=pyemscripten_{lock['info']['abi_version']}_wasm32"
    options = [
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        f"--python-version={lock['info']['python']}",
        platform,
    ]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, "-d", folder, *pins], check=True)
    lock["packages"] = {
        _name(wheel): official[_name(wheel)]
        | {"file_name": wheel.name, "version": wheel.name.split("-")[1], "sha256": _sha256(wheel)}
        for wheel in sorted(folder.glob("*.whl"))
    }
    (folder / "pyodide-lock.json").write_text(json.dumps(lock))
    return folder


def _with_dependencies(names, packages):
    names = set(map(canonicalize_name, names))
    return names.union(*(_with_dependencies(packages[name]["depends"], packages) for name in names))


def _name(wheel):
    return canonicalize_name(wheel.name.split("-")[0])


def _sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


if __name__ == "__main__":
    print(stand_in(*map(Path, sys.argv[1:])))
