"""Sharding and pipelines: `collviz film sharding`, or `manim --silent animations/sharding.py`."""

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
    crowd,
    eased,
    faded,
    format_size,
    format_time,
    glide,
    in_turn,
    into_terms,
    one_by_one,
    rank_colour,
    tile,
)

MODEL, NETWORK, TOKENS, GPUS = "llama-3-8b", "dgx-h100", 2048, 4
KINDS = {"weights": "accent", "gradients": "bad", "optimiser": "good"}
# A toy model of four layers, and what each GPU finds for the gradient of one of them.
WEIGHTS = [[3, 1, 4, 2], [5, 9, 2, 6], [8, 7, 1, 3], [2, 4, 6, 5]]
GRADIENTS = [[1, 6, 2, 3], [4, 1, 8, 5], [2, 3, 1, 2], [5, 4, 9, 7]]
FEW, MANY = 8, 32  # micro-batches


def step(ranks: int, batch: int, **layout: Any) -> Any:
    return cv.estimate_training(
        MODEL, network=NETWORK, sequence=TOKENS, ranks=ranks, global_batch=batch, **layout
    )


WHOLE, SHARED = step(1, 1, zero=3), step(GPUS, GPUS, zero=3)
PARAMETERS, CAPACITY = WHOLE.job.model.parameters, WHOLE.memory.capacity
STATE = sum(WHOLE.memory.kinds[kind] for kind in KINDS)
LEFT, SCALE = 132, 740 / STATE


def one_parameter() -> list[list[Shape]]:
    """Its bytes, kind by kind."""
    groups, x = [], 72
    for (kind, colour), name in zip(KINDS.items(), ["weight", "gradient", "optimiser"], strict=True):
        count = WHOLE.memory.kinds[kind] // PARAMETERS
        cells = [Box(x + 52 * byte, 250, 48, 64, colour) for byte in range(count)]
        words = [(name, 222, colour), (f"{count} bytes", 344, "ink")]
        groups.append([*cells, *(Label(x + 26 * count - 2, y, text, 24, fill) for text, y, fill in words)])
        x += 52 * count + 26
    return groups


def holding(rank: int, y: float, sharded: int = 0, *, packed: bool = True) -> list[Shape]:
    """A GPU's memory. It keeps only its own slice of the last `sharded` kinds, and then `packed` closes the gaps."""
    shapes: list[Shape] = [
        Label(LEFT - 14, y + 28, f"GPU {rank}", 22, align="right", bold=True),
        Box(LEFT - 4, y - 4, CAPACITY * SCALE + 8, 64, "card", "faint", 2, 6),
    ]
    x, held = float(LEFT), 0.0
    for place, (kind, colour) in enumerate(KINDS.items()):
        size = WHOLE.memory.kinds[kind] / GPUS
        for part in range(GPUS):
            kept = part == rank or place < len(KINDS) - sharded
            width = size * SCALE * (kept or not packed)
            shapes.append(Box(x, y, max(width - 1.5, 0), 56, colour, fade=0 if kept else 0.85))
            x, held = x + width, held + size * kept
    return [
        *shapes,
        Label(992, y + 28, format_size(held), 22, "ink" if held < CAPACITY else "bad", "right", True),
    ]


def memories(sharded: int, *, packed: bool = True) -> list[Shape]:
    limit = LEFT + CAPACITY * SCALE + 4
    shapes = [s for rank in range(GPUS) for s in holding(rank, 138 + 88 * rank, sharded, packed=packed)]
    for x, (kind, colour) in zip((LEFT, 226, 340), KINDS.items(), strict=True):
        shapes.append(Label(x, 112, kind, 19, colour, "left"))
    return [*shapes, Line([(limit, 118), (limit, 476)], "ink", 2, dashed=True), *limit_label(102)]


def limit_label(y: float) -> list[Shape]:
    return [Label(LEFT + CAPACITY * SCALE + 4, y, f"an H100 holds {format_size(CAPACITY)}", 20)]


