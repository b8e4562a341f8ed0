"""Questions, hints and solutions for "What NCCL really does"."""

import collviz as cv
from collviz.course import (
    AlgorithmExercise,
    FunctionExercise,
    Lesson,
    Prediction,
    Route,
    Target,
    right,
    wrong,
)

FOUR_NICS = {"network": "dgx-h100", "ranks_per_node": 4, "nics": 4, "size": "192MiB"}
TWO_NODES = {"network": "dgx-a100", "fabric": "roce-100g", "size": "1GiB"}


@cv.algorithm("allreduce")
def channels(comm, data):
    p, nics = comm.size, 4
    rings = [comm.group(r - r % nics + (r + nic) % nics for r in range(p)) for nic in range(nics)]
    chunks = [part.split(p) for part in data.split(nics)]
    for k in range(2 * (p - 1)):
        with comm.step():
            for ring, chunk in zip(rings, chunks, strict=True):
                r = ring.rank
                ring.send(chunk[(r - k - 1) % p], to=(r + 1) % p)
                ring.recv(chunk[(r - k - 2) % p], source=(r - 1) % p, reduce=k < p - 1)


def to_the_next_node_or_within(source, to, p):
    return (to // 4 - source // 4) % (p // 4) <= 1


def choose(table, size):
    return min(table, key=lambda name: table[name][0] + size / table[name][1])


def some_table(rng):
    latencies = sorted(rng.choice(range(5, 90), 3, replace=False).tolist())
    bandwidths = sorted(rng.choice(range(20, 400), 3, replace=False).tolist())
    pairs = [(us / 1e6, gb * 1e9) for us, gb in zip(latencies, bandwidths, strict=True)]
    return dict(zip(["Ring LL", "Ring LL128", "Ring Simple"], pairs, strict=True)), 2 ** int(
        rng.integers(16, 28)
    )


@cv.algorithm("allreduce")
def in_the_switch(comm, data):
    chunk = data.split(comm.size)
    others = [peer for peer in range(comm.size) if peer != comm.rank]
    with comm.step("add"):
        for peer in others:
            comm.send(chunk[peer], to=peer)
        comm.recv(chunk[comm.rank], source=others, reduce=True)
    with comm.step("multicast"):
        comm.send(chunk[comm.rank], to=others)
        for peer in others:
            comm.recv(chunk[peer], source=peer)


@cv.algorithm("allreduce")
def two_nodes(comm, data):
    place, twin = comm.rank % 8, (comm.rank + 8) % 16
    node = comm.group(range(comm.rank - place, comm.rank - place + 8))
    others = [peer for peer in range(8) if peer != place]
    segments = [segment.split(8) for segment in data.split(32)]
    for tick in range(len(segments) + 2):
        adding, crossing, sharing = (segments[k] if 0 <= k < 32 else None for k in (tick, tick - 1, tick - 2))
        with comm.step():
            for peer in others if adding else []:
                node.send(adding[peer], to=peer)
                node.recv(adding[place], source=peer, reduce=True)
            if crossing:
                comm.send(crossing[place], to=twin)
                comm.recv(crossing[place], source=twin, reduce=True)
            for peer in others if sharing else []:
                node.send(sharing[place], to=peer)
                node.recv(sharing[peer], source=peer)


lesson = Lesson(
    predictions={
        "two_nodes": Prediction(
            "Two nodes add up 1 GiB, and their NICs are the limit. Both algorithms use all the NICs. Which is faster?",
            wrong(
                "The ring, as it sends the fewest bytes.",
                "Each rank sends the fewest. But here only the bytes that cross between the nodes matter.",
            ),
            wrong(
                "They are level.",
                "That is nearly so on many nodes. Count what leaves a node when there are two.",
            ),
            right(
                "The tree.",
                "Each node's sum has to cross only once, so one vector leaves each node. Every link of a ring "
                "carries nearly two, and the links between the nodes are no exception.",
            ),
        ),
        "protocols": Prediction(
            "LL spends half of every message on flags. When does that pay?",
            wrong(
                "Never: it is kept for old GPUs.",
                "The newest use it all the time. Think of a vector so short that its bytes take no time.",
            ),
            right(
                "On short vectors.",
                "There the time is nearly all waiting, and a flag that arrives with the data ends the wait soonest.",
            ),
            wrong(
                "On long vectors.",
                "There the time is nearly all transfer, and LL has twice the bytes to transfer.",
            ),
        ),
        "map": Prediction(
            "A job adds up 4 MiB, and grows from 8 GPUs to 4,096. What does NCCL choose at the end?",
            wrong("A ring.", "On 4,096 ranks a ring makes 8,190 hops, one after another."),
            right(
                "A tree.",
                "Its hops grow with the logarithm of the nodes, and at 4 MiB the hops still matter.",
            ),
            wrong("NVLS alone.", "The NVSwitch reaches only the GPUs of its own node."),
        ),
        "rounding": Prediction(
            "Both algorithms send 8-bit blocks. As the ranks go from 2 to 8, what happens to the relative error?",
            wrong(
                "It stays the same in both.",
                "That would hold if each contribution were rounded as often on 8 ranks as on 2. Follow one round "
                "the ring.",
            ),
            right(
                "It grows in the ring, and hardly in two-shot.",
                "The ring rounds a partial sum again at every hop. Two-shot always rounds twice.",
            ),
            wrong(
                "It grows as fast in both.",
                "Two-shot adds more rounded numbers, but their sum grows as well, so the error keeps its share.",
            ),
        ),
    },
    exercises={
        "channels": AlgorithmExercise(
            title="Four rings at once",
            solution=channels,
            ranks=[8, 12],
            route=Route("a message stays in its node or goes to the next", to_the_next_node_or_within),
            target=Target(seconds=lambda p: 2 * (p - 1) / p * 192 * 2**20 / 160e9, setting=FOUR_NICS),
            hints=[
                "Ring 1 could visit 1, 2, 3, 0, then 5, 6, 7, 4, and so on. It leaves the first node from rank 0.",
                "The first rank of r's node is `r - r % nics`. Add r's place in the node, turned on by `nic`.",
            ],
            explanation="Each ring leaves a node from a different rank, so through a different NIC. No rank sends "
            "more than before, and the NICs share the bytes that one carried. This is `allreduce/multi_ring`.",
        ),
        "choose": FunctionExercise(
            title="Choose as NCCL does",
            solution=choose,
            inputs=some_table,
            hints=[
                "A pair's estimate is `latency + size / bandwidth`.",
                "`min(table, key=...)` gives the name for which a function is least.",
            ],
            explanation="That is the heart of NCCL's tuning. It times nothing while it runs, so where its table is "
            "out, its choice is too.",
        ),
        "in_the_switch": AlgorithmExercise(
            title="Let the switch do it",
            solution=in_the_switch,
            in_switch=True,
            ranks=[1, 2, 3, 5, 8],
            target=Target(rounds=lambda p: 2, traffic=lambda p: 1),
            hints=[
                "In the first step, receive this rank's own chunk once, from the whole list, with `reduce=True`.",
                "In the second, send this rank's own chunk once, to the whole list.",
            ],
            explanation="Each link carries one vector each way, where a ring's carries nearly two. But the first step "
            "loads only the links up and the second only the links down, so `allreduce/nvls` overlaps them.",
        ),
        "two_nodes": AlgorithmExercise(
            title="Beat the tree",
            solution=two_nodes,
            ranks=[16],
            target=Target(seconds=lambda p: 12.3e-3, setting=TWO_NODES),
            challenge=True,
            hints=[
                "Let each rank swap an eighth of its node's sum with its twin in the other node. Then every NIC "
                "carries an eighth of the vector, once.",
                "A reduce-scatter in the node, the swap, and an allgather in the node leave the NICs idle for much "
                "of the time. Cut the vector into segments.",
                "In step k, add segment k inside the node, swap segment k − 1, and share segment k − 2. Inside the "
                "node, send straight to every peer, so that each stage takes one step.",
            ],
            explanation="The NICs work in every step but the first and the last. The tree's chains take seven steps "
            "to fill and seven to drain. With a switch for the first and last stages, this is NCCL's NVLSTree.",
        ),
    },
)
