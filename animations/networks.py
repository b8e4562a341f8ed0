"""Networks and hierarchy: `collviz film networks`, or `manim --silent animations/networks.py`."""

from typing import Any

import collviz as cv
from collviz.film import (
    Box,
    Film,
    Label,
    Line,
    Script,
    Shape,
    Vectors,
    crowd,
    format_bandwidth,
    format_size,
    format_time,
    lanes,
)

LINKS = {"TCP": "tcp-100g", "RoCE": "roce-100g", "InfiniBand": "infiniband-edr"}
ALGORITHMS = {
    "one ring": "allreduce/ring",
    "node leaders": "allreduce/hierarchical",
    "two levels": "allreduce/torus",
}
SMALL, LARGE = 16 * 2**10, 256 * 2**20
COUNTS = [2**power for power in range(4, 11)]
ROWS = dict(zip(LINKS, (160, 290, 420), strict=True))


def contest(size: int) -> dict[str, cv.Simulation]:
    return {
        title: cv.simulate("allreduce/ring", ranks=4, size=size, network=link)
        for title, link in LINKS.items()
    }


def cluster(nodes: int, gpus: int) -> dict[str, Any]:
    return {
        "network": LINKS["RoCE"],
        "inside": "nvlink4",
        "nodes": nodes,
        "ranks_per_node": gpus,
        "nics": gpus,
    }


def station(x: float, y: float, name: str, colour: str = "ink") -> list[Shape]:
    return [Box(x - 58, y - 30, 116, 60, "card", colour, 2, 10), Label(x, y, name, 22, colour)]


def cable(title: str) -> list[Shape]:
    y = ROWS[title]
    return [
        Line([(168, y), (856, y)], "edge", 8),
        *station(110, y, "memory"),
        *station(914, y, "memory"),
        Label(512, y - 34, title, 28, bold=True),
    ]


def message(title: str, share: float) -> list[Shape]:
    """All leave together, and each takes as long as its network's latency."""
    latency, longest = (cv.get_network(LINKS[name]).fabric.latency for name in (title, "TCP"))
    y, travelled = ROWS[title], min(share * longest / latency, 1)
    timed: list[Shape] = [Label(512, y + 36, format_time(latency), 26, "bad", bold=True)]
    return [Box(172 + 652 * travelled, y - 14, 28, 28, "accent", radius=6), *timed * (travelled == 1)]


def traffic(share: float) -> list[Shape]:
    """Equal streams of data, on every cable."""
    places = [(packet / 11 + share * 0.6) % 1 for packet in range(11)]
    return [
        Box(170 + 656 * place, y - 9, 28, 18, "accent", radius=4) for y in ROWS.values() for place in places
    ]


def nvlinks(gpus: Vectors, thickness: float) -> list[Shape]:
    """In the gaps between the cards of each node."""
    shapes: list[Shape] = []
    for rank in (0, 1, 3, 4):
        (x, y, width, height), following = gpus.around(rank), gpus.around(rank + 1)[0]
        shapes.append(Box(x + width, y + (height - thickness) / 2, following - x - width, thickness, "good"))
    return shapes


def nics(gpus: Vectors, thickness: float) -> list[Shape]:
    """From each card of the upper node, down to the lower."""
    shapes: list[Shape] = []
    for rank in range(3):
        (x, y, width, height), below = gpus.around(rank), gpus.around(rank + 3)[1]
        shapes.append(Box(x + (width - thickness) / 2, y + height, thickness, below - y - height, "bad"))
        shapes.append(Label(x + width / 2 + 14, (y + height + below) / 2, "NIC", 24, "bad", "left", True))
    return shapes


def puzzle(film: Script) -> None:
    cables = [cable(title) for title in LINKS]
    kernels = station(300, ROWS["TCP"], "kernel", "bad") + station(724, ROWS["TCP"], "kernel", "bad")
    film.scene("Three networks, one speed", "Latencies are assumed, and times modelled")
    film.say("Here are three networks. Each is sold as 100 gigabits a second.", *cables, traffic, seconds=4)
    film.guess(
        f"On an allreduce of {format_size(SMALL)}, how much slower is TCP than InfiniBand?",
        "no slower",
        "2 times",
        "20 times",
    )
    film.say(
        "TCP passes every message through the kernel, at both ends.",
        *cables,
        kernels,
        focus=cables[0],
        zoom=1,
    )
    film.say(
        "RoCE and InfiniBand write straight into the other machine's memory.",
        focus=cables[1] + cables[2],
        zoom=1,
    )
    film.say(
        "So even a single byte takes very different times to arrive. That is latency.",
        *cables,
        lambda share: [shape for title in LINKS for shape in message(title, share)],
        kernels,
        seconds=6,
    )


