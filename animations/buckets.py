"""Buckets and overlap: `collviz film buckets`, or `manim --silent animations/buckets.py`."""

import collviz as cv
from collviz.film import (
    Box,
    Film,
    Label,
    Script,
    Shape,
    Term,
    cap_sweep,
    format_size,
    format_time,
    into_terms,
    training_step,
)

RANKS, NETWORK = 8, "roce-100g"
LAYERS, LAYER_MIB, OVERHEAD = 24, 8, 1e-3
# The caps that give equal buckets.
CAPS = [float(LAYER_MIB * layers) for layers in range(1, LAYERS + 1) if LAYERS % layers == 0]
SETTING = (
    f"A toy model on {RANKS} GPUs and {NETWORK}, with an exaggerated {format_time(OVERHEAD)} for each launch"
)
# Where training_step draws these.
GRADIENTS, NETWORK_LANE, FIRST_BUCKET = (32, 90, 960, 120), (32, 348, 960, 62), (148, 118, 130, 90)

MODEL = cv.toy_model(layers=LAYERS, layer_size=f"{LAYER_MIB}MiB", backward="48ms")
TUNING = cv.tune(MODEL, ranks=RANKS, network=NETWORK, bucket_overhead=OVERHEAD)
BEST = min(CAPS, key=lambda cap: TUNING.step(cap).seconds)
WHOLE, TINY, GOOD = TUNING.step(CAPS[-1]), TUNING.step(CAPS[0]), TUNING.step(BEST)
SPAN = WHOLE.seconds * 1.02


def waiting(picture: list[Shape]) -> list[Shape]:
    return [shape for shape in picture if isinstance(shape, Box) and shape.fill == "bad"]


def puzzle(film: Script) -> None:
    step = training_step(WHOLE, SPAN, buckets=False)
    film.scene("Must the GPU wait?", SETTING)
    film.say(
        "Here is one step of training: forward, backward, and then an allreduce of the gradients.",
        step,
        seconds=7,
    )
    film.say(
        f"For {format_time(WHOLE.exposed)} out of {format_time(WHOLE.seconds)}, the GPU does nothing but wait.",
        focus=waiting(step(1)),
    )
    film.say(
        "Suppose that you cannot buy a faster network, and every byte must still be sent.",
        focus=(32, 284, 960, 82),
    )
    film.guess("How much of the wait can you get rid of?", "none", "about half", "most of it")


def piling_up(film: Script) -> None:
    backward = training_step(WHOLE, SPAN, start=WHOLE.backward_start, end=WHOLE.backward_end)
    film.scene("Look inside backward", SETTING)
    film.say(
        f"Backward makes the {LAYERS} layers' gradients one at a time, from the last layer to the first.",
        backward,
        seconds=6,
        focus=GRADIENTS,
    )
    idle: list[Shape] = [Label(440, 379, "idle", 30, "bad", bold=True)]
    film.say(
        "Most were ready long ago. And all that time, the network was idle.",
        backward(1),
        idle,
        focus=NETWORK_LANE,
    )


def overlap(film: Script) -> None:
    first, rest = GOOD.buckets[0], training_step(GOOD, SPAN, start=GOOD.buckets[0].end)
    film.scene("Follow one bucket", SETTING)
    film.say(
        f"So group the gradients into buckets, here of {BEST:g} MiB. Watch the first one fill.",
        training_step(GOOD, SPAN, start=GOOD.backward_start, end=first.ready),
        seconds=4,
        focus=FIRST_BUCKET,
    )
    film.say(
        "It leaves at once. While the network sums it, the GPU is already filling the next.",
        training_step(GOOD, SPAN, start=first.ready, end=first.end),
        seconds=4,
        focus=(40, 240, 460, 200),
    )
    film.say("And so on. Each allreduce hides behind the next bucket's backward.", rest, seconds=6)
    film.say(
        f"Only the last has nothing to hide behind. The wait falls from {format_time(WHOLE.exposed)} "
        f"to {format_time(GOOD.exposed)}.",
        focus=(640, 268, 210, 146),
    )


def too_many(film: Script) -> None:
    tiny = training_step(TINY, SPAN)
    film.scene("Why not a bucket for every layer?", SETTING)
    film.say(f"Smaller buckets leave a smaller last one. So try {len(TINY.buckets)} of them.", tiny(0))
    film.guess(
        f"The step took {format_time(GOOD.seconds)}. What will it take now?",
        "less",
        "the same",
        "more",
        pause=3,
    )
    film.say("Each layer now leaves as soon as it is ready.", tiny, seconds=6)
    film.say(
        f"The wait is nearly gone, and yet the step is back up to {format_time(TINY.seconds)}.",
        focus=(150, 460, 820, 24),
    )
    film.say(
        "Look closely. Every launch of an allreduce stops the GPU for a moment.",
        focus=(420, 272, 180, 62),
        zoom=3,
    )


def best_cap(film: Script) -> None:
    launches, wait = into_terms(
        training_step(GOOD, SPAN, buckets=False, half=0)(1),
        Term("B dot o", "ink", f"B launches, of o = {format_time(OVERHEAD)}"),
        Term("T / B", "bad", f"one big allreduce: T = {format_time(WHOLE.exposed)}"),
    )
    film.scene("Two costs", SETTING)
    film.say("So the step pays twice. The launches add up, one for each bucket.", launches, seconds=4)
    film.say("And the wait is one bucket's share of the whole allreduce.", wait, seconds=4)
    film.say(
        f"One grows as the other shrinks. Their sum is least where they are equal, at about "
        f"{(WHOLE.exposed / OVERHEAD) ** 0.5:.1f} buckets.",
        focus=(140, 320, 744, 160),
    )

    film.scene("The best cap lies between", SETTING)
    film.say(
        "Try every cap on a bucket's size. Overhead falls, and waiting rises.",
        cap_sweep(TUNING, CAPS, SPAN),
        seconds=7,
    )
    film.say(
        f"The best is {BEST:g} MiB, or {len(GOOD.buckets)} buckets. In PyTorch the setting is bucket_cap_mb.",
        cap_sweep(TUNING, CAPS, SPAN, last=BEST),
        seconds=3,
    )


def real_model(film: Script) -> None:
    real = cv.tune("gpt-2", ranks=RANKS, network="infiniband-ndr").step(None)
    film.scene("A real model", f"GPT-2 with PyTorch's default buckets, on {RANKS} GPUs and infiniband-ndr")
    film.say(
        "Real layers are not equal, and a tensor is never split.",
        training_step(real, real.seconds * 1.02),
        seconds=6,
    )
    film.say(
        f"GPT-2's embedding is {format_size(max(layer.bytes for layer in real.layers))} and is ready at the very "
        "end, so no cap can hide it.",
        focus=(730, 118, 240, 90),
    )


class Buckets(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, piling_up, overlap, too_many, best_cap, real_model):
            scene(film)
        film.takeaway(
            "Buckets let the allreduce run while backward is still computing.",
            "Large buckets wait at the end, and small ones pay for many launches.",
            "The best cap depends on your model and network: collviz tune finds it.",
        )
