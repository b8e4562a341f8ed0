"""A box in the notebook into which users paste or upload their own logs, traces and dumps."""

from __future__ import annotations

import re
from typing import Any

import ipywidgets as widgets

from collviz.basics.errors import InputError
from collviz.basics.files import decode_text
from collviz.basics.job_files import TITLES, job_file_kind
from collviz.basics.wording import join
from collviz.hardware.presets import networks
from collviz.measurements.fitting import Fit, fit
from collviz.measurements.logs.hints import DECIMAL_MARKS, Hints, option
from collviz.measurements.logs.reading import MAX_BYTES, complete
from collviz.measurements.logs.run import KNOWN_TESTS, Logs
from collviz.runtime.limits import IN_BROWSER
from collviz.views import markup
from collviz.views.card import card
from collviz.views.reopened import OutlivesKernel
from collviz.views.widgets.entrants import distinct
from collviz.views.widgets.job_list import JobList
from collviz.views.widgets.log_list import MAX_JOB_BYTES, PASTED, ListedLog, log_row
from collviz.views.widgets.uploader import Uploader

_PLACEHOLDER = (
    "Paste the output of nccl-tests, rccl-tests, the OSU or Intel MPI benchmarks, \n"
    "or a table of sizes and times. Several runs may follow one another. \n"
    "Or upload a job's profiler traces or flight-recorder dumps, all its ranks at once."
)
_IN_THIS_TAB = "Your files never leave this computer: Python reads them here, in this tab."
_ON_THE_KERNEL = "Files go to the machine that runs this notebook, and nowhere else."
_UNREAD, _NO_PREDICTION = "This cannot be read", "There is no prediction"
_UNFITTED = "This cannot be fitted yet, so there is no prediction"
_FROM_LOG = "from the log"
_PREDICTED_NODES = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]


