"""Allreduce in a language model: `collviz film inference`, or `manim --silent animations/inference.py`."""

import math

import collviz as cv
from collviz.film import (
    Box,
    Curves,
    Film,
    Label,
    Line,
    Script,
    Shape,
    Term,
    Vectors,
    appearing,
    bars,
    eased,
    format_size,
    format_time,
    into_terms,
    layer_output,
)

NUMBERS = [[1, 6, 2, 3], [4, 1, 8, 5], [2, 3, 1, 2], [5, 4, 9, 7]]
PROMPT = 2048
SIZES = [2**power for power in range(14, 27)]
TITLES = {"one_shot": "one-shot", "two_shot": "two-shot", "user_buffers": "user buffers"}

SERVED = cv.estimate_inference("qwen2.5-72b", gpu="h200", ranks=8, context=PROMPT, engine="tensorrt-llm")
DECODE, PREFILL = SERVED.decode, SERVED.prefill
MACHINE = f"{SERVED.model} on {SERVED.ranks} {SERVED.gpu.title} GPUs, with TensorRT-LLM"


def token(
    share: float, calls: float = DECODE.allreduces, top: float = 190, height: float = 240
) -> list[Shape]:
    """The first `calls` of a token's allreduces, which take `share` of the width, and the computing between."""
    pitch = 960 / calls
    return [
        Box(32 + (call + start) * pitch, top, width * pitch, height, colour)
        for call in range(math.ceil(calls))
        for start, width, colour in [(0, 1 - share, "faint"), (1 - share, share, "bad")]
    ]


def layers(share: float) -> list[Shape]:
    """Pulls back from one layer to them all. Each GPU has a row."""
    calls = 2 * (DECODE.allreduces / 2) ** eased(share)
    rows = [190 + 240 * gpu / SERVED.ranks for gpu in range(1, SERVED.ranks)]
    count = f"{calls / 2:.0f} layers" if calls >= 3 else "one layer"
    return [
        *token(0.12, calls),
        *(Line([(0, y), (1024, y)], "paper", 5) for y in rows),
        Box(992, 186, 32, 248, "paper"),
        Label(512, 122, f"{count}, on {SERVED.ranks} GPUs", 30, bold=True),
        Label(512, 160, "not to scale", 20, "faint"),
    ]


def gpus(algorithm: str) -> Vectors:
    return Vectors(
        cv.simulate(algorithm, ranks=4, size=DECODE.size, network="nvlink4"), numbers=NUMBERS, meter=12
    )


def puzzle(film: Script) -> None:
    ring, calls = DECODE["ring"], DECODE.allreduces
    share = ring.allreduce / ring.seconds
    parts: list[Shape] = [Label(243, 460, "attention", 26), Label(723, 460, "MLP", 26)]
    stops: list[Shape] = [
        Label(483, 460, "allreduce", 26, "bad"),
        Label(992, 460, "allreduce", 26, "bad", "right"),
    ]
    film.scene("The price of one token", f"{MACHINE}. Times are modelled")
    film.say(
        f"A language model is split over {SERVED.ranks} GPUs. Here is one of its layers.", layers(0), parts
    )
    film.say("Twice in it, the GPUs must stop, and add up their results.", layers(0), stops)
    film.say(
        f"To write one token, that makes {calls} allreduces. But each is only {format_size(DECODE.size)}.",
        layers,
        seconds=4.5,
    )
    film.guess("With the ring, how much of a token's time do they take?", "1%", "10%", "over 30%")
    timed: list[Shape] = [
        *token(share, top=150, height=80),
        Label(512, 120, f"one token: {format_time(ring.seconds)}", 28),
    ]
    rest, waits = into_terms(
        timed,
        Term('T_"GPU"', "faint", f"{format_time(ring.seconds - ring.allreduce)} of other work"),
        Term(f"{calls} dot t", "bad", f"{format_time(ring.allreduce)} of allreduces"),
    )
    film.say("Draw them to scale, and set the GPU's own work aside.", rest, seconds=3.5)
    film.say(f"The allreduces are {share:.0%} of the token.", waits, seconds=3.5)
    film.say(
        "So small a message pays for its steps, and hardly for its bytes.", focus=waits(1)[len(rest(1)) :]
    )


def one_shot(film: Script) -> None:
    one, ring = gpus("allreduce/one_shot"), gpus("allreduce/ring")
    film.scene("One-shot", "Drawn for 4 GPUs, with four numbers each")
    film.say(f"Even on four GPUs, the ring takes {ring.last} steps.", ring.steps(1, ring.last), seconds=4.5)
    film.say("But the GPUs in a node can all reach one another's memory.", one.at(0))
    film.say("So let every GPU fetch every vector at once, and add them all itself.", one.steps(1), seconds=5)
    film.say(
        f"That is one-shot. But each GPU has sent {one.busiest:g} numbers, where the ring sent {ring.busiest:g}.",
        focus=one.around(0),
        zoom=2.4,
    )


