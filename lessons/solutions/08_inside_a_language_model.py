"""Questions, hints and solutions for "Allreduce inside a language model"."""

import numpy as np

import collviz as cv
from collviz.course import PuzzleExercise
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


def deal_heads(heads, p, cache):
    def fill(limit):
        # For each set of groups, in its best order: the rank being filled, its time so far, and who got what.
        best = [(0, 0, ())]
        for chosen in range(1, 2 ** len(heads)):
            endings = []
            for g, left in enumerate(heads):
                if chosen >> g & 1:
                    r, used, dealt = best[chosen - 2**g]
                    while left:
                        if used + cache >= limit:
                            r, used = r + 1, 0
                        taken = min(left, limit - used - cache)
                        left, used, dealt = left - taken, used + cache + taken, (*dealt, (r, g, taken))
                    endings.append((r, used, dealt))
            best.append(min(endings))
        return best[-1]

    limit = max(cache + 1, (sum(heads) + cache * len(heads)) // p)
    while (filled := fill(limit))[0] >= p:
        limit += 1
    table = [[0] * len(heads) for _ in range(p)]
    for r, g, taken in filled[2]:
        table[r][g] = taken
    return table


def slowest_rank(table, heads, p, cache):
    if len(table) != p or any(len(row) != len(heads) for row in table):
        raise ValueError(f"it needs {p} rows of {len(heads)} numbers.")
    table = np.array(table)
    if (table < 0).any() or (table % 1).any() or (table.sum(0) != heads).any():
        raise ValueError(
            f"it must hold whole numbers, none negative, and its columns must add up to {heads}."
        )
    return (table.sum(1) + cache * (table > 0).sum(1)).max()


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
            "Qwen2.5-72B serves one user on eight H200s, and UB is the quickest allreduce in both phases. Against "
            "the best of the other strategies, what does it shorten by more than 5%?",
            wrong(
                "The time between tokens.",
                "Each of decode's 160 calls is about a microsecond quicker, but a token takes some 8,000 µs. "
                "NVIDIA's end-to-end run found no gain.",
            ),
            right(
                "The wait for the first token.",
                "That wait is the prefill, whose messages are large, and UB's savings grow with the message.",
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
        "deal_heads": PuzzleExercise(
            title="Heads that do not divide",
            challenge=True,
            solution=deal_heads,
            cases=[
                ([7, 7, 7, 7], 8, 2),
                ([7, 7, 7, 7], 3, 2),
                ([15, 16, 13, 7, 4], 2, 3),
                ([8, 15, 10, 1, 14, 4], 4, 3),
                ([6, 10, 4, 11, 14, 7, 10, 10], 3, 4),
                ([16, 13, 2, 16, 8, 13, 14, 6, 12], 6, 4),
                ([12, 3, 15, 4, 6, 13, 12, 16, 1, 16], 4, 5),
                ([2, 10, 13, 6, 6, 8, 1, 7, 8, 13], 7, 5),
            ],
            cost=slowest_rank,
            measure="gives its slowest rank a time of {}",
            hints=[
                "Fix a limit on the time, and ask whether the heads can be dealt within it. Then find the least "
                "limit for which they can.",
                "Take the groups in some order, and fill one rank to the limit before you start the next. Every "
                "split costs one more `cache`. With the right order, this is the best that can be done.",
                "There are too many orders to try. But once a set of groups is dealt, all that matters is how many "
                "ranks it took, and how full the last one is. Keep the best for each set, and build larger sets "
                "from smaller.",
            ],
            explanation="Splitting a group copies its keys and values, so the total work grows as you even it out. "
            "Engines avoid the puzzle by insisting that the ranks divide the heads, which is why Qwen2.5-7B, with "
            "28, is refused on 8 GPUs.",
        ),
    },
)
