"""Experts and all-to-all: `collviz film experts`, or `manim --silent animations/experts.py`."""

from collections import Counter
from typing import Any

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
    arrow,
    dot,
    eased,
    faded,
    format_size,
    format_time,
    glide,
    in_turn,
    into_terms,
    rank_colour,
    tile,
)

NAME, GPUS, TOKENS = "deepseek-v3", 32, 128  # tokens on each GPU
MACHINES, RACK = "dgx-h100", "gb200-nvl72"
# A toy layer. Each pair of digits is a token's two experts, and each GPU has four tokens.
EVEN = "36 25 37 24  02 47 16 05  13 06 01 45  24 67 57 13"
LOPSIDED = "36 23 37 23  32 37 36 05  13 32 01 34  24 36 32 13"
# The first token: its value, the router's scores, and what its experts make of it.
VALUE, SCORES, ANSWERS = 10, [4, 8, 6, 54, 2, 5, 18, 3], {3: 8, 6: 20}
COLOURS = {"dispatch": "accent", "work": "good", "wait": "bad", "combine": "rank3"}


def served(network: str, gpus: int = GPUS, popular: float | None = None) -> cv.InferenceEstimate:
    return cv.estimate_inference(
        NAME, network=network, expert=gpus, tensor=1, batch=TOKENS * gpus, popular=popular
    )


def routed(choices: str) -> cv.Routing:
    return cv.Routing([list(map(int, pair)) for pair in choices.split()], experts=8, ranks=4)


MODEL = served(RACK).model
EACH = MODEL.experts // GPUS


