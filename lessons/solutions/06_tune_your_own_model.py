"""Questions, hints and solutions for "Tune your own model"."""

import collviz as cv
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
    },
)
