"""Questions, hints and solutions for "When it goes wrong"."""

import collviz as cv
from collviz.course import AlgorithmExercise, Target
from collviz.course import FunctionExercise, Lesson, NumberExercise, Prediction, right, wrong


def first_mismatch(logs):
    for position in range(max(len(log) for log in logs)):
        calls = {log[position] if position < len(log) else None for log in logs}
        if len(calls) > 1:
            return position
    return -1


def some_logs(rng):
    calls = ["sum 8", "sum 1", "barrier"]
    common = [calls[i] for i in rng.integers(3, size=rng.integers(1, 5))]
    logs = [list(common) for _ in range(rng.integers(2, 5))]
    odd, position = logs[rng.integers(len(logs))], rng.integers(len(common))
    match rng.integers(4):
        case 0:
            odd.insert(position, calls[rng.integers(3)])
        case 1:
            odd.pop()
        case 2:
            odd.append("barrier")
    return (logs,)


def held_up(p, q):
    return 1 - (1 - q) ** p


@cv.algorithm("allreduce")
def head_start(comm, data):
    segment = data.split(64)
    punctual = [r for r in range(comm.size) if r != 3]

    def flow(line, label, adding):
        """Every segment goes down the line, and is added in at the first `adding` stops after the start."""
        # A rank passes on one segment while it takes the next. It may be in the line twice.
        places = [place for place, r in enumerate(line) if r == comm.rank]
        for k in range(len(segment) + len(line)):
            with comm.step(label):
                for place in places:
                    if place + 1 < len(line) and 0 <= k - place < len(segment):
                        comm.send(segment[k - place], to=line[place + 1])
                    if place > 0 and 0 <= k - place + 1 < len(segment):
                        comm.recv(segment[k - place + 1], source=line[place - 1], reduce=place <= adding)

    flow(punctual, "add up the others", adding=len(punctual))
    flow([punctual[-1], 3, *punctual], "add rank 3, and share", adding=1)


