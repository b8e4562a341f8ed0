"""Small changes to one statement of a function: the usual slips, undone."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

_OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub, ast.BitXor, ast.Mult),
    ast.Sub: (ast.Add, ast.BitXor, ast.FloorDiv),
    ast.Mult: (ast.Add, ast.FloorDiv, ast.Pow),
    ast.Div: (ast.FloorDiv,),
    ast.FloorDiv: (ast.Mult, ast.Mod),
    ast.Pow: (ast.Mult, ast.BitXor),
    ast.BitXor: (ast.Pow, ast.BitAnd, ast.BitOr),
    ast.BitOr: (ast.BitXor, ast.BitAnd),
    ast.BitAnd: (ast.BitXor, ast.BitOr),
    ast.LShift: (ast.RShift,),
    ast.RShift: (ast.LShift,),
}
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_STEP_ADVICE = (
    "Outside a step, each verb waits for its peer before the next one starts. Put {} in one "
    "`with {}.step():` block, so that they are posted together."
)


class Edit(NamedTuple):
    line: int
    advice: str
    # The whole function after the change.
    text: str
    # In nodes of the syntax tree. Of two cures, the one that leaves simpler code is likelier what was meant.
    growth: int


def edits(text: str, first_line: int) -> Iterator[Edit]:
    """Changes to the function in `text`, whose `def` is on `first_line`."""
    function = ast.parse(text).body[0]
    assert isinstance(function, ast.FunctionDef)
    lines, variants = text.splitlines(), _Variants(function)
    for statement in ast.walk(function):
        yield from _steps(statement, lines, first_line)
        for part in _parts(statement):
            size, was = _size(part), ast.unparse(part)
            before = lines[part.lineno - 1].encode()[: part.col_offset].decode()
            after = lines[part.end_lineno - 1].encode()[part.end_col_offset :].decode()
            for new, line in variants.within(part, statement):
                written = before + ast.unparse(new) + after
                changed = [*lines[: part.lineno - 1], written, *lines[part.end_lineno :]]
                advice = f"{_reason(was, written)}Write `{written.strip()}` instead."
                yield Edit(first_line + line - 1, advice, "\n".join(changed), _size(new) - size)


def _parts(statement: ast.AST) -> list[Any]:
    """A simple statement itself, or the expression that heads a block."""
    if isinstance(statement, ast.If | ast.While):
        return [statement.test]
    if isinstance(statement, ast.For):
        return [statement.iter]
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.Return) and statement.value:
        value = statement.value
        return [value, *value.elts] if isinstance(value, ast.Tuple) else [value]
    return [statement] if isinstance(statement, ast.Expr | ast.AugAssign) else []


def _size(node: ast.AST) -> int:
    # A forgotten `reduce=True` is as common as a spare one.
    if isinstance(node, ast.keyword) and node.arg == "reduce":
        return 0
    return isinstance(node, ast.expr) + sum(map(_size, ast.iter_child_nodes(node)))


def _reason(old: str, new: str) -> str:
    added, adds = "reduce=True" in old, "reduce=True" in new
    if added == adds:
        return ""
    return "What arrives here must be added to what is there. " if adds else "Nothing should be added here. "


def _verbs(node: ast.AST) -> Iterator[ast.Attribute]:
    return (n for n in ast.walk(node) if isinstance(n, ast.Attribute) and n.attr in ("send", "recv"))


def _steps(block: ast.AST, lines: list[str], first_line: int) -> Iterator[Edit]:
    """Each run of statements that send or receive, put in one step."""
    for field in ("body", "orelse") if isinstance(block, ast.stmt) else ():
        talking = [s for s in getattr(block, field, ()) if any(_verbs(s))]
        for index, first in enumerate(talking):
            for last in talking[index:]:
                if first is last and not isinstance(first, ast.For):
                    continue
                start, stop, comm = first.lineno - 1, last.end_lineno, ast.unparse(next(_verbs(first)).value)
                inside = [
                    " " * first.col_offset + f"with {comm}.step():",
                    *(" " + x for x in lines[start:stop]),
                ]
                top, bottom = first_line + start, first_line + stop - 1
                advice = _STEP_ADVICE.format(
                    f"lines {top} to {bottom}" if top < bottom else f"line {top}", comm
                )
                yield Edit(first_line + start, advice, "\n".join([*lines[:start], *inside, *lines[stop:]]), 0)


def _with(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _is_sum(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _plus(node: ast.expr, amount: int) -> ast.expr:
    """`node + amount`, folded into the constant that it ends with."""
    match node:
        case ast.Constant(int(value)):
            return ast.Constant(value + amount)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, ast.Constant(int(value))):
            node, amount = left, amount + (value if isinstance(sign, ast.Add) else -value)
    return (
        ast.BinOp(node, ast.Add() if amount > 0 else ast.Sub(), ast.Constant(abs(amount))) if amount else node
    )


class _Variants:
    def __init__(self, function: ast.FunctionDef) -> None:
        nodes = list(ast.walk(function))
        names = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        parameters = [node.arg for node in nodes if isinstance(node, ast.arg)]
        self._locals = list(dict.fromkeys([*parameters, *(name.id for name in names)]))
        # What has members, is indexed or is sent is no number, and is confused only with its like.
        objects = [node.value for node in nodes if isinstance(node, ast.Subscript)]
        objects += [n.value for n in nodes if isinstance(n, ast.Attribute) and not n.attr.startswith("bit_")]
        objects += [n.args[0] for n in nodes if isinstance(n, ast.Call) and n.args and any(_verbs(n.func))]
        self._objects = {node.id for node in objects if isinstance(node, ast.Name)}
        self._sizes = [node for node in nodes if isinstance(node, ast.Attribute) and node.attr == "size"][:1]

    def within(self, node: Any, parent: ast.AST) -> Iterator[tuple[Any, int]]:
        """`node` with one change anywhere inside it, and the line of that change."""
        for new in self._of(node, parent):
            yield new, node.lineno
        if isinstance(node, ast.Tuple) and isinstance(parent, ast.stmt):
            return  # its items are parts of their own
        for field, value in ast.iter_fields(node):
            for index, child in enumerate(value if isinstance(value, list) else [value]):
                if isinstance(child, ast.AST) and field != "target":
                    for new, line in self.within(child, node):
                        items = [*value[:index], new, *value[index + 1 :]] if child is not value else new
                        yield _with(node, **{field: items}), line

    def _is_number(self, node: ast.AST) -> bool:
        match node:
            case ast.Name(name):
                return name in self._locals and name not in self._objects
            case ast.Attribute(attr=name) | ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                return name in ("rank", "size", "len", "int", "min", "max", "ceil", "bit_length")
        return isinstance(node, ast.BinOp | ast.UnaryOp)

    def _of(self, node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
        if isinstance(node, ast.expr) and self._is_number(node) and not _is_sum(parent):
            yield from (_plus(node, 1), _plus(node, -1))
            if _is_sum(node):
                yield from (ast.BinOp(node, ast.Mod(), size) for size in self._sizes)
        if isinstance(node, ast.BinOp | ast.AugAssign):
            yield from (_with(node, op=other()) for other in _OPERATORS.get(type(node.op), ()))
        match node:
            case ast.Constant(bool(value)):
                yield ast.Constant(not value)
            case ast.Constant(int()):
                yield from (_plus(node, amount) for amount in (1, -1, 2, -2))
            case ast.Name(name) if name in self._locals:
                alike = (n for n in self._locals if (n in self._objects) == (name in self._objects))
                yield from (ast.Name(other) for other in alike if other != name)
            case ast.Attribute(attr="rank" | "size" as name):
                yield _with(node, attr="size" if name == "rank" else "rank")
            case ast.BinOp(left, op, right):
                yield from (left, right)
                if isinstance(op, ast.Sub | ast.Pow | ast.LShift):
                    yield ast.BinOp(right, op, left)
            case ast.UnaryOp(operand=inner) | ast.Subscript(inner, ast.Slice()):
                yield inner
            case ast.BoolOp(op, values):
                yield from (*values, ast.BoolOp(ast.Or() if isinstance(op, ast.And) else ast.And(), values))
            case ast.Compare(ops=ops):
                for index, old in enumerate(ops):
                    others = (kind() for kind in _COMPARISONS if not isinstance(old, kind))
                    yield from (_with(node, ops=[*ops[:index], new, *ops[index + 1 :]]) for new in others)
            case ast.Tuple([first, second], ast.Load()):
                yield _with(node, elts=[second, first])
            case ast.Call(ast.Attribute(attr="send" | "recv" | "copy" as verb), keywords=keywords):
                plain = [keyword for keyword in keywords if keyword.arg != "reduce"]
                yield _with(node, keywords=plain)
                if verb != "send":
                    yield _with(node, keywords=[*plain, ast.keyword("reduce", ast.Constant(True))])
            case ast.Call(ast.Name("reversed"), [inner]):
                yield inner
        if isinstance(parent, ast.For) and isinstance(node, ast.expr):
            yield ast.Call(ast.Name("reversed"), [node], [])
