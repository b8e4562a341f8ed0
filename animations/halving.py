"""Halving and doubling: `collviz film halving`, or `manim --silent animations/halving.py`."""

import collviz as cv
from collviz.film import Box, Film, Script, Term, Vectors, crowd, format_size, format_time, into_terms, lanes

NUMBERS = [[1, 6, 2, 3], [4, 1, 8, 5], [2, 3, 1, 2], [5, 4, 9, 7]]
RANKS, NETWORK = 8, "roce-100g"
SMALL, MEDIUM, LARGE = 8 * 2**10, 2**19, 64 * 2**20
COUNTS = [2**power for power in range(2, 11)]
RING, HALVING = "allreduce/ring", "allreduce/rabenseifner"
TITLES = {"ring": RING, "halving-doubling": HALVING}


def run(algorithm: str, size: int = LARGE, ranks: int = RANKS) -> cv.Simulation:
    return cv.simulate(algorithm, ranks=ranks, size=size, network=NETWORK)


def both(size: int, ranks: int = RANKS) -> dict[str, cv.Simulation]:
    return {title: run(name, size, ranks) for title, name in TITLES.items()}


def puzzle(film: Script) -> None:
    ring = run(RING, SMALL)
    steps, lane = Vectors(ring, "rows"), lanes({"ring": ring})
    film.scene(
        "Must it take so many steps?", f"Halving and doubling. Modelled times for {RANKS} GPUs on {NETWORK}"
    )
    film.say(
        f"{RANKS} GPUs must add up a tiny vector, of just {format_size(SMALL)}. The ring needs {steps.last} steps.",
        steps.steps(1, steps.last),
        seconds=9,
    )
    film.say("Here are those steps, laid out in time.", lane, seconds=3)
    film.say(
        "Each is nearly all waiting. The bytes are that thin sliver at the end.",
        focus=[shape for shape in lane(1) if isinstance(shape, Box) and shape.fill != "panel"][:2],
        zoom=3,
    )
    film.say(
        "There is a way to send the very same bytes in fewer steps: the GPUs pair up.",
        Vectors(run(HALVING), "rows").at(0),
    )
    film.guess(f"How many steps will pairing up take, in place of {steps.last}?", "3", "6", "10")


def pair_up(film: Script) -> None:
    four = Vectors(run(HALVING, ranks=4), "rows", numbers=NUMBERS)
    first = [row[0] for row in NUMBERS]
    film.scene("Halve, then double", "4 GPUs, with four numbers each")
    film.say("Start with four GPUs, and watch just the first number.", four.at(0, only=0))
    film.say(
        f"Neighbours pair up. Above, {first[0]} and {first[1]} make {sum(first[:2])}. "
        f"Below, {first[2]} and {first[3]} make {sum(first[2:])}.",
        four.steps(1, only=0),
        seconds=4,
    )
    film.say(
        f"Then the pairs pair up, and GPU 0 has the total, {sum(first)}, in only two steps.",
        four.steps(2, only=0),
        seconds=3.5,
        focus=four.around(0, 2),
    )
    film.say(
        "It goes back the way it came: to two GPUs, and then to four.", four.steps(3, 4, only=0), seconds=5
    )

    four = Vectors(run(HALVING, ranks=4), "rows", numbers=NUMBERS, meter=6)
    film.scene("All four numbers", "Each total is gathered on a different GPU")
    film.say(
        "Now all of them. Each GPU gives its partner one half, and adds up the other.",
        four.steps(1),
        seconds=4,
        focus=four.around(0, 1),
    )
    film.say(
        "With its next partner it halves again, which leaves it one finished total.", four.steps(2), seconds=4
    )
    film.say("Then the doubling. Partners swap what is finished, twice.", four.steps(3, 4), seconds=6)
    film.say(
        f"Each GPU has sent {four.busiest:g} numbers, just as in the ring. This is Rabenseifner's algorithm.",
        focus=four.around(0),
        zoom=2.4,
    )


def eight(film: Script) -> None:
    ring, halving = (Vectors(run(name), "rows", meter=2 * LARGE) for name in TITLES.values())
    half = halving.last // 2
    film.scene(
        "Twice the GPUs", f"{RANKS} GPUs with {format_size(LARGE)} each. A chunk fills up as GPUs add to it"
    )
    film.say(
        f"{RANKS} GPUs need just one more halving: four chunks, then two, then one.",
        halving.steps(1, half),
        seconds=7,
    )
    film.say("And one more doubling.", halving.steps(half + 1, halving.last), seconds=5.5)
    film.say(
        f"That is {halving.last} steps in place of {ring.last}, for the same {format_size(halving.busiest)} "
        "from each GPU.",
        focus=halving.around(0),
        zoom=2.4,
    )


def formula(film: Script) -> None:
    lane = lanes({"halving-doubling": run(HALVING, MEDIUM)}, half=0)
    latency, transfer = into_terms(
        lane(1),
        Term("2 log_2 p dot alpha", "bad", "the ring has 2(p − 1) of these"),
        Term("2 (p - 1) n / p beta", "accent", "the same as the ring"),
    )
    film.scene("Where the time goes", f"p = {RANKS} GPUs, each with n = {format_size(MEDIUM)}, on {NETWORK}")
    film.say("Laid out in time, you can see the messages halve, and then double.", lane, seconds=4)
    film.say("Twice the GPUs add only two waits. That is a logarithm.", latency, seconds=4)
    film.say("The bytes add up to just what the ring sends.", transfer, seconds=4)
    film.say("So the two differ only in this first term.", focus=latency(1)[len(lane(1)) :])


def races(film: Script) -> None:
    def times(ranks: int) -> dict[str, float]:
        return {
            t: cv.estimate(name, ranks=ranks, size=SMALL, network=NETWORK).seconds
            for t, name in TITLES.items()
        }

    growing, (slow, quick) = crowd(COUNTS, times), times(COUNTS[-1]).values()
    film.scene(
        f"From {COUNTS[0]} GPUs to {COUNTS[-1]:,}", f"Modelled times for {format_size(SMALL)} on {NETWORK}"
    )
    film.say(
        "Back to the tiny vector. On four GPUs there is little to choose. Now add more.", growing, seconds=7
    )
    film.say(
        f"The ring takes {format_time(slow)}. Halving and doubling is {slow / quick:.0f} times as quick.",
        focus=(512, 170, 460, 220),
    )

    large = both(LARGE)
    ring, halving = (each.seconds for each in large.values())
    film.scene("A large vector", f"{format_size(LARGE)} on {RANKS} GPUs, on {NETWORK}")
    film.say(f"So is the ring finished? Race them with {format_size(LARGE)}.", lanes(large)(0))
    film.guess("Which one wins?", "the ring", "halving-doubling", "neither", pause=3)
    film.say("The ring takes many small steps, and its rival a few large ones.", lanes(large), seconds=5)
    film.say(
        f"They finish within {abs(ring / halving - 1):.1%}. Only bytes matter now, and both send the same.",
        focus=(32, 170, 960, 235),
        zoom=1,
    )
    film.scene("Six GPUs", f"{format_size(LARGE)} on 6 GPUs, on {NETWORK}")
    film.say(
        "And pairing needs a power of two. Spare GPUs must be folded in and out, and there the ring wins.",
        lanes(both(LARGE, ranks=6)),
        seconds=6,
    )


class Halving(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, pair_up, eight, formula, races):
            scene(film)
        film.takeaway(
            "Halving and doubling sends the ring's bytes, in a logarithmic number of steps.",
            "Steps decide for small messages, and bytes for large ones.",
            "No algorithm always wins, so libraries choose by size and number of GPUs.",
        )
