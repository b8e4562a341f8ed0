"""Writes FOLDER/python: what start.js fetches."""

from __future__ import annotations

import gzip
import io
import json
import subprocess
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from collviz.course.live.python.contents import Files, own_files, unpacked
from collviz.course.live.site import INTERPRETER, LIBRARY, Site

# From Pyodide's distribution. The playground starts with the core, and the lessons with both bundles.
PACKAGES = {"core": ["numpy"], "lessons": ["ipython", "micropip", "typing-extensions"]}
# These serve IPython's terminal, which the kernel does without.
SKIPPED = ["prompt-toolkit", "wcwidth"]


def write_python(site: Site, kernel: Files | None) -> None:
    """`kernel` is None if the site has no lessons."""
    own = own_files()
    course = {name: own.pop(name) for name in list(own) if name.startswith("collviz/course/")}
    bundles = {"core": own, "lessons": course | (kernel or {})}
    wanted = ["core", *["lessons"] * bool(kernel)]
    folder, packed = site.folder / "python", {}
    bundled: list[str] = []
    folder.mkdir(exist_ok=True)
    if site.pyodide:
        for bundle in wanted:
            wheels = {n: w for n, w in site.wheels(PACKAGES[bundle]).items() if n not in [*SKIPPED, *bundled]}
            bundles[bundle] |= unpacked(wheels.values())
            bundled += wheels
        library = unpacked([site.pyodide / LIBRARY])
        if not _add_bytecode(site.pyodide, bundles, library, wanted):
            site.report("The pages will start sooner if the site is built with Node.js 20 or later on PATH.")
        # Most of the download, and not every host compresses it.
        packed = {INTERPRETER: "interpreter.bin", LIBRARY: "library.bin"}
        _write_gzip(folder / packed[INTERPRETER], (site.pyodide / INTERPRETER).read_bytes())
        _write_gzip(folder / packed[LIBRARY], _zipped(library))
    for bundle in wanted:
        _write_gzip(folder / f"{bundle}.bin", _joined(bundles[bundle]))
    settings = {
        "runtime": site.runtime("../"),
        "packed": packed,
        "packages": {name: [] if site.pyodide else names for name, names in PACKAGES.items()},
        "bundled": bundled,
        "skipped": SKIPPED,
    }
    (folder / "settings.json").write_text(json.dumps(settings))


def _add_bytecode(pyodide: Path, bundles: dict[str, Files], library: Files, wanted: list[str]) -> bool:
    """Most of a start would go on compiling. Only the browser's Python can write its bytecode, so Node runs it."""
    if not (node := which("node")):
        return False
    with TemporaryDirectory() as temporary:
        root = Path(temporary)
        for name, content in (bundles["core"] | bundles["lessons"]).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        command = [node, str(Path(__file__).with_name("rehearse.mjs")), str(pyodide), temporary, *wanted]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            return False
        for bundle in wanted:
            bundles[bundle] |= unpacked([root / f"{bundle}.zip"])
        # A zip file has no place for both.
        for name, content in unpacked([root / "library.zip"]).items():
            del library[name.removesuffix("c")]
            library[name] = content
    return True


def _joined(files: Files) -> bytes:
    """A line of JSON with each name and size, and then the contents."""
    index = json.dumps([(name, len(content)) for name, content in files.items()])
    return b"".join([index.encode(), b"\n", *files.values()])


def _zipped(files: Files) -> bytes:
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _write_gzip(path: Path, content: bytes) -> None:
    path.write_bytes(gzip.compress(content, 6, mtime=0))
