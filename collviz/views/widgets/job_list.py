"""The traces and dumps in a log box, and their diagnosis."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ipywidgets as widgets

from collviz.basics.errors import InputError
from collviz.basics.files import explained
from collviz.basics.job_files import JobFile
from collviz.basics.wording import count, join
from collviz.measurements.diagnosis import diagnose
from collviz.views import markup
from collviz.views.animation import animate
from collviz.views.card import card
from collviz.views.widgets.log_list import removable_row

_MOST_NAMED = 4


class JobList(widgets.VBox):
    """The files of one kind. They are kept on the kernel's disk, since a job's traces may not fit in memory."""

    def __init__(self, kind: JobFile, changed: Callable[[], None]) -> None:
        self.kind, self._changed = kind, changed
        self.diagnosis: Any = None
        self.report = widgets.HTML()
        self._folder: TemporaryDirectory[str] | None = None
        self._read: list[Path] = []
        self._fresh: list[Path] = []
        self._network: str | None = None
        super().__init__()

    def add(self, name: str, content: bytes) -> None:
        self._folder = self._folder or TemporaryDirectory(prefix="collviz-")
        path = Path(self._folder.name, re.sub(r"[/\\:\x00]", "_", name).lstrip(".")[-120:] or "file")
        with explained("keep", name):
            if path in self._read and path.read_bytes() != content:
                # Another job, whose files must not be mixed with the last one's.
                for old in set(self._read).difference(self._fresh):
                    old.unlink()
                self._read = []
            path.write_bytes(content)
        self._fresh.append(path)

    def clear(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder, self._read, self._fresh, self.diagnosis = None, [], [], None
        self.report.value = ""
        self.children: list[widgets.Widget] = []

    def update(self, network: str | None) -> None:
        network = network if self.kind == "trace" else None
        if not self._folder or (not self._fresh and network == self._network):
            return
        self._read, self._fresh, self._network = sorted({*self._read, *self._fresh}), [], network
        self.diagnosis, players = None, []
        self.report.value = markup.paragraph(f"Reading {count(len(self._read), self.kind)}…", faint=True)
        self.children = [self.report]
        try:
            self.diagnosis = diagnose(self._read, network=network, progress=False)
            self.report.value = card(self.diagnosis.report())
            players = [animate(self.diagnosis.timeline)] if self.kind == "trace" else []
        except InputError as error:
            reason = str(error).replace(self._folder.name + os.sep, "")
            if self.diagnosis:
                self.report.value += markup.card("There is no timeline", reason, tone="note")
            else:
                self.report.value = markup.card(f"These {self.kind}s cannot be read", reason, tone="bad")
        names = [path.name for path in self._read]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1:,} more"]
        title = count(len(self._read), self.kind)
        self.children = [
            removable_row(title, join(names), bool(self.diagnosis), self._remove),
            self.report,
            *players,
        ]

    def _remove(self) -> None:
        self.clear()
        self._changed()
