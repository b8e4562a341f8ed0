"""The logs in a log box: what each holds or why it cannot be read, and a button that removes it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import ipywidgets as widgets

from collviz.basics.errors import InputError
from collviz.basics.wording import count, join
from collviz.measurements.logs.hints import Hints
from collviz.measurements.logs.reading import MAX_BYTES, read_named
from collviz.measurements.logs.run import LogRun
from collviz.views import markup

PASTED = "the pasted text"
MAX_JOB_BYTES = 200_000_000
_MOST_RUNS_NAMED = 3


@dataclass(eq=False)
class ListedLog:
    """`text` is None for a file that was too large to send. After `read`, it has `runs` or a `problem`."""

    name: str
    text: str | None
    runs: list[LogRun] = field(default_factory=list)
    problem: str = ""
    _read_with: Hints | None = None

    def read(self, hints: Hints) -> None:
        if hints == self._read_with:
            return
        self._read_with, self.runs, self.problem = hints, [], ""
        if self.text is None:
            self.problem = (
                f"{self.name}: A log can have at most {MAX_BYTES // 10**6} MB. "
                "Remove the debug lines first: grep -v 'NCCL INFO'. "
                f"A trace can have {MAX_JOB_BYTES // 10**6} MB here: gzip it, or use collviz diagnose."
            )
            return
        try:
            self.runs = read_named(self.text, "" if self.name == PASTED else self.name, hints)
        except InputError as error:
            self.problem = str(error)


def log_row(log: ListedLog, remove: Callable[[ListedLog], None]) -> widgets.HBox:
    labels = [run.label for run in log.runs]
    holds = join(labels) if len(labels) <= _MOST_RUNS_NAMED else count(len(labels), "run")
    return removable_row(log.name, holds or "cannot be read", bool(log.runs), lambda: remove(log))


def removable_row(name: str, holds: str, readable: bool, remove: Callable[[], None]) -> widgets.HBox:
    button = widgets.Button(
        description="Remove", tooltip=f"Remove {name}", layout={"width": "80px", "flex": "none"}
    )
    button.on_click(lambda _: remove())
    text = widgets.HTML(markup.join(["✓ " if readable else "✗ ", markup.tag("b", name), f": {holds}"]))
    text.add_class("tex2jax_ignore").add_class("mathjax_ignore")
    return widgets.HBox([button, text]).add_class("collviz-log-row")
