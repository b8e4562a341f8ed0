"""The folder that JupyterLite's kernel starts from: its scripts, and the packages that Pyodide lacks."""

from __future__ import annotations

import json
import shutil
from importlib.metadata import distribution
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from collviz.course.live.lite import bytecode
from collviz.course.live.site import Site
from collviz.runtime import browser

# From Pyodide's distribution: what the kernel and a rank start with, and what is fetched when it is imported.
PACKAGES = {
    "kernel": ["numpy", "ipython", "micropip", "typing-extensions"],
    "rank": ["numpy"],
    "later": ["matplotlib", "pydantic", "cloudpickle"],
}
# These work without compiled code, so they are taken from this environment.
_PURE = ["anywidget", "comm", "ijson", "ipywidgets", "psygnal"]
_KERNEL = ["ipykernel", "piplite", "pyodide_kernel"]


def write_runtime(site: Site, folder: Path, kernel_extension: Path) -> None:
    folder.mkdir()
    for script in [*Path(__file__).parent.glob("*.js"), *Path(browser.__file__).parent.glob("*.js")]:
        shutil.copy(script, folder)
    _write_packages(folder / "packages.zip", kernel_extension / "static" / "pypi")
    archives = [f"../../{site.wheel.name}", "packages.zip"]
    settings = {"runtime": site.runtime("../../"), "archives": archives, "packages": PACKAGES}
    (folder / "settings.json").write_text(json.dumps(settings))
    if not site.pyodide:
        return
    if bytecode.write_bytecode(folder):
        settings |= {"library": bytecode.LIBRARY, "archives": [*archives, bytecode.PACKAGES]}
        (folder / "settings.json").write_text(json.dumps(settings))
    else:
        site.report(
            "The lessons would start sooner if Node.js could run this Pyodide, to compile their modules."
        )


def _write_packages(path: Path, kernel_wheels: Path) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in _PURE:
            for file in distribution(name).files or ():
                if (file.suffix == ".py" or file.name == "METADATA") and not {"..", "tests"} & set(
                    file.parts
                ):
                    archive.writestr(file.as_posix(), file.read_binary())
        for name in _KERNEL:
            with ZipFile(next(kernel_wheels.glob(f"{name}-*.whl"))) as wheel:
                for member in wheel.namelist():
                    archive.writestr(member, wheel.read(member))
