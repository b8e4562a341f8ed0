"""The questions, hints and solutions of "Shard everything"."""

from collviz.course import (
    FunctionExercise,
    Lesson,
    Prediction,
    PuzzleExercise,
    ShardingExercise,
    right,
    wrong,
)


def state_bytes(parameters, ranks, stage):
    weights = 2 / ranks if stage >= 3 else 2
    gradients = 2 / ranks if stage >= 2 else 2
    optimiser = 12 / ranks if stage >= 1 else 12
    return parameters * (weights + gradients + optimiser)


def zero2(worker, shards, x):
    weights = [worker.allgather(shard) for shard in shards]
    inputs = []
    for i in range(len(shards)):
        inputs.append(x)
        x = worker.forward(i, weights[i], x)
    slope = worker.loss(x)
    gradients = [None] * len(shards)
    for i in reversed(range(len(shards))):
        gradient, slope = worker.backward(i, weights[i], inputs[i], slope)
        gradients[i] = worker.reduce_scatter(gradient)
    return gradients


def zero3(worker, shards, x):
    inputs = []
    for i, shard in enumerate(shards):
        inputs.append(x)
        x = worker.forward(i, worker.allgather(shard), x)
    slope = worker.loss(x)
    gradients = [None] * len(shards)
    for i in reversed(range(len(shards))):
        gradient, slope = worker.backward(i, worker.allgather(shards[i]), inputs[i], slope)
        gradients[i] = worker.reduce_scatter(gradient)
    return gradients


def rewind(layers, room):
    from functools import cache

    @cache
    def best(length, room):
        """The fewest forwards that take backward through `length` layers, and how far the first run goes."""
        if length == 1 or room == 0:
            return (0 if length == 1 else float("inf")), 0
        return min((k + best(length - k, room - 1)[0] + best(k, room)[0], k) for k in range(1, length))

    def undo(first, length, room):
        if length == 1:
            return [("F", first)] * (first == layers - 1) + [("B", first)]
        k = best(length, room)[1]
        run = [("F", i) for i in range(first, first + k)]
        return run + undo(first + k, length - k, room - 1) + undo(first, k, room)

    return undo(0, layers, room)


def passes_in(plan, layers, room):
    """An input is kept from the pass that last made it to the last pass that uses it."""
    made, kept, due = {}, [set() for _ in plan], layers - 1
    for place, (way, i) in enumerate(plan):
        if way not in ("F", "B") or i not in range(layers):
            raise ValueError(
                f'{(way, i)!r} is not ("F", layer) or ("B", layer), for layers 0 to {layers - 1}.'
            )
        if i > 0 and i not in made:
            raise ValueError(f"{way}{i} needs the input of layer {i}, and no F{i - 1} has made it yet.")
        for gap in kept[made.get(i, place) : place]:
            gap.add(i)
        if way == "F":
            made[i + 1] = place
        elif layers not in made:
            raise ValueError(f"backward needs the loss, so F{layers - 1} must come before any B.")
        elif i != due:
            raise ValueError(
                f"B{i} is out of turn. Backward runs each layer once, from the last to the first."
            )
        else:
            due -= 1
    if due >= 0:
        raise ValueError(f"it never runs B{due}.")
    for (way, i), gap in zip(plan, kept, strict=True):
        if len(gap) > room:
            raise ValueError(
                f"after {way}{i} it must keep the inputs of layers {sorted(gap)}, and there is room for {room}."
            )
    return len(plan)


