"""How results show themselves in a notebook. This is the package's only upward import."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, ClassVar

from collviz.basics.wording import printable


def _made_printable(method: Callable[[Any], str]) -> Callable[[Any], str]:
    return wraps(method)(lambda self: printable(method(self)))


class Displayed:
    """A result whose `html(result)` function lives in `collviz.views.cards.<_card>`."""

    _card: ClassVar[str]

    def __init_subclass__(cls) -> None:
        # A result's text quotes names from other people's files, and is printed to terminals.
        super().__init_subclass__()
        for name in {"__str__", "__repr__"} & vars(cls).keys():
            setattr(cls, name, _made_printable(vars(cls)[name]))

    def _repr_html_(self) -> str:
        return str(import_module(f"collviz.views.cards.{self._card}").html(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