def races(film: Script) -> None:
    small = contest(SMALL)
    race = lanes(small)
    film.scene(f"A small vector: {format_size(SMALL)}", "A ring of 4 GPUs. Each block is a step")
    film.say("An allreduce pays that latency in every step.", race, seconds=6)
    film.say(
        f"InfiniBand is done before TCP's first message arrives. TCP takes "
        f"{small['TCP'].seconds / small['InfiniBand'].seconds:.0f} times as long.",
        focus=(32, 120, 150, 350),
        zoom=1,
    )
    film.scene(f"A large vector: {format_size(LARGE)}", "A ring of 4 GPUs. Each block is a step")
    film.say(
        "With a large vector it is nearly a tie, provided that the host's processor can keep TCP at full speed.",
        lanes(contest(LARGE)),
        seconds=6,
    )


def hierarchy(film: Script) -> None:
    runs = [cv.simulate(name, size=LARGE, **cluster(2, 3)) for name in ALGORITHMS.values()]
    ring, leaders, levels = (Vectors(run, "nodes", meter=2 * LARGE) for run in runs)
    inside, between = runs[0].cluster.inside.bandwidth, runs[0].cluster.fabric.bandwidth
    setting = f"{format_size(LARGE)} on 2 nodes of 3 GPUs. The meters count what leaves a node"
    film.scene("Two networks at once", setting)
    wide, narrow = nvlinks(ring, 80), nics(ring, 80 * between / inside)
    film.say(
        f"A cluster has two networks. Inside a node, NVLink is modelled at {format_bandwidth(inside)}.",
        ring.at(0, links=False),
        wide,
    )
    film.say(
        f"To leave the node, each GPU has a network card, or NIC. It is {inside / between:.0f} times narrower.",
        ring.at(0, links=False),
        wide,
        narrow,
        focus=ring.around(0, 4),
    )
    film.say(
        "One ring ignores that. Every step must wait for the two slow hops.",
        ring.steps(1, ring.last),
        seconds=9,
    )
    film.say(
        f"One NIC in each node sends {format_size(ring.busiest)}, and the others send nothing.",
        focus=ring.around(1, 2),
    )

    film.scene("Through node leaders", setting)
    film.say(
        "So add up inside each node first, and let only the leaders talk.",
        leaders.steps(1, leaders.last),
        seconds=9,
    )
    film.say(
        f"Now just {format_size(leaders.busiest)} leaves a node. But one NIC still sends it all.",
        focus=leaders.around(0, 1),
    )
    film.guess("With all three NICs at work, how much must each one send?", "the same", "a half", "a third")

    film.scene("Two levels", setting)
    film.say("First a reduce-scatter inside each node, over NVLink.", levels.steps(1, 2), seconds=5)
    film.say("Each GPU then sums its third with its twin in the other node.", levels.steps(3, 4), seconds=5)
    film.say("An allgather inside each node finishes the job.", levels.steps(5, levels.last), seconds=4.5)
    film.say(
        f"All the NICs worked at once, and each sent only {format_size(levels.busiest)}.",
        focus=levels.around(0, 1),
    )


def many_gpus(film: Script) -> None:
    def times(size: int, ranks: int) -> dict[str, float]:
        return {
            t: cv.estimate(name, size=size, **cluster(ranks // 8, 8)).seconds
            for t, name in ALGORITHMS.items()
        }

    setting = "Modelled times on nodes of 8 GPUs, with NVLink inside and a RoCE NIC for each GPU"
    film.scene(f"To {COUNTS[-1]:,} GPUs, with {format_size(SMALL)}", setting)
    film.say(
        "Now add nodes. For a small vector either hierarchy helps, since few steps cross the network.",
        crowd(COUNTS, lambda ranks: times(SMALL, ranks)),
        seconds=6,
    )
    film.scene(f"To {COUNTS[-1]:,} GPUs, with {format_size(LARGE)}", setting)
    film.say(
        "For a large one, on many nodes, the leaders hardly help.",
        crowd(COUNTS, lambda ranks: times(LARGE, ranks)),
        seconds=6,
    )
    film.say(
        "What helps is using every NIC. NCCL does so by running several rings at once.",
        focus=(512, 360, 460, 90),
        zoom=1,
    )


class Networks(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, races, hierarchy, many_gpus):
            scene(film)
        film.takeaway(
            "Small messages pay for latency, and large ones for bandwidth.",
            "Do what you can inside a node, where links are fast.",
            "Spread the rest over every NIC.",
        )
