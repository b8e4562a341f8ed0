"""Notebook cells on live ranks: the work behind `%%ranks`."""

from __future__ import annotations

import argparse
import ast
import inspect
import linecache
import pickle
import shlex
import time
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from itertools import count as counter
from typing import Any, NoReturn

from collviz.basics.errors import InputError, RunError, unknown_name
from collviz.basics.report import Printed, Report, Reported, Verbatim
from collviz.basics.wording import numbered
from collviz.runtime.processes.channel import pack
from collviz.runtime.rank.rank import Rank
from collviz.runtime.world.world import World, timeout_seconds
from collviz.schedule.algorithm import Algorithm

USAGE = "%%ranks N [--backend shm|gloo|cuda] [--timeout 30s] [--send NAME,NAME] [--restart] [--no-raise]"
_GIVEN = {"torch": "torch", "dist": "torch.distributed", "np": "numpy", "cv": "collviz"}
_REDRAW_SECONDS = 0.3
_cell_numbers = counter(1)


class RankNumber(int):
    """`rank` in a cell: the number that torch.distributed's examples expect, with a Rank's methods too."""

    _whole: Rank

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class CellOutput(Reported):
    """What each rank printed, followed by the value of the cell's last line."""

    def __init__(self) -> None:
        self.pieces: dict[int, list[str]] = defaultdict(list)
        self.error = ""

    @property
    def groups(self) -> list[tuple[str, str]]:
        """Pairs such as ("ranks 0 to 3", text), so that what several ranks say alike is shown once."""
        ranks_of = defaultdict(list)
        for rank, pieces in sorted(self.pieces.items()):
            ranks_of["".join(pieces).rstrip()].append(rank)
        return [(numbered("rank", ranks), text) for text, ranks in ranks_of.items() if text]

    def report(self) -> Report:
        if self.error:
            return Report(
                "The ranks did not finish", [Printed(self.groups), Verbatim(self.error)], tone="bad"
            )
        return Report("", [Printed(self.groups)])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"%%ranks: {message}. Write {USAGE}")


def _options(line: str) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    parser.add_argument("ranks", type=int)
    parser.add_argument("--backend", default="shm")
    parser.add_argument("--timeout", default="30")
    parser.add_argument("--send", default="")
    parser.add_argument("--restart", action="store_true")
    parser.add_argument("--no-raise", action="store_true")
    try:
        words = shlex.split(line, comments=True)
    except ValueError as error:
        parser.error(str(error))
    return parser.parse_args(words)


class Session:
    """The one World that a notebook's `%%ranks` cells share."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables
        self._world: World | None = None
        # Names that cells have bound on the ranks. The notebook's are never sent over these.
        self._theirs: set[str] = set()

    def stop(self) -> None:
        if self._world:
            self._world.close()
        self._world = None

    def run(self, line: str, source: str) -> None:
        options, file = _options(line), f"<ranks cell {next(_cell_numbers)}>"
        # The first line of the cell is the magic's own.
        source = "\n" + source
        _remember(file, source)
        try:
            tree = ast.parse(source, file)
        except SyntaxError as error:
            raise InputError(f"Line {error.lineno}: {error.msg}.\n    {(error.text or '').strip()}") from None
        timeout = timeout_seconds(options.timeout)
        world = self._world_for(options)
        world._host.timeout = timeout
        sent = self._borrowed(tree, [name for name in options.send.split(",") if name])
        with _Screen() as screen:
            try:
                world._call(screen.add, execute, (file, source, sent), {})
            except RunError as error:
                if not options.no_raise:
                    raise
                screen.fail(error)

    def _world_for(self, options: argparse.Namespace) -> World:
        world = self._world
        if options.restart or not world or (world.ranks, world.backend) != (options.ranks, options.backend):
            # Made before the old one ends, so that a slip in the arguments costs no variables. Each cell sets
            # its own timeout, which torch's must not cut short.
            fresh = World(options.ranks, backend=options.backend, distributed=True, timeout=1800)
            self.stop()
            self._world, self._theirs = fresh, set()
            return fresh
        if not world._host.running:
            self._theirs = set()
        return world

    def _borrowed(self, tree: ast.Module, asked: list[str]) -> dict[str, bytes]:
        """What the cell asks for, and the notebook's code that it uses: algorithms, functions, classes, modules."""
        sent = {}
        for name in asked:
            if name not in self._variables:
                raise unknown_name("variable", name, [n for n in self._variables if not n.startswith("_")])
            try:
                sent[name] = pack(self._variables[name])
            except Exception as error:
                raise InputError(f"{name} cannot be sent to the ranks: {error}") from None
        self._theirs |= _bound(tree)
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        for name in used & self._variables.keys() - self._theirs - {"rank", "size", *_GIVEN}:
            value = self._variables[name]
            if isinstance(value, Algorithm | type) or inspect.isfunction(value) or inspect.ismodule(value):
                with suppress(Exception):
                    sent[name] = pack(value)
        return sent


def _bound(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


class _Screen:
    """Shows a long cell's output while it runs, and any cell's at its end."""

    def __init__(self) -> None:
        self._output, self._drawn, self._fresh = CellOutput(), time.monotonic(), False
        self._handle: Any = None

    def add(self, rank: int, stream: str, text: str) -> None:
        """Called with no text now and then, so that the last line before a long silence shows."""
        if text:
            self._output.pieces[rank].append(text)
            self._fresh = True
        if time.monotonic() - self._drawn > _REDRAW_SECONDS:
            self._draw()

    def fail(self, error: RunError) -> None:
        self._output.error, self._fresh = str(error), True

    def __enter__(self) -> _Screen:
        return self

    def __exit__(self, *error: object) -> None:
        self._draw()

    def _draw(self) -> None:
        from IPython.display import display

        if self._fresh and self._handle:
            self._handle.update(self._output)
        elif self._fresh:
            self._handle = display(self._output, display_id=True)
        self._drawn, self._fresh = time.monotonic(), False


def _remember(file: str, source: str) -> None:
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)


def execute(rank: Rank, file: str, source: str, sent: dict[str, bytes]) -> None:
    """Runs on each rank."""
    if "cell" not in rank._kept:
        number = RankNumber(rank.rank)
        number._whole = rank
        modules = {name: import_module(module) for name, module in _GIVEN.items()}
        rank._kept["cell"] = {"__name__": "__main__", "rank": number, "size": rank.size, **modules}
    variables = rank._kept["cell"]
    variables.update({name: pickle.loads(value) for name, value in sent.items()})
    _remember(file, source)
    tree = ast.parse(source, file)
    last = tree.body[-1] if tree.body else None
    shown = isinstance(last, ast.Expr) and not source.rstrip().endswith(";")
    body = ast.Module(tree.body[: -1 if shown else None], [])
    exec(compile(body, file, "exec", dont_inherit=True), variables)
    if shown and isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), file, "eval", dont_inherit=True), variables)
        if value is not None:
            print(repr(value))
