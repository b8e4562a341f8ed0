"""The symbolic `data` of an algorithm: positions in a rank's memory, without values."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NoReturn

from collviz.schedule.collectives import Span, block
from collviz.schedule.problem import Mistake

_MAX_PIECES = 1_000_000
_ARRAY_NAMES = {"all", "any", "argmax", "astype", "clone", "copy", "dtype", "fill", "flatten", "item", "max"}
_ARRAY_NAMES |= {"mean", "min", "numpy", "prod", "reshape", "sum", "tolist", "values", "view"}
_READS_HINT = (
    "An algorithm is recorded before any numbers exist, so `data` only names positions: it has len(), "
    "slices and split(k). To add, use `reduce=True` in `comm.recv` or `comm.copy`; to move, use `comm.copy`."
)


class Piece:
    """Some of a rank's elements. It has `len()`, slices and `split(k)`, but no values."""

    __slots__ = ("_index", "_length", "_spans", "_table")

    def __init__(self, table: PieceTable, index: int, spans: tuple[Span, ...]) -> None:
        self._table, self._index, self._spans = table, index, spans
        self._length = sum(stop - start for start, stop in spans)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, where: slice | int) -> Piece:
        if isinstance(where, slice):
            start, stop, stride = where.indices(self._length)
            if stride != 1:
                raise Mistake("misuse", "slices with a stride.", "Use a list of pieces to skip elements.")
            return self._part(start, stop)
        position = operator.index(where)
        if not -self._length <= position < self._length:
            raise IndexError(f"there is no element {position} in a piece of length {self._length}")
        return self._part(position % self._length, position % self._length + 1)

    def split(self, k: int | Sequence[int]) -> list[Piece]:
        """`k` consecutive pieces whose lengths differ by at most one. Some may be empty.

        Given a list of lengths, the pieces have those, from the start on.
        """
        if isinstance(k, Sequence):
            return self._cut(k)
        if not hasattr(k, "__index__") or not 1 <= k <= _MAX_PIECES:
            hint = (
                f"split(k) takes a whole number of pieces from 1 to {_MAX_PIECES:,}. Divide with //, not /."
            )
            raise Mistake("misuse", f"calls split({k!r}).", hint)
        key = (self._index, int(k))
        if key not in self._table.splits:
            self._table.splits[key] = [self._part(*block(self._length, key[1], i)) for i in range(k)]
        return self._table.splits[key].copy()

    def _cut(self, lengths: Sequence[int]) -> list[Piece]:
        if not all(hasattr(n, "__index__") and n >= 0 for n in lengths) or sum(lengths) > self._length:
            hint = (
                f"The lengths must be whole numbers that add up to at most {self._length:,}, the piece's own."
            )
            raise Mistake("misuse", f"calls split({lengths!r}).", hint)
        return [self._part(*span) for span in pairwise(accumulate(map(int, lengths), initial=0))]

    def _part(self, start: int, stop: int) -> Piece:
        spans = []
        for first, last in self._spans:
            spans.append((first + max(start, 0), min(first + stop, last)))
            start, stop = start - (last - first), stop - (last - first)
        return self._table.piece(spans)

    def __repr__(self) -> str:
        n = self._table.length
        names = [f"data[{a}:{b}]" if a < n else f"scratch[{a - n}:{b - n}]" for a, b in self._spans]
        return " + ".join(names) or "data[0:0]"

    def _read(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Mistake("reads_values", f"tries to use the values in {self!r}.", _READS_HINT)

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Piece) else self._read()

    def __hash__(self) -> int:
        return self._index

    def __getattr__(self, name: str) -> NoReturn:
        if name in _ARRAY_NAMES:
            self._read()
        raise AttributeError(f"a piece has len(), slices and split(k), but no {name!r}")

    __array__ = __bool__ = __float__ = __int__ = __index__ = __iter__ = __setitem__ = __contains__ = _read
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __round__ = __pow__ = __matmul__ = __mod__ = _read
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = _read
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _read


Pieces = Piece | Sequence["Pieces"]


class PieceTable:
    """The distinct pieces of one recording. Ranks share them, which keeps large recordings fast."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.pieces: dict[tuple[Span, ...], Piece] = {}
        self.splits: dict[tuple[int, int], list[Piece]] = {}

    def piece(self, spans: Iterable[Span]) -> Piece:
        merged: list[Span] = []
        for start, stop in spans:
            if start >= stop:
                continue
            # Scratch follows the data in the address space, but no span crosses from one to the other.
            if merged and merged[-1][1] == start != self.length:
                merged[-1] = (merged[-1][0], stop)
            else:
                merged.append((start, stop))
        key = tuple(merged)
        if key not in self.pieces:
            self.pieces[key] = Piece(self, len(self.pieces), key)
        return self.pieces[key]

    def join(self, pieces: Any, verb: str) -> Piece:
        """One piece for a piece, or for a list of them, however nested."""
        if isinstance(pieces, Piece) and pieces._table is self:
            return pieces
        if isinstance(pieces, list | tuple):
            return self.piece(span for piece in pieces for span in self.join(piece, verb)._spans)
        if isinstance(pieces, Piece):
            raise Mistake("misuse", f"gives {verb} a piece kept from an earlier call of the function.")
        raise Mistake(
            "misuse",
            f"gives {verb} a value of type {type(pieces).__name__}, where it needs a piece.",
            "A piece is `data`, a slice of it, an item of `data.split(k)`, `comm.scratch(n)`, or a list of these.",
        )
