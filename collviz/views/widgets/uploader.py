"""An upload button for files of any size. Jupyter drops a message of over 10 MiB, so they travel in pieces."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets


class Uploader(anywidget.AnyWidget):
    """Calls `received` with each file's name and bytes, or with None for one of more than `most_bytes`.

    A long text pasted into a text area beside it arrives as a file too.
    """

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")

    most_bytes = traitlets.Int().tag(sync=True)

    def __init__(self, received: Callable[[str, bytes | None], None], most_bytes: int) -> None:
        super().__init__(most_bytes=most_bytes)
        self._received = received
        self._arriving: dict[str, bytearray] = {}
        self.on_msg(self._take)

    def _take(self, _: Any, piece: dict[str, Any], buffers: list[memoryview]) -> None:
        content = self._arriving.setdefault(piece["id"], bytearray())
        content += b"".join(buffers)
        refused = piece["size"] > self.most_bytes
        if refused or len(content) >= piece["size"]:
            del self._arriving[piece["id"]]
            try:
                self._received(piece["name"], None if refused else bytes(content))
            finally:
                self.send({"done": piece["id"]})
