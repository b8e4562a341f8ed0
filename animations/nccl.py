"""What NCCL really does: `collviz film nccl`, or `manim --silent animations/nccl.py`."""

import math
from functools import cache
from itertools import accumulate, groupby

import numpy as np

import collviz as cv
from collviz.film import (
    Box,
    Drawing,
    Film,
    Label,
    Line,
    Script,
    Shape,
    Term,
    crowd,
    dot,
    eased,
    faded,
    format_size,
    format_time,
    glide,
    in_turn,
    into_terms,
    one_by_one,
    rank_colour,
    tile,
)

CLUSTER = cv.Cluster(nodes=5, ranks_per_node=8, nics=4, inside="nvlink4", fabric="roce-400g")
MEASURED = 190e9  # the bus bandwidth of NCCL's ring on such a cluster, from NVIDIA/nccl, issue 1368
NETWORK = "dgx-h100"
NUMBERS = [3, 5, 2, 7, 1, 4, 6, 8]
VECTORS = [[1, 6, 2, 3], [4, 1, 8, 5], [2, 3, 1, 2], [5, 4, 9, 7]]
SHORT, MIDDLING, LONG = 2**12, 2**24, 2**30
# Bytes of data, and of flag, in each write.
WRITES = {"Simple": (128, 0), "LL": (4, 4), "LL128": (120, 8)}
PAIRS = ["Ring LL", "Ring LL128", "Ring Simple", "NVLS Simple", "Tree LL", "Tree LL128", "NVLSTree Simple"]


def nccl(size: int | list[int], ranks: int = 8, **forced: str) -> cv.Estimate:
    return cv.estimate("allreduce", size=size, ranks=ranks, network=NETWORK, library="nccl", **forced)


@cache
def busbw(rings: int) -> float:
    return cv.simulate("allreduce/multi_ring", size=LONG, network=CLUSTER, nics=rings).busbw


