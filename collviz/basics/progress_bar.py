"""A progress bar that suits a notebook or a terminal, and leaves nothing behind in either."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from collviz.basics.wording import printable


def notebook() -> Any:
    """IPython's shell, if this is a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


@contextmanager
def progress_bar(total: int, *, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Yields a function to call with how many are done, and what comes next."""
    if shown and notebook():
        from IPython.display import DisplayHandle

        handle = DisplayHandle()
        handle.display({"text/plain": ""}, raw=True)
        try:
            yield lambda done, doing: handle.update(
                {"text/html": f'<progress max="{total}" value="{done}"></progress> {escape(doing)}'}, raw=True
            )
        finally:
            handle.update({"text/plain": ""}, raw=True)
    elif shown and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
        # Redrawing only between measurements keeps this process off the ranks' cores.
        with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
            task = bar.add_task("", total=total)
            yield lambda done, doing: bar.update(
                task, completed=done, description=printable(doing), refresh=True
            )
    else:
        yield lambda done, doing: None
