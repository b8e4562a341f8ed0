"""Questions, hints and solutions for "When the wires have a shape"."""

import math

import collviz as cv
from collviz.course import AlgorithmExercise, FunctionExercise, Lesson, Prediction, Target, right, wrong

LATENCY, BANDWIDTH, SIZE = 1e-6, 50e9, 64 * 2**20
CABLES = {"latency": LATENCY, "bandwidth": BANDWIDTH, "size": SIZE}
# Seconds for the whole vector to cross one cable.
CROSSING = SIZE / BANDWIDTH


def hops(a, b, columns, rows):
    across, down = (a - b) % columns, (a // columns - b // columns) % rows
    return min(across, columns - across) + min(down, rows - down)


def two_ranks_of_a_torus(rng):
    columns, rows = rng.integers(3, 10, 2).tolist()
    return *rng.choice(columns * rows, 2, replace=False).tolist(), columns, rows


@cv.algorithm("allreduce")
def swinging(comm, data):
    p, r = comm.size, comm.rank
    for k in range(p.bit_length() - 1):
        swing = (1 - (-2) ** (k + 1)) // 3
        peer = (r + swing if r % 2 == 0 else r - swing) % p
        with comm.step("exchange"):
            comm.send(data, to=peer)
            comm.recv(data, source=peer, reduce=True)


@cv.algorithm("allreduce")
def both_ways(comm, data):
    p, r = comm.size, comm.rank
    halves = [half.split(p) for half in data.split(2)]
    for k in range(2 * (p - 1)):
        with comm.step():
            for way, chunk in zip([1, -1], halves, strict=True):
                comm.send(chunk[(r - way * (k + 1)) % p], to=(r + way) % p)
                comm.recv(chunk[(r - way * (k + 2)) % p], source=(r - way) % p, reduce=k < p - 1)


@cv.algorithm("allreduce")
def every_cable(comm, data):
    side = math.isqrt(comm.size)
    y, x = divmod(comm.rank, side)
    row = comm.group(range(y * side, (y + 1) * side))
    column = comm.group(range(x, comm.size, side))

    def lap(rings, adding):
        """A ring reduce-scatter or allgather on each (group, direction, piece), all at once."""
        for k in range(side - 1):
            with comm.step("reduce-scatter" if adding else "allgather"):
                for group, way, piece in rings:
                    r, chunk, behind = group.rank, piece.split(side), k + 1 if adding else k
                    group.send(chunk[(r - way * behind) % side], to=(r + way) % side)
                    group.recv(chunk[(r - way * (behind + 1)) % side], source=(r - way) % side, reduce=adding)

    plans = [(row, column, 1), (row, column, -1), (column, row, 1), (column, row, -1)]
    outer, inner = [], []
    for (first, second, way), quarter in zip(plans, data.split(4), strict=True):
        outer.append((first, way, quarter))
        inner.append((second, way, quarter.split(side)[first.rank]))
    lap(outer, adding=True)
    lap(inner, adding=True)
    lap(inner, adding=False)
    lap(outer, adding=False)


lesson = Lesson(
    predictions={
        "last_step": Prediction(
            "Sixteen ranks on a ring of cables run recursive doubling. In its last step, each sends to the rank "
            "eight places away. How many messages share the busiest cable, in one direction?",
            wrong(
                "1: each rank sends just one message.",
                "It does, but that message crosses eight cables, and so does everyone else's.",
            ),
            wrong(
                "2: one from each end.",
                "The two directions of a cable do not compete. The trouble is the messages that pass through.",
            ),
            right(
                "About 8.",
                "Sixteen messages of eight hops make 128 crossings. There are 16 cables with two directions each, "
                "so even a perfect spread would put four on each. Here nearly all go the same way round.",
            ),
        ),
        "small_torus": Prediction(
            "Now the 16 ranks form a 4 × 4 torus. How many hops does Swing's longest message take?",
            right(
                "1",
                "A ring of four needs two steps, and Swing's first two both go to a neighbour. Two steps along the "
                "rows and two along the columns finish the job.",
            ),
            wrong("2", "That is recursive doubling's longest: half way round a ring of four."),
            wrong("5", "That was on one ring of 16. Here each row and each column is a ring of only four."),
        ),
        "long_vector": Prediction(
            "The vector is 64 MiB, on an 8 × 8 torus. How does Swing, with halving, compare with the plain ring?",
            wrong(
                "Several times as fast.",
                "Against recursive doubling it is. But the ring hardly shares a cable either.",
            ),
            right(
                "About the same.",
                "Both send nearly twice the vector from each rank, through one cable at a time. Swing saves "
                "latency, which hardly counts at this size.",
            ),
            wrong(
                "Several times as slow.",
                "Its messages share cables only in the last steps of the halving, when they are tiny.",
            ),
        ),
        "rails": Prediction(
            "The spines are thin, and the cluster is rewired into rails. Which of the two gets faster?",
            wrong(
                "Both.",
                "In an all-to-all, seven of a rank's eight peers in each other node are on another rail.",
            ),
            right(
                "Only the two-level allreduce.",
                "Between nodes, it talks only to ranks in the same place, which are on the same switch.",
            ),
            wrong(
                "Only the all-to-all.",
                "Rails favour traffic between ranks in the same place of their nodes. An all-to-all favours none.",
            ),
        ),
    },
    exercises={
        "hops": FunctionExercise(
            title="Count the hops",
            solution=hops,
            inputs=two_ranks_of_a_torus,
            hints=[
                "Rank `a` is in column `a % columns` and row `a // columns`. Count each dimension by itself.",
                "On a ring of `n`, one way round takes `d = (i - j) % n` hops, and the other `n - d`.",
            ],
            explanation="The farthest rank is half way round in each dimension. For 4,096 ranks that is 2,048 hops on "
            "a ring, 64 on a 64 × 64 torus and 24 on a 16 × 16 × 16 one, which is why large tori are 3D.",
        ),
        "swinging": AlgorithmExercise(
            title="Swing",
            solution=swinging,
            ranks=[4, 8, 16],
            target=Target(
                rounds=lambda p: p.bit_length() - 1,
                # One crossing for each message on the busiest cable of each step.
                seconds=lambda p: 1.02 * {4: 2, 8: 4, 16: 7}[p] * CROSSING,
                setting=CABLES | {"topology": "ring"},
            ),
            hints=[
                "The swings are running sums, so step `k` has `sum((-2) ** i for i in range(k + 1))`.",
                "An even rank adds the swing and an odd rank subtracts it. Take the result `% p`.",
            ],
            explanation="Every swing is odd, so an even rank always meets an odd one, who picks it in return. Half of "
            "the messages go each way round, and they go about two thirds as far as recursive doubling's.",
        ),
        "both_ways": AlgorithmExercise(
            title="Beat the ring",
            solution=both_ways,
            ranks=[9, 12, 16],
            target=Target(
                seconds=lambda p: 0.6 * 2 * (p - 1) / p * CROSSING, setting=CABLES | {"topology": "torus-2d"}
            ),
            hints=[
                "Each cable carries data both ways at once, and the ring uses only one of them.",
                "Run a second ring, the mirror image of the first, on the other half of the vector. Its verbs must "
                "be in the same `comm.step`, or the rings will take turns.",
                "To mirror a ring, flip the sign of everything that is added to `r`.",
            ],
            explanation="Each rank sends as many bytes as before, but through two cables at once. Behind a single NIC "
            "that would gain nothing. This is `allreduce/bidirectional_ring`.",
        ),
        "every_cable": AlgorithmExercise(
            title="Every cable, all the time",
            challenge=True,
            solution=every_cable,
            ranks=[9, 16, 25],
            target=Target(
                seconds=lambda p: 1.1 * 2 * (p - 1) / p * CROSSING / 4,
                setting=CABLES | {"topology": "torus-2d"},
            ),
            hints=[
                "Start with one cable: a reduce-scatter along the row, another along the column on the chunk that you "
                "are left with, and then two allgathers. Which cables are idle in each phase?",
                "Cut the vector into four. Two quarters begin along the rows and two along the columns, and of each "
                "two, one goes each way round.",
                "The four must share their steps. Write a helper that takes a list of (group, direction, piece), and "
                "does one lap of them all. Call it four times.",
            ],
            explanation="In every step, all four cables of every rank carry equal loads in both directions, and each "
            "message takes one hop. No rank can send its share faster, so only latency is left to save.",
        ),
    },
)
