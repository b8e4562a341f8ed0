"""A live site that is being written: its folder, its Python runtime and its repository."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from collviz.basics.errors import InputError
from collviz.basics.files import explained, read_text

PYODIDE_VERSION = "314.0.8"
PYODIDE_URL = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE_VERSION}/full/"
LOCK = "pyodide-lock.json"
INTERPRETER, LIBRARY = "pyodide.asm.wasm", "python_stdlib.zip"
_LOADER = [LOCK, "pyodide.mjs", "pyodide.asm.mjs"]
_GET_PYODIDE = f"Unpack pyodide-{PYODIDE_VERSION}.tar.bz2 from Pyodide's releases, and name that folder."


@dataclass(frozen=True)
class Repository:
    """A public git repository of collviz."""

    url: str

    @classmethod
    def at(cls, address: str) -> Repository:
        """From the address of its page, or the one that it is cloned from."""
        url = re.sub(r"^git@([\w.-]+):", r"https://\1/", address.strip()).rstrip("/").removesuffix(".git")
        url = re.sub(r"^https?://(www\.)?github\.com/", "https://github.com/", url, flags=re.IGNORECASE)
        # This also keeps a password out of the pages.
        found = re.fullmatch(r"https?://[\w.-]+(:\d+)?(/[\w.~-]+)+", url, re.ASCII)
        if not found or (url.startswith("https://github.com/") and url.count("/") != 4):
            raise InputError(
                "--repository needs the public address of a repository itself, with no login, branch or "
                "file in it, such as https://github.com/OWNER/NAME."
            )
        return cls(url)

    @property
    def github(self) -> str | None:
        """OWNER/NAME, if it is on GitHub."""
        parts = urlsplit(self.url)
        return parts.path[1:] if parts.netloc == "github.com" else None

    @property
    def requirement(self) -> str:
        return f"git+{self.url}"

    def binder(self, notebook: str) -> str:
        place = f"gh/{self.github}" if self.github else f"git/{quote(self.url, safe='')}"
        return f"https://mybinder.org/v2/{place}/HEAD?labpath=lessons%2F{_file(notebook)}"

    def colab(self, notebook: str) -> str | None:
        """Colab opens notebooks from GitHub alone. The workflow puts its copies on the branch `colab`."""
        address = f"https://colab.research.google.com/github/{self.github}/blob/colab/{_file(notebook)}"
        return address if self.github else None


@dataclass(frozen=True)
class Site:
    """`folder` is a fresh draft. `pyodide` is a local copy of the runtime, if the site is to carry its own."""

    folder: Path
    pyodide: Path | None
    repository: Repository | None
    report: Callable[[str], None]

    def runtime(self, up: str) -> str:
        """The runtime's address, for a file from which `up` leads to the site's root."""
        return f"{up}pyodide/" if self.pyodide else PYODIDE_URL

    def copy_runtime(self) -> None:
        """Checks that a local runtime has what the playground needs, and copies the part that is served as it is."""
        if not self.pyodide:
            return
        for name in [*_LOADER, INTERPRETER, LIBRARY]:
            if not (self.pyodide / name).is_file():
                raise InputError(f"{self.pyodide} is not a copy of Pyodide: it has no {name}. {_GET_PYODIDE}")
        if self.lacking(["numpy"]):
            raise InputError(f"The Pyodide in {self.pyodide} has no NumPy. {_GET_PYODIDE}")
        (self.folder / "pyodide").mkdir()
        self.copy(self.pyodide / name for name in _LOADER)

    def wheels(self, names: Iterable[str]) -> dict[str, Path]:
        """Where a local runtime would have these packages, and those that they depend on."""
        if not self.pyodide:
            return {}
        packages, wanted, found = _locked(self.pyodide / LOCK), list(map(_canonical, names)), {}
        for name in wanted:
            file, depends = packages.get(name, (f"{name}.whl", []))
            found[name] = self.pyodide / file
            wanted += [other for other in map(_canonical, depends) if other not in wanted]
        return found

    def lacking(self, names: Iterable[str]) -> list[str]:
        return [name for name, wheel in self.wheels(names).items() if not wheel.is_file()]

    def copy(self, files: Iterable[Path]) -> None:
        for file in files:
            with explained("copy", file):
                shutil.copyfile(file, self.folder / "pyodide" / file.name)


def _locked(lock: Path) -> dict[str, tuple[str, Any]]:
    """Each package's file, and what it depends on."""
    text = read_text(lock, max_bytes=20_000_000)
    try:
        return {
            _canonical(name): (Path(entry["file_name"]).name, entry["depends"])
            for name, entry in json.loads(text)["packages"].items()
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{lock} is not a lock file of Pyodide. {_GET_PYODIDE}") from None


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _file(notebook: str) -> str:
    return f"{notebook.removesuffix('.ipynb')}.ipynb"
