"""Questions, hints and solutions for "Interconnects"."""

import collviz as cv
from collviz.course import PuzzleExercise
import numpy as np
from collections import Counter
from collviz.course import (
    AlgorithmExercise,
    FunctionExercise,
    Lesson,
    NumberExercise,
    Prediction,
    Route,
    Target,
    right,
    wrong,
)

reduce_scatter = cv.get_algorithm("reduce_scatter/ring")
allreduce = cv.get_algorithm("allreduce/ring")
allgather = cv.get_algorithm("allgather/ring")


@cv.algorithm("allreduce")
def two_level(comm, data, *, per_node=4):
    place = comm.rank % per_node
    node = comm.group(range(comm.rank - place, comm.rank - place + per_node))
    rail = comm.group(range(place, comm.size, per_node))
    reduce_scatter(node, data)
    allreduce(rail, data.split(per_node)[place])
    allgather(node, data)


def in_node_or_rail(source, to, p, per_node):
    return source // per_node == to // per_node or source % per_node == to % per_node


def half_speed_size(p, latency, bandwidth):
    return p * latency * bandwidth


def some_network(rng):
    return int(rng.integers(2, 1025)), int(rng.integers(1, 51)) * 1e-6, int(rng.integers(1, 51)) * 1e9


def routes(flows, spines):
    chosen = {}
    for flow, (source, target) in enumerate(flows):
        up = {chosen[f] for f in chosen if flows[f][0] == source}
        down = {chosen[f] for f in chosen if flows[f][1] == target}
        a, b = (min(set(range(spines)) - used) for used in (up, down))
        # Spine a is free at the source, and b at the target. Swap the two along the chain of flows in the way.
        chain, end, leaf, spine = [], 1, target, a
        while in_the_way := [f for f in chosen if flows[f][end] == leaf and chosen[f] == spine]:
            chain += in_the_way
            end, spine = 1 - end, a + b - spine
            leaf = flows[chain[-1]][end]
        for f in chain:
            chosen[f] = a + b - chosen[f]
        chosen[flow] = a
    return [chosen[flow] for flow in range(len(flows))]


def full_fabric(leaves, spines, seed):
    """Every leaf sends and receives as many flows as it has links, and none to itself."""
    rng, flows = np.random.default_rng(seed), []
    for _ in range(spines):
        circle = rng.permutation(leaves).tolist()
        flows += zip(circle, circle[1:] + circle[:1], strict=True)
    return [flows[i] for i in rng.permutation(len(flows))], spines


def flows_on_the_busiest_link(plan, flows, spines):
    if len(plan) != len(flows) or not set(plan) <= set(range(spines)):
        raise ValueError(f"each of the {len(flows)} flows needs a spine from 0 to {spines - 1}.")
    links = Counter(
        (end, flow[end], spine) for flow, spine in zip(flows, plan, strict=True) for end in (0, 1)
    )
    return max(links.values())


