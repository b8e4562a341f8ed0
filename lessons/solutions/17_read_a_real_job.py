"""Questions, hints and solutions for "Read a real job"."""

from collviz.course import FunctionExercise, Lesson, Prediction, right, wrong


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


def roots(waits):
    def beyond(rank):
        found = [rank]
        for each in found:
            found += [other for other in waits.get(each, []) if other not in found]
        return set(found)

    awaited = {other for others in waits.values() for other in others}
    reach = {rank: beyond(rank) for rank in awaited}
    return sorted(rank for rank in awaited if all(rank in reach[other] for other in reach[rank]))


def waits_of_a_hung_job(rng):
    order = rng.permutation(rng.choice([4, 5, 6, 8, 12, 16, 32, 512])).tolist()
    waits, placed = {}, 0
    for _ in range(rng.integers(1, 2 + (len(order) > 6))):
        circle = order[placed : placed + int(rng.integers(1, 4))]
        if len(circle) > 1:
            waits |= {rank: [circle[place - 1]] for place, rank in enumerate(circle)}
        placed += len(circle)
    for place in range(placed, len(order)):
        waits[order[place]] = sorted({order[earlier] for earlier in rng.integers(place, size=2)})
    if len(order) >= placed + 2:
        # A circle with a way out of it is not a root.
        waits[order[-2]] = [*waits[order[-2]], order[-1]]
        waits[order[-1]] = sorted({*waits[order[-1]], order[-2]})
    return (dict(sorted(waits.items())),)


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
            title="Who is behind?",
            solution=behind,
            inputs=calls_of_a_stopped_job,
            hints=[
                "For each rank, find the highest number that it has in this group.",
                "A rank with no call in the group is not one of its members, so leave it out.",
            ],
            explanation="Every member numbers a group's collectives alike, so a lower number means an absence.",
        ),
        "roots": FunctionExercise(
            title="Follow the waiting to its end",
            solution=roots,
            inputs=waits_of_a_hung_job,
            challenge=True,
            hints=[
                "First write a function that gives every rank that can be reached from one by following the waits.",
                "A rank that is waited for is a root if every rank that it can reach can also reach it.",
            ],
            explanation="These are the strongly connected components that no edge leaves. Every other rank "
            "would go on by itself once they did.",
        ),
    },
)