def puzzle(film: Script) -> None:
    weight, gradient, optimiser = one_parameter()
    film.scene("A model that does not fit", "Llama 3 8B, trained in 16 bits with Adam. Sizes are modelled")
    film.say("Here is one parameter of a language model. It takes two bytes.", weight, focus=weight, zoom=2.4)
    film.say(
        "To train it, you also need its gradient, and twelve more bytes for the optimiser.",
        weight,
        one_by_one(gradient, optimiser),
        seconds=3,
    )
    limit = LEFT + CAPACITY * SCALE + 4
    film.say(
        f"Multiply by {PARAMETERS / 1e9:.0f} billion parameters, and that is {format_size(STATE)}. It does not fit.",
        holding(0, 254),
        [Line([(limit, 220), (limit, 344)], "ink", 2, dashed=True), *limit_label(200)],
    )
    film.say("More GPUs do not help, if each one keeps a copy of everything.", memories(0))
    film.guess("How little could each GPU keep?", "half", "a quarter", "an eighth", pause=3)


def sharding(film: Script) -> None:
    def dropping(sharded: int) -> Drawing:
        marked = memories(sharded, packed=False) if sharded == 1 else memories(sharded - 1)
        return glide(marked, memories(sharded))

    film.scene("Keep one slice", "ZeRO, or FSDP. Modelled sizes, without the activations")
    film.say(
        "All four make the same update. So let each GPU update just a quarter.",
        memories(1, packed=False),
    )
    film.say("Then it needs only a quarter of the optimiser's state.", dropping(1), seconds=2)
    film.say("It needs only that quarter of the gradients, too.", dropping(2), seconds=2)
    film.say(
        f"And of the weights. That leaves {format_size(STATE / GPUS)}.",
        dropping(3),
        seconds=2,
    )
    top = [shape for shape in holding(0, 150, 3) if not shape.fade]
    terms = into_terms(
        top,
        *(
            Term(f"({WHOLE.memory.kinds[kind] // PARAMETERS} P) / d", colour, kind)
            for kind, colour in KINDS.items()
        ),
        y=330,
    )
    film.say(
        "With P parameters on d GPUs, every term is divided by d. This sharding is called ZeRO.",
        lambda share: in_turn(*terms)(min(1.25 * share, 1)),
        seconds=6,
    )


def cell(rank: int, layer: int, part: int, value: int, fill: str) -> list[Shape]:
    return tile((136 + 216 * rank + 33 + 46 * part, 196 + 72 * layer), value, fill, (42, 52), 22)


def cards() -> list[Shape]:
    shapes: list[Shape] = [
        Label(124, 196 + 72 * layer, f"layer {layer}", 20, "faint", "right") for layer in range(4)
    ]
    for rank in range(GPUS):
        x = 136 + 216 * rank
        shapes += [
            Box(x, 112, 204, 344, "card", "edge", 1.5, 10),
            Label(x + 102, 138, f"GPU {rank}", 22, bold=True),
        ]
    return shapes


def slices(*, skip: int = -1, by_layer: bool = False) -> list[Shape]:
    """Each GPU has one number of every layer, or else all the numbers of one."""
    return [
        shape
        for layer, part in np.ndindex(4, GPUS)
        if layer != skip
        for shape in cell(layer if by_layer else part, layer, part, WEIGHTS[layer][part], rank_colour(part))
    ]


