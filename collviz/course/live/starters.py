"""What the playground's editor can start from: the ring written out, and every built-in."""

from __future__ import annotations

import ast
import inspect
import textwrap
from importlib import import_module

from collviz.algorithms.lookup import catalogue
from collviz.schedule.algorithm import Algorithm, algorithm

RING = """\
import collviz as cv


# Every rank runs this function. Change it, and press Run.
# For a start, take out reduce=True, or swap left and right once.
@cv.algorithm("allreduce")
def my_ring(comm, data):
    p, r = comm.size, comm.rank
    left, right = (r - 1) % p, (r + 1) % p
    chunk = data.split(p)
    for k in range(p - 1):
        with comm.step("reduce-scatter"):
            comm.send(chunk[(r - k - 1) % p], to=right)
            comm.recv(chunk[(r - k - 2) % p], source=left, reduce=True)
    for k in range(p - 1):
        with comm.step("allgather"):
            comm.send(chunk[(r - k) % p], to=right)
            comm.recv(chunk[(r - k - 1) % p], source=left)
"""
_AUTHORING = "collviz.algorithms.authoring"
_COMMENT_WIDTH = 72


def starters() -> dict[str, str]:
    return {"ring": RING} | {each.name: _Script(each).text() for each in catalogue()}


class _Script:
    """A built-in as a learner would write it, below the helpers that it uses, so that all can be changed."""

    def __init__(self, builtin: Algorithm) -> None:
        self._builtin = builtin
        self._imports: dict[str, set[str]] = {}
        self._definitions: list[str] = []
        self._seen: set[tuple[str, str]] = set()
        self._gather(builtin.function.__module__, builtin.function.__name__)

    def text(self) -> str:
        assert self._builtin.about
        idea = textwrap.indent(textwrap.fill(self._builtin.about.idea, _COMMENT_WIDTH), "# ")
        imports = [f"{start} {', '.join(sorted(names))}" for start, names in sorted(self._imports.items())]
        opening = "\n".join([idea, "import collviz as cv", *imports])
        return "\n\n\n".join([opening, *self._definitions]) + "\n"

    def _gather(self, module: str, name: str) -> None:
        if (module, name) in self._seen:
            return
        self._seen.add((module, name))
        source = inspect.getsource(import_module(module))
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        self._import(getattr(node, "module", None), alias)
            elif name in _defined(node):
                self._define(module, node, source.splitlines())

    def _import(self, home: str | None, alias: ast.alias) -> None:
        if home and home.startswith("collviz.algorithms.") and home != _AUTHORING and not alias.asname:
            self._gather(home, alias.name)
        else:
            self._imports.setdefault(f"from {home} import" if home else "import", set()).add(
                ast.unparse(alias)
            )

    def _define(self, module: str, node: ast.stmt, lines: list[str]) -> None:
        self._seen.update((module, name) for name in _defined(node))
        decorators = [_as_learners(each) for each in getattr(node, "decorator_list", [])]
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = decorators
        for used in ast.walk(node):
            if isinstance(used, ast.Name):
                self._gather(module, used.id)
        above = [f"@{ast.unparse(each)}".replace("'", '"') for each in decorators]
        self._definitions.append("\n".join([*above, *lines[node.lineno - 1 : node.end_lineno]]))


def _defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    return [n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _as_learners(decorator: ast.expr) -> ast.expr:
    """`@builtin(...)` becomes `@cv.algorithm(...)`, without the description."""
    if not (isinstance(decorator, ast.Call) and ast.unparse(decorator.func) == "builtin"):
        return decorator
    collective = ast.literal_eval(decorator.args[0]).partition("/")[0]
    kept = [each for each in decorator.keywords if each.arg in inspect.signature(algorithm).parameters]
    return ast.Call(ast.Attribute(ast.Name("cv"), "algorithm"), [ast.Constant(collective)], kept)
