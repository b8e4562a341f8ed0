"""Fetches a package of Pyodide's at the moment that it is imported, so that nothing waits for it before."""

from __future__ import annotations

import hashlib
import io
import json
import sys
import sysconfig
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from zipfile import ZipFile


class OnDemand:
    def __init__(self, wheels: dict[str, tuple[str, str]]) -> None:
        """`wheels` has the address and the SHA-256 of each module's wheel."""
        self._wheels = wheels

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._wheels:
            return None
        address, digest = self._wheels[name]
        wheel = _fetch(address)
        if hashlib.sha256(wheel).hexdigest() != digest:
            raise ImportError(
                f"{name} could not be fetched from {address}. Check the connection, and try again."
            )
        with ZipFile(io.BytesIO(wheel)) as archive:
            archive.extractall(sysconfig.get_path("purelib"))
        invalidate_caches()
        return PathFinder.find_spec(name)


def _fetch(address: str) -> bytes:
    """An import cannot await, so this blocks, which a Web Worker may."""
    from js import XMLHttpRequest
    from pyodide.ffi import JsException

    request = XMLHttpRequest.new()
    request.open("GET", address, False)
    request.responseType = "arraybuffer"
    try:
        request.send()
    except JsException:
        return b""
    return request.response.to_bytes()


def fetch_on_demand(wheels: str) -> None:
    sys.meta_path.append(OnDemand(json.loads(wheels)))
