"""Questions, hints and solutions for "Allreduce inside a language model"."""

import numpy as np

import collviz as cv
from collviz.course import (
    AlgorithmExercise,
    FunctionExercise,
    Lesson,
    NumberExercise,
    Prediction,
    Target,
    right,
    wrong,
)


def my_part(x, up, down, r, p):
    mine = np.array_split(np.arange(len(down)), p)[r]
    return np.maximum(x @ up[:, mine], 0) @ down[mine]


def some_mlp(rng):
    tokens, hidden, p = rng.integers(1, 3), rng.integers(2, 4), int(rng.integers(2, 4))
    units = rng.integers(p, 2 * p + 1)
    shapes = [(tokens, hidden), (hidden, units), (units, hidden)]
    return *(rng.integers(-3, 4, shape).astype(float) for shape in shapes), int(rng.integers(p)), p


@cv.algorithm("allreduce")
def my_two_shot(comm, data):
    chunk = data.split(comm.size)
    peers = [peer for peer in range(comm.size) if peer != comm.rank]
    with comm.step("reduce-scatter"):
        for peer in peers:
            comm.send(chunk[peer], to=peer)
            comm.recv(chunk[comm.rank], source=peer, reduce=True)
    with comm.step("allgather"):
        for peer in peers:
            comm.send(chunk[comm.rank], to=peer)
            comm.recv(chunk[peer], source=peer)


def crossover(p, alpha, beta):
    return alpha / (beta * (p - 1) * (1 - 2 / p))


def some_node(rng):
    return int(rng.integers(3, 17)), int(rng.integers(1, 9)) / 1e6, int(rng.integers(1, 9)) / 1e12