lesson = Lesson(
    predictions={
        "same_speed": Prediction(
            "A ring of 64 ranks adds up 1 GiB. Both links run at 100 Gb/s, but TCP's latency is 50 µs and "
            "InfiniBand's is 2 µs. How much longer does TCP take?",
            right(
                "Less than a tenth longer.",
                "Each step carries 16 MiB and takes about 1,400 µs, so 48 µs more hardly shows.",
            ),
            wrong(
                "About twice as long.",
                "That happens at a few tens of MiB, where a step's transfer takes about 50 µs.",
            ),
            wrong(
                "About 25 times as long.",
                "That is the answer for a very short vector. Here each step carries 16 MiB, which takes over a "
                "millisecond on either link.",
            ),
        ),
        "ring_on_a_pod": Prediction(
            "One ring runs through 4 of these nodes, visiting the 32 ranks in order. What busbw does it reach on a "
            "long vector?",
            wrong(
                "About 400 GB/s, the speed of eight NICs.",
                "A node has eight NICs, but count how many of its ranks have a right-hand neighbour in another node.",
            ),
            wrong(
                "About 350 GB/s, as most hops are NVLink.",
                "The fast hops finish early and then wait: each step needs the chunk from the step before.",
            ),
            right(
                "About 50 GB/s, the speed of one NIC.",
                "Every link of a ring carries the same bytes, so the slowest sets the pace. Only one rank in each "
                "node sends to another node.",
            ),
        ),
        "beyond_the_wire": Prediction(
            "The peak busbw is well over 400 GB/s. How can that be?",
            wrong(
                "The benchmark adds the two directions together.",
                "It does not: busbw counts only what a rank sends.",
            ),
            right(
                "Fewer bytes leave a node than busbw assumes.",
                "busbw assumes that 2 × 15/16 vectors cross every link. But if each node adds up its own eight "
                "vectors first, only one vector need leave it. So these NICs allow a busbw of up to 750 GB/s.",
            ),
            wrong(
                "The library compresses the data before sending it.",
                "It sends every byte as it is, and the benchmark checks the sums.",
            ),
        ),
        "collisions": Prediction(
            "Eight flows leave a leaf that has eight links to the spines, and ECMP gives each flow a link at random. "
            "How likely is it that no two share?",
            wrong("It is certain.", "There are enough links, but a hash does not know which are taken."),
            wrong(
                "About two chances in three.",
                "That is the share of the links that get used at all. The other third stand idle.",
            ),
            right(
                "About one chance in 400.",
                "It is 8/8 × 7/8 × … × 1/8. Usually two or three flows share a link, and the step lasts until the "
                "slowest is done.",
            ),
        ),
    },
    exercises={
        "data_sheet": NumberExercise(
            title="NVLink against InfiniBand",
            solution=9,
            dimension="number",
            traps={
                2.25: "One figure is in bytes and the other in bits, and one of them counts both directions.",
                18: "The units agree now. But NVLink's 900 GB/s is both directions added.",
                1 / 9: "That is the NIC's speed as a share of NVLink's. Turn it upside down.",
                1.125: "The directions agree now. But 400 Gb/s is in bits.",
            },
            hints=["Turn both into GB/s in one direction.", "Halve the first, and divide the second by 8."],
            explanation="NVLink sends 450 GB/s and the NIC 50 GB/s. That gap is why it pays to keep traffic inside "
            "a node.",
        ),
        "half_speed": FunctionExercise(
            title="Half speed",
            solution=half_speed_size,
            inputs=some_network,
            hints=[
                "In each step, the latency α must equal the transfer (n / p) β.",
                "β is `1 / bandwidth`. Solve for n.",
            ],
            explanation="Each chunk must be as large as latency × bandwidth, and there are p chunks. For 64 ranks at "
            "100 Gb/s that is 1.6 MB with a latency of 2 µs, and 40 MB with 50 µs. A faster link with the same "
            "latency needs even longer vectors.",
        ),
        "two_level": AlgorithmExercise(
            title="Use every NIC",
            solution=two_level,
            route=Route("every message stays in its node or on its rail", in_node_or_rail),
            ranks=[8, 12, 16],
            options=[{"per_node": 8}],
            target=Target(rounds=lambda p: 2 * 3 + 2 * (p // 4 - 1), traffic=lambda p: 2 * (p - 1) / p),
            hints=[
                "After the reduce-scatter, this rank's finished chunk is `data.split(per_node)[place]`.",
                "Call `allreduce` with `rail` and that chunk. Then call `allgather` with `node` and the whole vector.",
            ],
            explanation="Each rank sends as many bytes as in one big ring, but most of them now go over NVLink, and "
            "the rest are shared among all the NICs. It takes fewer steps too. This is `allreduce/torus`.",
        ),
        "no_collisions": PuzzleExercise(
            title="No collisions",
            challenge=True,
            solution=routes,
            cases=[
                full_fabric(leaves, spines, seed)
                for leaves, spines in [(4, 2), (5, 3), (8, 4), (16, 7), (32, 8)]
                for seed in range(3)
            ],
            cost=flows_on_the_busiest_link,
            target=lambda flows, spines: 1,
            measure="puts {} flows on one link",
            hints=[
                "Giving each flow the first spine that is free at both ends gets stuck. Find a small case in which "
                "it does, and mend that by hand.",
                "When you are stuck, some spine `a` is still free at the flow's source, and some other spine `b` at "
                "its target. Can you free `a` at the target too?",
                "Move the flow that reaches the target by `a` over to `b`. If that collides at its own source, move "
                "the flow that it hits to `a`, and so on. The chain must end, and it never comes to the leaf that "
                "your new flow leaves.",
            ],
            explanation="A fabric with no oversubscription can always carry such traffic with no collision: this is "
            "König's theorem on colouring a graph's edges. But it takes a planner who knows every flow, where ECMP "
            "sees one at a time. Training repeats the same flows in every step, so planning can pay.",
        ),
    },
)
