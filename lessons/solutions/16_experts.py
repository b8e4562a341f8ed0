"""Questions, hints and solutions for "Experts"."""

import itertools

import collviz as cv
from collviz.course import (
    AlgorithmExercise,
    FunctionExercise,
    Lesson,
    NumberExercise,
    Prediction,
    PuzzleExercise,
    Target,
    right,
    wrong,
)


def table_of(chosen, homes, placement, ranks):
    counts = [[0] * ranks for _ in range(ranks)]
    for experts, home in zip(chosen, homes, strict=True):
        for expert in experts:
            counts[home][placement[expert]] += 1
    return counts


def a_small_routing(rng):
    ranks, experts, tokens = int(rng.integers(2, 5)), int(rng.integers(4, 9)), int(rng.integers(2, 9))
    top_k = int(rng.integers(1, 4))
    chosen = [rng.choice(experts, top_k, replace=False).tolist() for _ in range(tokens)]
    homes, placement = (rng.integers(ranks, size=size).tolist() for size in (tokens, experts))
    return chosen, sorted(homes), placement, ranks


@cv.algorithm("alltoallv")
def uneven(comm, data, *, counts=None):
    p, r = comm.size, comm.rank
    outgoing = data.split(counts[r])
    incoming = data.split([row[r] for row in counts])
    with comm.step("exchange"):
        comm.copy(outgoing[r], into=incoming[r])
        for peer in range(p):
            if peer != r:
                comm.send(outgoing[peer], to=peer)
                comm.recv(incoming[peer], source=peer)


def with_copies(visits, ranks, slots):
    experts = range(len(visits))

    def packed(extras):
        """The largest copy first, each onto the lightest rank that has room."""
        share = [visits[e] / (1 + extras.count(e)) for e in experts]
        held, loads = [[] for _ in range(ranks)], [0] * ranks
        for expert in sorted([*experts, *extras], key=share.__getitem__, reverse=True):
            rank = min((r for r in range(ranks) if len(held[r]) < slots), key=loads.__getitem__)
            held[rank].append(expert)
            loads[rank] += share[expert]
        return max(loads), held

    spare = ranks * slots - len(visits)
    return min(map(packed, itertools.combinations_with_replacement(experts, spare)))[1]


def busiest_load(held, visits, ranks, slots):
    held = [list(own) for own in held]
    copies = [expert for own in held for expert in own]
    if len(held) != ranks:
        raise ValueError(f"it needs a list of experts for each of the {ranks} ranks.")
    if max(map(len, held)) > slots:
        raise ValueError(f"a rank has room for only {slots} experts.")
    if set(copies) != set(range(len(visits))):
        raise ValueError(
            f"it must hold each of the experts 0 to {len(visits) - 1} at least once, and no others."
        )
    return max(sum(visits[expert] / copies.count(expert) for expert in own) for own in held)


