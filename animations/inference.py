"""Allreduce in a language model: `collviz film inference`, or `manim --silent animations/inference.py`."""

import collviz as cv
from collviz.film import Board, Curves, Film, Script, appearing, bars, format_size, layer_output

MODEL, PROMPT = "llama-3-70b", 256
SIZES = [2**power for power in range(14, 23)]
TITLES = {"ring": "ring", "one_shot": "one-shot", "two_shot": "two-shot", "user_buffers": "user buffers"}


class Inference(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        served = cv.estimate_inference(MODEL, gpu="h100", ranks=8, context=PROMPT)
        decode, prefill, size = served.decode, served.prefill, served.decode.size
        one, two = (
            Board(cv.simulate(name, ranks=4, size=size, network="nvlink4"), "circle", meter=3 * size)
            for name in ("allreduce/one_shot", "allreduce/two_shot")
        )
        machine = f"{served.model} on {served.ranks} {served.gpu.title} GPUs"
        film.question(
            "One-shot, two-shot, user buffers",
            f"Split over {served.ranks} GPUs, {served.model} does {decode.allreduces} allreduces for every token "
            "that it writes. How quick can each one be?",
        )

        setting = f"Drawn for 4 GPUs, each with a vector of {format_size(size)}"
        film.scene("One-shot", setting)
        film.say(
            f"One token is only {format_size(size)}, so steps cost more than bytes. And GPUs in a node can reach "
            "each other's memory.",
            one.at(0),
        )
        film.say(
            "So every GPU gets every vector at once, and adds them all itself.",
            one.steps(1, one.last),
            seconds=8,
        )
        film.say(
            f"One exchange, but each GPU sends its whole vector to every peer: {format_size(one.busiest)}."
        )

        film.scene("Two-shot", setting)
        film.say(
            "In two-shot, each GPU collects just its own chunk from all the others.", two.steps(1), seconds=4
        )
        film.say("Then it hands the finished chunk to everyone.", two.steps(2), seconds=4)
        film.say(f"Two exchanges, but only {format_size(two.busiest)} from each GPU: as little as the ring.")

        times = {TITLES[name]: served.allreduce_seconds(SIZES, name) for name in ("one_shot", "two_shot")}
        curves = Curves(SIZES, times, {n: format_size(n) for n in SIZES[::2]}, "size of the vector")
        crossover = served.crossover.modelled
        film.scene("Which is quicker?", f"{served.ranks} {served.gpu.title} GPUs, joined by NVLink")
        film.say("One-shot starts ahead, but its extra bytes catch up with it.", curves.draw, seconds=4)
        film.say(
            f"In this model they cross at {format_size(crossover)}. vLLM's fixed rule switches at "
            f"{format_size(served.crossover.vllm)}.",
            curves.draw(1),
            appearing(curves.plot.pointer(crossover, format_size(crossover))),
            seconds=0.6,
        )

        staged, direct = (
            layer_output(served, "two_shot", half=0),
            layer_output(served, "user_buffers", half=1),
        )
        film.scene(
            "Around the allreduce",
            f"One of {served.ranks} GPUs, with a prompt of {PROMPT} tokens, a row each",
        )
        film.say(
            "There is more to save. The layer's output is copied to where peers can read it. "
            "Afterwards, every GPU rescales every row: the norm.",
            staged,
            seconds=7,
        )
        film.say(
            "With user buffers, the layer writes straight to shared memory, "
            "and each GPU norms only the rows that it summed.",
            staged(1),
            direct,
            seconds=7,
        )
        film.say(
            "The NVSwitch itself adds and shares, which needs Hopper GPUs or later. "
            "The gain is less work: nothing overlaps."
        )

        reading, writing = (
            {title: phase[name].call for name, title in TITLES.items() if name in phase}
            for phase in (prefill, decode)
        )
        upper = bars(f"Reading {PROMPT} tokens: {format_size(prefill.size)}", reading, half=0)
        film.scene("One allreduce with its norm", f"Modelled times for {machine}")
        film.say("For a prompt, with many rows, user buffers win.", upper, seconds=2.5)
        film.say(
            "For a single token there is little to copy, and they do no better than one-shot.",
            upper(1),
            bars(f"Writing one token: {format_size(size)}, too few rows for two-shot", writing, half=1),
            seconds=2.5,
        )
        film.takeaway(
            "One-shot spends bytes to save a step: good for a few tokens.",
            "Two-shot spends a step to save bytes: good for more.",
            "User buffers drop a copy and share out the norm: good for prompts, on Hopper or later.",
        )
