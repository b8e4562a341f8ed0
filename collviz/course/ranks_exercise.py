"""An exercise whose answer moves data with torch.distributed, and is tried on real ranks."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from types import FrameType
from typing import TYPE_CHECKING, Any

from collviz.basics.errors import CollvizError
from collviz.course.borrowing import Call, Spy, does_not_count, module_of
from collviz.course.exercise import Exercise, Outcome
from collviz.course.function_exercise import brief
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
    """A send's kind is where it goes, and how many elements and bytes it carries."""
    name, given = frame.f_code.co_name, frame.f_locals
    if not module_of(frame).startswith("torch.distributed"):
        return Call("`rank.run`", "run") if frame.f_code is Rank.run.__code__ else None
    if name in ("send", "isend"):
        to = given["group_dst"] if given["dst"] is None else given["dst"]
        return Call("send", (to, given["tensor"].numel(), given["tensor"].nbytes))
    return Call(f"`dist.{name}`", "collective") if COLLECTIVES.match(name) else None


@dataclass(kw_only=True, eq=False)
class RanksExercise(Exercise):
    """The answer is called on real ranks, and must leave `expected(every rank's tensor)` in its argument.

    It may use torch's collectives only if it need not be a `ring`, and has no `budgets`. Those are the
    cases to try: for each description, every rank's tensor and the most bytes that a rank may send.
    """

    expected: Callable[[Tensor], Tensor]
    ring: bool = False
    budgets: Callable[[], Mapping[str, tuple[Tensor, int]]] | None = None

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
        for case, (given, budget) in (self.budgets() if self.budgets else {}).items():
            if fault := self._fault(answer, given, budget):
                return self._failed(f"**{case}.** {fault}")
        within = ", within every budget" if self.budgets else ""
        return Outcome(self, "passed", f"It gave the right result on {RANKS} real ranks{within}.")

    def _fault(self, answer: Any, given: Tensor, budget: int | None = None) -> str:
        def attempt(rank: Rank) -> tuple[Tensor, list[Call]]:
            x, spy = given[rank.rank].clone(), Spy(answer, collective_or_send)
            spy.run(answer, x)
            return x, spy.calls

        try:
            results, calls = zip(*checking_world().call(attempt), strict=True)
        except CollvizError as error:
            theirs = [line.strip() for line in str(error).splitlines() if "in attempt:" not in line]
            return f"It fails on {RANKS} real ranks. {' · '.join(filter(None, theirs))}"
        by_hand = self.ring or self.budgets
        for call in chain(*calls):
            if call.name != "send" and (by_hand or call.kind != "collective"):
                tools = "`dist.isend` and `dist.recv`" if by_hand else "`torch.distributed`"
                return does_not_count(call, f"Move the data yourself, with {tools}.")
        wanted = self.expected(given)
        for rank, result in enumerate(results):
            if result.shape != wanted.shape or not result.allclose(wanted):
                if budget is not None and result.shape == wanted.shape:
                    i = int((~result.isclose(wanted)).nonzero()[0])
                    return f"On rank {rank}, `x[{i}]` ends as {result[i]:g}, but should end as {wanted[i]:g}."
                return (
                    f"Rank {rank} of {RANKS} begins with `{brief(given[rank].tolist())}` and ends with "
                    f"`{brief(result.tolist())}`, but should end with `{brief(wanted.tolist())}`."
                )
        if budget is not None:
            return over_budget(calls, budget)
        return off_the_ring(calls, len(wanted)) if self.ring else ""


def over_budget(sends: Sequence[list[Any]], budget: int) -> str:
    sent = [sum(send.kind[2] for send in its_sends) for its_sends in sends]
    if not all(sent):
        return "The sums are right, but the data did not travel by `dist.isend` or `dist.send`."
    if (most := max(sent)) > budget:
        return f"The sums are right, but rank {sent.index(most)} sends {most:,} bytes, and the target is {budget:,}."
    return ""


def off_the_ring(sends: Sequence[list[Any]], length: int) -> str:
    steps, chunk = 2 * (RANKS - 1), math.ceil(length / RANKS)
    for rank, its_sends in enumerate(sends):
        neighbour, messages = (rank + 1) % RANKS, [send.kind[:2] for send in its_sends]
        if len(messages) != steps or any(to != neighbour or size > chunk for to, size in messages):
            sent = ", ".join(f"{size} elements to rank {to}" for to, size in messages) or "nothing"
            return (
                f"The sums are right, but this is not the ring. Rank {rank} should send {steps} chunks of up to "
                f"{chunk} elements, all to rank {neighbour}. With `dist.isend` and `dist.send` it sends {sent}."
            )
    return ""