def two_shot(film: Script) -> None:
    two, first = gpus("allreduce/two_shot"), [row[0] for row in NUMBERS]
    film.scene("Two-shot", "Drawn for 4 GPUs, with four numbers each")
    plain = Vectors(
        cv.simulate("allreduce/two_shot", ranks=4, size=DECODE.size, network="nvlink4"), numbers=NUMBERS
    )
    film.say(
        f"In two-shot, each GPU collects just one chunk. GPU 0 takes the first, and gets {sum(first)}.",
        plain.steps(1, only=0),
        seconds=4,
    )
    film.say("Then it hands the total to everyone.", plain.steps(2, only=0), seconds=3)
    film.say("The others do the same for their chunks, at the same time.", two.steps(1, 2), seconds=6)
    film.say(
        f"Two steps, and only {two.busiest:g} numbers: as few as the ring.", focus=two.around(0), zoom=2.4
    )


def chart() -> tuple[Curves, dict[str, list[Shape]]]:
    """The modelled curves, and the published measurements on each."""
    model = SERVED.curves()
    times = {title: model.seconds(name, SIZES) for name, title in TITLES.items()}
    curves = Curves(SIZES, times, {n: format_size(n) for n in SIZES[::2]}, "size of the vector")
    measured = {
        title: curves.dots(title, {p.bytes: p.measured for p in model.points if p.strategy == name})
        for name, title in TITLES.items()
    }
    return curves, measured


def crossing(film: Script) -> None:
    (curves, _), crossover = chart(), SERVED.crossover.modelled
    both = curves.of("one-shot", "two-shot")
    film.scene(
        "Which is quicker?",
        f"Modelled times for an allreduce with its norm, on {SERVED.ranks} {SERVED.gpu.title} GPUs",
    )
    film.say("One-shot starts ahead, but its extra bytes catch up with it.", both, seconds=5)
    film.say(
        f"In this model they cross at {format_size(crossover)}: about {crossover / DECODE.size:.0f} tokens at once.",
        both(1),
        curves.plot.pointer(crossover, format_size(crossover)),
    )


def user_buffers(film: Script) -> None:
    staged, direct = layer_output(SERVED, "two_shot", half=0), layer_output(SERVED, "user_buffers", half=1)
    film.scene(
        "Around the allreduce", f"One of {SERVED.ranks} GPUs, with a prompt of {PROMPT:,} tokens, a row each"
    )
    film.say("There is more to save. Follow a layer's output through one GPU.", staged, seconds=5)
    film.say("First it is copied, to where the other GPUs can read it.", focus=(40, 120, 350, 150))
    film.say("And at the end, every GPU rescales every row. That is the norm.", focus=(635, 120, 350, 150))
    film.say(
        "With user buffers, the layer writes straight to shared memory, and each GPU norms only its own rows.",
        staged(1),
        direct,
        seconds=7,
        focus=direct(1),
    )
    film.say(
        "The switch itself adds and shares. That needs Hopper GPUs or later.", focus=(436, 326, 550, 150)
    )

    curves, measured = chart()
    film.scene(
        "The quickest call",
        "The curves are modelled. The measurements are from TensorRT-LLM's pull request 12887",
    )
    film.say(
        "So each GPU receives one sum, not everybody's copy. From a single token up, that wins.",
        curves.of("one-shot", "two-shot")(1),
        curves.of("user buffers", axes=False),
        seconds=4,
    )
    film.say(
        "The dots are measured. The model is fitted to all but the stray one.",
        curves.draw(1),
        appearing([dot for dots in measured.values() for dot in dots]),
        seconds=1.5,
    )


def what_you_feel(film: Script) -> None:
    rivals = {"ring": "ring", **TITLES}
    calls, tokens = (
        {title: getattr(DECODE[name], part) for name, title in rivals.items() if name in DECODE}
        for part in ("call", "seconds")
    )
    prompts = {title: PREFILL[name].seconds for name, title in rivals.items() if name in PREFILL}
    call, whole = (1 - times["user buffers"] / times["one-shot"] for times in (calls, tokens))
    upper = bars("One allreduce, for one token", calls, half=0)
    film.scene("What you would notice", f"{MACHINE}. Times are modelled")
    film.say(
        f"For one token, user buffers take {call:.0%} off one-shot's time for each call.", upper, seconds=2.5
    )
    film.guess("How much do they take off the whole token?", "under 5%", "about 10%", "over 20%")
    lower = bars("The whole token", tokens, half=1)
    film.say(
        f"Just {whole:.1%}. By now, most of the time goes on reading the weights.",
        upper(1),
        lower,
        seconds=2.5,
        focus=lower(1),
        zoom=1,
    )
    film.say(
        f"A prompt is different. Its allreduces carry {format_size(PREFILL.size)} each, and there you feel the gain.",
        bars(f"Reading a prompt of {PROMPT:,} tokens", prompts),
        seconds=3,
    )


class Inference(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, one_shot, two_shot, crossing, user_buffers, what_you_feel):
            scene(film)
        film.takeaway(
            "One-shot spends bytes to save steps: good for a few tokens.",
            "Two-shot spends a step to save bytes: good for many.",
            "User buffers make the quickest call. You feel it in the prompt, and hardly in each token.",
        )
