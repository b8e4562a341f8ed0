"""The lessons in JupyterLite."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from collviz.basics.errors import RunError
from collviz.basics.wording import join
from collviz.course.folder import notebooks
from collviz.course.live.lite.answers import mend_answers
from collviz.course.live.python.contents import Files, kernel_files
from collviz.course.live.python.folder import PACKAGES
from collviz.course.live.site import Site
from collviz.runtime import browser

OWN_JOB = "your_own_job"
_KERNEL = "@jupyterlite/pyodide-kernel-extension"
_EXTENSIONS = [_KERNEL, "@jupyter-widgets/jupyterlab-manager", "anywidget"]
# Fetched from Pyodide's distribution when they are first imported.
_LATER = ["matplotlib", "pydantic", "cloudpickle"]
_LITE = Path(__file__).with_name("lite")
_IMPORTS_TORCH = re.compile(r"^(import|from) torch\b", re.MULTILINE)
_SCRIPTS = ["../../isolation.js", "../kernel/head_start.js", "../kernel/waiting.js"]
_PREFERENCES = {
    "@jupyterlab/docmanager-extension:plugin": {
        "autosaveInterval": 10,
        "defaultViewers": {"markdown": "Markdown Preview"},
    },
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
    "@jupyterlab/filebrowser-extension:browser": {"showLastModifiedColumn": False},
}


def build_lessons(site: Site) -> dict[str, str]:
    """Write FOLDER/lessons. Returns the address, from the site's root, of each lesson that a browser can run."""
    if not (find_spec("jupyterlite_core") and find_spec("jupyterlite_pyodide_kernel")):
        site.report('The site has no lessons, since JupyterLite is missing. Run `pip install ".[live]"`.')
        return {}
    if lacking := site.lacking(PACKAGES["lessons"]):
        site.report(f"The site has no lessons, since this Pyodide lacks {join(lacking)}.")
        return {}
    if lacking := site.lacking(_LATER):
        site.report(f"This Pyodide lacks {join(lacking)}, so some cells of the lessons will fail.")
    site.copy(filter(Path.is_file, site.wheels(_LATER).values()))
    folder, extensions = site.folder / "lessons", list(map(_extension, _EXTENSIONS))
    lessons = {path.stem: json.loads(path.read_bytes()) for path in notebooks()}
    places = {name: _elsewhere(site, name) for name in ["", *lessons]}
    with TemporaryDirectory() as temporary:
        source = Path(temporary)
        (source / "files").mkdir()
        for name in ("About.md", f"{OWN_JOB}.ipynb"):
            shutil.copy(_LITE / name, source / "files")
        for name, notebook in lessons.items():
            (source / "files" / f"{name}.ipynb").write_text(json.dumps(_adapted(notebook, places[name])))
        _build_jupyterlite(site, source, folder, extensions)
    _write_kernel(folder, places)
    runnable = [name for name, notebook in lessons.items() if not _built_on_torch(notebook)]
    return {name: f"lessons/lab/index.html?path={name}.ipynb" for name in [*runnable, OWN_JOB]}


def kernel_packages() -> Files:
    return kernel_files(_extension(_KERNEL))


def _write_kernel(folder: Path, places: dict[str, str]) -> None:
    kernel, page = folder / "kernel", folder / "lab" / "index.html"
    kernel.mkdir()
    for script in [*_LITE.glob("*.js"), *Path(browser.__file__).parent.glob("*.js")]:
        shutil.copyfile(script, kernel / script.name)
    (kernel / "settings.json").write_text(json.dumps({"later": _LATER, "places": places}))
    (worker,) = folder.glob(f"extensions/{_KERNEL}/static/coincident.worker.*.js")
    mend_answers(worker.parent)
    (kernel / "early_worker.js").write_text(
        f'import "../{worker.relative_to(folder).as_posix()}";\n'
        'import { startKernel } from "./python.js";\nstartKernel();\n'
    )
    scripts = "".join(f'<script src="{address}"></script>' for address in _SCRIPTS)
    page.write_bytes(page.read_bytes().replace(b"<head>", f"<head>{scripts}".encode(), 1))


def _built_on_torch(notebook: dict[str, Any]) -> bool:
    first = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    return bool(_IMPORTS_TORCH.search("".join(first["source"])))


def _elsewhere(site: Site, lesson: str) -> str:
    """Where torch runs, in Markdown."""
    places = {"on your own computer": "About.md"}
    if site.repository and lesson:
        hosted = {"on Colab": site.repository.colab(lesson), "on Binder": site.repository.binder(lesson)}
        places = {words: address for words, address in hosted.items() if address} | places
    return " or ".join(f"[{words}]({address})" for words, address in places.items())


def _adapted(notebook: dict[str, Any], place: str) -> dict[str, Any]:
    """The same cells, with a line under the title."""
    if _built_on_torch(notebook):
        line = (
            f"**This lesson needs PyTorch**, which a browser does not have. Read it here, and run it {place}."
        )
    else:
        line = "This runs in your browser, which [keeps your work](About.md)."
    first, *others = notebook["cells"]
    title, _, rest = "".join(first["source"]).partition("\n")
    kernel = {"name": "python", "display_name": "Python (Pyodide)", "language": "python"}
    return notebook | {
        "cells": [first | {"source": f"{title}\n\n> {line}\n{rest}"}, *others],
        "metadata": notebook["metadata"] | {"kernelspec": kernel},
    }


def _extension(name: str) -> Path:
    from jupyter_core.paths import ENV_JUPYTER_PATH, jupyter_path

    folders = (Path(folder, "labextensions", name) for folder in [*ENV_JUPYTER_PATH, *jupyter_path()])
    if found := next(filter(Path.is_dir, folders), None):
        return found
    raise RunError(f'The JupyterLab extension {name} is missing. Run `pip install ".[live]"`.')


def _build_jupyterlite(site: Site, source: Path, folder: Path, extensions: list[Path]) -> None:
    kernel = {
        "pyodideUrl": "./kernel/python.js",
        "disablePyPIFallback": bool(site.pyodide),
        # The kernel takes these as loaded. python.js decides what really is.
        "loadPyodideOptions": {
            "packages": ["micropip", "piplite", "ipykernel", "comm", "pyodide-kernel", "jedi", "ipython"]
        },
    }
    page = {
        "appName": "collviz",
        "faviconUrl": "./../icon.svg",
        "exposeAppInBrowser": True,
        # Its service worker would take the pages from the site's own, which isolates them.
        "disabledExtensions": ["@jupyterlite/application-extension:service-worker-manager"],
        "litePluginSettings": {f"{_KERNEL}:kernel": kernel},
    }
    build = {
        "apps": ["lab"],
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        "ignore_sys_prefix": True,
        "federated_extensions": list(map(str, extensions)),
        "output_dir": str(folder.resolve()),
    }
    files = {
        "jupyter-lite.json": {"jupyter-lite-schema-version": 0, "jupyter-config-data": page},
        "jupyter_lite_config.json": {"LiteBuildConfig": build},
        "overrides.json": _PREFERENCES,
    }
    for name, content in files.items():
        (source / name).write_text(json.dumps(content))
    command = [sys.executable, "-m", "jupyterlite_core", "build"]
    done = subprocess.run(command, cwd=source, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RunError(f"JupyterLite could not build the lessons:\n{done.stderr[-2000:]}")
