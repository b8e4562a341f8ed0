"""The errors that users meet. Each message stands alone, so none needs a traceback."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import SequenceMatcher

from collviz.basics.wording import printable


class CollvizError(Exception):
    """The base of every error that collviz raises on purpose."""

    def __str__(self) -> str:
        return printable(super().__str__())

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of frames from inside collviz.
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class InputError(CollvizError, ValueError):
    """An argument or a file cannot be used. The message names the cause."""


class Unsupported(InputError):
    """Raised by an algorithm that is not defined for this number of ranks or these options."""


class RunError(CollvizError, RuntimeError):
    """Real ranks failed: one died, stalled or raised."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not in `known`, suggesting the nearest that is."""
    names = list(known)
    text = str(name)
    close = [n for n in names if n.rpartition("/")[2] == text] or _nearest(text, names)
    if close:
        advice = f"Did you mean {' or '.join(map(repr, close))}?"
    else:
        advice = f"Choose from: {', '.join(names)}." if names else "There are none."
    return InputError(f"There is no {what} {name!r}. {advice}")


def _nearest(text: str, names: list[str]) -> list[str]:
    """The names most like `text`: all that tie, so that 'infinband' offers each generation."""
    likeness = {name: SequenceMatcher(None, text.lower()[:200], name.lower()).ratio() for name in names}
    best = max(likeness.values(), default=0.0)
    return [name for name in names if likeness[name] == best >= 0.6]