class LogBox(OutlivesKernel, widgets.VBox):
    """`logs`, `fit`, `traces` and `dumps` hold what the box shows, or None while it has nothing to show."""

    def __init__(self, text: str) -> None:
        self.logs: Logs | None = None
        self.fit: Fit | None = None
        self._pasted = ListedLog(PASTED, "")
        self._files: list[ListedLog] = []
        self._held = False
        narrow = {"layout": {"width": "auto"}, "style": {"description_width": "initial"}}
        self.text = widgets.Textarea(text, placeholder=_PLACEHOLDER, rows=7, layout={"width": "auto"})
        self.text.continuous_update = False
        self.text.add_class("collviz-log-text")
        self.upload = Uploader(self._add, self._update, most_bytes=MAX_BYTES, most_job_bytes=MAX_JOB_BYTES)
        self.listed = widgets.VBox()
        self.jobs = {kind: JobList(kind, self._save_again) for kind in TITLES}
        privacy = widgets.HTML(markup.paragraph(_IN_THIS_TAB if IN_BROWSER else _ON_THE_KERNEL, faint=True))
        self.read = widgets.Button(description="Read and fit", button_style="primary")
        self.clear = widgets.Button(description="Clear")
        counts: dict[str, Any] = narrow | {"placeholder": _FROM_LOG, "layout": {"width": "150px"}}
        self.ranks = widgets.Text(description="Ranks", continuous_update=False, **counts)
        self.nodes = widgets.Text(description="Nodes", continuous_update=False, **counts)
        tests = [(_FROM_LOG, ""), *((name, name) for name in KNOWN_TESTS)]
        self.collective = widgets.Dropdown(description="Collective", options=tests, **narrow)
        presets = networks()
        machines = [("not stated", ""), *((name, name) for name in [*presets.clusters, *presets.links])]
        self.hardware = widgets.Dropdown(description="Hardware", options=machines, **narrow)
        self.nics = widgets.Text(
            description="NICs",
            continuous_update=False,
            **counts | {"placeholder": "per node", "layout": {"width": "120px"}},
        )
        marks = [("as shown", ""), *((name, name) for name in DECIMAL_MARKS)]
        self.table = {
            "size_column": _table_field("Size column", "heading", 175),
            "size_unit": _table_field("Size unit", "MiB, float32", 165),
            "time_column": _table_field("Time column", "heading", 180),
            "time_unit": _table_field("Time unit", "us, ms", 135),
            "decimal": widgets.Dropdown(description="Decimals", options=marks, **narrow),
        }
        self.target = widgets.SelectionSlider(
            description="Predict for nodes", options=_PREDICTED_NODES, value=16, continuous_update=False
        )
        self.target.style.description_width = "initial"
        self.report, self.forecast = widgets.HTML(), widgets.HTML()
        monospace = widgets.HTML(
            "<style>.collviz-log-text textarea{font-family:monospace;font-size:12px;white-space:pre}</style>",
            layout={"display": "none"},
        )
        options = [self.ranks, self.nodes, self.collective, self.hardware, self.nics]
        wrapping = {"flex_flow": "row wrap", "grid_gap": "4px 8px"}
        buttons, option_row, self.table_row = (
            widgets.HBox(row, layout=wrapping)
            for row in ([self.read, self.clear, self.upload], options, list(self.table.values()))
        )
        inputs = [monospace, self.text, buttons, privacy, self.listed, option_row, self.table_row]
        outputs = [*self.jobs.values(), self.report, self.target, self.forecast]
        super().__init__([*inputs, *outputs], layout={"max_width": "880px"})
        self._fields = [self.text, *options, *self.table.values()]
        for control in self._fields:
            control.observe(self._update, "value")
        self.target.observe(self._predict, "value")
        # A click takes the focus from the text, which sends it. So the button has only to exist, and to retry.
        self.read.on_click(lambda _: self._update() if self.logs is None else None)
        self.clear.on_click(self._clear)
        self._update()

    @property
    def traces(self) -> Any:
        return self.jobs["trace"].diagnosis

    @property
    def dumps(self) -> Any:
        return self.jobs["dump"].diagnosis

    def _clear(self, _: Any = None) -> None:
        for job in self.jobs.values():
            job.clear()
        self._clear_logs()

    def _clear_logs(self) -> None:
        self._files, self._held = [], True
        for field in self._fields:
            field.value = ""
        self._held = False
        self._update()

    def _add(self, name: str, content: bytes | None) -> None:
        if content and (kind := job_file_kind(content)):
            self.jobs[kind].add(name, content)
            return
        text = None if content is None or len(content) > MAX_BYTES else decode_text(content)
        # The same file twice would count twice in the fit.
        if not any((log.name, log.text) == (name, text) for log in self._files):
            self._files.append(
                ListedLog(distinct([PASTED, *(log.name for log in self._files), name])[-1], text)
            )

    def _remove(self, log: ListedLog) -> None:
        if self._listed() == [log]:
            # What was filled in for this log must not overrule the next.
            self._clear_logs()
        elif log is self._pasted:
            self.text.value = ""
        else:
            self._files = [other for other in self._files if other is not log]
            self._update()

    def _listed(self) -> list[ListedLog]:
        if self._pasted.text != self.text.value:
            self._pasted = ListedLog(PASTED, self.text.value)
        return [self._pasted] * bool(self.text.value.strip()) + self._files

    def _update(self, _: Any = None) -> None:
        if self._held:
            return
        for job in self.jobs.values():
            job.update(self.hardware.value or None)
        self.logs = self.fit = None
        listed, cards, problems = self._listed(), [], []
        try:
            hints = Hints(**{name: field.value.strip() or None for name, field in self.table.items()})
            for log in listed:
                log.read(hints)
            runs = [run for log in listed for run in log.runs]
            if unread := [log for log in listed if log.problem]:
                left_out = f"Left out as unreadable: {join([log.name for log in unread])}"
                problems.append((left_out if runs else _UNREAD, "\n".join(log.problem for log in unread)))
            if runs:
                self.report.value = markup.paragraph("Fitting…", faint=True)
                counts = _count(self.ranks), _count(self.nodes)
                self.logs = Logs(tuple(complete(runs, self.collective.value or None, *counts)))
                cards.append(card(self.logs.report()))
                self.fit = fit(self.logs, hardware=self.hardware.value or None, nics=_count(self.nics))
                cards.append(card(self.fit.report()))
        except InputError as error:
            problems.append((_UNREAD if self.logs is None else _UNFITTED, str(error)))
        alarms = [
            markup.card(title, markup.tag("div", reason, style="white-space:pre-wrap"), tone="bad")
            for title, reason in problems
        ]
        self.listed.children = [log_row(log, self._remove) for log in listed]
        self.report.value = self._naming_fields(markup.join([*alarms, *cards]))
        # Most logs never need these fields, so they appear when a table does.
        asked = any(option(name) in reason for name in self.table for _, reason in problems)
        in_use = asked or any(field.value for field in self.table.values())
        is_table = any(run.tool == "table" for run in self.logs or ())
        self.table_row.layout.display = None if in_use or is_table else "none"
        self._predict()

    def _naming_fields(self, message: str) -> str:
        """Errors and notes name the command's options, and here there are fields for them."""
        fields = {"ranks": self.ranks, "nodes": self.nodes, "collective": self.collective, "nics": self.nics}
        fields |= {"hardware": self.hardware, **self.table}
        message = re.sub(r" \((?:in Python, [\w=, ]*|\w+= in \w+)\)", "", message)
        for name, field in fields.items():
            named = rf"(?<=[ (])--{name.replace('_', '-')}(?![\w-])"
            message = re.sub(named, f"“{field.description}”", message)
        message = message.replace("`collviz logs` and read_logs show it", "cv.read_logs shows it")
        return message.replace("Give “", "Fill in “")

    def _predict(self, _: Any = None) -> None:
        self.target.layout.display = None if self.fit and self.fit.knows_fabric else "none"
        self.forecast.value = self._naming_fields(self._forecast())
        self._save_again()

    def _forecast(self) -> str:
        if not self.fit:
            return ""
        if not self.fit.knows_fabric:
            unit = self.fit.unit
            why = (
                f"These logs ran inside one {unit}, so they say nothing of the links between {unit}s. "
                f"Add a log from two or more {unit}s."
            )
            return markup.card(_NO_PREDICTION, why, tone="note")
        try:
            return card(self.fit.predict(nodes=self.target.value).report())
        except InputError as error:
            return markup.card(_NO_PREDICTION, error, tone="bad")

    def _saved_html(self) -> str:
        shown = [*(job.report for job in self.jobs.values()), self.report, self.forecast]
        return "".join(each.value for each in shown)

    def __repr__(self) -> str:
        return "<A box for your own logs. It needs a running notebook.>"


def _table_field(name: str, example: str, width: int) -> widgets.Text:
    looks = {"layout": {"width": f"{width}px"}, "style": {"description_width": "initial"}}
    return widgets.Text(description=name, placeholder=example, continuous_update=False, **looks)


def _count(field: widgets.Text) -> int | None:
    text = field.value.strip()
    if text and not (text.isdecimal() and len(text) < 12):
        raise InputError(f"{field.description} must be a whole number, not {text!r}.")
    return int(text) if text else None


def log_box(text: str = "") -> LogBox:
    """A box that reads pasted or uploaded logs, fits them, and predicts other numbers of nodes.

    Its `.logs` and `.fit` are what `read_logs` and `fit` would return, or None until there is a log.
    It also takes a job's traces or dumps, and its `.traces` and `.dumps` are what `diagnose` would return.
    """
    if not isinstance(text, str):
        raise InputError("log_box takes a log's text. For a file, use read_logs or fit.")
    return LogBox(text)
