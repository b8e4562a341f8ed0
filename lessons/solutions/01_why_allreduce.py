"""Questions, hints and solutions for "Why allreduce?"."""

import numpy as np

from collviz.course import PuzzleExercise
from collviz.course import FunctionExercise, Lesson, NumberExercise, Prediction, right, wrong


def combine(gradients, counts):
    total = sum(count * gradient for gradient, count in zip(gradients, counts, strict=True))
    return total / sum(counts)


def some_shards(rng):
    workers, weights = rng.integers(2, 6), rng.integers(1, 4)
    gradients = [rng.integers(-9, 10, weights).astype(np.float64) for _ in range(workers)]
    return gradients, rng.integers(1, 9, workers).tolist()


def shares(workers, helpers):
    p = len(workers)

    def most_within(seconds):
        own = [max(seconds * speed - 1, 0) / (p - 2) for speed in workers]
        return own + [seconds * speed / p for speed in helpers]

    # Even a worker that serves nothing has to send its whole gradient.
    low, high = 1 / min(workers), p / min(workers)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if sum(most_within(middle)) >= 1 else (middle, high)
    most = most_within(high)
    return [share / sum(most) for share in most]


def slowest_link(plan, workers, helpers):
    p, speeds = len(workers), workers + helpers
    if len(plan) != len(speeds):
        raise ValueError(f"it needs a share for each of the {len(speeds)} machines.")
    if min(plan) < -1e-9 or not abs(sum(plan) - 1) < 1e-6:
        raise ValueError("the shares must add up to 1, and none may be negative.")
    loads = [1 - share + (p - 1) * share for share in plan[:p]] + [p * share for share in plan[p:]]
    return max(load / speed for load, speed in zip(loads, speeds, strict=True))


lesson = Lesson(
    predictions={
        "average": Prediction(
            "We average the four workers' gradients. How does the result compare with the gradient of all 400 "
            "examples, computed on one device?",
            wrong(
                "It is only a rough estimate of it.",
                "Each worker's gradient alone is an estimate. But between them they have seen every example "
                "once, so their average leaves nothing out.",
            ),
            wrong(
                "It points the same way, but is smaller.",
                "Each worker has a quarter of the examples. But it takes their mean, not their sum, so its "
                "gradient is already on the right scale.",
            ),
            right(
                "It is the same, apart from rounding.",
                "The gradient is a mean over examples, and the mean of four equally large groups' means is the "
                "mean of them all.",
            ),
        ),
        "more_ranks": Prediction(
            "The gradient is large, and we go from 4 ranks to 64. What happens to the time that the parameter "
            "server's allreduce takes?",
            right(
                "It grows about twentyfold.",
                "The server's link carries 63 vectors each way instead of 3, and 63 / 3 is 21.",
            ),
            wrong(
                "It stays about the same.",
                "There are still two steps. But a step lasts until its last byte has arrived, and all the "
                "messages of a step share the server's one link.",
            ),
            wrong(
                "It falls about sixteenfold.",
                "Each worker has fewer examples. But a gradient has one number per weight, however many "
                "examples went into it, so every message is as large as before.",
            ),
        ),
        "shared_evenly": Prediction(
            "Suppose that 64 ranks shared the sending evenly. How much would each one send?",
            wrong(
                "About a 64th of a vector.",
                "Every number in a rank's vector has to reach the others somehow, so it cannot send less than "
                "a whole vector's worth.",
            ),
            right(
                "Just under two vectors.",
                "2 × 63 vectors over 64 ranks is 1.97 each. With a million ranks it would still be under 2.",
            ),
            wrong(
                "Just under 64 vectors.",
                "One to each of the others makes every rank as busy as the server. Ranks can do better by "
                "passing on sums, which carry many contributions in the space of one.",
            ),
        ),
    },
    exercises={
        "uneven_shards": FunctionExercise(
            title="Uneven shards",
            solution=combine,
            inputs=some_shards,
            hints=[
                "A plain average gives a shard of 1 example as much say as a shard of 8.",
                "A mean times its count is a sum, and sums from different shards can simply be added.",
                "Add up `count * gradient` over the workers, and divide by the total number of examples.",
            ],
            explanation="Each worker can scale its own gradient beforehand, so the only thing that they must do "
            "together is still a plain sum.",
        ),
        "server_time": NumberExercise(
            title="How long does it take?",
            solution="9.6 s",
            dimension="time",
            traps={
                "4.8 s": "That is the time to collect the gradients. The sum still has to go back out.",
                "10.24 s": "The server does not send to itself, so there are 15 messages each way.",
                "0.64 s": "That is one worker's time. The server's link carries all 15 workers' messages.",
                "0.6 s": "That is the time if all 16 ranks shared the sending evenly. Here the server does half of it.",
                "2.4 s": "Each of the billion entries takes 4 bytes.",
            },
            hints=[
                "The gradient takes 4 GB. A byte is 8 bits, so the link carries 12.5 GB a second.",
                "The server receives 15 gradients, and afterwards sends 15 copies of the sum.",
            ],
            explanation="30 × 4 GB at 12.5 GB/s is 9.6 s (modelled), in every training step, with all 16 devices "
            "waiting. Shared evenly, the same bytes would take 0.6 s.",
        ),
        "many_servers": PuzzleExercise(
            title="Many servers",
            challenge=True,
            solution=shares,
            cases=[
                ([1, 1, 1, 1], []),
                ([2, 2, 3, 3], []),
                ([1, 1, 1, 1], [1, 1]),
                ([1, 4, 4, 4], []),
                ([4, 5, 5, 6, 8, 8, 8, 10], [1, 2]),
                ([3, 4, 4, 4, 4, 4, 4, 4], [2]),
                ([2, 2, 2], [9, 9]),
            ],
            cost=slowest_link,
            target=lambda *machines: 1.001 * slowest_link(shares(*machines), *machines),
            measure="takes {} s (modelled)",
            hints=[
                "A worker with share s sends 1 − s of its gradient away, and its finished share to p − 1 others. A "
                "helper sends its share to all p.",
                "Turn the question round. If you are allowed T seconds, what is the largest share that each machine "
                "could serve?",
                "T is enough if those shares add up to 1 or more, and if the slowest worker can send one whole "
                "gradient. Halve the range of T again and again, and never let a share fall below 0.",
            ],
            explanation="With equal links and no helpers, each worker serves 1/p and sends just under two vectors, "
            "which is the ring's load. Helpers bring that down towards one vector. The ring's bound holds only "
            "while the workers do all the adding.",
        ),
    },
)
