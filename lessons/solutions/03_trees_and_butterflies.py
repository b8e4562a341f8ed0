"""Questions, hints and solutions for "Trees and butterflies"."""

import collviz as cv
from collviz.course import AlgorithmExercise, Lesson, NumberExercise, Prediction, Route, Target, right, wrong


@cv.algorithm("allreduce")
def my_doubling(comm, data):
    distance = 1
    while distance < comm.size:
        peer = comm.rank ^ distance
        with comm.step("swap"):
            comm.send(data, to=peer)
            comm.recv(data, source=peer, reduce=True)
        distance *= 2


doubling = cv.get_algorithm("allreduce/recursive_doubling")


@cv.algorithm("allreduce")
def my_folded(comm, data):
    p, r = comm.size, comm.rank
    q = 2 ** (p.bit_length() - 1)
    if r >= q:
        comm.send(data, to=r - q)
        comm.recv(data, source=r - q)
    else:
        if r + q < p:
            comm.recv(data, source=r + q, reduce=True)
        doubling(comm.group(range(q)), data)
        if r + q < p:
            comm.send(data, to=r + q)


def differ_in_one_bit(source, to, p):
    return (source ^ to).bit_count() == 1


def folds_or_doubles(source, to, p):
    q = 2 ** (p.bit_length() - 1)
    return abs(source - to) == q if max(source, to) >= q else differ_in_one_bit(source, to, p)


@cv.algorithm("allreduce")
def no_folding(comm, data):
    p, r = comm.size, comm.rank
    chunk = data.split(p)
    distances = [2**k for k in range((p - 1).bit_length())]

    def run_from(first, distance):
        return [chunk[(first + i) % p] for i in range(min(distance, p - distance))]

    for distance in reversed(distances):
        with comm.step("reduce-scatter"):
            comm.send(run_from(r + distance, distance), to=(r + distance) % p)
            comm.recv(run_from(r, distance), source=(r - distance) % p, reduce=True)
    for distance in distances:
        with comm.step("allgather"):
            comm.send(run_from(r, distance), to=(r - distance) % p)
            comm.recv(run_from(r + distance, distance), source=(r + distance) % p)


def twice_the_doublings(p):
    return 2 * (p - 1).bit_length()


