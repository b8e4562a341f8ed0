"""Questions, hints and solutions for "Real ranks"."""

import torch
import torch.distributed as dist

from collviz.course import Lesson, NumberExercise, Prediction, RanksExercise, right, wrong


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


def sparse_sum(x):
    p, r = dist.get_world_size(), dist.get_rank()
    chunk = x.tensor_split(p)

    def swap(outgoing, length):
        incoming = torch.empty(length, dtype=outgoing.dtype)
        sending = dist.isend(outgoing, dst=(r + 1) % p)
        dist.recv(incoming, src=(r - 1) % p)
        sending.wait()
        return incoming

    def pass_on(outgoing, like):
        where = outgoing.nonzero().flatten().int()
        # An entry with its position takes twice the bytes. No positions and all the values means dense.
        where, values = (where, outgoing[where]) if 2 * len(where) < len(outgoing) else (where[:0], outgoing)
        lengths = swap(torch.tensor([len(where), len(values)]), 2).tolist()
        where, values = swap(where, lengths[0]), swap(values, lengths[1])
        return values if len(values) > len(where) else torch.zeros_like(like).index_put_((where,), values)

    for k in range(2 * (p - 1)):
        sent, received = chunk[(r - k - 1) % p], chunk[(r - k - 2) % p]
        arrived = pass_on(sent, like=received)
        received.copy_(received + arrived if k < p - 1 else arrived)


def sparse_gradients():
    generator = torch.Generator().manual_seed(0)
    dense = torch.randint(1, 100, (3, 6000), generator=generator).float()
    sparse = dense * (torch.rand(3, 6000, generator=generator) < 0.01)
    return {
        "With 1% of the entries filled": (sparse, 3_000),
        "With every entry filled": (dense, 32_500),
        "With the first third filled, and 1% of the rest": (
            torch.cat([dense[:, :2000], sparse[:, 2000:]], 1),
            18_500,
        ),
        "With nothing on rank 1": (sparse * torch.tensor([[1], [0], [1]]), 3_000),
    }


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
        "sparse_sum": RanksExercise(
            title="Mostly zeros",
            challenge=True,
            solution=sparse_sum,
            expected=lambda given: given.sum(0),
            budgets=sparse_gradients,
            hints=[
                "Keep your ring, and change only `pass_on`. It can send the positions that are not zero, and their "
                "values.",
                "The receiver supplies the memory, and does not know how much. So send the lengths first, in a "
                "message whose size is fixed.",
                "Positions cost bytes too, and sums fill up as they go round. Decide afresh for each message "
                "whether to send it sparse or whole, and let the first message say which. Your neighbour may decide "
                "otherwise in the same step.",
            ],
            explanation="The price is extra messages in every step, and a wait for the lengths before the data can "
            "be received. The gain shrinks as ranks are added, since a sum has an entry wherever any rank had one.",
        ),
    },
)