def borrowing(film: Script) -> None:
    pairs = [(owner, rank) for owner, rank in np.ndindex(GPUS, GPUS) if owner != rank]

    def copies(layer: int, *, arrived: bool) -> list[Shape]:
        return [
            shape
            for owner, rank in pairs
            for shape in cell(
                rank if arrived else owner, layer, owner, WEIGHTS[layer][owner], rank_colour(owner)
            )
        ]

    def gather(layer: int) -> Drawing:
        flight = glide(copies(layer, arrived=False), copies(layer, arrived=True), stagger=0.7, arc=-40)
        return lambda share: flight(share) * (share > 0)

    def working(layer: int) -> list[Shape]:
        return [Box(140 + 216 * rank, 164 + 72 * layer, 196, 64, "", "ink", 3, 8) for rank in range(GPUS)]

    def forward(layer: int) -> Drawing:
        """While one layer is at work, the next is on its way."""
        frame, arriving = glide(working(layer), working(layer + 1)), gather(layer + 1)
        return lambda share: [
            *faded(copies(layer, arrived=True), 1 - eased(share, 0.8, 1)),
            *arriving(min(share / 0.75, 1)),
            *frame(max(share - 0.75, 0) * 4),
        ]

    def scatter(owner: int, finished: list[int]) -> Drawing:
        """One weight's gradients go to its owner, which adds them up as they land."""
        senders = [rank for rank in range(GPUS) if rank != owner]
        waiting = [part for part in range(GPUS) if part != owner and part not in finished]
        still = [
            s
            for rank in range(GPUS)
            for part in waiting
            for s in cell(rank, 3, part, GRADIENTS[rank][part], "slot")
        ]
        still += [
            s for part in finished for s in cell(part, 3, part, sum(row[part] for row in GRADIENTS), "bad")
        ]

        def hop(turn: int) -> Drawing:
            total = sum(GRADIENTS[rank][owner] for rank in [owner, *senders[:turn]])
            rank, value = senders[turn], GRADIENTS[senders[turn]][owner]
            later = [
                s
                for other in senders[turn + 1 :]
                for s in cell(other, 3, owner, GRADIENTS[other][owner], "bad")
            ]
            flight = glide(cell(rank, 3, owner, value, "bad"), cell(owner, 3, owner, value, "bad"), arc=64)
            return lambda share: [
                *still,
                *later,
                *cell(owner, 3, owner, total + value * (share > 0.8), "bad"),
                *flight(share / 0.8) * (share <= 0.8),
            ]

        return in_turn(*map(hop, range(len(senders))))

    rest, last = faded(slices(skip=3), 0.25), [row[3] for row in GRADIENTS]
    film.scene("Borrow a layer", "A toy model: four layers, of four weights each")
    film.say("But now no GPU has a whole layer. How can it compute anything?", cards(), slices())
    film.say(
        "It borrows. Just before a layer runs, an allgather brings in the missing weights.",
        cards(),
        slices(),
        gather(0),
        seconds=4,
        focus=(40, 120, 952, 108),
        zoom=1,
    )
    film.say(
        "Each GPU runs it on its own data, and drops the copies. Meanwhile the next layer arrives.",
        cards(),
        slices(),
        in_turn(*map(forward, range(3))),
        seconds=6.5,
    )
    film.say(
        "On the way back, each GPU borrows again, and finds a gradient for every weight.",
        cards(),
        rest,
        scatter(3, [])(0),
    )
    film.say(
        f"The last weight belongs to GPU 3. So its gradients go there, and add up to {sum(last)}.",
        cards(),
        rest,
        scatter(3, []),
        seconds=4.5,
    )
    film.say(
        "Do that for every weight, and you have a reduce-scatter.",
        cards(),
        rest,
        in_turn(*(scatter(owner, [3, *range(owner)]) for owner in range(3))),
        seconds=5,
    )


