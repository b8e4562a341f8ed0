"""Questions, hints and solutions for "Read a real job"."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from collviz.course import FunctionExercise, Lesson, Prediction, PuzzleExercise, right, wrong


def latecomer(durations):
    totals = [sum(own) for own in durations]
    return totals.index(min(totals))


def collectives_with_a_latecomer(rng):
    ranks, calls = int(rng.integers(2, 7)), int(rng.integers(3, 6))
    arrivals = rng.integers(0, 4, (ranks, calls))
    # It is on time once, so that one call alone does not give it away.
    arrivals[rng.integers(ranks), 1:] += rng.integers(20, 60)
    return ((arrivals.max(axis=0) + 2 - arrivals).tolist(),)


def behind(calls, group):
    latest = {}
    for rank, own in enumerate(calls):
        for name, number in own:
            if name == group:
                latest[rank] = number
    return [rank for rank, number in latest.items() if number < max(latest.values())]


def calls_of_a_stopped_job(rng):
    ranks, steps = 2 * int(rng.integers(2, 4)), int(rng.integers(2, 4))
    calls = [
        [(group, step) for step in range(1, steps + 1) for group in (str(1 + rank // 2), "0")]
        for rank in range(ranks)
    ]
    for rank in rng.choice(ranks, rng.integers(3), replace=False):
        del calls[rank][-int(rng.integers(1, 3)) :]
    return calls, str(rng.integers(3))


def fewest_suspects(orders):
    def circle(blamed):
        """Plays the job without these ranks. Returns a circle of waiting ranks, or [] if it finishes."""
        left = {rank: order for rank, order in enumerate(orders) if rank not in blamed and order}
        path = []
        while left:
            path = path or [min(left)]
            call = left[path[-1]][0]
            absent = next((rank for rank in left if call in left[rank][1:]), None)
            if absent in path:
                return path[path.index(absent) :]
            if absent is None:
                left = {rank: order[1:] if order[0] == call else order for rank, order in left.items()}
                left, path = {rank: order for rank, order in left.items() if order}, []
            else:
                path.append(absent)
        return []

    # Every answer has a rank from each circle. Smaller guesses are tried first.
    blamed, guesses = set(), []
    while stuck := circle(blamed):
        guesses += [blamed | {rank} for rank in stuck if blamed | {rank} not in guesses]
        blamed = guesses.pop(0)
    return sorted(blamed)


def blamed_if_the_rest_finish(blamed, orders):
    if not set(blamed) <= set(range(len(orders))):
        raise ValueError(f"the ranks are numbered from 0 to {len(orders) - 1}.")
    calls = TopologicalSorter()
    for rank in set(range(len(orders))) - set(blamed):
        for earlier, later in pairwise(orders[rank]):
            calls.add(later, earlier)
    try:
        calls.prepare()
    except CycleError as error:
        circle = " before ".join(map(str, error.args[1]))
        raise ValueError(f"the rest still hang. Between them they need collective {circle}.") from None
    return len(set(blamed))


def deadlocked_job(ranks, reversed_ranks, seed):
    """Four rounds of collectives, in random fours and pairs. Some ranks make their calls backwards."""
    rng = np.random.default_rng(seed)
    numbers, orders = rng.permutation(2 * ranks).tolist(), [[] for _ in range(ranks)]
    for size in (4, 2, 4, 2):
        for group in rng.permutation(ranks).reshape(-1, size):
            number = numbers.pop()
            for rank in group:
                orders[rank].append(number)
    for rank in rng.choice(ranks, reversed_ranks, replace=False):
        orders[rank].reverse()
    return (orders,)


lesson = Lesson(
    predictions={
        "longest": Prediction(
            "One rank loads its data slowly. How will its allreduces look in its trace?",
            wrong("The longest of all", "It is late, but the lateness comes before the call, not inside it."),
            right(
                "The shortest of all", "It comes last, so it alone finds everyone there and need not wait."
            ),
            wrong("As long as the others'", "They end together, but they do not begin together."),
        ),
        "when": Prediction(
            "One rank skips step 2 of steps 0 to 4, and goes on to step 3. In which step do the others hang?",
            wrong("Step 2", "Its calls of step 3 look just like those of step 2, and are matched with them."),
            right(
                "Step 4", "Calls are matched by count. It stays one step ahead until it has no calls left."
            ),
            wrong("They never do", "They make five calls in each group, and it makes four."),
        ),
        "blamed": Prediction(
            "One rank does its two allreduces in the wrong order. Whom will most ranks be waiting for?",
            wrong("That rank", "It came early to the allreduce of all four, so nobody there waits for it."),
            right(
                "Its partner",
                "The partner waits in the pair, and so is absent from the allreduce of all four.",
            ),
            wrong(
                "Nobody: both calls are made", "A call blocks until it ends, so the second is never reached."
            ),
        ),
    },
    exercises={
        "latecomer": FunctionExercise(
            title="Find the latecomer",
            solution=latecomer,
            inputs=collectives_with_a_latecomer,
            hints=[
                "All ranks leave a collective at about the same moment. Which entered it last?",
                "Add up each rank's list, and return the place of the smallest sum.",
            ],
            explanation="The rank that comes last waits least. Its time is close to that of the transfer alone.",
        ),
        "behind": FunctionExercise(
            title="Find who is behind",
            solution=behind,
            inputs=calls_of_a_stopped_job,
            hints=[
                "For each rank, find the highest number that it has in this group.",
                "A rank with no call in the group is not one of its members, so leave it out.",
            ],
            explanation="Every member numbers a group's collectives alike, so a lower number means an absence.",
        ),
        "fewest_suspects": PuzzleExercise(
            title="The fewest suspects",
            challenge=True,
            solution=fewest_suspects,
            cases=[
                deadlocked_job(ranks, reversed_ranks, seed)
                for ranks, reversed_ranks in [(4, 1), (8, 2), (16, 3), (32, 4), (64, 4)]
                for seed in (1, 2, 3)
            ],
            cost=blamed_if_the_rest_finish,
            measure="blames {} ranks",
            hints=[
                "First play the job: end any collective that is next for all its ranks, until none is.",
                "If ranks are left, follow who waits for whom until a rank comes up twice. That is a circle, and "
                "every answer must have at least one of its ranks.",
                "So blame each rank of the circle in turn, and play again. Keep the guesses in a queue, so that "
                "all those with one rank are tried before any with two.",
            ],
            explanation="A circle has only a few ranks, so the search grows with the number of culprits and "
            "hardly with the job. The fewest suspects are the simplest explanation, and not a proof: several "
            "sets may be equally small.",
        ),
    },
)
