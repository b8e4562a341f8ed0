"""The browser's half of a slider figure."""

from pathlib import Path

import anywidget
import traitlets


class Picture(anywidget.AnyWidget):
    """A PNG over a caption in HTML. Both change together, when `frame` does."""

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")

    png = traitlets.Bytes().tag(sync=True)
    caption = traitlets.Unicode().tag(sync=True)
    frame = traitlets.Int().tag(sync=True)
    alt = traitlets.Unicode().tag(sync=True)
    width = traitlets.Int().tag(sync=True)
    dark = traitlets.Bool().tag(sync=True)
