"""From parameter server to ring: `collviz film ring`, or `manim --silent animations/ring.py`."""

import collviz as cv
from collviz.film import (
    Board,
    Curves,
    Film,
    Formula,
    Label,
    Script,
    appearing,
    format_size,
    format_time,
    race,
)

SIZE, NETWORK = 100 * 2**20, "roce-100g"
COUNTS = [2, 4, 8, 16, 32, 64]
ALGORITHMS = {"parameter server": "allreduce/parameter_server", "ring": "allreduce/ring"}


class Ring(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        runs = [cv.simulate(name, ranks=4, size=SIZE, network=NETWORK) for name in ALGORITHMS.values()]
        server, ring = Board(runs[0], "star", meter=3 * SIZE), Board(runs[1], "circle", meter=3 * SIZE)
        setting = f"4 ranks, each with a vector of {format_size(SIZE)}"
        film.question(
            "From parameter server to ring",
            "Every GPU has its own gradient, and all need the sum. Must that take longer with every GPU you add?",
        )

        film.scene("The parameter server", setting)
        film.say(
            "Each GPU is a rank. A stripe in a rank's colour means that its numbers are in the sum.",
            server.at(0),
        )
        film.say(
            "The obvious plan: everyone sends to rank 0, which adds it all up.", server.steps(1), seconds=3
        )
        film.say(
            "Rank 0 sends the sum back. Now every rank has it: an allreduce.", server.steps(2), seconds=3
        )
        film.say(f"But rank 0 has sent {format_size(server.busiest)} through one link, and received as much.")

        film.scene("The ring", setting)
        film.say(
            "The ring has no centre. Cut the vector into one chunk for each rank, and talk only to neighbours.",
            ring.at(0),
        )
        film.say("Each rank passes a chunk to the next, which adds it to its own.", ring.steps(1), seconds=3)
        film.say(
            "It passes on the chunk that it just added to, so the sums grow.", ring.steps(2, 3), seconds=6
        )
        film.say("Now each rank holds one finished chunk. That half is called a reduce-scatter.")
        film.say(
            "In the other half, an allgather, the finished chunks go round.", ring.steps(4, 6), seconds=7
        )
        film.say(
            f"The same sum, but no rank sent more than {format_size(ring.busiest)}, and no link was idle."
        )

        film.scene("A race", f"{setting}, on {runs[0].cluster.fabric}")
        film.say(
            f"The ring takes {ring.last} steps and the server {server.last}, but the ring's steps are far smaller.",
            race({"parameter server": (runs[0], "star"), "ring": (runs[1], "circle")}),
            seconds=8,
        )
        gain = runs[0].seconds / runs[1].seconds
        film.say(f"With every link busy in both directions, the ring is {gain:.0f} times as quick.")

        times = {
            title: [cv.simulate(name, ranks=p, size=SIZE, network=NETWORK).seconds for p in COUNTS]
            for title, name in ALGORITHMS.items()
        }
        curves = Curves(COUNTS, times, {p: str(p) for p in COUNTS}, "ranks")
        slow, quick = (format_time(seconds[-1]) for seconds in times.values())
        film.scene("Add more ranks", f"{format_size(SIZE)} on {runs[0].cluster.fabric}")
        film.say(
            f"The server slows with every rank. At {COUNTS[-1]} it needs {slow}, and the ring {quick}.",
            curves.draw,
            seconds=4,
        )

        film.scene("What the ring costs", "p ranks, n bytes, α for each message, β for each byte")
        cost = [
            Formula(330, 235, "2 (p - 1) alpha", 54, "bad"),
            Formula(512, 235, "+", 54),
            Formula(700, 235, "2 (p - 1) / p n beta", 54, "good"),
            Label(700, 355, "never reaches 2nβ", 23, "good", bold=True),
        ]
        film.say("However many ranks there are, each one sends less than twice the vector.", cost)
        film.say(
            "The price is the number of steps. Each pays the latency α, which hurts small messages.",
            cost,
            appearing([Label(330, 355, "grows with p", 23, "bad", bold=True)]),
            seconds=0.6,
        )
        film.takeaway(
            "An allreduce is only as quick as its busiest link.",
            "The ring shares the work evenly: a reduce-scatter, then an allgather.",
            "Its bytes per rank level off, but its steps keep growing.",
        )
