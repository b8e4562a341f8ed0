"""The verbs: everything that an algorithm can do."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from sys import _getframe
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.wording import count
from collviz.schedule.piece import Piece, Pieces
from collviz.schedule.problem import Mistake
from collviz.schedule.schedule import COPY, RECV, SEND
from collviz.schedule.tape import WIRE, Step, Tape
from collviz.schedule.wires import WIRES, wire_number

_LISTS = (list, tuple, range)


class Comm:
    """One rank's view of a group: it is number `rank` of `size`."""

    __slots__ = ("_members", "_own", "_tape", "size")

    def __init__(self, tape: Tape, members: Sequence[int]) -> None:
        self._tape, self._members = tape, members
        self._own = members.index(tape.rank) if tape.rank in members else None
        self.size = len(members)

    @property
    def rank(self) -> int:
        if self._own is None:
            hint = "Only the members of a group may use it. Guard the call with `if comm.rank in members:`."
            raise Mistake("misuse", f"uses the group {list(self._members)}, which it is not in.", hint)
        return self._own

    def send(self, piece: Pieces, to: int | Sequence[int], *, wire: str | None = None) -> None:
        """Send `piece` to rank `to`. Outside a step, wait until that rank receives it.

        To a list of ranks, it leaves once and the switch multicasts it. With `wire`, "bfloat16" or "int8",
        the piece is first rounded where it lies, and travels in that format.
        """
        tape = self._tape
        sent = tape.table.join(piece, "comm.send")
        flags = tape.wire if wire is None else _wire_flags(wire)
        if type(to) is not int and isinstance(to, _LISTS):
            tape.add_switched(SEND, self._peers(to, "multicasts to"), sent._index, flags, _getframe(1))
        else:
            tape.add(SEND, self._peer(to, "sends to"), sent._index, -1, flags, _getframe(1))

    def recv(self, piece: Pieces, source: int | Sequence[int], *, reduce: bool = False) -> None:
        """Receive into `piece` from rank `source`: replace what is there, or with `reduce` add to it.

        From a list of ranks, the switch adds what they send, and only the sum arrives.
        """
        tape = self._tape
        into = self._target(piece, "comm.recv")
        if type(source) is not int and isinstance(source, _LISTS):
            peers = self._peers(source, "has the switch add from")
            tape.add_switched(RECV, peers, into._index, bool(reduce), _getframe(1))
        else:
            tape.add(RECV, self._peer(source, "receives from"), into._index, -1, bool(reduce), _getframe(1))

    def copy(self, source: Pieces, into: Pieces, *, reduce: bool = False) -> None:
        """Copy, or with `reduce` add, within this rank. All of `source` is read before `into` is written."""
        read, written = self._tape.table.join(source, "comm.copy"), self._target(into, "comm.copy")
        if read._length != written._length:
            what = (
                f"copies {count(read._length, 'element')} ({read!r}) into {written._length:,} ({written!r})."
            )
            raise Mistake("unequal_lengths", what, "The two pieces of a copy must be equally long.")
        self._tape.add(COPY, -1, written._index, read._index, bool(reduce), _getframe(1))

    def step(self, label: str = "") -> AbstractContextManager[None]:
        """Post every verb in the `with` block together, and go on when all are done.

        Sends carry the values held when the step began. Receives and copies apply in the order written.
        """
        return Step(self._tape, str(label))

    def scratch(self, n: int) -> Piece:
        """`n` new elements of working memory, unset at first."""
        if isinstance(n, Piece) or not hasattr(n, "__index__") or n < 0:
            hint = "comm.scratch takes a number of elements, such as len(data)."
            raise Mistake("misuse", f"calls comm.scratch({n!r}).", hint)
        return self._tape.allocate(int(n))

    def group(self, ranks: Iterable[int]) -> Comm:
        """A `comm` for these ranks alone, renumbered from 0 in the order listed. It sends nothing."""
        members = [self._members[self._number(rank, "makes a group with")] for rank in ranks]
        if len(set(members)) < len(members):
            raise Mistake("misuse", f"makes the group {members}, which lists a rank twice.")
        return Comm(self._tape, members)

    def __repr__(self) -> str:
        return f"Comm(rank={self._own}, size={self.size})"

    def _target(self, pieces: Pieces, verb: str) -> Piece:
        piece = self._tape.table.join(pieces, verb)
        if len(piece._spans) > 1:
            spans = sorted(piece._spans)
            if any(start < stop for (_, stop), (start, _) in pairwise(spans)):
                raise Mistake("misuse", f"has {verb} write to the same elements twice: {piece!r}.")
        return piece

    def _number(self, rank: Any, action: str) -> int:
        try:
            number = operator.index(rank)
        except TypeError:
            hint = "Ranks are whole numbers. Divide with //, not /."
            if isinstance(rank, Iterable) and not isinstance(rank, str):
                hint = "To reach several ranks through the switch, give them as a list of whole numbers."
            raise Mistake("bad_peer", f"{action} {rank!r}, which is not a rank.", hint) from None
        if not 0 <= number < self.size:
            known = f"the ranks are 0 to {self.size - 1}" if self.size > 1 else "the only rank is 0"
            where = "" if isinstance(self._members, range) else "in this group "
            hint = (
                "Check how this number is worked out. In a ring, it needs `% comm.size`. "
                "If there should be no peer, skip the call."
            )
            raise Mistake("bad_peer", f"{action} rank {number}, but {where}{known}.", hint)
        return number

    def _peer(self, rank: Any, action: str) -> int:
        if type(rank) is not int or not 0 <= rank < self.size:
            rank = self._number(rank, action)
        if rank == self.rank:
            hint = "Check how the peer is worked out. If it is meant to be this rank, skip the call or use `comm.copy`."
            raise Mistake("bad_peer", f"{action} itself.", hint)
        return self._members[rank]

    def _peers(self, ranks: Sequence[Any], action: str) -> list[int]:
        numbers = [self._number(rank, action) for rank in ranks]
        if self.rank in numbers:
            hint = (
                "List only the other ranks. This rank has its own piece already, and `reduce=True` adds the "
                "switch's sum to it."
            )
            raise Mistake("bad_peer", f"{action} ranks {numbers}, which include itself.", hint)
        if len(set(numbers)) < len(numbers):
            raise Mistake("bad_peer", f"{action} ranks {numbers}, one of which is listed twice.")
        return [self._members[number] for number in numbers]


def _wire_flags(wire: str) -> int:
    try:
        return wire_number(wire) * WIRE
    except InputError:
        hint = f"The formats are {' and '.join(repr(known.name) for known in WIRES.values())}."
        raise Mistake("misuse", f"sends with wire={wire!r}.", hint) from None
