"""An upload button for files of any size. Jupyter drops a message of over 10 MiB, so they travel in pieces."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets


class Uploader(anywidget.AnyWidget):
    """Calls `received` with each file's name and bytes, and `finished` after the last of those chosen together.

    The bytes are None for a file of more than `most_bytes`, or `most_job_bytes` if it may be a trace or a dump.
    A long text pasted into a text area beside it arrives as a file too.
    """

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")

    most_bytes = traitlets.Int().tag(sync=True)
    most_job_bytes = traitlets.Int().tag(sync=True)

    def __init__(
        self, received: Callable[[str, bytes | None], None], finished: Callable[[], None], **limits: int
    ) -> None:
        super().__init__(**limits)
        self._received, self._finished = received, finished
        self._arriving: dict[str, bytearray] = {}
        self.on_msg(self._take)

    def _take(self, _: Any, piece: dict[str, Any], buffers: list[memoryview]) -> None:
        content = self._arriving.setdefault(piece["id"], bytearray())
        content += b"".join(buffers)
        refused = piece["size"] and not buffers
        if refused or len(content) >= piece["size"]:
            del self._arriving[piece["id"]]
            try:
                if "name" in piece:
                    self._received(piece["name"], None if refused else bytes(content))
                if not piece.get("more"):
                    self._finished()
            finally:
                self.send({"done": piece["id"]})
