"""From parameter server to ring: `collviz film ring`, or `manim --silent animations/ring.py`."""

import collviz as cv
from collviz.film import (
    Box,
    Drawing,
    Film,
    Label,
    Script,
    Shape,
    Term,
    Vectors,
    crowd,
    eased,
    format_size,
    format_time,
    into_terms,
    lanes,
    morph,
)

NUMBERS = [[1, 6, 2, 3], [4, 1, 8, 5], [2, 3, 1, 2], [5, 4, 9, 7]]
# The last chunk sets out from GPU 0.
FOLLOWED = 3
ADDENDS = [row[FOLLOWED] for row in NUMBERS]
LARGE, SMALL, NETWORK = 100 * 2**20, 2**19, "roce-100g"
COUNTS = [2**power for power in range(2, 11)]
SERVER, RING = "allreduce/parameter_server", "allreduce/ring"


def run(algorithm: str, size: int = LARGE) -> cv.Simulation:
    return cv.simulate(algorithm, ranks=4, size=size, network=NETWORK)


def running_sum(count: int) -> list[Shape]:
    text = " + ".join(map(str, ADDENDS[:count])) + f" = {sum(ADDENDS[:count])}" * (count > 1)
    return [Label(512, 286, text, 30, "good" if count == len(ADDENDS) else "accent", bold=True)]


def adding(count: int) -> Drawing:
    """The sum gains its term as the chunk lands."""
    change = morph(running_sum(count - 1), running_sum(count))
    return lambda share: change(eased(share, 0.7, 1))


def puzzle(film: Script) -> None:
    gpus = Vectors(run(RING), numbers=NUMBERS)
    film.scene("Four GPUs, one sum", "From parameter server to ring")
    film.say("Four GPUs are training one model. Each has worked out four numbers.", gpus.at(0, links=False))
    film.say(
        f"Every GPU needs the total of each column. The last column makes {sum(ADDENDS)}.",
        gpus.at(0, only=FOLLOWED, links=False),
        running_sum(4),
    )
    film.say(
        "This is an allreduce. The colours under a number show who has added to it.",
        gpus.at(gpus.last, links=False),
    )
    film.say("It has to be done with messages, and sending takes time.", gpus.at(0, links=False))
    film.guess("How few numbers can the busiest GPU get away with sending?", "4", "6", "12")


def obvious_plan(film: Script) -> None:
    server = Vectors(run(SERVER), numbers=NUMBERS, meter=12)
    film.scene("The obvious plan", "A parameter server")
    film.say("Everyone sends to GPU 0, which adds it all up.", server.steps(1), seconds=3.5)
    film.say("Then GPU 0 sends the totals back.", server.steps(2), seconds=3.5)
    film.say(
        f"It works. But GPU 0 has sent {server.busiest:g} numbers, all through its one link.",
        focus=server.around(0),
        zoom=2.4,
    )


def one_chunk(film: Script) -> None:
    ring = Vectors(run(RING), numbers=NUMBERS)
    film.scene("Follow one chunk", "A ring: each GPU sends only to the next")
    film.say(
        "So do without a centre. Join the GPUs in a ring, and cut the numbers into four chunks.", ring.at(0)
    )
    film.say("Forget all but the last chunk.", ring.at(0, only=FOLLOWED))
    hops = [
        f"GPU 0 passes its {ADDENDS[0]} to GPU 1, which adds its own {ADDENDS[1]}.",
        f"The {sum(ADDENDS[:2])} moves on, and picks up a {ADDENDS[2]}.",
        f"One more hop, and GPU 3 has the total: {sum(ADDENDS)}.",
    ]
    for step, words in enumerate(hops, 1):
        film.say(
            words,
            ring.steps(step, only=FOLLOWED),
            adding(step + 1),
            seconds=3.5,
            focus=ring.following(FOLLOWED, step),
        )
    film.say(
        f"Now the {sum(ADDENDS)} just carries on round, and each GPU keeps a copy.",
        ring.steps(4, 6, only=FOLLOWED),
        seconds=6.5,
        focus=ring.following(FOLLOWED, 4, 6),
    )
    film.say(
        f"That took {ring.last} steps. But in each of them, three of the four links had nothing to do.",
        ring.at(ring.last, only=FOLLOWED),
    )


