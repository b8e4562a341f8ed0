"""Halving and doubling: `collviz film halving`, or `manim --silent animations/halving.py`."""

import collviz as cv
from collviz.network.simulation import Simulation
from collviz.schedule.units import format_size
from collviz.views.film.boards import Board, race
from collviz.views.film.charts import bars
from collviz.views.film.scene import Film
from collviz.views.film.script import Script

RANKS, NETWORK = 8, "roce-100g"
SMALL, LARGE = 8 * 2**10, 64 * 2**20
ALGORITHMS = {"ring": "allreduce/ring", "halving-doubling": "allreduce/rabenseifner"}


def runs(size: int, ranks: int = RANKS) -> list[Simulation]:
    return [cv.simulate(name, ranks=ranks, size=size, network=NETWORK) for name in ALGORITHMS.values()]


def times(size: int, ranks: int) -> dict[str, float]:
    return {
        title: cv.estimate(name, ranks=ranks, size=size, network=NETWORK).seconds
        for title, name in ALGORITHMS.items()
    }


class Halving(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        small, large = runs(SMALL), runs(LARGE)
        ring, halving = Board(large[0], "circle", meter=2 * LARGE), Board(large[1], "circle", meter=2 * LARGE)
        setting, link = f"{RANKS} ranks, each with {format_size(LARGE)}", large[0].cluster.fabric
        film.question(
            "Halving and doubling", "The ring sends the fewest bytes possible. Does it need so many steps?"
        )

        film.scene("The ring", setting)
        film.say(
            f"With {RANKS} ranks the ring takes {ring.last} steps, and every step waits out the network's latency.",
            ring.steps(1, ring.last),
            seconds=10,
        )

        film.scene("Halve", setting)
        film.say(
            "Instead, pair up. Each rank gives its partner half of its chunks, and adds up the other half.",
            halving.steps(1),
            seconds=4,
        )
        film.say("Then a partner twice as far away, and half as many chunks.", halving.steps(2), seconds=4)
        film.say("And once more: twice as far, half as much.", halving.steps(3), seconds=4)
        film.say(
            f"After {halving.last // 2} steps, each rank holds one finished chunk. The ring needed {ring.last // 2}."
        )

        film.scene("Double", setting)
        film.say(
            "Now retrace the steps. Partners swap what is finished, which doubles it every time.",
            halving.steps(4, halving.last),
            seconds=9,
        )
        film.say(
            f"{halving.last} steps in place of {ring.last}, for the same {format_size(halving.busiest)} from each "
            "rank. This is Rabenseifner's algorithm."
        )

        def contest(pair: list[Simulation]) -> dict[str, tuple[Simulation, str]]:
            return {name: (run, "circle") for name, run in zip(ALGORITHMS, pair, strict=True)}

        film.scene(f"A race with {format_size(SMALL)}", f"{RANKS} ranks on {link}")
        film.say("A small vector first. Which one finishes sooner?", race(contest(small)), seconds=7)
        film.say(
            f"Latency is nearly all of the cost, so the ring takes {small[0].seconds / small[1].seconds:.1f} "
            "times as long."
        )
        film.scene(f"A race with {format_size(LARGE)}", f"{RANKS} ranks on {link}")
        film.say("Now a large one.", race(contest(large)), seconds=7)
        film.say(
            f"They finish within {abs(large[0].seconds / large[1].seconds - 1):.1%}. Only bytes matter now, and "
            "both send the same."
        )

        many, odd = times(SMALL, 1024), times(LARGE, 6)
        upper = bars(f"1,024 ranks, {format_size(SMALL)}", many, half=0)
        film.scene("Other numbers of ranks", f"Modelled times on {link}")
        film.say("Twice the ranks cost only two more steps, so at scale the gap is vast.", upper, seconds=3)
        film.say(
            "But pairing needs a power of two. Spare ranks must be folded in and out, and there the ring wins.",
            upper(1),
            bars(f"6 ranks, {format_size(LARGE)}", odd, half=1),
            seconds=3,
        )
        film.takeaway(
            "Halving and doubling sends the ring's bytes in 2 log₂ p steps.",
            "Steps decide for small messages, and bytes for large ones.",
            "No algorithm always wins, so libraries choose by size and number of ranks.",
        )
