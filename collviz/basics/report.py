"""A result says what it has to say once, as a Report. Text, notebook card, terminal and JSON all draw that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from importlib import import_module
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from collviz.basics.wording import printable

Tone = Literal["good", "bad", "warning", "note", "plain"]
MARKS: dict[Tone, str] = {"good": "✓ ", "bad": "✗ ", "warning": "⚠ ", "note": "", "plain": ""}


class Prose(str):
    """Our own words, in which `backticks` mark code and **stars** emphasis. A plain str is shown as it is."""


class Strong(str):
    """A heading, or the cell that matters most."""


class Aside(str):
    """Small print, or a cell that stands apart from the data."""


class Verbatim(str):
    """Output, with its spaces and line breaks."""


class Share(float):
    """A cell from 0 to 1, which a card draws as a bar."""

    def __str__(self) -> str:
        return f"{self:.0%}"


class Table(NamedTuple):
    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    # An l or r for each column. By default the first is left and the rest are right.
    align: str = ""

    def sides(self, columns: int) -> str:
        return self.align or "l".ljust(columns, "r")

    def __str__(self) -> str:
        rows = [[str(cell) for cell in row] for row in (self.header, *self.rows) if row]
        widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
        pads = [str.ljust if side == "l" else str.rjust for side in self.sides(len(widths))]
        padded = (
            [pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=False)] for row in rows
        )
        return "\n".join("  ".join(row).rstrip() for row in padded)


class Lead(NamedTuple):
    """A paragraph that opens with a few strong words."""

    title: str
    text: str

    def __str__(self) -> str:
        return f"{self.title}. {self.text}"


class Printed(NamedTuple):
    """Pairs of who printed, such as "ranks 0 to 3", and what."""

    outputs: Sequence[tuple[str, str]]

    def __str__(self) -> str:
        return "\n".join(f"[{who}] {line}" for who, text in self.outputs for line in text.splitlines())


class Bullets(NamedTuple):
    sentences: Sequence[str]

    def __str__(self) -> str:
        return "\n".join(f"- {sentence}" for sentence in self.sentences)


class Code(NamedTuple):
    """Numbered from `first_line`, if there is one, with line `marked` picked out."""

    lines: Sequence[str]
    first_line: int | None = None
    marked: int | None = None

    def numbered(self) -> Iterator[tuple[str, str, bool]]:
        """Each line's gutter and text, and whether it is the marked one."""
        for number, line in enumerate(self.lines, self.first_line or 1):
            marked = number == self.marked
            yield f"{'▶' if marked else ' '}{number:>3}  " if self.first_line else "", line, marked

    def __str__(self) -> str:
        return "\n".join(gutter + line for gutter, line, _ in self.numbered())


class Picture(NamedTuple):
    """`drawer` names a function of `subject` in views/figures, such as "incast.queue_figure".

    `numbers` says the same in a table. Text shows it in place of the picture, and a card folds it below.
    """

    drawer: str
    subject: Any
    alt: str
    numbers: Sequence[Part] = ()


class Folded(NamedTuple):
    """Detail that a card offers on a click. Text leaves it out, unless `in_text`."""

    summary: str
    parts: Sequence[Part]
    in_text: bool = False


# Whatever is empty, False or None is left out, so that a part can be written as `condition and part`.
Part = str | Lead | Table | Printed | Bullets | Code | Picture | Folded | Literal[False] | None


@dataclass(frozen=True)
class Report:
    """`warnings` change what the headline means, so they come before it. `figures` are in bytes and seconds."""

    headline: str
    parts: Sequence[Part] = ()
    warnings: Sequence[str] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    tone: Tone = "plain"

    def blocks(self) -> Iterator[str | Table]:
        """What text and the terminal show."""
        warnings, mark = list(filter(None, self.warnings)), MARKS[self.tone]
        yield from (f"{'✗' if self.tone == 'bad' else '⚠'} {warning}" for warning in warnings)
        yield from _without_pictures([self.headline and mark * (not warnings) + self.headline, *self.parts])

    def json(self) -> dict[str, Any]:
        return {"warnings": list(filter(None, self.warnings)), **self.figures}

    def __str__(self) -> str:
        return printable("\n".join(map(str, self.blocks())))


def present(parts: Sequence[Part]) -> Iterator[Part]:
    """Those that have something to show."""
    return (part for part in parts if part and (isinstance(part, Picture | Folded) or str(part)))


def _without_pictures(parts: Sequence[Part]) -> Iterator[str | Table]:
    for part in present(parts):
        if isinstance(part, Picture):
            yield from _without_pictures(part.numbers)
        elif isinstance(part, Folded):
            yield from _without_pictures(part.parts if part.in_text else ())
        else:
            yield part if isinstance(part, Table) else str(part)


def _made_printable(method: Callable[[Any], str]) -> Callable[[Any], str]:
    return wraps(method)(lambda self: printable(method(self)))


class Reported:
    """A result. It defines `report`, and with that it prints and shows itself."""

    def __init_subclass__(cls) -> None:
        # A result's text quotes names from other people's files, and is printed to terminals.
        super().__init_subclass__()
        for name in {"__str__", "__repr__"} & vars(cls).keys():
            setattr(cls, name, _made_printable(vars(cls)[name]))

    def report(self) -> Report:
        raise NotImplementedError

    def __str__(self) -> str:
        return str(self.report())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # By name, since views are far below this package and load matplotlib.
        return str(import_module("collviz.views.card").card(self.report()))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