def machines(rings: int, parts: int = 1) -> list[Shape]:
    """Each GPU's vector is cut in `parts`, and `rings` of the NICs are at work."""
    shapes: list[Shape] = []
    for node in range(CLUSTER.nodes):
        x = 192 + 160 * node
        shapes += [Box(x - 60, 146, 120, 280, "card", "edge", 1.5, 10), Label(x, 165, "8 GPUs", 18, "faint")]
        for gpu, part in np.ndindex(8, 4):
            colour = rank_colour(part * parts // 4)
            shapes.append(Box(x - 52 + gpu % 2 * 56 + part * 12, 184 + gpu // 2 * 19, 12.3, 13, colour))
        for nic in range(4):
            shapes += tile(
                (x, 290 + 37 * nic), "NIC", rank_colour(nic) if nic < rings else "slot", (72, 29), 18
            )
    return shapes


def circuit(nic: int, turned: float) -> list[Shape]:
    """A ring through one NIC of every machine, with bytes going round it."""
    left, right, top, bottom = 56 + 15 * nic, 968 - 15 * nic, 290 + 37 * nic, 482 - 14 * nic
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    lengths = [0, *accumulate([right - left, bottom - top] * 2)]
    places = (np.arange(40) + turned) % 40 * lengths[-1] / 40
    xs, ys = (np.interp(places, lengths, axis).tolist() for axis in zip(*corners, strict=True))
    return [
        Line(corners, rank_colour(nic), 2),
        *(dot(at, rank_colour(nic)) for at in zip(xs, ys, strict=True)),
    ]


def flowing(first: int, last: int, parts: int = 1) -> Drawing:
    """The rings at work grow from `first` to `last`."""

    def draw(share: float) -> list[Shape]:
        rings = min(first + int(share * (last - first + 1)), last)
        return [*(s for nic in range(rings) for s in circuit(nic, 10 * share)), *machines(rings, parts)]

    return draw


def gauge(first: int, last: int) -> Drawing:
    def draw(share: float) -> list[Shape]:
        rings = min(first + int(share * (last - first + 1)), last)
        width = 540 / MEASURED
        speeds = [0, *map(busbw, range(1, rings + 1))]
        return [
            *(
                Box(250 + speeds[k] * width, 96, (speeds[k + 1] - speeds[k]) * width, 30, rank_colour(k))
                for k in range(rings)
            ),
            Label(238, 111, f"modelled: {speeds[-1] / 1e9:.0f} GB/s", 19, align="right", bold=True),
        ]

    return draw


def channels(film: Script) -> None:
    measured: list[Shape] = [
        Box(250, 96, 540, 30, "", "good", 2, dashed=True),
        Label(802, 111, f"measured: {MEASURED / 1e9:.0f}", 20, "good", "left", True),
    ]
    film.scene(
        "Four times too fast", "Bus bandwidth of a long allreduce. Measured in NVIDIA/nccl, issue 1368"
    )
    film.say("Five machines, of eight GPUs each, are adding up a long vector.", machines(0))
    film.say(
        f"A ring through their network cards, or NICs, should run at {busbw(1) / 1e9:.0f} GB/s.",
        flowing(1, 1),
        gauge(1, 1),
        seconds=4,
    )
    film.say(
        f"But a user of NVIDIA's library, NCCL, measured {MEASURED / 1e9:.0f}.",
        flowing(1, 1),
        gauge(1, 1),
        measured,
        seconds=3,
    )
    film.guess("What does NCCL know that we do not?", "compression", "more rings", "a tree", pause=3)
    film.scene("Channels", "Several rings at once")
    film.say(
        "A ring leaves each machine only once, so three NICs are idle.",
        flowing(1, 1),
        seconds=3.5,
        focus=(452, 275, 120, 142),
        zoom=2.3,
    )
    film.say("NCCL cuts every GPU's vector into parts.", machines(1, 4), focus=(452, 150, 120, 112), zoom=3)
    film.say(
        "Each part gets a ring of its own, called a channel.",
        flowing(1, 4, 4),
        gauge(1, 4),
        measured,
        seconds=4,
    )
    film.say(
        f"With every NIC busy, the model reaches {busbw(4) / 1e9:.0f} GB/s.",
        flowing(4, 4, 4),
        gauge(4, 4),
        measured,
        seconds=4,
    )


def parent(node: int) -> int:
    """In NCCL's binary tree of eight nodes."""
    low = node & -node
    return node - low if node & 2 * low or node + low >= len(NUMBERS) else node + low


def trees(film: Script) -> None:
    count = len(NUMBERS)
    turns = [math.tau * (node + 0.5) / count for node in range(count)]
    ring = [(512 - 330 * math.sin(turn), 286 + 170 * math.cos(turn)) for turn in turns]
    levels = [(node & -node or count).bit_length() - 1 for node in range(count)]
    tree = [(48.0 + 116 * node, 445.0 - 108 * level) for node, level in enumerate(levels)]
    tree[0] = (tree[4][0], tree[0][1])

    def tiles(places: list[tuple[float, float]], values: list[int]) -> list[Shape]:
        fills = ["good" if value == sum(NUMBERS) else "slot" for value in values]
        return [s for each in zip(places, values, fills, strict=True) for s in tile(*each, (72, 54), 28)]

    def hops(places: list[tuple[float, float]], steps: list[list[tuple[int, int]]]) -> Drawing:
        """In each step some nodes send. A partial sum is added in, and the total is copied."""
        held = [list(NUMBERS)]
        for step in steps:
            held.append(list(held[-1]))
            for source, target in step:
                held[-1][target] = min(held[-1][target] + held[-2][source], sum(NUMBERS))

        def draw(share: float) -> list[Shape]:
            done = int(share * len(steps))
            shapes = [
                *tiles(places, held[done]),
                Label(992, 28, f"hops: {done}", 24, "accent", "right", True),
            ]
            for ends in steps[done] if 0 < share < 1 else []:
                trip = glide(*(tile(places[end], held[done][ends[0]], "accent") for end in ends))
                shapes += trip(share * len(steps) - done)
            return shapes

        return draw

    around = [[(hop % count, (hop + 1) % count)] for hop in range(2 * (count - 1))]
    up = [[(node, parent(node)) for node in range(count) if levels[node] == level] for level in range(3)]
    down = [[(target, source) for source, target in step] for step in reversed(up)]
    chain: list[Shape] = [Line([ring[node], ring[node - 1]], "wire", 3) for node in range(1, count)]
    branches: list[Shape] = [Line([tree[node], tree[parent(node)]], "wire", 3) for node in range(1, count)]
    back: list[Shape] = [Line([ring[-1], ring[0]], "wire", 3)]
    film.scene("Trees", "For short messages between many machines")
    film.say(
        "More rings do not help a short message, such as one number from each machine.",
        chain + back,
        tiles(ring, NUMBERS),
    )
    film.say(
        f"The sum goes round, and then the total does. That is {len(around)} hops, with a wait at each.",
        chain + back,
        hops(ring, around),
        seconds=7,
    )
    film.say(
        "So NCCL can also arrange the machines as a tree.",
        glide(chain + tiles(ring, NUMBERS), branches + tiles(tree, NUMBERS)),
        seconds=2,
    )
    film.say(
        f"The sums climb, and the total comes back down, in only {len(up + down)} hops.",
        branches,
        hops(tree, up + down),
        seconds=5.5,
    )

    def times(ranks: int) -> dict[str, float]:
        return {name.lower(): nccl(SHORT, ranks, nccl_algo=name).seconds for name in ("Ring", "Tree")}

    film.scene("Trees, on 1,024 GPUs", f"Modelled times for {format_size(SHORT)} on {NETWORK}")
    film.say(
        "Each doubling of the machines adds just two hops to the tree.",
        crowd([2**power for power in range(4, 11)], times),
        seconds=4.5,
    )
    many = times(1024)
    film.say(
        f"In this model, the tree ends up {many['ring'] / many['tree']:.0f} times as quick.",
        focus=(512, 170, 460, 220),
    )


def switch(film: Script) -> None:
    hub, seats = (512, 184), [152 + 240 * rank for rank in range(4)]
    scenery: list[Shape] = [Line([hub, (x, 400)], "wire", 4) for x in seats]
    scenery += [Box(372, 100, 280, 124, "card", "accent", 2, 12), Label(512, 126, "NVSwitch", 22, "accent")]
    for rank, x in enumerate(seats):
        scenery += [Box(x - 112, 368, 224, 108, "card", "edge", 1.5, 10)]
        scenery += [Label(x - 100, 454, f"GPU {rank}", 20, align="left", bold=True)]

    def number(at: tuple[float, float], value: int, fill: str) -> list[Shape]:
        return tile(at, value, fill, (48, 44))

    def slot(rank: int, chunk: int) -> tuple[float, float]:
        return seats[rank] - 78 + 52 * chunk, 404

    def legs(owner: int, finished: list[int]) -> list[Drawing]:
        """A chunk goes up, is added, comes down to its owner, and is copied to the others."""
        column, others = [row[owner] for row in VECTORS], [rank for rank in range(4) if rank != owner]
        home, total = slot(owner, owner), sum(column)

        def cards(knowing: list[int], sent: list[int]) -> list[Shape]:
            shapes = list(scenery)
            for rank, chunk in np.ndindex(4, 4):
                done = chunk in finished or (chunk == owner and rank in knowing)
                value = sum(row[chunk] for row in VECTORS) if done else VECTORS[rank][chunk]
                cell = number(slot(rank, chunk), value, "good" if done else "slot")
                shapes += faded(cell, 1 if chunk == owner or finished else 0.2)
            for rank, x in enumerate(seats):
                shapes.append(
                    Label(x + 100, 454, f"sent {len(finished) + (rank in sent)}", 20, "bad", "right", True)
                )
            return shapes

        def addends(*places: tuple[float, float]) -> list[Shape]:
            return [
                s for r, at in zip(others, places, strict=True) for s in number(at, column[r], rank_colour(r))
            ]

        def totals(*places: tuple[float, float]) -> list[Shape]:
            return [s for at in places for s in number(at, total, "good")]

        def leg(before: list[Shape], moving: Drawing, after: list[Shape]) -> Drawing:
            return lambda share: after if share == 1 else before + moving(share) * (share > 0)

        theirs, everyone = [slot(rank, owner) for rank in others], list(range(4))
        waiting, risen = cards([], others), addends(*((x, hub[1]) for x in (432, 512, 592)))
        partial, owned = number(hub, total - column[owner], "accent"), cards([owner], others)
        merging = glide(risen, addends(hub, hub, hub))
        falling = glide(partial, number(home, total - column[owner], "accent"))
        copying = glide(totals(home, home, home), totals(hub, hub, hub), totals(*theirs))
        return [
            leg(cards([], []), glide(addends(*theirs), risen), waiting + risen),
            lambda share: waiting + (merging(share) if share < 1 else partial),
            lambda share: waiting + falling(share) if share < 1 else owned,
            leg(owned, copying, cards(everyone, everyone)),
        ]

    rising, adding, falling, copying = legs(3, [])
    the_rest = in_turn(*(leg for owner in range(3) for leg in legs(owner, [3, *range(owner)])))

    def sent(name: str) -> float:
        run = cv.simulate(f"allreduce/{name}", ranks=4, size=LONG, network=NETWORK)
        return 4 * max(link.bytes for link in run.link_loads) / LONG

    *theirs, own = (row[3] for row in VECTORS)
    film.scene(
        "A switch that adds", "NVLS, simplified: in NCCL, the owner's number goes up to the switch too"
    )
    film.say(
        "Inside a machine, messages pass through a switch.",
        rising,
        seconds=2.5,
    )
    film.say("From the H100 on, it can add.", adding, seconds=1.5, focus=(372, 100, 280, 124))
    film.say(
        f"Only the {sum(theirs)} comes down. GPU 3 owns this chunk, and adds its {own}.", falling, seconds=2.5
    )
    film.say(
        "The total goes up once, and the switch makes the copies. This is called NVLS.", copying, seconds=4
    )
    film.say(
        f"Each GPU owns one chunk. Here it sends {sent('nvls'):.0f} numbers, where a ring sends {sent('ring'):.0f}.",
        the_rest,
        seconds=6.5,
    )


def flags(film: Script) -> None:
    words = NUMBERS[:3]
    ys = [200 + 62 * row for row in range(4)]
    scenery: list[Shape] = [Line([(300, 290), (724, 290)], "wire", 4)]
    for x, name in [(200, "sender"), (824, "receiver")]:
        scenery += [Box(x - 100, 116, 200, 320, "card", "edge", 1.5, 10), Label(x, 144, name, 22, bold=True)]
    scenery += [s for y in ys[:3] for s in tile((790, y), "old", size=(64, 44), lettering=20)]
    lowered = tile((824, ys[3]), "not yet", size=(132, 44), lettering=20)

    def data(x: float) -> list[Shape]:
        return [s for y, word in zip(ys, words, strict=False) for s in tile((x, y), word, "accent", (64, 44))]

    def flag(x: float) -> list[Shape]:
        return tile((x, ys[3]), "ready", "bad", (132, 44), 20)

    def glued(x: float) -> list[Shape]:
        marks = [tile((x + 64, y), "flag", "bad", (64, 44), 20) for y in ys[:3]]
        return [s for row, mark in enumerate(marks) for s in data(x)[2 * row : 2 * row + 2] + mark]

    def waiting(share: float) -> list[Shape]:
        return [Label(512, 250, "wait", 26, "bad", bold=True), Box(432, 274, 160 * share, 32, "bad")]

    def simple(share: float) -> list[Shape]:
        landing, raising = glide(data(166), data(790)), glide(flag(200), flag(824))
        return [
            *faded(waiting(eased(share, 0.35, 0.7)), eased(share, 0.33, 0.38)),
            *lowered * (share < 0.97),
            *landing(min(share / 0.35, 1)),
            *raising(max(share - 0.7, 0) / 0.3),
        ]

    def landed(moving: Drawing) -> Drawing:
        return lambda share: scenery[: len(scenery) - 6 * (share > 0.95)] + moving(share)

    film.scene("Has it arrived?", "Three protocols")
    film.say(
        "A GPU writes straight into its neighbour's memory. A flag says that the data is there.",
        scenery + lowered + data(166) + flag(200),
    )
    film.say(
        "If the flag overtook the data, the neighbour would add up old numbers.",
        scenery,
        lambda share: lowered * (share < 0.95),
        glide(data(166) + flag(200), data(560) + flag(824)),
        seconds=2.5,
    )
    film.say(
        "So one protocol, Simple, lets the data land before it sends the flag.",
        lambda share: scenery[: len(scenery) - 6 * (share > 0.33)] + simple(share),
        seconds=5,
    )
    film.say(
        "LL, for low latency, just glues a flag to every four bytes.",
        landed(glide(glued(166), glued(790))),
        seconds=3,
    )

    def wire(protocol: str, y: float) -> list[Shape]:
        useful, marker = WRITES[protocol]
        shapes: list[Shape] = [
            Label(64, y - 24, protocol, 24, align="left", bold=True),
            Label(960, y - 24, f"{useful / (useful + marker):.0%} data", 24, "accent", "right", True),
        ]
        for start in range(0, 128, useful + marker):
            shapes.append(Box(64 + 7 * start, y, 7 * useful - 1, 56, "accent"))
            shapes += [Box(64 + 7 * (start + useful), y, 7 * marker - 1, 56, "bad")] * bool(marker)
        return shapes

    both = wire("Simple", 140) + wire("LL", 275)
    film.scene("The price of a flag", "128 bytes on the wire")
    film.say("But now half of the wire carries flags.", both)
    film.say("On NVLink, 128 bytes land as one. So LL128 needs just one flag.", both, wire("LL128", 410))
    film.guess(f"Which is the quickest for {format_size(MIDDLING)}?", *WRITES, pause=3)


def protocols(size: int, top: float = 140, pitch: float = 135) -> list[Shape]:
    """A bar of latency and bytes for each, on the scale of the slowest."""
    runs = {name: nccl(size, nccl_algo="Ring", nccl_proto=name) for name in WRITES}
    times, shapes = [run.seconds for run in runs.values()], list[Shape]()
    for row, (name, run) in enumerate(runs.items()):
        y, colour = top + pitch * row, "good" if run.seconds == min(times) else "ink"
        wait, whole = (896 * seconds / max(times) for seconds in (run.latency, run.seconds))
        shapes += [
            Label(64, y - 20, f"{name}: {format_time(run.seconds)}", 24, colour, "left", True),
            Box(64, y, wait, pitch * 0.41, "bad"),
            Box(64 + wait, y, whole - wait, pitch * 0.41, "accent"),
        ]
    return [*shapes, Label(992, 28, format_size(size), 26, "ink", "right", True)]


def straight_lines() -> tuple[Drawing, Drawing]:
    """NCCL's estimate against size for each protocol, and a dot that runs along the lowest."""

    def estimate(protocol: str, size: int) -> float:
        figures = nccl(size, 4, nccl_algo="Ring", nccl_proto=protocol).report().figures
        return figures["candidates"][0]["nccl_estimate"]

    most = 3 * MIDDLING // 4
    ends = {name: (estimate(name, 4), estimate(name, most)) for name in WRITES}
    ceiling = 1.02 * min(end for _, end in ends.values())
    colours = {name: rank_colour(PAIRS.index(f"Ring {name}")) for name in WRITES}

    def point(name: str, across: float) -> tuple[float, float]:
        return 140 + 780 * across, 446 - 340 * float(np.interp(across, [0, 1], ends[name])) / ceiling

    axes: list[Shape] = [
        Line([(140, 96), (140, 446), (920, 446)], "edge", 2),
        Label(154, 104, "time", 20, "faint", "left"),
    ]
    axes += [Label(140 + 260 * k, 468, format_size(most * k // 3), 20, "faint") for k in range(4)]
    lines = []
    for name, (start, end) in reversed(ends.items()):
        reach = min((ceiling - start) / (end - start), 1)
        way = [point(name, 0), point(name, reach)]
        label = Label(
            128, way[0][1] + {"Simple": -9, "LL128": 9}.get(name, 0), name, 22, colours[name], "right", True
        )
        lines.append(
            glide([Line(way[:1] * 2, colours[name], 3), label], [Line(way, colours[name], 3), label])
        )

    def lowest(share: float) -> list[Shape]:
        trail = [
            max((point(name, x)[::-1], name) for name in WRITES) for x in np.linspace(0, share, 200).tolist()
        ]
        shapes: list[Shape] = []
        for name, stretch in groupby(trail, lambda entry: entry[1]):
            way = [(x, y) for (y, x), _ in stretch]
            shapes += [
                Line(way, colours[name], 10),
                Box(way[0][0], 418, way[-1][0] - way[0][0], 26, colours[name]),
            ]
        return [*shapes, dot(way[-1], "ink", 10)]

    return (lambda share: axes + one_by_one(*lines)(share)), lowest


def choices(counts: list[int]) -> Drawing:
    """NCCL's choice at each size, in a row for each count of GPUs. The rows stack up from the first."""
    powers = range(10, 33)
    rows = [[" ".join(pair) for pair in nccl([2**k for k in powers], ranks).choice] for ranks in counts]
    pitch, cell = 330 / len(counts), 840 / len(powers)
    axis: list[Shape] = [
        Label(140 + cell * (k - 9.5), 466, format_size(2**k), 20, "faint") for k in (10, 20, 30)
    ]
    layers, named = [], set()
    for place, (ranks, row) in enumerate(zip(counts, rows, strict=True)):
        x, y = 140.0, 446 - pitch * (place + 1)
        shapes: list[Shape] = [Label(130, y + pitch / 2, f"{ranks:,} GPUs", 18, align="right")]
        for pair, alike in groupby(row):
            width = cell * len(list(alike))
            colour = rank_colour(PAIRS.index(pair) if pair in PAIRS else len(PAIRS))
            shapes.append(Box(x, y, width - 2, pitch - 2, colour))
            if pair not in named:
                named.add(pair)
                name = pair if width > 13 * len(pair) else pair.split()[1]
                shapes.append(
                    Label(x + width / 2 - 1, y + pitch / 2 - 1, name, 18, f"on-{colour}", bold=True)
                )
            x += width
        layers.append(shapes)
    rising = one_by_one(*layers[1:])
    return lambda share: [*axis, *layers[0], *rising(share)]


def choosing(film: Script) -> None:
    film.scene("Each wins somewhere", f"Modelled times of a ring of 8 GPUs on {NETWORK}: waiting, then bytes")
    film.say("A short message is nearly all waiting, so there LL wins.", protocols(SHORT))
    film.say("A long one is nearly all bytes, so there Simple wins.", protocols(LONG))
    film.say("And in between, the answer is LL128.", protocols(MIDDLING))
    latency, transfer = into_terms(
        protocols(MIDDLING, 116, 74),
        Term("alpha", "bad", "a latency"),
        Term("n beta", "accent", "the time of n bytes"),
        y=378,
    )
    film.say("So NCCL works out a latency for every algorithm and protocol.", latency, seconds=3)
    film.say("It adds a time for each byte.", lambda share: transfer(min(1.5 * share, 1)), seconds=3.5)
    plot, lowest = straight_lines()
    film.scene("How NCCL chooses", "NCCL's own estimates for a ring of 4 H100s, modelled from its formulas")
    film.say("Against the message's size, these are straight lines.", plot, seconds=3)
    film.say("At every call, NCCL just takes the lowest line.", plot(1), lowest, seconds=4)
    growing = choices([2**power for power in range(2, 11)])
    film.scene(
        "A map of its choices", f"Modelled on {NETWORK}. Above 4 GPUs, these rules are less well checked"
    )
    film.say("Here are its choices, from short messages to long.", growing(0))
    film.say("With more GPUs it picks the switch, and beyond one machine, trees.", growing, seconds=4.5)
    film.say(
        "But an estimate can be wrong. Here, NVLS has been measured a little faster.",
        focus=(720, 418, 260, 22),
        zoom=1,
    )


class Nccl(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (channels, trees, switch, flags, choosing):
            scene(film)
        film.takeaway(
            "Channels keep every NIC busy.",
            "Trees save hops, and a switch that adds saves bytes.",
            "For each call, NCCL takes the least α + nβ.",
        )