lesson = Lesson(
    predictions={
        "leaving": Prediction(
            "There are 32 tokens on 4 ranks, and each visits 2 of the 8 experts. If the router has no favourites, "
            "about how many rows leave their rank in the dispatch?",
            wrong(
                "24",
                "That is three quarters of the tokens. But a token is sent once for each of its experts.",
            ),
            right("48", "There are 64 visits, and one in four is to an expert on the token's own rank."),
            wrong(
                "96",
                "That would be every token to all three other ranks: an allgather. Most of it would be unused.",
            ),
        ),
        "same_logits": Prediction(
            "The spread model runs twice. The second time, every token is made to choose experts 0 and 1, so three "
            "ranks' experts get no tokens at all. May those three ranks skip the all-to-alls?",
            wrong(
                "Yes, both.",
                "Their experts are idle, but their own tokens still have to reach rank 0, and come back.",
            ),
            wrong(
                "Only the combine.",
                "They have nothing to send in the combine, but their results arrive in it.",
            ),
            right(
                "No.",
                "They send in the dispatch and receive in the combine. Even a rank with no sequences of its own has "
                "to go through every layer, in case tokens come for its experts.",
            ),
        ),
        "popular": Prediction(
            "Now nearly every token makes expert 3 one of its two choices. There are still 64 visits. Compared with "
            "even loads, how long does the layer take?",
            wrong(
                "The same: the work is the same.", "The sum is. But the layer ends when the last rank does."
            ),
            right(
                "About twice as long.",
                "Expert 3's rank gets some 32 visits for that expert alone, and an even share is 16.",
            ),
            wrong(
                "About four times as long.",
                "The expert has four times its share, but it is one of two on its rank, and the other is no busier.",
            ),
        ),
        "few_tokens": Prediction(
            "Keep that routing, but let each token stand only for itself: a decode step for 32 sequences. What does "
            "the popular expert cost now?",
            wrong(
                "Still a factor of two.",
                "Its arithmetic still doubles. But is the GPU waiting for arithmetic?",
            ),
            wrong(
                "More, since latency counts for more.",
                "Latency is the same for even and uneven loads, so it can only bring them closer.",
            ),
            right(
                "Almost nothing.",
                "Every rank must read its two experts' weights from memory, however few tokens came. That takes far "
                "longer than the arithmetic for 30 tokens.",
            ),
        ),
        "moving": Prediction(
            "Every rank must keep two experts, but you may choose which. With expert 3 as popular as before, can "
            "that make the loads even?",
            wrong(
                "Yes: pair busy experts with quiet ones.",
                "That helps, until one expert exceeds a rank's share.",
            ),
            right(
                "No.",
                "Wherever expert 3 goes, its rank has at least its visits, which are nearly twice an even share.",
            ),
        ),
    },
    exercises={
        "table_of": FunctionExercise(
            title="The table of counts",
            solution=table_of,
            inputs=a_small_routing,
            hints=[
                "Go through the tokens with `zip(chosen, homes)`, and then through each token's experts.",
                "A visit adds 1 in the row of the token's home, and in the column `placement[expert]`.",
            ],
            explanation="A row's sum is what a rank sends, which the router cannot change: top-k times its tokens. A "
            "column's sum is what a rank must work through, and that is entirely up to the router.",
        ),
        "uneven": AlgorithmExercise(
            title="An uneven all-to-all",
            solution=uneven,
            ranks=[2, 3, 4],
            options=[{"counts": [[0, 6, 0, 0], [0, 4, 0, 0], [1, 5, 0, 2], [0, 0, 0, 0]]}],
            target=Target(rounds=lambda p: 1),
            hints=[
                "What rank `r` receives is column `r` of the table: `[row[r] for row in counts]`.",
                "For each `peer` other than `r`, send `outgoing[peer]` and receive `incoming[peer]`. Keep them all in "
                "the one step, since what arrives overwrites what is leaving.",
            ],
            explanation="It is the scattered all-to-all, cut by a row of the table to send and by a column to receive. "
            "The combine is the same function with the table transposed.",
        ),
        "break_even": NumberExercise(
            title="When does the queue begin to matter?",
            solution="295",
            dimension="number",
            traps={
                "590": "A weight is 2 bytes, but it also takes 2 operations for each visit: a multiply and an add.",
                "148": "A weight takes 2 operations for each visit, but it is also 2 bytes to read.",
            },
            hints=[
                "With w weights, reading takes 2w / bandwidth, and v visits take 2wv / rate.",
                "Set the two equal. The expert's size cancels.",
            ],
            explanation="It is the rate over the bandwidth, whatever the expert's size. A rank reads and computes for "
            "all its experts together, so with two it has room for some 600 visits. That is why the ratio in the "
            "table takes off only after the third row.",
        ),
        "with_copies": PuzzleExercise(
            title="Copies of experts",
            challenge=True,
            solution=with_copies,
            cases=[
                ([73, 119, 91, 44, 17, 318], 4, 2),
                ([102, 85, 87, 52, 461, 24, 73, 89], 4, 3),
                ([487, 110, 71, 100, 21, 29, 70, 92], 3, 4),
                ([15, 102, 10, 56, 44, 117, 82, 117, 55, 65, 377, 92], 5, 3),
            ],
            cost=busiest_load,
            target=lambda visits, ranks, slots: 1.02 * sum(visits) / ranks,
            measure="gives the busiest rank {} visits",
            hints=[
                "There are two questions: how many copies each expert gets, and where they go. For the second, take "
                "the copies from the largest down, and put each on the lightest rank that has room.",
                "Giving each spare slot to the expert with the most visits to a copy is not enough. Pieces must also "
                "fit together, and halving a small expert can fill a gap.",
                "There are few ways to hand out the spare slots, and `itertools.combinations_with_replacement` "
                "lists them. Pack each, and keep the best.",
            ],
            explanation="A copy turns one piece of work that is too large for any rank into several that fit. The "
            "price is memory, and a plan that has to be made again whenever the traffic changes.",
        ),
    },
)
