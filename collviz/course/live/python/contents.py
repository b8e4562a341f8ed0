"""The files that the browser's site-packages starts with. Gathering them needs no checkout and no build tool."""

from __future__ import annotations

from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from collviz import __version__
from collviz.basics.errors import InputError
from collviz.course.folder import SOURCE

Files = dict[str, bytes]

_PACKAGE = Path(__file__).parents[3]
_OWN_SUFFIXES = {".py", ".pyi", ".js", ".css", ".json", ".toml", ".ipynb"}
_FOR_COMPILERS = {".a", ".c", ".h", ".pxd", ".pyi"}
# These work without compiled code, so they are taken from this environment.
_PURE = ["anywidget", "comm", "ijson", "ipywidgets", "psygnal"]
_KERNEL = ["ipykernel", "piplite", "pyodide_kernel"]


def own_files() -> Files:
    trees = {"collviz": _PACKAGE, "collviz/course/lessons": SOURCE}
    metadata = f"Metadata-Version: 2.1\nName: collviz\nVersion: {__version__}\n"
    return {
        f"{name}/{path.relative_to(root).as_posix()}": path.read_bytes()
        for name, root in trees.items()
        for path in sorted(root.rglob("*"))
        if path.suffix in _OWN_SUFFIXES and ".ipynb_checkpoints" not in path.parts
    } | {f"collviz-{__version__}.dist-info/METADATA": metadata.encode()}


def kernel_files(extension: Path) -> Files:
    """The widgets and JupyterLite's kernel, which Pyodide's distribution lacks."""
    wheels = [next((extension / "static" / "pypi").glob(f"{name}-*.whl")) for name in _KERNEL]
    return unpacked(wheels) | {
        file.as_posix(): file.read_binary()
        for name in _PURE
        for file in distribution(name).files or ()
        if (file.suffix == ".py" or file.name == "METADATA") and _is_used(file.as_posix())
    }


def unpacked(archives: Iterable[Path]) -> Files:
    files: Files = {}
    for path in archives:
        try:
            with ZipFile(path) as archive:
                files |= {name: archive.read(name) for name in filter(_is_used, archive.namelist())}
        except BadZipFile:
            raise InputError(f"{path} is damaged. Unpack that Pyodide again.") from None
    return files


def _is_used(name: str) -> bool:
    path = PurePosixPath(name)
    return not (
        name.endswith("/") or {"..", "f2py", "tests"} & set(path.parts) or path.suffix in _FOR_COMPILERS
    )
