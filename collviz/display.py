"""How results show themselves in a notebook. This is the package's only upward import."""

from importlib import import_module
from typing import Any, ClassVar


class Displayed:
    """A result whose `html(result)` function lives in `collviz.views.cards.<_card>`."""

    _card: ClassVar[str]

    def _repr_html_(self) -> str:
        return str(import_module(f"collviz.views.cards.{self._card}").html(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