lesson = Lesson(
    predictions={
        "smaller_vector": Prediction(
            "A ring of 64 ranks adds up 256 KiB. We make the vector a thousand times smaller. How much faster "
            "does it get?",
            right(
                "Hardly any faster.",
                "There are still 126 steps of 5 µs. Each 4 KiB chunk took only a third of a microsecond more.",
            ),
            wrong(
                "About twice as fast.",
                "That would need half the time to have been transfer. On this network, 64 ranks reach that point "
                "only at 4 MB.",
            ),
            wrong(
                "About a thousand times as fast.",
                "The transfer term does shrink that much. But it was only 41 µs to begin with, beside 630 µs of "
                "latency.",
            ),
        ),
        "race": Prediction(
            "Eight ranks add up 4 MiB. The ring takes 14 steps, and recursive doubling takes 3. Which wins?",
            wrong(
                "Recursive doubling, by a clear margin.",
                "Its steps are fewer, but each carries eight times as much, and at this size the bytes take far "
                "longer than the latency.",
            ),
            right(
                "The ring, by a clear margin.",
                "Each rank sends 1.75 vectors in the ring and 3 in the butterfly. At this size the difference "
                "takes over 400 µs, while 11 more steps take 55 µs.",
            ),
            wrong(
                "Neither: they about tie.",
                "They would if they moved the same bytes. But the butterfly sends the whole vector in every step.",
            ),
        ),
        "halving": Prediction(
            "On 16 ranks, each rank of a ring sends 1.875 vectors. How much does each send in Rabenseifner's "
            "algorithm?",
            wrong(
                "Less: just under 1 vector.",
                "1/2 + 1/4 + 1/8 + 1/16 is the reduce-scatter alone. The allgather sends as much again.",
            ),
            right(
                "The same: 1.875 vectors.",
                "1/2 + 1/4 + 1/8 + 1/16 is 15/16, once for each half. The saving in steps costs no bytes at all.",
            ),
            wrong(
                "More: about 4 vectors.",
                "That is recursive doubling, which sends the whole vector in every step. Here the messages shrink.",
            ),
        ),
        "thirteen": Prediction(
            "Rabenseifner's algorithm adds up 16 MiB on 16 ranks. We take three ranks away. What does the time do?",
            wrong(
                "It falls a little.",
                "It does for the ring. But 13 is not a power of two, so five ranks must first fold into others.",
            ),
            wrong(
                "It stays the same.",
                "The butterfly is even one step shorter, with 8 ranks. But the other five must be brought in and "
                "told the result, and those messages are large.",
            ),
            right(
                "It grows to about double.",
                "Folding in and handing back each move a whole vector. That is as much as the rest of the "
                "algorithm together.",
            ),
        ),
    },
    exercises={
        "doubling": AlgorithmExercise(
            title="Recursive doubling",
            solution=my_doubling,
            route=Route("the numbers of two peers differ in just one bit", differ_in_one_bit),
            ranks=[1, 2, 4, 8, 16, 32],
            target=Target(rounds=lambda p: p.bit_length() - 1, messages=lambda p: p.bit_length() - 1),
            hints=[
                "Your peer is `comm.rank ^ distance`, and its peer is you.",
                "Both peers send and both receive, so the two verbs belong in one `with comm.step():`.",
                "Send all of `data`, and receive into all of `data` with `reduce=True`. The send carries the "
                "values from before the addition.",
            ],
            explanation="A rank that hears from one other per step can at best double what it knows, so log₂ p "
            "steps is the least possible.",
        ),
        "crossover": NumberExercise(
            title="Where does the winner change?",
            solution="765 kB",
            dimension="size",
            tolerance=0.05,
            traps={"550 kB": "That is the answer for 8 ranks."},
            hints=[
                "With 16 ranks the ring takes 30α + 1.875 nβ, and recursive doubling takes 4α + 4 nβ.",
                "They are equal when 26α = 2.125 nβ.",
                "α / β is the latency times the bandwidth: 5 µs × 12.5 GB/s = 62.5 kB.",
            ],
            explanation="n = (26 / 2.125) × α / β, or 765 kB. The network enters only through α / β, so more "
            "bandwidth at the same latency makes more vectors count as short.",
        ),
        "folding": AlgorithmExercise(
            title="Any number of ranks",
            solution=my_folded,
            route=Route(
                "a spare rank r talks only to rank r − q, and the rest form a butterfly", folds_or_doubles
            ),
            target=Target(rounds=lambda p: p.bit_length() - 1 + (2 if p.bit_count() > 1 else 0)),
            hints=[
                "A spare rank does two things, one after the other: it sends to `r - q`, then receives from it.",
                "Rank `r` has a spare rank only if `r + q < p`.",
                "Going in, the vector is added. Coming back, the result replaces.",
            ],
            explanation="Two more steps, each with a whole vector, however few ranks are spare. MPICH does the same, "
            "but pairs each spare rank with its neighbour.",
        ),
        "no_folding": AlgorithmExercise(
            title="Thirteen ranks at no extra cost",
            challenge=True,
            solution=no_folding,
            ranks=[1, 2, 3, 4, 5, 6, 7, 8, 13],
            target=Target(
                rounds=twice_the_doublings, messages=twice_the_doublings, traffic=lambda p: 2 * (p - 1) / p
            ),
            hints=[
                "Pairs need a power of two, but a circle does not. Send to the rank `d` places one way, and receive "
                "from the rank `d` places the other way.",
                "Design the allgather first. Rank `r` has the `d` chunks from `r` on. Who has the next `d`?",
                "Rank `r + d` has. So `d` doubles in each step, and in the last one only `p - d` chunks are still "
                "missing.",
                "Any allgather played backwards is a reduce-scatter: reverse the steps, swap each send with its "
                "receive, and add.",
            ],
            explanation="The second half is Bruck's allgather, and the first is its mirror image. In our model it "
            "beats both the ring and folding on 13 ranks. Its price is that most messages go to far-off ranks, "
            "which the next lesson shows to matter.",
        ),
    },
)