lesson = Lesson(
    predictions={
        "logging": Prediction(
            "To log the mean loss, rank 0 alone calls `dist.all_reduce(loss)`. What happens?",
            right(
                "Rank 0 waits, and waits.",
                "It waits until a timeout, which in a real job is many minutes. The others notice nothing yet.",
            ),
            wrong(
                "Rank 0 prints the mean.",
                "A collective cannot fetch the others' losses. Every message needs its other end, and no other "
                "rank is running one.",
            ),
            wrong(
                "Rank 0 gets an error at once.",
                "It cannot tell a rank that will never come from one that is a little late.",
            ),
        ),
        "swapped": Prediction(
            "Rank 0 sums `loss` and then `accuracy`. Rank 1 sums `accuracy` and then `loss`. What happens?",
            wrong(
                "It hangs, until the timeout.",
                "Each rank makes two allreduces of one float, so every call has a partner.",
            ),
            wrong(
                "It finishes, with the right numbers.",
                "Names exist only in your program. What travels is bytes.",
            ),
            right(
                "It finishes, with wrong numbers.",
                "First call meets first call. One rank's loss is added to the other's accuracy, and nothing complains.",
            ),
        ),
        "one_slow": Prediction(
            "In a ring of eight, one rank is four times as slow as the rest. How much longer does the allreduce take?",
            wrong(
                "No longer, for the rest.",
                "Everyone needs its contribution, and all that it passes on.",
            ),
            wrong(
                "About 1.4 times as long.",
                "That is the ranks' average. It would hold if the others could take over some of its work. But "
                "every chunk passes through it.",
            ),
            right(
                "About 4 times as long.",
                "It takes part in every step, and its neighbours cannot begin the next without it. The ring moves "
                "at the pace of its slowest member.",
            ),
        ),
        "spreading": Prediction(
            "All eight ranks are quick, but rank 3 enters the ring late. Who has to wait for it?",
            wrong(
                "Only its two neighbours.",
                "They are the first. But while they wait they pass nothing on, so their neighbours are next.",
            ),
            right(
                "Everyone, after a few steps.",
                "The wait spreads by one rank in each direction per step, like a traffic jam on a roundabout.",
            ),
            wrong(
                "Everyone, from the first step.",
                "A rank on the far side talks only to its neighbours, and gets a few steps done first.",
            ),
        ),
        "ring_or_tree": Prediction(
            "32 ranks sum positive numbers in bfloat16. Which comes closer to the true sum?",
            wrong(
                "The ring.",
                "The ring adds one small number after another to a large total, and rounds that large "
                "total every time.",
            ),
            right(
                "The tree.",
                "It adds numbers of like size, in pairs. Most of its results are small, and so are their errors.",
            ),
            wrong(
                "Neither.",
                "Both make 31 additions. But each error is in proportion to that addition's result, and those differ.",
            ),
        ),
    },
    exercises={
        "first_mismatch": FunctionExercise(
            title="Find the first mismatch",
            solution=first_mismatch,
            inputs=some_logs,
            trials=60,
            hints=[
                "Go through the positions in order, and at each one collect every rank's call in a set.",
                "The logs may differ in length. Go up to the longest, and let a log that has ended count as `None`.",
            ],
            explanation="The first mismatch is the bug. All that follows, the hang included, is only its consequence.",
        ),
        "held_up": FunctionExercise(
            title="How often is someone late?",
            solution=held_up,
            inputs=lambda rng: (int(rng.integers(2, 17)), int(rng.integers(1, 6)) / 10),
            hints=[
                "It is easier to find the chance that nobody is late.",
                "One rank is on time with chance `1 - q`, and all `p` of them with that to the power `p`.",
            ],
            explanation="If each rank is late for one step in a thousand, 8 ranks lose under 1% of their steps to it, "
            "and 1,024 ranks 64%. What is rare for one machine is normal for a cluster.",
        ),
        "stuck_sum": NumberExercise(
            title="A sum that gets stuck",
            solution=256,
            dimension="number",
            tolerance=0.001,
            traps={
                1024: "That is the true sum, and the tree's. Follow the ring's running total as it grows.",
                128: "With 8 bits, every whole number up to 2 to the power 8 is exact. 129 still fits.",
                257: "257 needs 9 bits, so bfloat16 cannot hold it.",
            },
            hints=[
                "The ring computes ((1 + 1) + 1) + 1 and so on, and rounds after every addition.",
                "Look again at what 256 + 1 gave, above. What will the next addition give?",
            ],
            explanation="From 256 on, every 1 is rounded away, and three quarters of the ranks count for nothing. A "
            "tree adds 1 + 1, 2 + 2, 4 + 4 and so on, and gets exactly 1,024.",
        ),
        "head_start": AlgorithmExercise(
            title="Use the wait",
            challenge=True,
            solution=head_start,
            ranks=[6, 8],
            target=Target(
                seconds=lambda p: 18.7e-3,
                setting={
                    "size": "64MiB",
                    "latency": "5us",
                    "bandwidth": "100Gb/s",
                    "late_ranks": {3: "12ms"},
                },
            ),
            hints=[
                "Nothing stops the others from adding up their own vectors while they wait. Who should hold that "
                "sum when rank 3 arrives?",
                "From then on there is time for each link to carry only about one vector. So the last addition and "
                "the sharing must overlap: cut the vector into many segments, and have each rank pass one on while "
                "it receives the next.",
                "Use two lines. The first adds up the punctual ranks' vectors. The second starts at the end of the "
                "first, goes to rank 3, which adds its own, and then carries the finished segments through everyone "
                "else.",
            ],
            explanation="The wait is spent on the half of the allreduce that does not need rank 3. What remains is "
            "about one vector's time, which no algorithm can avoid, since rank 3 has to send all its numbers. But "
            "you must know beforehand who will be late.",
        ),
    },
)
