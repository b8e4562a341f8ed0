"""Reads a pickle of plain values: numbers, text, lists, tuples and dicts. It has no way to import or call.

`pickle.Unpickler` can be told to refuse imports, but a few bytes still make it allocate gigabytes or hash a
tuple for ever. Here memory and time grow only with the file.
"""

from __future__ import annotations

import pickle
import struct
from typing import Any

_MOST_INTEGER_BYTES = 16
_CONSTANTS = {pickle.NONE[0]: None, pickle.NEWTRUE[0]: True, pickle.NEWFALSE[0]: False}
_NUMBERS = {
    code[0]: struct.Struct(form)
    for code, form in {pickle.BININT2: "<H", pickle.BININT: "<i", pickle.BINFLOAT: ">d"}.items()
}
_TUPLES = {pickle.EMPTY_TUPLE[0]: 0, pickle.TUPLE1[0]: 1, pickle.TUPLE2[0]: 2, pickle.TUPLE3[0]: 3}
# For these, how many bytes the number after the opcode has.
_TEXTS = {pickle.SHORT_BINUNICODE[0]: 1, pickle.BINUNICODE[0]: 4}
_PUTS = {pickle.BINPUT[0]: 1, pickle.LONG_BINPUT[0]: 4}
_SKIPPED = {pickle.PROTO[0]: 1, pickle.FRAME[0]: 8}
_GET, _LONG_GET, _MEMOIZE = pickle.BINGET + pickle.LONG_BINGET + pickle.MEMOIZE
_BYTE, _LONG, _LIST, _DICT = pickle.BININT1 + pickle.LONG1 + pickle.EMPTY_LIST + pickle.EMPTY_DICT
_MARK, _TUPLE, _STOP = pickle.MARK + pickle.TUPLE + pickle.STOP
_APPEND, _APPENDS, _SET, _SETS = pickle.APPEND + pickle.APPENDS + pickle.SETITEM + pickle.SETITEMS


class NotPlain(Exception):
    """The pickle holds an instruction that makes something other than a plain value."""


def load_plain(data: bytes) -> Any:
    """Raises NotPlain, EOFError if the pickle stops short, or ValueError if it is damaged."""
    try:
        return _run(data)
    except (LookupError, TypeError, AttributeError, struct.error) as error:
        raise ValueError(error) from None


def _run(data: bytes) -> Any:
    stack: list[Any] = []
    below: list[list[Any]] = []
    memo: dict[int, Any] = {}
    # With the padding, an instruction that is cut in two reads past the end and not out of range.
    at, end, data = 0, len(data), data + bytes(8)
    while at < end:
        code = data[at]
        at += 1
        if code == _GET:  # the branches are in order of frequency
            stack.append(memo[data[at]])
            at += 1
        elif code == _BYTE:
            stack.append(data[at])
            at += 1
        elif code == _MARK:
            below.append(stack)
            stack = []
        elif code == _LIST:
            stack.append([])
        elif code == _APPENDS:
            items, stack = stack, below.pop()
            stack[-1].extend(items)
        elif code in _CONSTANTS:
            stack.append(_CONSTANTS[code])
        elif code in _NUMBERS:
            stack += _NUMBERS[code].unpack_from(data, at)
            at += _NUMBERS[code].size
        elif code == _DICT:
            stack.append({})
        elif code == _SETS:
            items, stack = stack, below.pop()
            _set(stack[-1], items)
        elif code == _LONG and data[at] <= _MOST_INTEGER_BYTES:
            start, at = at + 1, at + 1 + data[at]
            stack.append(int.from_bytes(data[start:at], "little", signed=True))
        elif code == _LONG_GET:
            stack.append(memo[int.from_bytes(data[at : at + 4], "little")])
            at += 4
        elif code == _MEMOIZE:
            memo[len(memo)] = stack[-1]
        elif code in _PUTS:
            start, at = at, at + _PUTS[code]
            memo[int.from_bytes(data[start:at], "little")] = stack[-1]
        elif code in _TEXTS:
            start = at + _TEXTS[code]
            at = start + int.from_bytes(data[at:start], "little")
            stack.append(data[start:at].decode("utf-8", "replace"))
        elif code in _TUPLES:
            stack.append(tuple(reversed([stack.pop() for _ in range(_TUPLES[code])])))
        elif code == _TUPLE:
            items, stack = stack, below.pop()
            stack.append(tuple(items))
        elif code == _APPEND:
            stack[-2].append(stack.pop())
        elif code == _SET:
            _set(stack[-3], [stack.pop(-2), stack.pop()])
        elif code in _SKIPPED:
            at += _SKIPPED[code]
        elif code == _STOP:
            return stack.pop()
        else:
            raise NotPlain
    raise EOFError


def _set(target: dict[Any, Any], items: list[Any]) -> None:
    keys = items[::2]
    if not {str, int}.issuperset(map(type, keys)):
        raise NotPlain
    target.update(zip(keys, items[1::2], strict=True))