lesson = Lesson(
    predictions={
        "more_gpus": Prediction(
            "Under plain data parallelism, the model's state does not fit on any of 8 GPUs. How many would it take?",
            wrong(
                "16", "That would do if the GPUs divided the state between them. They divide only the batch."
            ),
            wrong(
                "About 1,000",
                "With more GPUs, each gets fewer sequences. But the state does not depend on the batch.",
            ),
            right("No number is enough", "Every GPU holds a complete copy, however many there are."),
        ),
        "same_loss": Prediction(
            "Each of four ranks runs Adam on a quarter of the weights, and never sees the other ranks' moments. "
            "How does the loss compare with that of one rank which trains the whole network on the whole batch?",
            wrong(
                "It falls more slowly",
                "It would, if a rank learned only from its own rows. But its block of the gradient is summed "
                "over all ranks.",
            ),
            wrong(
                "It is noisier, but ends up alike",
                "Nothing is sampled, delayed or left out, so there is no source of noise.",
            ),
            right(
                "It is the same, but for rounding",
                "Adam updates each weight from that weight's own gradient and moments. It cannot matter which "
                "rank does so.",
            ),
        ),
        "traffic": Prediction(
            "Plain data parallelism allreduces the gradients once in a step. How much will a rank send under ZeRO-3?",
            wrong(
                "The same",
                "That is ZeRO-2, with one allgather and one reduce-scatter. Now backward needs the weights again.",
            ),
            right(
                "Half as much again",
                "An allreduce is two halves, a reduce-scatter and an allgather. ZeRO-3 has three such halves.",
            ),
            wrong(
                "Four times as much, on four ranks",
                "In a ring, a rank sends just under one whole vector for each half, however many ranks there are.",
            ),
        ),
        "left": Prediction(
            "On 64 GPUs, ZeRO-3 leaves each with 2 GiB of state. About how much memory does a GPU use at its peak?",
            wrong("2 GiB", "That forgets the layers that are gathered, and something much larger."),
            wrong(
                "5 GiB, with the gathered layers",
                "Those do take a few GiB. But remember the list `inputs` in your step.",
            ),
            right(
                "40 GiB",
                "Backward needs what every layer computed for every token, and no stage of ZeRO shards that.",
            ),
        ),
        "hybrid": Prediction(
            "With 1,024 tokens on the slower network, we shard over each node's 8 GPUs in place of all 64. "
            "What happens?",
            right(
                "The step is shorter, and takes more memory",
                "The allgathers stay inside a node. Only the gradients' allreduce crosses the network, which "
                "is two thirds of the bytes. But each GPU holds an eighth of the state.",
            ),
            wrong(
                "The step is shorter, in the same memory",
                "Every node now has its own copy of the state, so a shard is 8 times as large.",
            ),
            wrong(
                "Nothing crosses the network any more",
                "Each node has seen different sequences, so their gradients must still be added up.",
            ),
        ),
        "exposed": Prediction(
            "Under ZeRO-3 on the slower network, we cut each GPU's work from 4,096 tokens to 1,024. What "
            "happens to the step?",
            wrong(
                "It takes about a quarter of the time",
                "The computing does. But what travels is weights, and they are as large as ever.",
            ),
            right(
                "It takes nearly as long as before",
                "The collectives took about as long as the computing, and hid behind it. They have not "
                "shrunk, so now they set the pace.",
            ),
            wrong(
                "It takes longer",
                "No more is sent than before. There is only less computing to hide it behind.",
            ),
        ),
        "best": Prediction(
            "Llama-3-8B is to train on 64 H100s with their usual fast network. Is ZeRO-3 the fastest layout?",
            wrong(
                "Yes: it needs the least memory",
                "Memory that is left over earns nothing, unless it lets you use larger micro-batches.",
            ),
            right(
                "No: something less sharded fits, and is faster",
                "Gathering and freeing every layer is extra work, even when its traffic is hidden. Where a lower "
                "stage fits, that work buys nothing.",
            ),
            wrong(
                "No: plain data parallelism is",
                "By itself it cannot fit, as the first cell showed.",
            ),
        ),
    },
    exercises={
        "state_bytes": FunctionExercise(
            title="What a rank holds",
            solution=state_bytes,
            inputs=lambda rng: (
                1000 * int(rng.integers(1, 100)),
                int(2 ** rng.integers(1, 7)),
                int(rng.integers(4)),
            ),
            hints=[
                "There are three terms: 2 bytes of weight, 2 of gradient and 12 for the optimiser.",
                "A term is divided by `ranks` from its stage on: the 12 from stage 1, the gradient from 2, "
                "the weight from 3.",
            ],
            explanation="On d ranks, a parameter costs 16, 4 + 12/d, 2 + 14/d or 16/d bytes. Only the last "
            "keeps falling as d grows.",
        ),
        "zero2": ShardingExercise(
            title="Scatter the gradients",
            solution=zero2,
            stage=2,
            hints=[
                "`wasteful` sums a whole vector on every rank, and then keeps one block. Which collective "
                "does just that?",
                "`worker.reduce_scatter(gradient)` returns this rank's block of the sum.",
            ],
            explanation="That is ZeRO-2. A reduce-scatter and an allgather are the two halves of an "
            "allreduce, so it sends what plain data parallelism does. The update has only moved in between "
            "them.",
        ),
        "zero3": ShardingExercise(
            title="ZeRO-3",
            solution=zero3,
            stage=3,
            hints=[
                "Start from your ZeRO-2. The list `weights` is what keeps every layer whole, so it must go.",
                "Gather a layer inside the forward loop, just before it is used. Keep its input, but not its weights.",
                "Backward needs the weights too, and they are gone by then. Gather them again.",
            ],
            explanation="That is ZeRO-3, the heart of PyTorch's FSDP. No rank ever holds the network, and yet "
            "each runs all of it.",
        ),
        "rewind": PuzzleExercise(
            title="No room for the activations",
            challenge=True,
            solution=rewind,
            cases=[(4, 3), (4, 1), (8, 2), (32, 3), (32, 6), (80, 4)],
            cost=passes_in,
            measure="takes {} passes",
            hints=[
                "With room for one, each backward pass needs a run from the very start. With room for two, "
                "where would you leave the spare one?",
                "Run k layers forward, and keep that input. The layers after it are now the same puzzle, with "
                "one place fewer. Then the first k are the same puzzle, with all the room again.",
                "So the fewest forwards are f(n, room) = min over k of k + f(n − k, room − 1) + f(k, room), "
                "with f(1, room) = 0. The best k is not the middle. Try them all, with `functools.cache`. The "
                "loss needs one more forward, of the last layer.",
            ],
            explanation="This is Griewank's binomial checkpointing. With room for r inputs, and no layer run "
            "forward more than t times, it takes backward through (r + t)! / (r! t!) layers. So memory and "
            "repeats both need grow only as the logarithm of the depth.",
        ),
    },
)
