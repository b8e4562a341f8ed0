"""Questions, hints and solutions for "Buckets and overlap"."""

from collviz.course import PuzzleExercise
import numpy as np
from itertools import accumulate, pairwise
from collviz.course import FunctionExercise, Lesson, NumberExercise, Prediction, right, wrong


def finish_time(ready, seconds):
    free = 0
    for full, duration in zip(ready, seconds, strict=True):
        free = max(free, full) + duration
    return free


def some_queue(rng):
    buckets = rng.integers(1, 6)
    return rng.integers(1, 9, buckets).cumsum().tolist(), rng.integers(1, 9, buckets).tolist()


def pack(sizes, cap):
    buckets, filling = [], 0
    for size in sizes:
        filling += size
        if filling >= cap:
            buckets.append(filling)
            filling = 0
    if filling:
        buckets.append(filling)
    return buckets


def some_gradients(rng):
    return rng.integers(1, 10, rng.integers(2, 9)).tolist(), int(rng.integers(3, 12))


def best_buckets(ready, transfer, overhead):
    # For the first n gradients: the earliest time by which they can all be sent, and how.
    best = [(0, [])]
    for n in range(1, len(ready) + 1):
        best.append(
            min(
                (max(free, ready[n - 1]) + overhead + sum(transfer[done:n]), [*counts, n - done])
                for done, (free, counts) in enumerate(best)
            )
        )
    return best[-1][1]


def last_bucket_ends(counts, ready, transfer, overhead):
    if sum(counts) != len(ready) or min(counts) < 1:
        raise ValueError(f"the counts must be 1 or more, and add up to {len(ready)}.")
    edges = list(pairwise([0, *accumulate(counts)]))
    return finish_time(
        [ready[end - 1] for _, end in edges], [overhead + sum(transfer[start:end]) for start, end in edges]
    )


def some_backward(gradients, overhead, seed):
    rng = np.random.default_rng(seed)
    gaps, transfer = rng.choice([1, 2, 3, 14], gradients), rng.choice([1, 1, 2, 12], gradients)
    return gaps.cumsum().tolist(), transfer.tolist(), overhead


lesson = Lesson(
    predictions={
        "eight_buckets": Prediction(
            "One bucket leaves 30 ms exposed. Now each of the eight layers gets a bucket of its own, which is sent "
            "as soon as it is ready. How much is exposed?",
            wrong(
                "Still about 30 ms.",
                "The network is busy for just as long. But most of that can now pass while backward is running.",
            ),
            right(
                "About 4 ms.",
                "A layer takes 5 ms to compute and under 4 ms to send, so each bucket is gone before the next is "
                "full. Only the last has nothing to hide behind.",
            ),
            wrong(
                "None.",
                "The last gradient is ready only when backward ends, and it still has to be sent.",
            ),
        ),
        "real_overhead": Prediction(
            "The overhead grows 25 times, from 4 µs to 100 µs. What becomes of the best bucket, which was 40 MB?",
            wrong(
                "It shrinks, to 8 MB.", "Smaller buckets mean more of them, and each has just become dearer."
            ),
            wrong(
                "It grows to 1 GB.",
                "That would keep the total overhead as it was, but the last bucket would take 25 times as long. The "
                "best size shares the pain between the two terms.",
            ),
            right("It grows to 200 MB.", "It goes with the square root of the overhead, and √25 is 5."),
        ),
        "embedding": Prediction(
            "A quarter of the 4 GB is now one tensor, whose gradient comes last. With a cap of 40 MB, at 100 GB/s, "
            "how much time is exposed?",
            right("About 10 ms.", "The last bucket holds the whole gigabyte, and 1 GB at 100 GB/s is 10 ms."),
            wrong(
                "About 0.4 ms.",
                "So the formula says, since `s`, `o` and `w` have not changed. But it takes the last bucket to "
                "be as large as the cap, and DDP never splits a tensor.",
            ),
            wrong(
                "About 40 ms.", "That would be all 4 GB. The other three are still hidden behind backward."
            ),
        ),
        "slow_network": Prediction(
            "The allreduces take 400 ms in all, and backward takes 100 ms. What is the least exposed time that any "
            "cap can give?",
            wrong(
                "About 400 ms.",
                "That is with one bucket. Smaller ones let the network work during backward too.",
            ),
            wrong(
                "About 2.5 ms.",
                "So the formula says, but it takes all but the last bucket to be hidden. You cannot hide 400 ms "
                "behind 100.",
            ),
            right(
                "About 300 ms.", "At best the network works all through backward, and has 300 ms still to go."
            ),
        ),
    },
    exercises={
        "finish_time": FunctionExercise(
            title="The queue",
            solution=finish_time,
            inputs=some_queue,
            hints=[
                "A bucket can start only when two things are true. What are they?",
                "It must be full, and the network must be free. So it starts at the later of `full` and `free`.",
            ],
            explanation="That one line is the heart of the tuner. If `full` is always the later, the network keeps "
            "up and only the last bucket is exposed. If `free` is, a queue builds.",
        ),
        "best_bucket": NumberExercise(
            title="The best bucket",
            solution="40 MB",
            dimension="size",
            traps={
                "1.6e15 B": "That is the product. Now take its square root.",
                "400 kB": "That is o × w, at which an allreduce is half overhead. The model's size counts too.",
                "40 MiB": "Nearly. The figures are in powers of ten, so the unit is MB.",
            },
            hints=["In bytes and seconds, s is 4e9, o is 4e-6 and w is 1e11.", "Their product is 1.6e15."],
            explanation="√(4e9 × 4e-6 × 1e11) is 4e7 bytes. There are then 100 buckets, whose overheads come to "
            "0.4 ms, and the last one takes another 0.4 ms.",
        ),
        "pack": FunctionExercise(
            title="Pack the buckets",
            solution=pack,
            inputs=some_gradients,
            hints=[
                "Add `size` to `filling` first. Then, if `filling >= cap`, append it and start again from 0.",
                "After the loop, something may be left in the open bucket. It has to be sent too.",
            ],
            explanation="So the cap is really a floor: every bucket but the last is at least that large, and it can "
            "overshoot by a whole tensor.",
        ),
        "best_buckets": PuzzleExercise(
            title="Better than any cap",
            challenge=True,
            solution=best_buckets,
            cases=[
                some_backward(gradients, overhead, seed)
                for gradients, overhead in [(5, 3), (12, 4), (40, 6), (100, 9)]
                for seed in range(3)
            ],
            cost=last_bucket_ends,
            measure="ends at {} ms (modelled)",
            hints=[
                "Suppose that you knew where the last bucket begins. What would you want of the buckets before it?",
                "Only that they finish as early as they can. That is the same puzzle, with fewer gradients.",
                "So solve it for the first gradient, then the first two, and so on, and keep every answer. For "
                "each, try every start of the last bucket.",
            ],
            explanation="The best buckets are not equal. When the network keeps up, they tend to shrink towards the "
            "end: an early bucket is hidden however large it is, while the last is always exposed. One cap cannot "
            "say that.",
        ),
    },
)
