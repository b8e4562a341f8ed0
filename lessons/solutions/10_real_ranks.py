"""Questions, hints and solutions for "Real ranks"."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import chain

import torch
import torch.distributed as dist

import collviz as cv
from collviz.course import Lesson, NumberExercise, Prediction, right, wrong
from collviz.course.borrowing import Call, Spy, does_not_count, module_of
from collviz.course.exercise import Exercise, Outcome
from collviz.runtime.rank.rank import Rank

RANKS = 3
COLLECTIVES = re.compile("all_|reduce|gather|scatter|broadcast")


@cache
def checking_world():
    return cv.World(RANKS, distributed=True, timeout=4)


def collective_or_send(frame):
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

    expected: Callable
    ring: bool = False

    def _judge(self, answer):
        if not callable(answer) or hasattr(answer, "collective"):
            return self._failed("Pass your own function of `x`, by its name, without calling it.")
        # Numbers that are easy to follow, and then uneven chunks that no rank could guess.
        readable = torch.tensor([[3.0 * (i + 1) * 10**rank for i in range(6)] for rank in range(RANKS)])
        arbitrary = 3.0 * torch.randint(100, (RANKS, 11), generator=torch.Generator().manual_seed(0))
        for given in (readable, arbitrary):
            if fault := self._fault(answer, given):
                return self._failed(fault)
        return Outcome(self, "passed", f"It gave the right result on {RANKS} real ranks.")

    def _fault(self, answer, given):
        def attempt(rank):
            x, spy = given[rank.rank].clone(), Spy(answer, collective_or_send)
            spy.run(answer, x)
            return x, spy.calls

        try:
            results, calls = zip(*checking_world().call(attempt), strict=True)
        except cv.CollvizError as error:
            theirs = [line.strip() for line in str(error).splitlines() if "in attempt:" not in line]
            return f"It fails on {RANKS} real ranks. {' · '.join(filter(None, theirs))}"
        for call in chain(*calls):
            if call.name != "send" and (self.ring or call.kind != "collective"):
                tools = "`dist.isend` and `dist.recv`" if self.ring else "`torch.distributed`"
                return does_not_count(call, f"Move the data yourself, with {tools}.")
        wanted = self.expected(given)
        for rank, result in enumerate(results):
            if result.shape != wanted.shape or not torch.allclose(result, wanted):
                return (
                    f"Rank {rank} of {RANKS} begins with `{given[rank].tolist()}` and ends with "
                    f"`{result.tolist()}`, but should end with `{wanted.tolist()}`."
                )
        return off_the_ring(calls, len(wanted)) if self.ring else ""


def off_the_ring(sends, length):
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


def average(x):
    p = dist.get_world_size()
    dist.all_reduce(x)
    x /= p


def ring_by_hand(x):
    p, r = dist.get_world_size(), dist.get_rank()
    chunk = x.tensor_split(p)

    def pass_on(outgoing, like):
        incoming = torch.empty_like(like)
        sending = dist.isend(outgoing, dst=(r + 1) % p)
        dist.recv(incoming, src=(r - 1) % p)
        sending.wait()
        return incoming

    for k in range(p - 1):
        sent, received = chunk[(r - k - 1) % p], chunk[(r - k - 2) % p]
        received += pass_on(sent, like=received)
    for k in range(p - 1):
        sent, received = chunk[(r - k) % p], chunk[(r - k - 1) % p]
        received.copy_(pass_on(sent, like=received))


lesson = Lesson(
    predictions={
        "own_memory": Prediction(
            "Every rank has a variable `x`. Rank 0 alone now runs `x += 100`. What does rank 1 find in `x`?",
            wrong(
                "Rank 0's new values.",
                "That would be so for threads, which share their variables. Ranks are processes.",
            ),
            wrong(
                "Its own values, each larger by 100.",
                "Nothing is synchronised behind your back. Data moves only when every rank asks for it to.",
            ),
            right(
                "The values that it had before.",
                "There are four variables called `x`, in four separate programs. Only a message connects them.",
            ),
        ),
        "returns": Prediction(
            "What does `y = dist.all_reduce(x)` leave in `x` and `y`?",
            right(
                "`x` is the sum, and `y` is `None`.",
                "It works in place, like your algorithms on `data`. So `x = dist.all_reduce(x)` loses the result.",
            ),
            wrong(
                "`y` is the sum, and `x` is as it was.",
                "Most of torch works like that, but a second copy of every gradient would be costly.",
            ),
            wrong(
                "`x` and `y` are both the average.",
                "The default is the sum. Dividing is up to you.",
            ),
        ),
        "smallest": Prediction(
            "An allreduce of 16 bytes takes some time. How long does one of 1 KiB take, with 64 times the data?",
            wrong(
                "About 64 times as long.",
                "That holds for large vectors, where nβ dwarfs α. Here it is the other way round.",
            ),
            wrong(
                "About 8 times as long.",
                "Copying a kilobyte takes some tens of nanoseconds. Compare that with one call of a Python function.",
            ),
            right(
                "Just about as long.",
                "Both are almost all latency: making the calls, and waiting for the other rank to notice. The "
                "curve is flat until the bytes begin to matter.",
            ),
        ),
        "same_transport": Prediction(
            "Now your ring sends its messages through gloo, just as torch's own does. What happens to its lead?",
            wrong(
                "It stays about as large.",
                "gloo's allreduce is a ring too. The algorithm never was the difference.",
            ),
            right(
                "Most or all of it goes.",
                "Both are now rings over the same sockets. What remains is in the details of the two programs.",
            ),
        ),
    },
    exercises={
        "average": RanksExercise(
            title="Average a gradient",
            solution=average,
            expected=lambda given: given.mean(0),
            hints=[
                "First sum with `dist.all_reduce(x)`, then divide by `p`.",
                "`x = x / p` makes a new tensor, and leaves the caller's as it was. `x /= p` changes it in place.",
            ],
            explanation="Do this to every parameter's gradient after `backward()`, and you have data-parallel "
            "training. DistributedDataParallel adds the buckets and the overlap of lesson 5.",
        ),
        "ring_by_hand": RanksExercise(
            title="The ring, by hand",
            solution=ring_by_hand,
            expected=lambda given: given.sum(0),
            ring=True,
            hints=[
                "`pass_on(sent, like=received)` returns what the left neighbour sent. It changes nothing itself.",
                "The first half adds it: `received += ...`. The chunks are views, so this changes `x`.",
                "The second half replaces. `received = ...` would only rename; use `received.copy_(...)`.",
            ],
            explanation="It is lesson 2's ring with the bookkeeping showing: room for what arrives, a request to "
            "wait for, and the addition as a separate pass.",
        ),
        "busbw": NumberExercise(
            title="Read a benchmark",
            solution="35 GB/s",
            dimension="bandwidth",
            traps={
                "20 GB/s": "That is algbw, the size divided by the time. Each link carries more than the size.",
                "40 GB/s": "The factor only approaches 2. Work out 2(p − 1)/p for 8 ranks.",
                "17.5 GB/s": "That counts one half of the ring.",
            },
            hints=["algbw is 1 GB divided by 0.05 s.", "Multiply it by 2(p − 1)/p, which is 1.75."],
            explanation="That is 280 Gb/s. On 400 Gb/s links, this allreduce would be using 70% of the wire.",
        ),
    },
)
