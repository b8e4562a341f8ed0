"""The installed collviz as a wheel for the browser. It needs no checkout and no build tool."""

from __future__ import annotations

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from collviz import __version__
from collviz.course.folder import SOURCE
from collviz.course.live.site import WHEEL

_PACKAGE = Path(__file__).parents[2]
_SUFFIXES = {".py", ".pyi", ".js", ".css", ".json", ".toml", ".ipynb"}


def write_wheel(folder: Path) -> Path:
    """It names no dependencies, since the pages load those that the browser has."""
    trees = {"collviz": _PACKAGE, "collviz/course/lessons": SOURCE}
    files = {
        f"{name}/{path.relative_to(root).as_posix()}": path.read_bytes()
        for name, root in trees.items()
        for path in sorted(root.rglob("*"))
        if path.suffix in _SUFFIXES and ".ipynb_checkpoints" not in path.parts
    }
    info = f"collviz-{__version__}.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: collviz\nVersion: {__version__}\n".encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"]).encode()
    with ZipFile(folder / WHEEL, "w", ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return folder / WHEEL
