"""Readies JupyterLite's kernel for the lessons. This runs in the browser."""

from __future__ import annotations

import ast
import json
import sys
from contextlib import suppress
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from collviz.course.cells import LOADS
from collviz.runtime.cells.magic import load_ipython_extension

# Every lesson needs these, and the page is usually still loading.
_AHEAD = ["piplite", "collviz.course.checkup", "collviz.views.animation"]


def prepare(places: str) -> None:
    """`places` is JSON: for each lesson, and for "" in other notebooks, where else it runs, in Markdown."""
    # IPython would load its terminal, which takes longer than all the rest of it.
    sys.modules["IPython.terminal.embed"] = SimpleNamespace(embed=None)  # type: ignore[assignment]
    from pyodide_kernel import ipython_shell as shell

    shell.Completer.use_jedi = False
    load_ipython_extension(shell)
    TorchNotices(shell, json.loads(places))
    for name in _AHEAD:
        import_module(name)


class TorchNotices:
    """Turns the failure of a cell that needs torch into one line, so that the cells below it still run.

    A cell needs torch if it tries to import it, at any depth, or lacks a name that such a cell would have made.
    """

    def __init__(self, shell: Any, places: dict[str, str]) -> None:
        self._places, self._lesson = places, ""
        self._code = ""
        self._unmade: set[str] = set()
        shell.events.register("pre_run_cell", self._begin)
        shell.set_custom_exc((ModuleNotFoundError, NameError), lambda *given, **_: self._failed(*given))

    def _begin(self, cell: Any) -> None:
        self._code = cell.raw_cell
        self._lesson = next(iter(LOADS.findall(cell.raw_cell)), self._lesson)

    def _failed(self, shell: Any, kind: type, error: ModuleNotFoundError | NameError, traceback: Any) -> None:
        from IPython.display import Markdown, display

        wanting = self._unmade if isinstance(error, NameError) else {"torch"}
        if (error.name or "").partition(".")[0] not in wanting:
            shell.showtraceback((kind, error, traceback))
            return
        self._unmade |= _names_made(self._code)
        place = self._places.get(self._lesson, self._places[""])
        display(Markdown(f"**This cell needs PyTorch**, which a browser does not have. Run it {place}."))


def _names_made(code: str) -> set[str]:
    """Its variables and imports, and its functions and classes without their own variables."""
    names: set[str] = set()
    nodes: list[ast.AST] = []
    with suppress(SyntaxError):
        nodes.append(ast.parse(code))
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            nodes += ast.iter_child_nodes(node)
    return names
