"""What a notebook shows once it is reopened, when its kernel and so its widgets are gone.

JupyterLab prefers a widget to anything else in the same output, even if all it can say is "model not found". So a
second, hidden output follows each widget, and its style swaps the two when that message appears.
"""

from __future__ import annotations

import sys
from importlib.resources import files
from typing import Any

from collviz.views import markup

_ROW = ".jp-OutputArea-child"
# The output itself has this class only when it holds an error.
_DEAD = f"{_ROW}:has(> .jupyter-widgets)"
_STYLE = (
    f"<style>{_ROW}:has(.collviz-saved):not({_DEAD} + *),{_DEAD}:has(+ * .collviz-saved){{display:none}}"
    f"{_DEAD} + * .collviz-saved{{display:block!important}}</style>"
)
_ADVICE = "Saved from an earlier run. To carry on, choose **Run ▸ Run All Cells**."


class OutlivesKernel:
    """A widget that leaves `_saved_html` in its place. It calls `_save_again` when that has changed."""

    _saved_outputs: tuple[Any, ...] = ()

    def _saved_html(self) -> str:
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        from IPython.display import display

        bundle = self._repr_mimebundle_()  # type: ignore[attr-defined]
        data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
        display(data, metadata=metadata, raw=True)
        if _in_a_notebook():
            self._saved_outputs += (display(self._saved_output(), raw=True, display_id=True),)

    def _save_again(self) -> None:
        for output in self._saved_outputs:
            output.update(self._saved_output(), raw=True)

    def _saved_output(self) -> dict[str, str]:
        advice = markup.card("", markup.prose(_ADVICE), tone="note")
        return _unseen(advice + self._saved_html())


def explain_name_errors() -> None:
    """Leaves a script in the notebook, since a fresh kernel has not yet imported anything that could explain."""
    if _in_a_notebook():
        from IPython.display import display

        display(_unseen(""), raw=True)


def _unseen(content: str) -> dict[str, str]:
    script = files(__package__).joinpath("reopened.js").read_text(encoding="utf-8")
    hidden = f'<div class="collviz-saved" style="display:none">{content}</div>'
    return {"text/html": f"{_STYLE}{hidden}<script>{script}</script>"}


def _in_a_notebook() -> bool:
    """Not in a terminal, nor where a page is being built from the outputs."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and shell.display_formatter.ipython_display_formatter.enabled  # type: ignore[union-attr]
