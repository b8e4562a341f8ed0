"""Questions, hints and solutions for "The rest of the family"."""

import collviz as cv
from collviz.course import AlgorithmExercise, Lesson, NumberExercise, Prediction, Route, Target, right, wrong


@cv.algorithm("broadcast")
def my_broadcast(comm, data, *, root=0):
    p = comm.size
    me = (comm.rank - root) % p
    have = 1
    while have < p:
        if me < have and me + have < p:
            comm.send(data, to=(comm.rank + have) % p)
        elif have <= me < 2 * have:
            comm.recv(data, source=(comm.rank - have) % p)
        have *= 2


@cv.algorithm("alltoall")
def my_alltoall(comm, data):
    p, r = comm.size, comm.rank
    block = data.split(p)
    with comm.step("exchange"):
        for peer in range(p):
            if peer != r:
                comm.send(block[peer], to=peer)
                comm.recv(block[peer], source=peer)


def have_places_on(source, to, p, root):
    sender, receiver = (source - root) % p, (to - root) % p
    have = receiver - sender
    return have > sender and have.bit_count() == 1


def doublings(p):
    return (p - 1).bit_length()


@cv.algorithm("broadcast")
def tree_and_line(comm, data, *, root=0):
    p, me = comm.size, (comm.rank - root) % comm.size
    segment, bits = data.split(16), p.bit_length() - 1
    # Every rank plays the whole game in its head, and makes only its own moves.
    has = [set(range(16))] + [set() for _ in range(p - 1)]
    for k in range(16 + bits - 1):
        flip = 2 ** (k % bits)
        offers = [min(k, 15)] + [max(held, default=None) for held in has[1:]]
        sent = {r: s for r, s in enumerate(offers) if s is not None and s not in has[r ^ flip]}
        peer = ((me ^ flip) + root) % p
        with comm.step("swap"):
            if me in sent:
                comm.send(segment[sent[me]], to=peer)
            if me ^ flip in sent:
                comm.recv(segment[sent[me ^ flip]], source=peer)
        for r, s in sent.items():
            has[r ^ flip].add(s)


def pipelined_tree_seconds(p):
    return 1.02 * (16 + doublings(p) - 1) * (5e-6 + 2**18 / 12.5e9)


lesson = Lesson(
    predictions={
        "chain": Prediction(
            "We broadcast 256 MiB to 16 ranks. The tree is 4 hops deep. The line is 15 hops long, and uses 64 "
            "segments. Which is faster?",
            wrong(
                "The tree, by about four times.",
                "It would be, if the line passed the vector on whole. But its 15 links all work at once, on "
                "different segments.",
            ),
            wrong(
                "Neither: they about tie.",
                "Each rank receives one vector either way. But the root of the tree sends four, and the root of "
                "the line one.",
            ),
            right(
                "The line, by about three times.",
                "The tree takes as long as sending 4 vectors. The line takes as long as sending 64 + 14 segments, "
                "which is 1.2 vectors.",
            ),
        ),
        "sharded_bytes": Prediction(
            "Each rank now updates only its own block of the weights. How does its traffic compare with an "
            "allreduce of the gradient?",
            right(
                "It is the same.",
                "These are the very messages of the ring allreduce. Only the numbers in the second half differ. "
                "The memory that is saved comes free.",
            ),
            wrong(
                "It is twice as much.",
                "There are two collectives, but each is half of an allreduce.",
            ),
            wrong(
                "It is less.",
                "The optimiser's memory is divided by the number of ranks. But each rank still computes a whole "
                "gradient, and still needs all the new weights.",
            ),
        ),
        "bruck": Prediction(
            "Can 64 ranks do an all-to-all in which each sends only 6 messages?",
            wrong(
                "No: each has something for 63 others.",
                "It has, but nothing says that a block must travel directly. Other ranks can carry it.",
            ),
            right(
                "Yes, but they will send more bytes.",
                "Blocks are forwarded, 3 hops on average, so the traffic is about three times as large. For tiny "
                "blocks that is a good bargain.",
            ),
            wrong(
                "Yes, and they will send no more bytes.",
                "Rabenseifner's allreduce manages that, because adding merges two blocks into one. Here nothing "
                "merges, so every extra hop is extra traffic.",
            ),
        ),
    },
    exercises={
        "broadcast": AlgorithmExercise(
            title="A binomial broadcast",
            solution=my_broadcast,
            options=[{"root": 5}],
            route=Route("a rank with `me < have` sends to the one `have` places further on", have_places_on),
            target=Target(rounds=doublings, messages=doublings),
            hints=[
                "In each pass a rank sends, receives or does nothing. It sends if `me < have` and `me + have < p`.",
                "The receivers are the next `have` ranks: those with `have <= me < 2 * have`.",
                "Peers are named by their real ranks: `(comm.rank + have) % p` and `(comm.rank - have) % p`.",
            ],
            explanation="Counting from the root lets one tree serve for every root. No `comm.step` is needed, since "
            "no rank both sends and receives in one pass.",
        ),
        "full_sharding": NumberExercise(
            title="The price of full sharding",
            solution="42 GB",
            dimension="size",
            traps={
                "28 GB": "That is two collectives. The weights are gathered twice.",
                "48 GB": "A rank already has one of the eight blocks, so each collective moves 7/8 of the vector.",
                "14 GB": "That is one collective. How many are there in a step?",
            },
            hints=[
                "There are two allgathers of the weights, and one reduce-scatter of the gradient.",
                "In each of them a rank sends (p − 1) / p of the whole vector.",
            ],
            explanation="3 × 7/8 × 16 GB, against 28 GB for a plain allreduce. Half as much traffic again buys an "
            "eighth of the memory for weights, gradients and optimiser.",
        ),
        "alltoall": AlgorithmExercise(
            title="An all-to-all",
            solution=my_alltoall,
            target=Target(rounds=lambda p: p - 1, traffic=lambda p: (p - 1) / p),
            hints=[
                "With every other rank `peer`, swap `block[peer]`. Your own block stays where it is.",
                "If you take one peer per step, a block may arrive on top of one that has yet to leave.",
                "A step can hold any number of verbs, and its sends all carry the values from when it began.",
            ],
            explanation="Posting everything at once is what MPICH does for blocks of middling size, 32 peers at a "
            "time. For large blocks it takes one peer per step.",
        ),
        "tree_and_line": AlgorithmExercise(
            title="The tree's depth at the line's speed",
            challenge=True,
            solution=tree_and_line,
            ranks=[8, 16, 32],
            options=[{"root": 5}],
            target=Target(
                seconds=pipelined_tree_seconds,
                setting={"size": "4MiB", "latency": "5us", "bandwidth": "100Gb/s"},
            ),
            hints=[
                "The root must send a new segment in every step, and nearly every other rank must both send and "
                "receive one. In a tree, the leaves send nothing.",
                "Pair the ranks as a butterfly does, going through the bits again and again. The root then hands "
                "each segment to a different peer, which starts a binomial tree of its own.",
                "In step k the root offers segment k, or the last one once it has run out. Every other rank offers "
                "the highest segment that it has. Skip any offer that the peer has already.",
                "You need no formula. Let every rank keep a table of who has what, play all the moves in it, and "
                "call `send` and `recv` for its own.",
            ],
            explanation="The last segment leaves the root in step 16, and its holders can at best double in each "
            "step, so no broadcast of 16 segments, one to a step, is shorter. The segments' trees share the links "
            "with no clash, because a rank that is a leaf in one is busy in another.",
        ),
    },
)