def hiding(film: Script) -> None:
    layers = [
        span for span in SHARED.timeline.spans if span.kind == "forward" and span.label.startswith("layer")
    ][:4]
    gathers = [
        next(span for span in SHARED.timeline.spans if span.label == f"weights of {layer.label}")
        for layer in layers[1:]
    ]
    start = layers[0].start
    scale = 830 / (layers[-1].end - start)

    def lanes(share: float) -> list[Shape]:
        shapes: list[Shape] = []
        for y, name, spans, fill in [(190, "network", gathers, "bad"), (310, "compute", layers, "accent")]:
            shapes += [Label(146, y + 36, name, 22, fill, "right", True), Box(158, y, 830, 72, "panel")]
            for span in spans:
                x, width = (span.start - start) * scale, (span.end - span.start) * scale
                shapes.append(Box(158 + x, y, min(max(830 * share - x, 0), width - 3), 72, fill))
                text = span.label if name == "compute" else span.label.split()[-1]
                shapes += [Label(158 + x + width / 2, y + 36, text, 22, "paper", bold=True)] * (
                    830 * share > x + width - 4
                )
        return shapes

    def parts(ranks: int) -> dict[str, float]:
        times = step(ranks, ranks, zero=3).parts
        return {"waiting": times["data"], "computing": times["compute"]}

    film.scene(
        "What borrowing costs", f"Modelled: Llama 3 8B on {NETWORK}, with {TOKENS:,} tokens for each GPU"
    )
    film.say(
        f"In the real model, fetching a layer takes {format_time(gathers[0].end - gathers[0].start)}, "
        "and hides behind the layer before.",
        lanes,
        seconds=5,
    )
    film.say(
        "But each new GPU adds a hop to the ring, until the allgathers are too slow to hide.",
        crowd([2**power for power in range(2, 11)], parts),
        seconds=6,
    )


def passes(batches: int, schedule: str) -> dict[tuple[int, str, int], tuple[float, float]]:
    """When each stage starts and ends each pass of each micro-batch."""
    times: dict[tuple[int, str, int], tuple[float, float]] = {}
    for span in step(GPUS, batches, pipeline=GPUS, schedule=schedule).timeline.spans:
        if span.kind in ("forward", "backward"):
            key = span.rank, span.kind, span.micro_batch or 0
            times[key] = times.get(key, (span.start,))[0], span.end
    return dict(sorted(times.items()))


def chart(batches: int, schedule: str = "gpipe", *, stored: bool = False) -> Drawing:
    """A row for each GPU, along which time runs. With `stored`, a stack of the activations that it holds."""
    times, width = passes(batches, schedule), 860 - 150 * stored
    last = max(end for _, end in times.values())

    def draw(share: float) -> list[Shape]:
        now, shapes = last * share, list[Shape]()
        for rank in range(GPUS):
            y = 138 + 84 * rank
            shapes += [
                Label(118, y + 30, f"GPU {rank}", 22, align="right", bold=True),
                Box(LEFT, y, width, 60, "panel"),
            ]
        for (rank, kind, batch), (start, end) in times.items():
            x, y, whole = LEFT + width * start / last, 138 + 84 * rank, width * (end - start) / last
            shown = max(min(whole - min(2, whole / 6), width * (now - start) / last), 0)
            shapes.append(Box(x, y, shown, 60, "accent" if kind == "forward" else "good"))
            if 1 < batches <= FEW and now >= end:
                shapes.append(Label(x + shown / 2, y + 30, str(batch + 1), 18, "paper", bold=True))
            if stored and kind == "forward" and start < now:
                held = now < times[rank, "backward", batch][1]
                place = batch if schedule == "gpipe" else batch % (GPUS - rank)
                shapes.append(Box(860 + 17 * place, y, 14, 60, "faint", fade=0 if held else 0.6))
        shapes += [
            Label(LEFT, 108, "forward", 22, "accent", "left", True),
            Label(252, 108, "backward", 22, "good", "left", True),
        ]
        return shapes + [Label(926, 108, "activations", 22, "faint", bold=True)] * stored

    return draw


def bubble(batches: int, schedule: str = "gpipe") -> tuple[list[Shape], float]:
    """The waits of the last GPU, before its first pass and after its last, and their share of the time."""
    times = passes(batches, schedule)
    last = max(end for _, end in times.values())
    before, after = (
        times[GPUS - 1, "forward", 0][0],
        max(end for (rank, *_), (_, end) in times.items() if rank == GPUS - 1),
    )
    boxes: list[Shape] = [
        Box(LEFT + 860 * start / last, 390, 860 * (end - start) / last, 60, "bad")
        for start, end in [(0, before), (after, last)]
    ]
    return boxes, 1 - (after - before) / last


