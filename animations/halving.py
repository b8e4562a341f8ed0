"""Halving and doubling: `collviz film halving`, or `manim --silent animations/halving.py`."""

import collviz as cv
from collviz.film import Board, Film, Script, bars, format_size, race

RANKS, NETWORK = 8, "roce-100g"
SMALL, LARGE = 8 * 2**10, 64 * 2**20
ALGORITHMS = {"ring": "allreduce/ring", "halving-doubling": "allreduce/rabenseifner"}


def runs(size: int, ranks: int = RANKS) -> list[cv.Simulation]:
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
        ring, halving = Board(large[0], "circle", meter=2 * LARGE), Board(large[1], "rows", meter=2 * LARGE)
        four = Board(runs(LARGE, ranks=4)[1], "rows")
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

        film.scene("Halve, then double", "4 ranks, a row each. Time runs to the right")
        film.say(
            "Instead, pair up. Each rank gives its partner half of its chunks, and adds up the other half.",
            four.steps(1),
            seconds=4,
        )
        film.say("Then a partner twice as far away, and half as many chunks.", four.steps(2), seconds=4)
        film.say("Each rank now holds one finished chunk, just as halfway through the ring.")
        film.say(
            "So retrace the steps. Partners swap what is finished, which doubles it.",
            four.steps(3),
            seconds=4,
        )
        film.say(
            "It doubles again, and everyone is done. This is Rabenseifner's algorithm.",
            four.steps(4),
            seconds=4,
        )

        film.scene("Twice the ranks", setting)
        film.say(
            f"{RANKS} ranks need just one more halving and one more doubling.",
            halving.steps(1, halving.last),
            seconds=11,
        )
        film.say(
            f"That is {halving.last} steps in place of {ring.last}, for the same {format_size(halving.busiest)} "
            "from each rank."
        )

        def contest(pair: list[cv.Simulation]) -> dict[str, tuple[cv.Simulation, str]]:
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
        film.say(
            "The steps grow only with the logarithm of the ranks, so at scale the gap is vast.",
            upper,
            seconds=3,
        )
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
