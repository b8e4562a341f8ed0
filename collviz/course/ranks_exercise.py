"""An exercise whose answer moves data with torch.distributed, and is tried on real ranks."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from types import FrameType
from typing import TYPE_CHECKING, Any

from collviz.basics.errors import CollvizError
from collviz.course.borrowing import Call, Spy, does_not_count, module_of
from collviz.course.exercise import Exercise, Outcome
from collviz.runtime.rank.rank import Rank
from collviz.runtime.world.world import World

if TYPE_CHECKING:
    from torch import Tensor

RANKS = 3
COLLECTIVES = re.compile("all_|reduce|gather|scatter|broadcast")


@cache
def checking_world() -> World:
    return World(RANKS, distributed=True, timeout=4)


def collective_or_send(frame: FrameType) -> Call | None:
    """A send's kind is where it goes, and how many elements it carries."""
    name, given = frame.f_code.co_name, frame.f_locals
    if not module_of(frame).startswith("torch.distributed"):
        return Call("`rank.run`", "run") if frame.f_code is Rank.run.__code__ else None
    if name in ("send", "isend"):
        return Call(
            "send", (given["group_dst"] if given["dst"] is None else given["dst"], given["tensor"].numel())
        )
    return Call(f"`dist.{name}`", "collective") if COLLECTIVES.match(name) else None


@dataclass(kw_only=True, eq=False)
class RanksExercise(Exercise):
    """The answer is called on real ranks, and must leave `expected(every rank's tensor)` in its argument.

    It may use torch's collectives only if it need not be a `ring`.
    """

    expected: Callable[[Tensor], Tensor]
    ring: bool = False

    def _judge(self, answer: Any) -> Outcome:
        import torch

        if not callable(answer) or hasattr(answer, "collective"):
            return self._failed("Pass your own function of `x`, by its name, without calling it.")
        # Numbers that are easy to follow, and then uneven chunks that no rank could guess.
        readable = torch.tensor([[3.0 * (i + 1) * 10**rank for i in range(6)] for rank in range(RANKS)])
        arbitrary = 3.0 * torch.randint(100, (RANKS, 11), generator=torch.Generator().manual_seed(0))
        for given in (readable, arbitrary):
            if fault := self._fault(answer, given):
                return self._failed(fault)
        return Outcome(self, "passed", f"It gave the right result on {RANKS} real ranks.")

    def _fault(self, answer: Any, given: Tensor) -> str:
        def attempt(rank: Rank) -> tuple[Tensor, list[Call]]:
            x, spy = given[rank.rank].clone(), Spy(answer, collective_or_send)
            spy.run(answer, x)
            return x, spy.calls

        try:
            results, calls = zip(*checking_world().call(attempt), strict=True)
        except CollvizError as error:
            theirs = [line.strip() for line in str(error).splitlines() if "in attempt:" not in line]
            return f"It fails on {RANKS} real ranks. {' · '.join(filter(None, theirs))}"
        for call in chain(*calls):
            if call.name != "send" and (self.ring or call.kind != "collective"):
                tools = "`dist.isend` and `dist.recv`" if self.ring else "`torch.distributed`"
                return does_not_count(call, f"Move the data yourself, with {tools}.")
        wanted = self.expected(given)
        for rank, result in enumerate(results):
            if result.shape != wanted.shape or not result.allclose(wanted):
                return (
                    f"Rank {rank} of {RANKS} begins with `{given[rank].tolist()}` and ends with "
                    f"`{result.tolist()}`, but should end with `{wanted.tolist()}`."
                )
        return off_the_ring(calls, len(wanted)) if self.ring else ""


def off_the_ring(sends: Sequence[list[Any]], length: int) -> str:
    steps, chunk = 2 * (RANKS - 1), math.ceil(length / RANKS)
    for rank, its_sends in enumerate(sends):
        neighbour, messages = (rank + 1) % RANKS, [send.kind for send in its_sends]
        if len(messages) != steps or any(to != neighbour or size > chunk for to, size in messages):
            sent = ", ".join(f"{size} elements to rank {to}" for to, size in messages) or "nothing"
            return (
                f"The sums are right, but this is not the ring. Rank {rank} should send {steps} chunks of up to "
                f"{chunk} elements, all to rank {neighbour}. With `dist.isend` and `dist.send` it sends {sent}."
            )
    return ""
