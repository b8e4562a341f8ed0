"""Questions, hints and solutions for "Predict a real cluster"."""

import numpy as np

from collviz.course import PuzzleExercise
from collviz.course import FunctionExercise, Lesson, NumberExercise, Prediction, right, wrong


def tree_latency(nodes, gpus, launch, inside, between):
    return launch + 2 * ((gpus - 1) * inside + np.log2(nodes) * between)


def some_cluster(rng):
    launch, inside, between = (int(rng.integers(1, 10)) * 1e-6 for _ in range(3))
    return 2 ** int(rng.integers(1, 8)), int(rng.choice([2, 4, 8])), launch, inside, between


def median_error(predicted, measured):
    return np.median(np.abs(predicted / measured - 1))


def some_times(rng):
    return tuple(rng.integers(1, 20, (2, rng.integers(3, 7))).astype(float))


def two_protocols(sizes, seconds):
    def line(rows):
        # Dividing each row by its time makes the errors relative.
        terms = np.stack([1 / seconds[rows], sizes[rows] / seconds[rows]], axis=1)
        return np.linalg.lstsq(terms / terms.max(0), np.ones(len(terms)))[0] / terms.max(0)

    # Try the line through every two rows, and then every two of those lines.
    lines = np.array([line([i, j]) for j in range(len(sizes)) for i in range(j)])
    lines = lines[(lines > 0).all(1)]
    ratios = np.log((lines[:, :1] + lines[:, 1:] * sizes) / seconds)
    errors = np.minimum(ratios[:, None], ratios[None])
    # A row that is far too slow costs a fixed fine. A row that is too fast has no excuse.
    fines = np.minimum(errors**2, np.where(errors < 0, 0.04**2, np.inf)).sum(2)
    one, other = np.unravel_index(fines.argmin(), fines.shape)
    sound, first = abs(errors[one, other]) < 0.04, ratios[one] < ratios[other]
    return [tuple(line(sound & first)), tuple(line(sound & ~first))]


SIZES = 2.0 ** np.arange(3, 33)


def faster_of(protocols):
    return np.min([alpha + beta * SIZES for alpha, beta in protocols], axis=0)


def made_up_log(seed):
    """A cluster's true protocols, and its log: 1% of noise, a bump of three rows, and four stray ones."""
    rng = np.random.default_rng(seed)
    alpha, beta = rng.uniform(10e-6, 40e-6), 1 / rng.uniform(40e9, 200e9)
    protocols = [(alpha, beta * rng.uniform(4, 6)), (alpha * rng.uniform(4, 8), beta)]
    seconds = faster_of(protocols) * rng.normal(1, 0.01, len(SIZES))
    bump = rng.integers(10, 15) + np.arange(3)
    seconds[[*bump, *rng.choice(9, 3, replace=False), rng.integers(25, 29)]] *= rng.uniform(1.3, 6, 7)
    return protocols, seconds


LOGS = [made_up_log(seed) for seed in range(5)]


def worst_error(protocols, sizes, seconds):
    if np.shape(protocols) != (2, 2):
        raise ValueError("it must be two pairs, each of a latency and a time per byte.")
    truth = next(truth for truth, log in LOGS if np.array_equal(log, seconds))
    return 100 * np.abs(faster_of(protocols) / faster_of(truth) - 1).max()