def all_chunks(film: Script) -> None:
    ring = Vectors(run(RING), numbers=NUMBERS, meter=12)
    film.scene("All four at once", "Each chunk sets out from a different GPU")
    film.say(
        "So let the other three chunks make the same trip, at the same time.", ring.steps(1, 3), seconds=8
    )
    film.say(
        "Halfway, each GPU holds one finished total. This much is called a reduce-scatter.",
        focus=ring.around(3),
        zoom=2.4,
    )
    film.say("In the second half, an allgather, the totals go round.", ring.steps(4, 6), seconds=6.5)
    film.say(
        f"There is the answer: {ring.busiest:g} numbers from each GPU, half of what the server sent.",
        focus=ring.around(0),
        zoom=2.4,
    )


def many_gpus(film: Script) -> None:
    def times(ranks: int) -> dict[str, float]:
        return {
            title: cv.estimate(name, ranks=ranks, size=LARGE, network=NETWORK).seconds
            for title, name in {"server": SERVER, "ring": RING}.items()
        }

    growing, few, many = crowd(COUNTS, times), times(COUNTS[0]), times(COUNTS[-1])
    film.scene(
        f"From {COUNTS[0]} GPUs to {COUNTS[-1]:,}", f"Modelled times for {format_size(LARGE)} on {NETWORK}"
    )
    film.say(
        f"With a real gradient of {format_size(LARGE)}, the ring takes {format_time(few['ring'])}. "
        "This server must receive it all before it can send.",
        growing(0),
    )
    film.guess(
        f"How much longer will the ring take on {COUNTS[-1]:,} GPUs?", "2 times", "16 times", "256 times"
    )
    film.say("Watch the two clocks.", growing, seconds=6)
    film.say(
        f"The server now needs {format_time(many['server'])}. The ring takes only "
        f"{many['ring'] / few['ring']:.1f} times as long as it did. Why?",
        focus=(512, 170, 460, 220),
    )


def formula(film: Script) -> None:
    runs = {"ring": run(RING, SMALL)}
    steps = lanes(runs)
    latency, transfer = into_terms(
        lanes(runs, half=0)(1),
        Term("2 (p - 1) alpha", "bad", "α is the latency of a step"),
        Term("2 (p - 1) n / p beta", "accent", "β is the time of a byte"),
    )
    film.scene("Where the time goes", f"p = 4 GPUs, each with n = {format_size(SMALL)}, on {NETWORK}")
    film.say("Here are the ring's steps again, laid out in time.", steps, seconds=4)
    film.say(
        "Each step waits out the network's latency, and then moves the bytes of one chunk.",
        focus=[shape for shape in steps(1) if isinstance(shape, Box) and shape.fill != "panel"][:2],
    )
    film.say("With p GPUs, the waits add up to two laps of p − 1 steps.", latency, seconds=4)
    film.say("The chunks add up too. But each is only the whole vector divided by p.", transfer, seconds=4)
    film.say(
        "More GPUs mean more chunks, but smaller ones. No GPU ever sends as much as twice the vector.",
        focus=transfer(1)[len(latency(1)) :],
    )

    def parts(ranks: int) -> dict[str, float]:
        ring = cv.estimate(RING, ranks=ranks, size=LARGE, network=NETWORK)
        return {"latency": ring.latency, "bytes": ring.seconds - ring.latency}

    film.scene("What still grows", f"The ring's modelled time for {format_size(LARGE)} on {NETWORK}")
    film.say(
        "Add GPUs again, and the time for the bytes levels off.",
        crowd(COUNTS, parts),
        seconds=6,
    )
    film.say(
        "Only the latency keeps growing. That is the ring's weak spot.", focus=(512, 175, 460, 90), zoom=1
    )


class Ring(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, obvious_plan, one_chunk, all_chunks, many_gpus, formula):
            scene(film)
        film.takeaway(
            "An allreduce is only as quick as its busiest link.",
            "The ring keeps every link equally busy: a reduce-scatter, then an allgather.",
            "Its bytes level off, but its steps keep growing.",
        )
