"""Questions, hints and solutions for "Build the ring"."""

import collviz as cv
from collviz.course import Route
from collviz.course import RING, AlgorithmExercise, FunctionExercise, Lesson, Prediction, Target, right, wrong


@cv.algorithm("allreduce")
def there_and_back(comm, data):
    if comm.rank == 1:
        comm.send(data, to=0)
        comm.recv(data, source=0)
    else:
        comm.recv(data, source=1, reduce=True)
        comm.send(data, to=1)


@cv.algorithm("reduce_scatter")
def my_reduce_scatter(comm, data):
    p, r = comm.size, comm.rank
    left, right = (r - 1) % p, (r + 1) % p
    chunk = data.split(p)
    for k in range(p - 1):
        with comm.step("reduce-scatter"):
            comm.send(chunk[(r - k - 1) % p], to=right)
            comm.recv(chunk[(r - k - 2) % p], source=left, reduce=True)


@cv.algorithm("allgather")
def my_allgather(comm, data):
    p, r = comm.size, comm.rank
    left, right = (r - 1) % p, (r + 1) % p
    chunk = data.split(p)
    for k in range(p - 1):
        with comm.step("allgather"):
            comm.send(chunk[(r - k) % p], to=right)
            comm.recv(chunk[(r - k - 1) % p], source=left)


def bytes_sent(p, n):
    return 2 * (p - 1) * n / p


def some_ring(rng):
    p = int(rng.integers(2, 33))
    return p, p * 100 * int(rng.integers(1, 9))


HALF_A_RING = Target(rounds=lambda p: p - 1, traffic=lambda p: (p - 1) / p)


