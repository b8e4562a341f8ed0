"""Buckets and overlap: `collviz film buckets`, or `manim --silent animations/buckets.py`."""

import collviz as cv
from collviz.film import Film, Script, cap_sweep, format_size, format_time, training_step

RANKS, NETWORK = 8, "roce-100g"
LAYERS, LAYER_MIB, OVERHEAD = 24, 8, 1e-3
# The caps that give equal buckets.
CAPS = [float(LAYER_MIB * layers) for layers in range(1, LAYERS + 1) if LAYERS % layers == 0]


class Buckets(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        model = cv.toy_model(layers=LAYERS, layer_size=f"{LAYER_MIB}MiB", backward="48ms")
        tuning = cv.tune(model, ranks=RANKS, network=NETWORK, bucket_overhead=OVERHEAD)
        best = min(CAPS, key=lambda cap: tuning.step(cap).seconds)
        whole, tiny, good = tuning.step(CAPS[-1]), tuning.step(CAPS[0]), tuning.step(best)
        span = whole.seconds * 1.02
        setting = (
            f"A toy model: {LAYERS} layers of {LAYER_MIB} MiB, {RANKS} ranks on {NETWORK}, and an exaggerated "
            f"{format_time(OVERHEAD)} to launch an allreduce"
        )
        film.question(
            "Buckets hide communication",
            "Every training step ends with an allreduce of all the gradients. Must the GPU sit and wait for it?",
        )

        film.scene("One allreduce at the end", setting)
        film.say(
            "After the forward pass, backward makes the gradients one at a time, from the last layer to the first.",
            training_step(whole, span, end=whole.backward_end),
            seconds=7,
        )
        film.say(
            f"Only then does the allreduce begin, and the GPU waits for {format_time(whole.exposed)}.",
            training_step(whole, span, start=whole.backward_end),
            seconds=3.5,
        )
        film.say("Yet the network was idle all through backward, while finished gradients piled up.")

        film.scene("Send each bucket when it is full", setting)
        film.say(
            f"So group the gradients into buckets, here of {best:g} MiB. The first one fills early.",
            training_step(good, span, end=good.buckets[0].ready),
            seconds=4.5,
        )
        film.say(
            "Its allreduce runs while backward fills the next. Computing and communicating overlap.",
            training_step(good, span, start=good.buckets[0].ready),
            seconds=8,
        )
        film.say(
            f"Only the last bucket has nothing to hide behind. The wait falls from {format_time(whole.exposed)} "
            f"to {format_time(good.exposed)}."
        )

        film.scene("Why not a bucket for every layer?", setting)
        film.say(
            "Smaller buckets leave a smaller last one, and less waiting.",
            training_step(tiny, span),
            seconds=6,
        )
        film.say(
            f"But each launch costs the GPU time. With {len(tiny.buckets)} of them, the step is back up to "
            f"{format_time(tiny.seconds)}."
        )

        film.scene("The best cap lies between", setting)
        film.say(
            "As the cap on a bucket's size grows, overhead falls and waiting rises.",
            cap_sweep(tuning, CAPS, span),
            seconds=8,
        )
        film.say(
            f"Of these, {best:g} MiB is best, and the valley is wide. In PyTorch the setting is bucket_cap_mb.",
            cap_sweep(tuning, CAPS, span, last=best),
            seconds=2,
        )

        real = cv.tune("gpt-2", ranks=RANKS, network="infiniband-ndr").step(None)
        film.scene("A real model", f"GPT-2 with PyTorch's default buckets, {RANKS} ranks on infiniband-ndr")
        film.say(
            "Real layers are not equal, and a tensor is never split.",
            training_step(real, real.seconds * 1.02),
            seconds=6,
        )
        film.say(
            f"GPT-2's embedding is {format_size(max(layer.bytes for layer in real.layers))} and is ready at the very "
            "end, so no cap can hide it."
        )
        film.takeaway(
            "Buckets let the allreduce run while backward is still computing.",
            "Large buckets wait at the end, and small ones pay for many launches.",
            "The best cap depends on your model and network: collviz tune finds it.",
        )
