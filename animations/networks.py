"""Networks and hierarchy: `collviz film networks`, or `manim --silent animations/networks.py`."""

from typing import Any

import collviz as cv
from collviz.film import Board, Film, Script, bars, format_bandwidth, format_size, format_time, race

LINKS = {"TCP": "tcp-100g", "RoCE": "roce-100g", "InfiniBand": "infiniband-edr"}
ALGORITHMS = {
    "one ring": "allreduce/ring",
    "node leaders": "allreduce/hierarchical",
    "two levels": "allreduce/torus",
}
SMALL, LARGE = 16 * 2**10, 256 * 2**20


def contest(size: int) -> dict[str, tuple[cv.Simulation, str]]:
    return {
        title: (cv.simulate("allreduce/ring", ranks=4, size=size, network=link), "circle")
        for title, link in LINKS.items()
    }


def on_nodes(algorithm: str, size: int, nodes: int, gpus: int) -> cv.Simulation:
    cluster: dict[str, Any] = {"inside": "nvlink4", "nodes": nodes, "ranks_per_node": gpus, "nics": gpus}
    return cv.simulate(algorithm, size=size, network=LINKS["RoCE"], **cluster)


class Networks(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        small, large = contest(SMALL), contest(LARGE)
        latencies = ", ".join(
            f"{title} {format_time(cv.get_network(link).fabric.latency)}" for title, link in LINKS.items()
        )
        setting = f"A ring of 4 ranks. Assumed latencies: {latencies}"
        film.question(
            "The same allreduce, three networks",
            "TCP, RoCE and InfiniBand all come at 100 Gb/s. So does it matter which one you have?",
        )

        film.scene(f"A small vector: {format_size(SMALL)}", setting)
        film.say(
            "TCP passes every message through the kernel. "
            "RoCE and InfiniBand write straight into the other machine's memory.",
            race(small),
            seconds=9,
        )
        film.say(
            f"Every step pays the latency, so TCP takes {small['TCP'][0].seconds / small['InfiniBand'][0].seconds:.0f} "
            "times as long as InfiniBand."
        )
        film.scene(f"A large vector: {format_size(LARGE)}", setting)
        film.say(
            "Now the time goes on moving bytes, and all three have the same line rate.",
            race(large),
            seconds=6,
        )
        film.say("Nearly a tie, provided that the host's processor can keep TCP at full speed.")

        runs = [on_nodes(name, LARGE, nodes=2, gpus=3) for name in ALGORITHMS.values()]
        ring, leaders, levels = (Board(run, "nodes", meter=2 * LARGE, between_nodes=True) for run in runs)
        inside, between = runs[0].cluster.inside.bandwidth, runs[0].cluster.fabric.bandwidth
        setting = (
            f"{format_size(LARGE)} on 2 nodes of 3 GPUs. NVLink inside: {format_bandwidth(inside)}. "
            f"A RoCE NIC for each GPU: {format_bandwidth(between)}"
        )
        film.scene("One ring through two nodes", setting)
        film.say(
            f"A cluster has two networks. NVLink, inside a node, is {inside / between:.0f} times as wide "
            "as the network card, or NIC, that leads out of it.",
            ring.at(0),
        )
        film.say(
            "One ring ignores that. Every step must wait for the slow hops.",
            ring.steps(1, ring.last),
            seconds=8,
        )
        film.say(f"One NIC in each node sends {format_size(ring.busiest)}, and the others send nothing.")

        film.scene("Through node leaders", setting)
        film.say(
            f"Add up inside each node first, and only {format_size(leaders.busiest)} must leave it. "
            "But one NIC still sends it all.",
            leaders.steps(1, leaders.last),
            seconds=9,
        )

        film.scene("Two levels", setting)
        film.say("Better: a reduce-scatter inside each node, over NVLink.", levels.steps(1, 2), seconds=5)
        film.say(
            "Each GPU then sums its share with its twin in the other node.", levels.steps(3, 4), seconds=5
        )
        film.say("An allgather inside each node finishes the job.", levels.steps(5, levels.last), seconds=4.5)
        film.say(f"All the NICs work at once, and each one sends only {format_size(levels.busiest)}.")

        upper, lower = (
            bars(
                format_size(size),
                {title: on_nodes(name, size, nodes=8, gpus=8).seconds for title, name in ALGORITHMS.items()},
                half=half,
            )
            for half, size in enumerate([SMALL, LARGE])
        )
        film.scene(
            "64 GPUs", "Modelled times on 8 nodes of 8 GPUs, with NVLink inside and a RoCE NIC for each GPU"
        )
        film.say(
            "For a small vector, either hierarchy helps: few steps cross the network.", upper, seconds=2.5
        )
        film.say(
            "For a large one, what helps is using every NIC. NCCL does so by running several rings at once.",
            upper(1),
            lower,
            seconds=2.5,
        )
        film.takeaway(
            "Small messages pay for latency, and large ones for bandwidth.",
            "Do what you can inside a node, where links are fast.",
            "Spread the rest over every NIC.",
        )