def pipelines(film: Script) -> None:
    film.scene("Cut it the other way", "A pipeline")
    film.say("So here is another way to cut the model.", cards(), slices())
    film.say(
        "Give each GPU whole layers. Then the weights can stay where they are.",
        cards(),
        glide(slices(), slices(by_layer=True), stagger=0.4),
        seconds=3,
    )
    stops = [(238 + 216 * rank, 244 + 72 * rank - 96 * (rank == 3)) for rank in range(GPUS)]
    film.say(
        "It is the data that moves, from one stage to the next.",
        cards(),
        slices(by_layer=True),
        glide(*(tile(stop, "data", "ink", (84, 34), 20) for stop in stops)),
        seconds=3.5,
    )
    film.scene("The bubble", f"Modelled: Llama 3 8B in {GPUS} stages. Time runs to the right")
    film.say("A batch goes forward through the GPUs, and its gradients come back.", chart(1), seconds=5)
    film.guess("Only one GPU works at a time. What would help?", "faster links", "more batches", pause=3)
    film.say(
        f"Send in {FEW} of them, one behind another. They are called micro-batches.", chart(FEW), seconds=5.5
    )
    (waits, idle), full = bubble(FEW), chart(FEW)(1)
    film.say(
        "The last GPU sets the pace, since it also has the output layer.", focus=(40, 390, 952, 60), zoom=1
    )
    film.say(
        f"But even it waits at each end, for {idle:.0%} of the time. This is the bubble.",
        full,
        waits,
        focus=(40, 390, 952, 60),
        zoom=1,
    )
    # Its row, lifted to the top, with forward and backward in one colour.
    row = [
        shape for shape in full + waits if isinstance(shape, Box) and shape.y == 390 and shape.fill != "panel"
    ]
    lifted: list[Shape] = [
        Box(box.x, 150, box.width, 60, "bad" if box.fill == "bad" else "accent") for box in row
    ]
    lifting = glide(list(row), lifted)
    work, waiting = into_terms(
        lifted,
        Term("m t", "accent", "m micro-batches, each taking t"),
        Term("(p - 1) t", "bad", "filling and draining"),
        y=330,
    )
    film.say(
        "The work grows with the number of micro-batches, m.",
        in_turn(lifting, work),
        seconds=4,
    )
    film.say("The bubble does not. With p equal stages, it lasts for p − 1 turns.", waiting, seconds=2)
    waits, idle = bubble(MANY)
    film.say(
        f"So with {MANY} micro-batches, it waits for only {idle:.0%} of the time.",
        chart(MANY)(1),
        waits,
    )


def taking_turns(film: Script) -> None:
    def held(schedule: str) -> str:
        return format_size(step(GPUS, FEW, pipeline=GPUS, schedule=schedule).memory.activations)

    film.scene("One forward, one backward", f"Modelled: {FEW} micro-batches, first as GPipe and then as 1F1B")
    piling, turns = chart(FEW, stored=True), chart(FEW, "1f1b", stored=True)
    film.say(
        f"The catch is memory. Forward passes leave activations, which pile up to {held('gpipe')} a GPU.",
        lambda share: piling(0.35 * share),
        seconds=4,
    )
    film.say("Only a backward pass frees them.", lambda share: piling(0.35 + 0.65 * share), seconds=3)
    film.say(
        "So let each GPU take turns: one forward, one backward. This is 1F1B.",
        glide(*([s for s in each(1) if not s.fade] for each in (piling, turns))),
        seconds=3,
    )
    film.say(
        f"The bubble is the same. But the pile stops at {held('1f1b')}, however many follow.",
        turns,
        seconds=6,
    )


class Sharding(Film):
    @staticmethod
    def narrate(film: Script) -> None:
        for scene in (puzzle, sharding, borrowing, hiding, pipelines, taking_turns):
            scene(film)
        film.takeaway(
            "Sharding moves the weights to the data, and pays in allgathers.",
            "A pipeline moves the data to the weights, and pays with a bubble.",
        )
