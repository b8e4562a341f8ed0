"""A box in the notebook into which users paste or upload their own logs."""

from __future__ import annotations

import re
from typing import Any

import ipywidgets as widgets

from collviz.basics.errors import InputError
from collviz.basics.files import decode_text
from collviz.hardware.presets import networks
from collviz.measurements.fitting import Fit, fit
from collviz.measurements.logs.hints import DECIMAL_MARKS, Hints, option
from collviz.measurements.logs.reading import MAX_BYTES, complete, read_named
from collviz.measurements.logs.run import KNOWN_TESTS, LogRun, Logs
from collviz.views import markup
from collviz.views.card import card

_PLACEHOLDER = (
    "Paste the output of nccl-tests, rccl-tests, the OSU or Intel MPI benchmarks, \n"
    "or a table of sizes and times. Several runs may follow one another."
)
_FROM_LOG = "from the log"
_PREDICTED_NODES = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]


class LogBox(widgets.VBox):
    """`logs` and `fit` hold what the box shows, or None while it has nothing to show."""

    def __init__(self, text: str) -> None:
        self.logs: Logs | None = None
        self.fit: Fit | None = None
        narrow = {"layout": {"width": "auto"}, "style": {"description_width": "initial"}}
        self.text = widgets.Textarea(text, placeholder=_PLACEHOLDER, rows=7, layout={"width": "auto"})
        self.text.continuous_update = False
        self.text.add_class("collviz-log-text")
        self.upload = widgets.FileUpload(
            description="Upload", multiple=True, tooltip="Choose one or more logs"
        )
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
        rows = [widgets.HBox(row, layout=wrapping) for row in ([self.read, self.upload, self.clear], options)]
        self.table_row = widgets.HBox(list(self.table.values()), layout=wrapping)
        super().__init__(
            [monospace, self.text, *rows, self.table_row, self.report, self.target, self.forecast],
            layout={"max_width": "880px"},
        )
        for control in [self.text, self.upload, *options, *self.table.values()]:
            control.observe(self._update, "value")
        self.target.observe(self._predict, "value")
        # A click takes the focus from the text, which sends it. So the button has only to exist, and to retry.
        self.read.on_click(lambda _: self._update() if self.logs is None else None)
        self.clear.on_click(self._clear)
        self._update()

    def _clear(self, _: Any) -> None:
        self.text.value, self.upload.value = "", ()
        for field in self.table.values():
            field.value = ""

    def _runs(self) -> list[LogRun]:
        hints = Hints(**{name: field.value.strip() or None for name, field in self.table.items()})
        runs = read_named(self.text.value, "", hints) if self.text.value.strip() else []
        for file in self.upload.value:
            runs += read_named(decode_text(bytes(file["content"][: MAX_BYTES + 1])), file["name"], hints)
        return runs

    def _update(self, _: Any = None) -> None:
        self.logs = self.fit = None
        cards, asked = [], False
        try:
            if runs := self._runs():
                self.report.value = markup.paragraph("Fitting…", faint=True)
                counts = _count(self.ranks), _count(self.nodes)
                self.logs = Logs(tuple(complete(runs, self.collective.value or None, *counts)))
                cards.append(card(self.logs.report()))
                self.fit = fit(self.logs, hardware=self.hardware.value or None, nics=_count(self.nics))
                cards.append(card(self.fit.report()))
        except InputError as error:
            title = "This cannot be read" if self.logs is None else "This cannot be fitted yet"
            reason = self._naming_fields(str(error))
            asked = any(option(name) in str(error) for name in self.table)
            cards.insert(
                0, markup.card(title, markup.tag("div", reason, style="white-space:pre-wrap"), tone="bad")
            )
        self.report.value = markup.join(cards)
        # Most logs never need these fields, so they appear when a table does.
        in_use = asked or any(field.value for field in self.table.values())
        is_table = any(run.tool == "table" for run in self.logs or ())
        self.table_row.layout.display = None if in_use or is_table else "none"
        self._predict()

    def _naming_fields(self, message: str) -> str:
        """Errors name the command's options, and here there are fields for them."""
        fields = {"ranks": self.ranks, "nodes": self.nodes, "collective": self.collective, "nics": self.nics}
        fields |= {"hardware": self.hardware, **self.table}
        message = re.sub(r" \((?:in Python, [\w=, ]*|\w+= in read_logs)\)", "", message)
        for name, field in fields.items():
            message = re.sub(rf"--{name.replace('_', '-')}(?![\w-])", f"“{field.description}”", message)
        return message.replace("Give “", "Fill in “")

    def _predict(self, _: Any = None) -> None:
        fitted = self.fit if self.fit and self.fit.knows_fabric else None
        self.target.layout.display = None if fitted else "none"
        try:
            self.forecast.value = card(fitted.predict(nodes=self.target.value).report()) if fitted else ""
        except InputError as error:
            self.forecast.value = markup.card("", error, tone="bad")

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
    """
    if not isinstance(text, str):
        raise InputError("log_box takes a log's text. For a file, use read_logs or fit.")
    return LogBox(text)