lesson = Lesson(
    predictions={
        "sixteen_times": Prediction(
            "The shortest allreduce takes 41 µs on 8 nodes. What does it really take on 128, sixteen times as many?",
            wrong(
                "About 41 µs.",
                "The links are the same, but the data must cross more of them, one after another, to reach every rank.",
            ),
            right(
                "About 90 µs.",
                "Only twice as long, on sixteen times the nodes. The next cell shows how far off the formula is.",
            ),
            wrong(
                "About 680 µs.",
                "That is what the ring formula says. But nobody promised that the library would run a ring.",
            ),
        ),
        "bump": Prediction(
            "On two nodes, 1 MiB took 921 µs and 2 MiB took 129 µs. What does that tell you?",
            right(
                "The library chose badly at 1 MiB.",
                "You could pad the vector to 2 MiB with zeros and finish seven times sooner, so the links are not "
                "the limit. Most likely NCCL kept to its quick protocol for too long; the log does not say. A "
                "setting such as `NCCL_PROTO` may cure it, so the fit treats it as a fault.",
            ),
            wrong(
                "Longer vectors get more bandwidth.",
                "More bandwidth could make twice the bytes take a little longer. It could not make them take less "
                "time.",
            ),
            wrong(
                "It is just random noise.",
                "One stray point might be. But the next chart shows several slow sizes in a row, in all three runs.",
            ),
        ),
        "long_vector": Prediction(
            "A 4 GiB allreduce takes 90 ms on 8 nodes. What do you expect on 128?",
            wrong(
                "About 1,400 ms.",
                "There are sixteen times the bytes in all, but also sixteen times the links to carry them.",
            ),
            wrong(
                "About 200 ms.",
                "The latency does double, but it is a tiny part of 90 ms. For a vector this long, only the "
                "bytes count.",
            ),
            right(
                "About 100 ms.",
                "Each rank sends 2(p − 1)/p vectors, which was already almost 2. It was measured at 96 ms. The "
                "model expects more congestion than there was.",
            ),
        ),
        "gap": Prediction(
            "These six times should be equal, yet they jump about. On 8 nodes they were steady. What has the model "
            "left out?",
            wrong(
                "The latency of a hop is higher on 128 nodes.",
                "That would raise all six alike. But the quickest of them is close to the model.",
            ),
            right(
                "One of the 512 ranks is often held up.",
                "A collective ends when its slowest rank does. A delay that is rare for one rank, from the operating "
                "system or another job's traffic, is common among 512. It fits the evidence, since such delays only "
                "ever add time. To be sure, you would repeat the run and see whether the slow sizes move.",
            ),
            wrong(
                "The bandwidth is lower on 128 nodes.",
                "Even 256 bytes cross a link in a few nanoseconds. Bandwidth plays no part here.",
            ),
        ),
    },
    exercises={
        "busbw": NumberExercise(
            title="What does a mebibyte get?",
            solution="7.95 GB/s",
            dimension="bandwidth",
            traps={
                "4.10 GB/s": "That is size / time, called algbw. In a ring each link carries almost two vectors.",
                "7.18 GB/s": "p counts the ranks, not the nodes.",
            },
            hints=[
                "With 32 ranks, each link of a ring carries 2 × 31/32 vectors.",
                "Multiply the bytes by 62/32, and divide by the seconds. A GB is 10⁹ bytes.",
            ],
            explanation="1,048,576 bytes × 62/32 ÷ 255.6 µs = 7.95 GB/s, under a tenth of the peak. "
            "A cluster's headline bandwidth says little about vectors of this size.",
        ),
        "tree_latency": FunctionExercise(
            title="The latency of NCCL's tree",
            solution=tree_latency,
            inputs=some_cluster,
            hints=[
                "The way up takes `(gpus - 1) * inside + np.log2(nodes) * between`.",
                "The way back takes as long again. The launch is paid only once.",
            ],
            explanation="Doubling the nodes adds one hop up and one hop down. On Alps that costs about 12 µs, so a "
            "hop between nodes takes about 6 µs.",
        ),
        "median_error": FunctionExercise(
            title="Score the textbook",
            solution=median_error,
            inputs=some_times,
            hints=[
                "`predicted / measured - 1` gives all the errors at once.",
                "Take `np.abs` first, or errors in opposite directions would cancel. Then take `np.median`.",
            ],
            explanation="Ratios give a microsecond row the same say as a one-second row. With differences, only the "
            "longest vectors would count.",
        ),
        "two_protocols": PuzzleExercise(
            title="Fit it yourself",
            challenge=True,
            solution=two_protocols,
            cases=[(SIZES, seconds) for _, seconds in LOGS],
            cost=worst_error,
            target=lambda sizes, seconds: 4,
            measure="is {}% out at its worst size",
            hints=[
                "Plain least squares sees only the longest vectors. Divide each row's equation by its measured "
                "time, so that every error is relative.",
                "One slow row drags a whole fit. But a fault only ever adds time: the true curve lies along the "
                "bottom of the points.",
                "Two sound rows fix a line. Try many pairs of such lines, and score each by its errors, with a "
                "limit on what one slow row can cost. Then fit each line again, to all the rows that it explains.",
            ],
            explanation="You have written a small `cv.fit`: relative errors, a search for where the protocol "
            "changes, and a rule for which rows to disbelieve. The rule is lopsided because the physics is.",
        ),
    },
)
