"""Questions, hints and solutions for "Tune your own model"."""

import collviz as cv
from collviz.course import PuzzleExercise
import numpy as np
import math
from collviz.course import RING, AlgorithmExercise, FunctionExercise, Lesson, Prediction, Target, right, wrong


def premium(slow, fast):
    return slow / fast - 1


def some_steps(rng):
    fast = int(rng.integers(1, 9))
    return fast + int(rng.integers(1, 9)), fast


@cv.algorithm("allreduce")
def my_ring(comm, data):
    p, r = comm.size, comm.rank
    left, right = (r - 1) % p, (r + 1) % p
    chunk = data.split(p)
    for k in range(2 * (p - 1)):
        adding = k < p - 1
        with comm.step("reduce-scatter" if adding else "allgather"):
            comm.send(chunk[(r - k - 1) % p], to=right)
            comm.recv(chunk[(r - k - 2) % p], source=left, reduce=adding)


def to_compress(ready, sizes, deadline):
    # For each number of MB that could be compressed among the buckets from k on, one way to do it.
    ways = {0: []}
    for k in reversed(range(len(sizes))):
        ways = {mb + sizes[k]: [k, *chosen] for mb, chosen in ways.items()} | ways
        # Bucket k and all that follow it must fit between ready[k] and the deadline.
        needed = 2 * (ready[k] + sum(sizes[k:]) - deadline)
        ways = {mb: chosen for mb, chosen in ways.items() if mb >= needed}
    return ways[min(ways)]


def compressed_in_time(chosen, ready, sizes, deadline):
    chosen, free = set(chosen), 0
    if not chosen <= set(range(len(sizes))):
        raise ValueError(f"the buckets are numbered from 0 to {len(sizes) - 1}.")
    for k, size in enumerate(sizes):
        free = max(free, ready[k]) + (size / 2 if k in chosen else size)
    if free > deadline:
        raise ValueError(f"the last bucket ends at {free:g} ms (modelled), which is after the deadline.")
    return sum(sizes[k] for k in chosen)


def some_step(buckets, seed):
    """The deadline is midway between compressing everything and nothing."""
    rng = np.random.default_rng(seed)
    ready, sizes = rng.integers(5, 60, buckets).cumsum().tolist(), rng.integers(20, 70, buckets).tolist()
    ends = [max(ready[k] + share * sum(sizes[k:]) for k in range(buckets)) for share in (0.5, 1)]
    return ready, sizes, math.ceil(sum(ends) / 2)


lesson = Lesson(
    predictions={
        "which_first": Prediction(
            "The embedding is this model's first layer, and its largest tensor. When is its gradient ready?",
            wrong(
                "Before all the others.",
                "Forward uses it first. Backward starts from the loss, at the other end.",
            ),
            wrong(
                "With all the others.",
                "Your code sees them all when `backward()` returns. But inside that call, they are finished one "
                "at a time.",
            ),
            right(
                "After all the others.",
                "Its gradient needs those of all the layers after it, so it waits for every one.",
            ),
        ),
        "accumulate": Prediction(
            "Now each rank accumulates 16 batches before it communicates. What happens to the premium that the "
            "fast networks are worth?",
            right(
                "It falls a long way.",
                "The same wait is now spread over 16 times as much computing. The price is a batch 16 times as "
                "large, which not every training run can use.",
            ),
            wrong(
                "It stays the same.",
                "The allreduces take just as long. But the premium goes with the ratio of whole steps, and both "
                "steps have grown.",
            ),
            wrong(
                "It rises a long way.",
                "The 16 gradients are added up on the rank, so what it sends is as large as one.",
            ),
        ),
        "one_machine": Prediction(
            "These two ranks share one machine, and may have no core to spare. How much will overlap gain?",
            wrong(
                "More than on a cluster.",
                "With no wire, an allreduce is all copying and adding. Who does that work?",
            ),
            right(
                "Less than on a cluster.",
                "Little or nothing. A core has to copy and add every byte, and meanwhile it cannot run "
                "backward. Overlap pays when something else, such as a network card, does the work. The "
                "calibration measures this stolen time.",
            ),
        ),
        "same_losses": Prediction(
            "We train twice from the same seeds: with PyTorch's allreduce, and with your ring. How will the losses "
            "compare?",
            wrong(
                "They must be equal, down to the last bit.",
                "The ring was proved to add the right numbers, but it may add them in another order, and "
                "floating-point sums depend on the order.",
            ),
            wrong(
                "The ring's fall more slowly.",
                "An algorithm decides how long the sum takes, and not what it is. The model cannot tell.",
            ),
            right(
                "They agree, apart from rounding.",
                "Both compute the same average. Only the rounding can differ.",
            ),
        ),
    },
    exercises={
        "premium": FunctionExercise(
            title="The premium",
            solution=premium,
            inputs=some_steps,
            hints=[
                "If the step takes half as long, you can pay twice as much for an hour: a premium of 1.",
                "With prices 1 and `1 + x`, a step costs `slow` on one and `(1 + x) * fast` on the other.",
            ],
            explanation="The premium is on the whole cluster, GPUs included. If the network is a tenth of the "
            "bill, a premium of 20% lets it cost three times as much.",
        ),
        "ring": AlgorithmExercise(
            title="The ring, once more",
            solution=my_ring,
            route=RING,
            target=Target(rounds=lambda p: 2 * (p - 1), traffic=lambda p: 2 * (p - 1) / p),
            hints=[
                "There are two loops of `p - 1` steps. Each step sends a chunk right, and receives one from the left.",
                "First send `chunk[(r - k - 1) % p]` and add into `chunk[(r - k - 2) % p]`. Then send "
                "`chunk[(r - k) % p]` and replace `chunk[(r - k - 1) % p]`.",
            ],
            explanation="The chunk numbers fall by one in every step, straight through both halves. So one loop "
            "will do, which stops adding halfway.",
        ),
        "to_compress": PuzzleExercise(
            title="Compress as little as you can",
            challenge=True,
            solution=to_compress,
            cases=[some_step(buckets, seed) for buckets in (4, 8, 20, 50) for seed in range(3)],
            cost=compressed_in_time,
            measure="compresses {} MB",
            hints=[
                "Compressing a bucket gains nothing if the network then stands idle, waiting for a later one.",
                "The deadline is met just when, for every k, bucket k and all those after it fit between `ready[k]` "
                "and the deadline. So each k demands some number of compressed MB from k on.",
                "Work backwards from the last bucket. Many choices give the same total, so keep a dict from each "
                "total that is possible to one choice that gives it, and drop the totals that fall short.",
            ],
            explanation="A late bucket helps with every one of those demands, and an early one with few. So "
            "compression is worth most at the end of backward, and whatever is sent before the network's last pause "
            "can keep all its digits.",
        ),
    },
)
