"""Copies of a user's algorithm with one function rewritten, which can be recorded without harm.

A changed copy is code that nobody wrote. So there are copies only of functions that reach nothing but
numbers, verbs and other such functions, and their loops and numbers are bounded.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import inspect
import warnings
from dataclasses import replace
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from collviz.schedule.algorithm import Algorithm
from collviz.schedule.problem import Mistake
from collviz.schedule.source import NO_FILE, Source

_HARMLESS = (
    *(abs, all, any, bin, bool, dict, divmod, enumerate, filter, float, int, isinstance, len, list),
    *(map, max, min, next, print, range, reversed, round, set, slice, sorted, str, sum, tuple, zip),
)
_PASSES_PER_PAIR = 32
_LONGEST_RANGE = 10_000
_LARGEST_OPERAND: dict[type, int] = {ast.Pow: 64, ast.LShift: 64, ast.Mult: 2**64}


class Uncopyable(Exception):
    """The algorithm's source is unknown, or running it may change something outside it."""


class Twins:
    """`sources` has the user's functions that the algorithm reaches."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm = algorithm
        self.sources: dict[FunctionType, Source] = {}
        self._outside: dict[FunctionType, dict[str, Any]] = {}
        self._codes: dict[str, CodeType] = {}
        self._admit(algorithm)

    def twin(self, ranks: int, changed: FunctionType | None = None, text: str = "") -> Algorithm:
        """For one recording on `ranks` ranks, with `text` as the source of `changed`."""
        passes = iter(range(_PASSES_PER_PAIR * ranks**2, 0, -1))
        guards = {"range": _short_range, "_bounded": _bounded, "_pass": lambda: next(passes, 0) or _give_up()}
        copies: dict[FunctionType, FunctionType] = {}
        for function, source in self.sources.items():
            written = text if function is changed else "\n".join(source.lines)
            if written not in self._codes:
                self._codes[written] = _compile(written)
            copies[function] = FunctionType(self._codes[written], {}, None, function.__defaults__)
            copies[function].__kwdefaults__ = function.__kwdefaults__

        def copied(value: Any) -> Any:
            if isinstance(value, Algorithm):
                return replace(value, function=copied(value.function))
            return copies.get(value, value) if isinstance(value, FunctionType) else value

        for function, twin in copies.items():
            twin.__globals__.update({name: copied(v) for name, v in self._outside[function].items()} | guards)
        return replace(self._algorithm, function=copied(self._algorithm.function))

    def _admit(self, value: Any) -> None:
        if isinstance(value, Algorithm):
            self._admit(value.function)
            value = value.bound
        if _is_harmless(value):
            return
        if not isinstance(value, FunctionType):
            raise Uncopyable
        if value not in self.sources:
            self.sources[value] = source = Source.of(value.__code__)
            self._outside[value] = _outside_names(value, source)
            for reached in self._outside[value].values():
                self._admit(reached)


def _is_harmless(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_harmless, value))
    if isinstance(value, SimpleNamespace):
        return _is_harmless(tuple(vars(value).values()))
    if isinstance(value, Algorithm):
        return _is_harmless((value.function, value.bound))
    if isinstance(value, int | float | str | range | np.ufunc | None):
        return True
    if isinstance(value, type) and issubclass(value, Exception):
        return True
    module = f"{getattr(value, '__module__', '')}."
    ours = module.startswith(("math.", "collviz.algorithms.", "collviz.basics.units."))
    return callable(value) and (ours or any(value is known for known in _HARMLESS))


def _outside_names(function: FunctionType, source: Source) -> dict[str, Any]:
    """What the function uses from outside itself. Of a module, that is only the members that it names."""
    try:
        (tree,) = ast.parse("\n".join(source.lines)).body
        known = {**vars(builtins), **function.__globals__, **inspect.getclosurevars(function).nonlocals}
    except (SyntaxError, ValueError):
        raise Uncopyable from None
    defaults = (function.__defaults__, *(function.__kwdefaults__ or {}).values())
    if not isinstance(tree, ast.FunctionDef) or tree.name != source.name or not _is_harmless(defaults):
        raise Uncopyable
    nodes = [node for statement in tree.body for node in ast.walk(statement)]
    if any(isinstance(node, ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal) for node in nodes):
        raise Uncopyable
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    outside = {name.id: known[name.id] for name in names if name.id in known and name.id not in own}
    for name, value in outside.items():
        if isinstance(value, ModuleType):
            members = [n.attr for n in nodes if isinstance(n, ast.Attribute) and ast.unparse(n.value) == name]
            outside[name] = SimpleNamespace(**{member: getattr(value, member, None) for member in members})
    return outside


def _compile(text: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
        for node in list(ast.walk(tree)):
            if isinstance(node, ast.While):
                node.body.insert(0, ast.fix_missing_locations(ast.Expr(_call("_pass"))))
            elif isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in _LARGEST_OPERAND:
                field = "right" if isinstance(node, ast.BinOp) else "value"
                most = ast.Constant(_LARGEST_OPERAND[type(node.op)])
                setattr(node, field, ast.fix_missing_locations(_call("_bounded", getattr(node, field), most)))
        module = compile(tree, NO_FILE, "exec", __future__.annotations.compiler_flag)
    return [constant for constant in module.co_consts if isinstance(constant, CodeType)][-1]


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _give_up() -> NoReturn:
    raise Mistake("endless_loop", "runs away.")


def _bounded(number: Any, most: int) -> Any:
    if isinstance(number, int) and number > most:
        _give_up()
    return number


def _short_range(*arguments: int) -> range:
    _bounded(len(range(*arguments)), _LONGEST_RANGE)
    return range(*arguments)