@cv.algorithm("allreduce")
def both_ways(comm, data):
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    # Each chunk is collected from p // 2 ranks on its owner's left, and from the rest on its right.
    reach = {+1: p // 2, -1: (p - 1) // 2}
    for far in range(p // 2, 0, -1):
        with comm.step("reduce-scatter"):
            for way in (way for way in reach if far <= reach[way]):
                comm.send(chunk[(r + way * far) % p], to=(r + way) % p)
                comm.recv(chunk[(r + way * (far - 1)) % p], source=(r - way) % p, reduce=True)
    for far in range(1, p // 2 + 1):
        with comm.step("allgather"):
            for way in (way for way in reach if far <= reach[way]):
                comm.send(chunk[(r - way * (far - 1)) % p], to=(r + way) % p)
                comm.recv(chunk[(r - way * far) % p], source=(r - way) % p)


lesson = Lesson(
    predictions={
        "one_send": Prediction(
            "Two ranks run `one_send`. Is it an allreduce?",
            wrong(
                "Yes: the two vectors have been added.",
                "They have, but only in rank 0's memory. Sending does not change the sender's `data`.",
            ),
            wrong(
                "No: the `else` is never run.",
                "Each rank runs only one branch, but there are two ranks. Rank 1 takes the first and rank 0 the "
                "second, at the same time.",
            ),
            right(
                "No: only rank 0 ends with the sum.",
                "Rank 1 still holds just its own vector. This is a **reduce**; the **all** is missing.",
            ),
        ),
        "everyone_sends": Prediction(
            "Four ranks run `pass_the_parcel`. What happens?",
            right(
                "Nothing, forever. Every rank is left waiting.",
                "Rank 0 waits for rank 1 to receive. But rank 1 is in its own `send`, waiting for rank 2, which "
                "waits for rank 3, which waits for rank 0.",
            ),
            wrong(
                "After three passes, every rank has the sum.",
                "That is the plan. But take rank 0 at its first `send`, and ask what rank 1 is doing just then.",
            ),
            wrong(
                "They finish, but some vectors are added twice.",
                "The parcels are never added to, so each would reach each rank just once, if they moved at all.",
            ),
        ),
        "which_chunk": Prediction(
            "There are four ranks. Which chunk does rank 2 send in the first step, `k = 0`?",
            wrong(
                "Chunk 0",
                "Rank 2 receives chunk 0 in this step, and sends it on in the next.",
            ),
            right(
                "Chunk 1",
                "Each chunk starts one place after its owner, so rank 2 starts chunk 1. In the next step it "
                "sends chunk 0, and then chunk 3: one lower each time.",
            ),
            wrong(
                "Chunk 2",
                "Chunk 2 has to end at rank 2. Starting there too would take a full lap, which is one step more "
                "than it needs.",
            ),
        ),
        "replace_or_add": Prediction(
            "In the second half of the allreduce, a finished chunk arrives. What should the receiver do with it?",
            right(
                "Replace its own with it.",
                "What the receiver has there is a leftover partial sum, and all of that is already in the "
                "finished chunk.",
            ),
            wrong(
                "Add it to its own.",
                "The finished chunk already includes the receiver's contribution, which would then count twice.",
            ),
        ),
        "thousand_ranks": Prediction(
            "A ring grows from 10 ranks to 1,000, and the vector stays the same. What happens to the bytes that "
            "each rank sends?",
            wrong(
                "They grow about a hundredfold.",
                "The number of steps does. But the chunks become a hundred times smaller, which nearly cancels it.",
            ),
            wrong(
                "They fall about a hundredfold.",
                "Each message does. But there are about a hundred times as many.",
            ),
            right(
                "They grow by about a tenth.",
                "From 1.8 vectors to 1.998. There are more messages, but they are smaller.",
            ),
        ),
    },
    exercises={
        "there_and_back": AlgorithmExercise(
            title="There and back",
            solution=there_and_back,
            ranks=[2],
            target=Target(messages=lambda p: 1),
            hints=[
                "After the first message, rank 0 has the sum. It should send it, and rank 1 should receive it.",
                "The sum already includes rank 1's vector. Should rank 1 add it, or replace what it has?",
            ],
            explanation="This is the parameter server, for two ranks. Every message needs both of its ends "
            "written: a send on one rank, and a receive on the other.",
        ),
        "reduce_scatter": AlgorithmExercise(
            title="Reduce-scatter",
            solution=my_reduce_scatter,
            route=RING,
            target=HALF_A_RING,
            hints=[
                "In step 0, rank `r` sends chunk `r - 1`. In each later step it sends the chunk that it has just "
                "received, whose number is one lower.",
                "So in step `k` it sends `chunk[(r - k - 1) % p]`.",
                "It receives what its left neighbour sends. Put `r - 1` in place of `r` in that formula, and "
                "remember `reduce=True`.",
            ],
            explanation="In the last step, `k = p - 2`, rank `r` receives chunk `r - p`, which is chunk `r`: its "
            "own, with everyone else's contribution in it.",
        ),
        "allgather": AlgorithmExercise(
            title="Allgather",
            solution=my_allgather,
            route=RING,
            target=HALF_A_RING,
            hints=[
                'It has the same shape as the reduce-scatter: `with comm.step("allgather"):`, one send and one '
                "receive.",
                "In step 0, rank `r` sends chunk `r`, the only one that it has. The number falls by one in each step.",
                "It sends chunk `(r - k) % p` and receives chunk `(r - k - 1) % p`, without `reduce`.",
            ],
            explanation="It is the reduce-scatter again, with the chunk numbers one higher and no adding.",
        ),
        "bytes_sent": FunctionExercise(
            title="What does one rank send?",
            solution=bytes_sent,
            inputs=some_ring,
            hints=[
                "A rank sends one chunk in each step. How large is a chunk?",
                "A chunk has `n / p` bytes, and each of the two halves takes `p - 1` steps.",
            ],
            explanation="There are 2(p − 1) steps of n / p bytes each. The p above and the p below nearly cancel.",
        ),
        "both_ways": AlgorithmExercise(
            title="Both ways round",
            challenge=True,
            solution=both_ways,
            ranks=[1, 2, 3, 4, 5, 6, 7, 8, 13],
            route=Route(
                "a rank talks only to its two neighbours",
                lambda source, to, p: (to - source) % p in (1, p - 1),
            ),
            target=Target(rounds=lambda p: 2 * (p // 2), traffic=lambda p: 2 * (p - 1) / p),
            hints=[
                "Two rings in opposite directions, with half the vector each, still take 2(p − 1) steps. No chunk "
                "can afford a whole lap.",
                "Follow chunk 0 on five ranks. Two partial sums can set out from the far side, from ranks 2 and 3, "
                "and meet at rank 0.",
                "Let `far` count down from `p // 2` to 1. Rank `r` sends chunk `r + far` to the right and chunk `r "
                "- far` to the left. The allgather is the same film played backwards.",
                "If `p` is even, one rank is just opposite the owner. Its contribution must go one way only, so one "
                "direction sits out a step.",
            ],
            explanation="The same chunks cross as many links as before, but in two half laps at once. News from the "
            "far side needs `p // 2` steps to arrive at all, so to do much better a rank must talk to more than its "
            "neighbours. That is lesson 3.",
        ),
    },
)
