"""Records all ranks in one call, where they differ only in their peers and chunks.

`comm.rank` then stands for every rank's number at once, and allows nothing but arithmetic. As soon as the function
does anything else with it, such as branch, the attempt is dropped and the ranks are recorded one by one. So it may
be called once more than there are ranks, which only a built-in algorithm is known not to mind.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from collviz.schedule.algorithm import Algorithm
from collviz.schedule.comm import Comm
from collviz.schedule.piece import Piece, PieceTable
from collviz.schedule.problem import Mistake
from collviz.schedule.schedule import Ops, Steps
from collviz.schedule.tape import Tape

_FEWEST_RANKS = 32


def in_lockstep(algorithm: Algorithm, ranks: int, length: int, max_verbs: int) -> Tape | None:
    """A finished Tape, equal to the one that recording each rank gives; or None if this way cannot make it."""
    if algorithm.about is None or ranks < _FEWEST_RANKS:
        return None
    tape = _SharedTape(ranks, length, max_verbs // ranks)
    try:
        algorithm(_Everyone(tape, range(ranks)), tape.table.piece([(0, length)]))
    except (Mistake, Exception):
        return None
    while tape.rank < ranks:
        tape.finish_rank()
    tape.scratch[:] = tape.scratch[0]
    return tape if tape.verbs * ranks <= max_verbs else None


def _diverge(*_: object) -> NoReturn:
    raise TypeError("The ranks may go different ways here.")


def _arithmetic(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The method, and its reflection."""

    def plain(number: Any) -> Any:
        return number.values if isinstance(number, _Each) else operator.index(number)

    def apply(left: Any, right: Any) -> _Each:
        return _Each(operation(plain(left), plain(right)))

    return apply, lambda right, left: apply(left, right)


class _Each:
    """A whole number for each rank."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __xor__, __rxor__ = _arithmetic(operator.xor)
    __bool__ = __eq__ = __hash__ = _diverge


class _Chosen:
    """A piece for each rank: their indices in the table, and rank 0's piece."""

    def __init__(self, indices: np.ndarray, first: Piece) -> None:
        self.indices, self.first = indices, first

    __bool__ = __eq__ = __hash__ = _diverge


class _Chunks(tuple[Piece, ...]):
    """What `split` gives: pieces from which each rank may choose its own."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._indices = np.array([piece._index for piece in pieces], np.int32)

    def copy(self) -> _Chunks:
        return self

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, _Each):
            return _Chosen(self._indices[index.values], self[int(index.values[0])])
        return super().__getitem__(index)


class _Splits(dict[tuple[int, int], Any]):
    def __setitem__(self, key: tuple[int, int], pieces: Sequence[Piece]) -> None:
        super().__setitem__(key, _Chunks(pieces))


class _SharedTable(PieceTable):
    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.splits = _Splits()
        # For the verb that is being recorded, if the ranks differ.
        self.chosen: np.ndarray | None = None

    def join(self, pieces: Any, verb: str) -> Piece:
        if isinstance(pieces, _Chosen) and verb in ("comm.send", "comm.recv"):
            self.chosen = pieces.indices
            return pieces.first
        return pieces if isinstance(pieces, Piece) else _diverge()


class _SharedTape(Tape):
    """Rank 0's verbs, and beside them every rank's peer and piece for each send and receive."""

    table: _SharedTable

    def __init__(self, ranks: int, length: int, most_messages: int) -> None:
        super().__init__(ranks, length)
        self.table, self._most_messages = _SharedTable(length), most_messages
        self._varying: list[tuple[np.ndarray, np.ndarray | None]] = []

    def note(self, peers: np.ndarray) -> None:
        if len(self._varying) > self._most_messages:
            _diverge()
        self._varying.append((peers, self.table.chosen))
        self.table.chosen = None

    def columns(self) -> tuple[Ops, Steps]:
        own_ops, own_steps = super().columns()
        ranks, verbs, steps = np.arange(self._ranks, dtype=np.int32), len(own_ops.kind), len(own_steps.rank)
        ops = Ops(*(np.tile(column, (len(ranks), 1)) for column in own_ops))
        ops.rank[:] = ranks[:, None]
        ops.step[:] += steps * ranks[:, None]
        for op, (peers, pieces) in zip(np.flatnonzero(own_ops.peer >= 0), self._varying, strict=True):
            ops.peer[:, op] = peers
            if pieces is not None:
                ops.piece[:, op] = pieces
        first_op = np.append(own_steps.first_op[:-1] + verbs * ranks[:, None], np.int32(verbs * len(ranks)))
        return Ops(*(column.ravel() for column in ops)), Steps(
            ranks.repeat(steps),
            np.tile(own_steps.label, len(ranks)),
            np.tile(own_steps.bare, len(ranks)),
            first_op,
            steps * np.arange(len(ranks) + 1, dtype=np.int32),
        )


class _Everyone(Comm):
    """All ranks' view of a group that they are all in."""

    _tape: _SharedTape

    def __init__(self, tape: _SharedTape, members: Sequence[int]) -> None:
        super().__init__(tape, members)
        self._order = np.array(members, np.int32)
        self._places = self._order.argsort()

    @property
    def rank(self) -> Any:
        return _Each(self._places)

    def group(self, ranks: Iterable[int]) -> Comm:
        group = super().group(ranks)
        return _Everyone(self._tape, group._members) if group.size == self.size else _diverge()

    def _peer(self, rank: Any, action: str) -> int:
        if rank.values.min() < 0 or (rank.values == self._places).any():
            _diverge()
        peers = self._order[rank.values]
        self._tape.note(peers)
        return int(peers[0])

    def _peers(self, ranks: Sequence[Any], action: str) -> list[int]:
        _diverge()