lesson = Lesson(
    predictions={
        "how_many": Prediction(
            "This model has 2 layers. It reads a prompt of 40 tokens, and then takes 10 decode steps. How many "
            "allreduces is that?",
            wrong("4", "That is one pass through the layers. Every decode step is another pass."),
            right("44", "The prefill is one pass and decode is ten more, each with 2 × 2 allreduces."),
            wrong(
                "200",
                "That would be a pass for each of the 50 tokens. The prompt's 40 are all known at the start, so "
                "they go through together, as the rows of one message.",
            ),
        ),
        "bound_by": Prediction(
            "With a batch of 1, decode sends 16 KiB, and the prefill of 2,048 tokens sends 32 MiB. You swap the "
            "links for some with twice the bandwidth and the same latency. Whose allreduces get much faster?",
            right(
                "Prefill's.",
                "Only there do the bytes take longer than the steps. Decode would need fewer steps instead.",
            ),
            wrong(
                "Decode's.",
                "There are many of them, but 16 KiB crosses such a link in 0.04 µs, and each step's latency is "
                "about 2 µs.",
            ),
            wrong(
                "Both.",
                "Bandwidth shortens only the term with n in it, and in decode that term is almost nothing.",
            ),
        ),
        "same_bits": Prediction(
            "`hasty_one_shot` is proved correct. Will all four ranks end with exactly the same numbers?",
            wrong(
                "Yes: they all add up the same four vectors.",
                "They do, but rank 0 adds them in the order 0, 1, 2, 3 and rank 3 in the order 3, 0, 1, 2. The "
                "proof is about whose contributions arrive, and not about rounding.",
            ),
            wrong(
                "No: some ranks will count a vector twice.",
                "A step's sends carry the values from when it began, so no partial sum is ever passed on.",
            ),
            right(
                "No: some of the last digits will differ.",
                "Each rank starts from its own vector, so each rounds differently. If two tokens nearly tie, "
                "the ranks could then disagree about which comes next.",
            ),
        ),
        "what_ub_saves": Prediction(
            "Compared with two-shot, what do these user buffers reduce?",
            right(
                "The work in each rank's memory.",
                "One copy of the whole message goes, and each rank normalises 1/p of the rows instead of all.",
            ),
            wrong(
                "The number of steps taken.", "There is still a reduce-scatter and an allgather: two steps."
            ),
            wrong(
                "The bytes that pass between ranks.",
                "A normalised row is as long as any other, so the same bytes travel. That changes only when "
                "the switch does the adding.",
            ),
        ),
        "where_ub_wins": Prediction(
            "Qwen2.5-72B serves one user on eight H100s. Against the best of the other strategies, what does UB "
            "shorten?",
            wrong(
                "The time between tokens.",
                "That is decode, which is bound by latency. One-shot is already down to one step, and UB cannot "
                "take fewer.",
            ),
            right(
                "The wait for the first token.",
                "That wait is the prefill, whose messages are large. All three of UB's savings are in bytes.",
            ),
            wrong(
                "Both, by about the same share.",
                "It is often said to hide the allreduce behind the matrix products. But UB runs after the "
                "product and before the next, like any other kernel.",
            ),
        ),
        "multi_query": Prediction(
            "ChatGLM2-6B keeps 2 sets of keys and values where ChatGLM-6B keeps 32. What becomes 16 times smaller?",
            wrong(
                "The allreduces only.",
                "They carry tokens × hidden numbers, and neither of those has changed.",
            ),
            right(
                "The KV cache only.",
                "The allreduce comes after attention, when the heads have been mixed back into rows of the "
                "hidden size. Keys and values never leave their rank.",
            ),
            wrong(
                "Both.",
                "The cache does shrink. But what is summed is attention's output, which is as wide as before.",
            ),
        ),
    },
    exercises={
        "my_part": FunctionExercise(
            title="One rank's part",
            solution=my_part,
            inputs=some_mlp,
            hints=[
                "Do just what the whole MLP does, with smaller matrices.",
                "This rank's columns of `up` are `up[:, mine]`, and its rows of `down` are `down[mine]`.",
            ],
            explanation="Splitting the first matrix by columns and the second by rows keeps each unit on one rank, "
            "so nothing has to travel between the two products.",
        ),
        "message_size": NumberExercise(
            title="The size of a message",
            solution="64 KiB",
            dimension="size",
            tolerance=0.03,
            traps={
                "8 KiB": "The weights are divided by 8, but each rank's part of the sum has the full width.",
                "16 KiB": "That is one row. There is a row for each of the 4 sequences.",
                "32 KiB": "Each number takes 2 bytes.",
                "128 MiB": "That is the prefill. A decode step carries only each sequence's newest token.",
            },
            hints=[
                "It is tokens × hidden size × bytes to a number.",
                "A decode step has one new token for each sequence.",
            ],
            explanation="4 × 8192 × 2 bytes. Neither the 8 GPUs nor the 2,048 earlier tokens come into it.",
        ),
        "two_shot": AlgorithmExercise(
            title="Two-shot",
            solution=my_two_shot,
            target=Target(rounds=lambda p: 2, traffic=lambda p: 2 * (p - 1) / p),
            hints=[
                "Each rank is responsible for the sum of `chunk[comm.rank]`.",
                "In the first step, send `chunk[peer]`, and receive into `chunk[comm.rank]` with `reduce=True`.",
                "In the second, the two chunks change places, and the receive replaces.",
            ],
            explanation="It moves the ring's bytes in 2 steps instead of 2(p − 1). Each sum is made once and then "
            "copied, so all ranks also end with the same bits.",
        ),
        "crossover": FunctionExercise(
            title="The crossover",
            solution=crossover,
            inputs=some_node,
            hints=[
                "Two-shot pays one more α. At the crossover, the bytes that it saves take just that long.",
                "It saves (p − 1)n − 2(p − 1)n/p bytes, which is (p − 1)(1 − 2/p)n.",
            ],
            explanation="With 8 ranks, 3 µs and 400 GB/s that is about 230 kB, or 14 tokens of Qwen2.5-72B. More "
            "ranks bring it down, since one-shot's bytes grow with p and two-shot's hardly do.",
        ),
    },
)
