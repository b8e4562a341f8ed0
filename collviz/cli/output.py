"""Printing for the command line. Users' text is never read as Rich markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from collviz.basics.report import Report, Table
from collviz.basics.wording import printable


def show(report: Report, json: bool = False) -> None:
    if json:
        return print_json(report.json())
    blocks = list(report.blocks())
    for before, block in zip([None, *blocks], blocks, strict=False):
        if before and (isinstance(before, Table) or isinstance(block, Table)):
            print()
        if isinstance(block, Table):
            print_table(block.header, block.rows, align=block.align)
        else:
            print(printable(block))
    return None


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]], *, align: str = "") -> None:
    """`align` has an l or r for each column; by default the first is left and the rest are right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=bool(header))
    rows = list(rows)
    sides = align or "l".ljust(len(header or rows[0]), "r")
    for title, side in zip(header or [""] * len(sides), sides, strict=True):
        table.add_column(
            Text(printable(str(title))), justify="left" if side == "l" else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(highlight=False, width=None if sys.stdout.isatty() else 160).print(table)