def seat(gpu: int) -> tuple[float, float]:
    return 106 + 116 * (gpu % 8), 190 + 84 * (gpu // 8)


def place(expert: int, *, dealt: bool) -> tuple[float, float]:
    gpu, own = divmod(expert, EACH)
    x, y = seat(gpu) if dealt else (162 + 100 * (gpu % 8), 230 + 50 * (gpu // 8))
    return x + 25 * (own % 4 - 1.5), y + 25 * (own // 4 - 0.5)


def layer(token: int | None, *, dealt: bool = False) -> list[Shape]:
    """All the experts, with those of a token lit. Its choice is drawn at random."""
    picks = (
        []
        if token is None
        else np.random.RandomState(token).permutation(MODEL.experts)[: MODEL.top_k].tolist()
    )
    shapes: list[Shape] = []
    for expert in range(MODEL.experts):
        x, y = place(expert, dealt=dealt)
        shapes.append(Box(x - 10, y - 10, 20, 20, "good" if expert in picks else "edge", radius=4))
    shapes += [Line([(512, 130), place(expert, dealt=dealt)], "good", 2) for expert in picks]
    return shapes + tile((512, 112), "token", "ink", (96, 38), 22) * bool(picks)


def gpu_frames() -> list[Shape]:
    return [Box(x - 54, y - 31, 108, 62, "card", "faint", 1.5, 8) for x, y in map(seat, range(GPUS))]


def puzzle(film: Script) -> None:
    film.scene(
        "A model that is mostly asleep", f"One layer of {MODEL}, without the expert that all tokens share"
    )
    film.say(
        f"This layer of a language model has {MODEL.experts} small networks, called experts.",
        layer(None),
    )
    film.say(f"A router sends each token to just {MODEL.top_k} of them.", layer(0))
    film.say(
        f"So a token uses only {MODEL.active_parameters / MODEL.parameters:.0%} "
        f"of the model's {MODEL.parameters / 1e9:.0f} billion parameters.",
        lambda share: layer(int(share * 6)),
        seconds=4.5,
    )
    film.say(
        f"No GPU can hold {MODEL.expert_layers} such layers. So deal the experts out to {GPUS} GPUs.",
        lambda share: faded(gpu_frames(), eased(share, 0.6, 1)),
        glide(layer(6), layer(6, dealt=True)),
        seconds=2.5,
    )
    film.guess("A token must still meet them. Which should travel?", "the experts", "the token", pause=3)


def sizes(film: Script) -> None:
    # In 8 bits, a number is a byte.
    token, expert = MODEL.hidden, MODEL.expert_parameters // (MODEL.experts * MODEL.expert_layers)
    side = 380 * (token / expert) ** 0.5

    def pulling_back(share: float) -> list[Shape]:
        zoom = 50 ** (1 - eased(share))
        small, large = side * zoom, 380 * zoom
        top = max(286 - large / 2, 90)
        shapes: list[Shape] = [
            Box(300 - small / 2, 286 - small / 2, small, small, "ink"),
            Label(300, 310 + small / 2, f"a token: {format_size(token)}", 24, bold=True),
        ]
        box = Box(470, top, min(large, 554), 572 - 2 * top, "good")
        words = Label(660, 286, f"an expert: {format_size(expert)}", 28, "paper", bold=True)
        return shapes + faded([box], eased(share, 0, 0.2)) + faded([words], eased(share, 0.8, 1))

    film.scene("Move the smaller one", "To scale, in 8 bits")
    film.say(f"A token is a list of {MODEL.hidden:,} numbers.", pulling_back(0))
    film.say(
        f"An expert is {expert // token:,} times as large. So it is the token that travels.",
        pulling_back,
        seconds=3.5,
    )


def desk(slot: int) -> float:
    """Where the toy layer's experts stand, two to a GPU."""
    return 98 + 240 * (slot // 2) + 108 * (slot % 2)


def home(token: int) -> tuple[float, float]:
    return 77 + 240 * (token // 4) + 50 * (token % 4), 158


def toy(slots: tuple[int, ...] = tuple(range(8)), loads: list[int] | None = None) -> list[Shape]:
    shapes: list[Shape] = []
    for rank in range(4):
        x = 38 + 240 * rank
        shapes += [
            Box(x, 92, 228, 394, "card", "edge", 1.5, 10),
            Label(x + 12, 114, f"GPU {rank}", 20, align="left", bold=True),
        ]
        if loads:
            colour = "bad" if loads[rank] == max(loads) > min(loads) else "faint"
            shapes.append(Label(x + 216, 114, f"{loads[rank]} to do", 20, colour, "right", True))
    return shapes + [
        s
        for expert, slot in enumerate(slots)
        for s in tile((desk(slot), 458), f"expert {expert}", "slot", (104, 40), 18)
    ]


def one_token(film: Script) -> None:
    total = sum(SCORES[expert] for expert in ANSWERS)
    shares = {expert: SCORES[expert] / total for expert in ANSWERS}

    def scores(share: float) -> list[Shape]:
        shapes: list[Shape] = []
        for expert, score in enumerate(SCORES):
            height, colour = 3.6 * score * eased(share), "good" if expert in ANSWERS else "faint"
            shapes += [
                Box(desk(expert) - 30, 430 - height, 60, height, colour),
                Label(desk(expert), 414 - height, f"{score * eased(share):.0f}", 20, colour, bold=True),
            ]
        return shapes

    def copies(places: list[tuple[float, float]], values: Any, fill: str = "rank0") -> list[Shape]:
        return [s for at, value in zip(places, values, strict=True) for s in tile(at, value, fill)]

    start, away, back = (152, 170), [(desk(expert), 408) for expert in ANSWERS], [(96, 280), (208, 280)]
    token, asked = copies([start], [VALUE]), copies(away, [VALUE] * 2)
    answered, returned = (copies(places, ANSWERS.values(), "good") for places in (away, back))
    going = glide(copies([start] * 2, [VALUE] * 2), asked, stagger=0.4, arc=60)
    mixed = sum(shares[expert] * answer for expert, answer in ANSWERS.items())
    mixing: list[Shape] = []
    for (x, y), share in zip(back, shares.values(), strict=True):
        mixing += arrow([(x, y - 28), (start[0] + (x - start[0]) / 4, start[1] + 28)], "arrow", 3)
        mixing.append(Label(x, y + 42, f"× {share:g}", 22, "good", bold=True))
    film.scene("Follow one token", "A toy layer: a token is one number, and visits 2 of 8 experts")
    film.say(f"Here is a smaller layer, and a token whose value is {VALUE}.", toy(), token)
    film.say("The router scores every expert, and picks the best two.", toy(), token, scores, seconds=2)
    film.say(
        "A copy of the token goes to each. This is the dispatch.",
        toy(),
        token,
        lambda share: going(share) * (share > 0),
        seconds=3,
    )
    film.say(
        "Each expert works out its own answer: {} and {}.".format(*ANSWERS.values()),
        toy(),
        answered,
        focus=(desk(3) - 52, 380, desk(6) - desk(3) + 104, 100),
    )
    film.say(
        "The answers go home. This is the combine.",
        toy(),
        glide(answered, returned, stagger=0.4, arc=60),
        seconds=3,
    )
    film.say(
        f"Weighted by their scores, they add up to {mixed:g}.",
        toy(),
        returned,
        copies([start], [f"{mixed:g}"]),
        mixing,
        focus=(44, 140, 216, 200),
        zoom=1.8,
    )


def visits(routing: cv.Routing, slots: tuple[int, ...] | None = None) -> list[Shape]:
    """A tile for each copy of each token: at home, or else queueing at its expert, which stands in `slots`."""
    shapes, queued = list[Shape](), Counter[int]()
    for token, chosen in enumerate(routing.chosen.tolist()):
        for copy, expert in enumerate(chosen):
            x, y = home(token)[0], home(token)[1] + 36 * copy
            if slots:
                row, column = divmod(queued[expert], 2)
                x, y = desk(slots[expert]) - 24 + 48 * column, 416 - 36 * row
            queued[expert] += 1
            shapes += tile((x, y), expert, rank_colour(token // 4), (44, 32), 20)
    return shapes


def table(routing: cv.Routing) -> tuple[list[Shape], list[Shape]]:
    """Its lines and headings, and the same tiles as `visits`, by sender and receiver."""
    frame: list[Shape] = []
    for rank in range(4):
        frame += [
            Label(276 + 200 * rank, 110, f"to GPU {rank}", 22),
            Label(166, 174 + 88 * rank, f"from GPU {rank}", 22, align="right"),
        ]
        frame += [Box(178 + 200 * column, 134 + 88 * rank, 196, 82, "card", radius=6) for column in range(4)]
    tiles, filled = list[Shape](), Counter[tuple[int, int]]()
    for token, expert in zip(
        np.repeat(range(routing.tokens), 2).tolist(), routing.chosen.ravel().tolist(), strict=True
    ):
        source, target = token // 4, expert // 2
        at = 204 + 200 * target + 48 * filled[source, target], 175 + 88 * source
        filled[source, target] += 1
        tiles += tile(at, expert, rank_colour(source), (44, 32), 20)
    return frame, tiles


def all_tokens(film: Script) -> None:
    routing = routed(EVEN)
    waiting, queueing, (frame, sorted_out) = visits(routing), visits(routing, tuple(range(8))), table(routing)
    film.scene("All the tokens at once", "A tile is one copy of a token, in the colour of its home")
    film.say(
        "Every GPU has copies of tokens to send, each marked with its expert.",
        toy(),
        waiting,
    )
    film.say("So they all set out together.", toy(), glide(waiting, queueing, stagger=0.7), seconds=4)
    film.say(
        "Sort them by where they came from, and where they went.",
        lambda share: faded(frame, eased(share, 0.6, 1)),
        glide(queueing, sorted_out, stagger=0.3),
        seconds=2.5,
    )
    film.say(
        "Each GPU has a different message for every other. This is called an all-to-all.",
        focus=(40, 100, 930, 110),
        zoom=1,
    )
    film.say(
        "The sizes differ too, and nobody knows them until the router has run.",
        focus=(184, 100, 184, 380),
        zoom=1,
    )
    film.say(
        "A second all-to-all brings the answers home.",
        toy(),
        glide(queueing, waiting, stagger=0.5),
        seconds=3.5,
    )


def batches(film: Script) -> None:
    order = np.random.RandomState(0).permutation(MODEL.experts).tolist()

    def touched(batch: int) -> int:
        step = cv.estimate_inference(NAME, network=RACK, expert=8, batch=batch).decode.experts
        assert step
        return round(step.touched)

    def awake(batch: int) -> list[Shape]:
        lit, shapes = set(order[: touched(batch)]), gpu_frames()
        for expert in range(MODEL.experts):
            x, y = place(expert, dealt=True)
            shapes.append(Box(x - 10, y - 10, 20, 20, "good" if expert in lit else "edge", radius=4))
        return [
            *shapes,
            Label(52, 116, f"tokens: {batch}", 28, align="left", bold=True),
            Label(972, 116, f"experts at work: {len(lit)}", 28, "good", "right", True),
        ]

    def growing(counts: list[int]) -> Drawing:
        pictures = list(map(awake, counts))
        return lambda share: pictures[round(share * (len(pictures) - 1))]

    few = MODEL.experts // MODEL.top_k
    film.scene("Waking the experts", f"{MODEL}, modelled with tokens that choose at random")
    film.say(f"Back in the real layer, one token wakes {MODEL.top_k} experts.", awake(1))
    film.say(
        f"But {few} tokens wake about {touched(few)}, and a few hundred wake them all.",
        growing([*range(1, few), *[few] * 24, *range(few, 257, 8)]),
        seconds=6,
    )


def wires(film: Script) -> None:
    def exchanges(network: str) -> float:
        step = served(network).decode.experts
        assert step
        return step.dispatch + step.combine

    def fan(rows: int) -> Drawing:
        """What GPU 3 sends, if NVLink joins this many rows of GPUs."""
        frames: list[Shape] = [
            Box(44, 152 + 84 * row, 936, 84 * rows - 8, "card", "accent", 2, 12) for row in range(0, 4, rows)
        ]
        (x, y), port = seat(3), (seat(3)[0], 232)
        nic = tile(port, "NIC", "bad", (56, 26), 18) * (rows == 1)
        words = [
            *tile(seat(3), "GPU", "ink", (64, 34), 18),
            Label(44, 126, "NVLink", 24, "accent", "left", True),
        ]

        def draw(share: float) -> list[Shape]:
            lines, beads, gpus = list[Shape](), list[Shape](), list[Shape]()
            for gpu in set(range(GPUS)) - {3}:
                near = gpu < 8 * rows
                way, colour = [(x, y), *[port] * (not near), seat(gpu)], "accent" if near else "bad"
                # Those that share the NIC take turns.
                gone = eased(share, 0, 0.3) if near else eased(share, (gpu - 8) / 30, (gpu - 8) / 30 + 0.22)
                across, down = (
                    float(np.interp(gone, np.linspace(0, 1, len(way)), axis))
                    for axis in zip(*way, strict=True)
                )
                lines += faded([Line(way, colour, 1.5)], 0.5)
                beads += [dot((across, down), colour, 9)] * (0 < gone < 1)
                gpus += tile(seat(gpu), "GPU", colour if gone == 1 else "slot", (64, 34), 18)
            return frames + lines + gpus + beads + nic + words

        return draw

    def clock(network: str) -> list[Shape]:
        return [
            Label(980, 126, f"there and back: {format_time(exchanges(network))}", 24, "ink", "right", True)
        ]

    cluster = served(MACHINES).cluster
    slower = cluster.inside.bandwidth / cluster.fabric.bandwidth
    slow, quick = fan(1), fan(4)
    film.scene("On real wires", f"Modelled: {MODEL}, with {TOKENS} tokens on each of {GPUS} H100s")
    film.say("These GPUs sit in four machines, and the fast NVLink stays inside each one.", slow(0))
    film.say(
        f"Everything else goes through a network card, about {slower:.0f} times slower.",
        focus=(426, 176, 56, 66),
        zoom=2.6,
    )
    film.say("So three quarters of a GPU's tokens stand in a queue.", slow, seconds=4)
    film.say(
        f"The two all-to-alls take {format_time(exchanges(MACHINES))}, in every layer.",
        slow(1),
        clock(MACHINES),
    )
    film.scene("On real wires", f"Modelled: the same on {GPUS} GB200s, in one rack")
    film.say(
        f"In a rack where NVLink joins all the GPUs, they take {format_time(exchanges(RACK))}.",
        quick,
        clock(RACK),
        seconds=3,
    )


def timed(routing: cv.Routing) -> Any:
    """Mixtral has the toy layer's shape: two experts out of eight."""
    return cv.estimate_experts(routing, "mixtral-8x7b", gpu="h100")


def lanes(routing: cv.Routing, span: float, pitch: float = 88) -> Drawing:
    step = timed(routing)

    def draw(share: float) -> list[Shape]:
        shapes: list[Shape] = [
            Label(132 + 150 * k, 98, name, 22, fill, "left", True)
            for k, (name, fill) in enumerate(COLOURS.items())
        ]
        for rank, working in enumerate(step.working):
            x, y = 132.0, 120 + pitch * rank
            shapes.append(Label(120, y + 0.4 * pitch, f"GPU {rank}", 20, align="right"))
            times = [step.dispatch, working, max(step.working) - working, step.combine]
            for seconds, fill in zip(times, COLOURS.values(), strict=True):
                width = min(850 * seconds / span, 132 + 850 * share - x)
                shapes += [Box(x, y, width, 0.8 * pitch, fill)] * (width > 0)
                x += 850 * seconds / span
        return shapes

    return draw


def popular(film: Script) -> None:
    even, lopsided, slots = routed(EVEN), routed(LOPSIDED), tuple(range(8))
    step = timed(lopsided)
    busiest = int(np.argmax(lopsided.loads))
    film.scene("A popular expert", "The toy layer again")
    film.say("So far, every GPU had the same amount of work.", toy(loads=even.loads), visits(even, slots))
    film.say(
        "But the router chooses freely. Suppose that most tokens want expert 3.",
        toy(loads=lopsided.loads),
        glide(visits(even, slots), visits(lopsided, slots), stagger=0.5),
        seconds=3,
    )
    film.guess("The total work is the same. And the time?", "the same", "about double", pause=3)
    timeline = lanes(lopsided, step.seconds)
    film.scene(
        "All wait for one",
        f"Modelled: experts as large as Mixtral's, on H100s, with {step.scale} tokens for each tile",
    )
    film.say(
        f"The others finish, and wait for GPU {busiest}. "
        f"The layer takes {step.seconds / step.even_seconds:.1f} times as long.",
        timeline,
        seconds=5,
    )
    timeline = lanes(lopsided, step.seconds, 46)
    others = [s for s in timeline(1) if not (isinstance(s, Box) and s.y == 120 + 46 * busiest)]
    terms = into_terms(
        [s for s in timeline(1) if s not in others],
        Term('t_"out"', COLOURS["dispatch"], "dispatch"),
        Term('max t_"work"', COLOURS["work"], "the busiest GPU"),
        Term('t_"back"', COLOURS["combine"], "combine"),
        y=372,
    )
    film.say(
        "It is the busiest GPU that counts, and never the average.",
        faded(others, 0.25),
        lambda share: in_turn(*terms)(min(1.25 * share, 1)),
        seconds=6,
    )
    # Expert 2 and expert 5 change places.
    swapped = (0, 1, 5, 3, 4, 2, 6, 7)
    better = lopsided.placed([slot // 2 for slot in swapped])
    film.scene("Move an expert", "The toy layer again")
    film.say(
        "It helps to give the popular expert a quiet neighbour.",
        glide(
            toy(slots, lopsided.loads) + visits(lopsided, slots),
            toy(swapped, better.loads) + visits(lopsided, swapped),
        ),
        seconds=3,
    )
    film.say(
        f"That saves {1 - timed(better).seconds / step.seconds:.0%} of the modelled time. "
        f"But wherever it lives, expert 3 has {lopsided.visits[3]} to do.",
        focus=(desk(3) - 46, 190, 92, 280),
    )


def more_gpus(film: Script) -> None:
    counts, share = [8, 16, 32, 64], 0.5

    def loads(gpus: int) -> tuple[float, float]:
        step = served(RACK, gpus, share).decode.experts
        assert step
        return step.visits, step.busiest_visits

    def columns(gpus: int) -> list[Shape]:
        (mean, most), pitch, scale = loads(gpus), 896 / gpus, 330 / loads(counts[-1])[1]
        shapes: list[Shape] = []
        height = scale * (mean * gpus - most) / (gpus - 1)
        # Columns that are yet to split off lie on top of one another.
        for gpu in (column * gpus // counts[-1] for column in range(counts[-1])):
            shapes.append(Box(64 + pitch * gpu, 446 - height, pitch - 3, height, "accent"))
        return [
            *shapes,
            Box(400, 446 - scale * most, pitch - 3, scale * most, "bad"),
            Label(
                400 + pitch / 2,
                428 - scale * most,
                f"{most / mean:.1f} times the average",
                24,
                "bad",
                bold=True,
            ),
            Label(512, 470, f"{gpus} GPUs", 26, bold=True),
        ]

    film.scene("More GPUs make it worse", f"Modelled work on each GPU: {MODEL}, with {TOKENS} tokens a GPU")
    film.say(
        f"On {counts[0]} GPUs, an expert that half of all tokens want is a small bump.",
        columns(counts[0]),
    )
    film.say(
        "But every new GPU brings more tokens, and they all queue at the same door.",
        glide(*map(columns, counts)),
        seconds=6,
    )


class Experts(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, sizes, one_token, all_tokens, batches, wires, popular, more_gpus):
            scene(film)
        film.takeaway(
            "Experts stay put, and tokens travel: two all-to-alls in each layer.",
            "Across machines, the network cards set the pace.",
            "Everyone waits for the busiest GPU, so balance matters.",
        )
