"""The questions, hints and solutions of "Split the model"."""

from collviz.course import FunctionExercise, Lesson, PipelineExercise, Prediction, right, wrong


def gpipe(stage, stages, micro_batches):
    forwards = [("F", i) for i in range(micro_batches)]
    backwards = [("B", i) for i in range(micro_batches)]
    return forwards + backwards


def bubble(stages, micro_batches):
    return (stages - 1) / (micro_batches + stages - 1)


def one_f_one_b(stage, stages, micro_batches):
    ahead = min(stages - stage, micro_batches)
    order = [("F", i) for i in range(ahead)]
    for i in range(micro_batches):
        order.append(("B", i))
        if i + ahead < micro_batches:
            order.append(("F", i + ahead))
    return order


def no_bubble(stage, stages, micro_batches):
    from collections import Counter

    # All passes are equally long, so play the whole pipeline tick by tick, and note what this stage does.
    chunks, done, order = 2 * stages, Counter(), []
    while len(order) < 6 * micro_batches:
        before = done.copy()
        for s in range(stages):
            down, up = s, chunks - 1 - s  # the two arms of the V
            room = sum(before["F", chunk] - before["W", chunk] for chunk in (down, up)) < chunks
            # How many micro-batches each pass could have run by now, the most urgent first.
            limits = {
                ("F", up): room and before["F", up - 1],
                ("F", down): room and (before["F", down - 1] if s else micro_batches),
                ("B", down): before["B", down + 1],
                ("B", up): before["B", up + 1] if s else before["F", up],
                ("W", up): before["B", up],
                ("W", down): before["B", down],
            }
            for (way, chunk), limit in limits.items():
                if before[way, chunk] < limit:
                    order += [(way, before[way, chunk], chunk)] * (s == stage)
                    done[way, chunk] += 1
                    break
    return order


CASES = [(4, 8), (2, 3), (5, 7), (4, 2), (3, 1), (8, 16)]

lesson = Lesson(
    predictions={
        "one_at_a_time": Prediction(
            "Four stages take four micro-batches, each all the way forward and back before the next. "
            "For how much of the step does a GPU compute?",
            wrong(
                "Nearly all of it",
                "Stage 0's B0 must wait until the micro-batch has been to the last stage and back.",
            ),
            wrong("About half", "Count the stages that have anything to do at one moment."),
            right("A quarter", "There is one micro-batch in the pipeline, and it is on one stage at a time."),
        ),
        "more": Prediction(
            "Under GPipe, we go from 8 micro-batches to 32 of the same size. What happens?",
            wrong(
                "The bubble's share falls, at no cost",
                "Every forward pass leaves activations, and none is freed until backward begins.",
            ),
            right(
                "The bubble's share falls, and the activations take four times the memory",
                "Filling and draining take as long as before, in a longer step. But all 32 are in flight at once.",
            ),
            wrong(
                "The bubble's share stays the same",
                "The stages idle only while the pipeline fills and drains, and that happens once.",
            ),
        ),
        "eager": Prediction(
            "This is 1F1B the wrong way round: stage 0 runs one forward pass ahead, stage 1 two, and so on. "
            "What happens?",
            wrong(
                "It runs, with a larger bubble",
                "Follow stage 1. It wants F1 before it will run B0. Who must run F1 first?",
            ),
            wrong(
                "It runs, and the last stage needs the most memory",
                "It would, if it ever got four micro-batches. Stage 0 lets in only one.",
            ),
            right(
                "It never finishes",
                "Stage 0 sends no second micro-batch until the first is back, and stage 1 passes none back "
                "until it has a second.",
            ),
        ),
        "kept": Prediction(
            "The unsplit model keeps the activations of the whole batch, which is 8 micro-batches. Under 1F1B on "
            "4 stages, what share of that does stage 0 keep?",
            wrong("A half", "It has half of the micro-batches in flight, but not for every layer."),
            wrong("A quarter", "That is GPipe: a quarter of the layers, for all 8 micro-batches."),
            right("An eighth", "A quarter of the layers, for 4 of the 8 micro-batches."),
        ),
        "chunks": Prediction(
            "Each of four stages has the same number of layers as before, but as two chunks in place of one. "
            "What happens to the time for which it is idle?",
            right(
                "It halves",
                "A stage is idle while the first wave arrives and the last one leaves. Each hop of those "
                "now takes half as long.",
            ),
            wrong(
                "It stays the same",
                "The work does. But stage 1 can start as soon as stage 0 has run half of its layers.",
            ),
            wrong(
                "It doubles",
                "A micro-batch makes twice the hops, but on its second lap the stages have others to work on.",
            ),
        ),
        "wide": Prediction(
            "Llama-3-70B trains on 64 H100s, in nodes of 8. We raise the tensor degree from 4 to 8 to 16, and shorten "
            "the pipeline to match. Which is fastest?",
            wrong(
                "4, which has the cheapest collectives",
                "They are cheap anywhere inside a node, and 16 stages have a large bubble.",
            ),
            right(
                "8, which fills one node",
                "It has the shortest pipeline whose tensor-parallel collectives still stay on NVLink.",
            ),
            wrong(
                "16, which has the smallest bubble",
                "Its groups span two nodes, so the collectives of every layer cross the slower network.",
            ),
        ),
    },
    exercises={
        "gpipe": PipelineExercise(
            title="GPipe",
            solution=gpipe,
            cases=CASES,
            bubble=bubble,
            hints=[
                "Stage 0 needs nobody's help to run F1, F2, and so on. Let it run them before it waits for B0.",
                "Every stage has the same list: all the forward passes, and then all the backward passes.",
            ],
            explanation="Forward flows down the stages as a wave, and backward flows up again. What is left "
            "of the bubble is the time that the waves take to arrive and to leave.",
        ),
        "bubble": FunctionExercise(
            title="The size of the bubble",
            solution=bubble,
            inputs=lambda rng: (int(rng.integers(2, 17)), int(rng.integers(1, 65))),
            hints=[
                "Look at the last stage in the picture. How many forward passes go by before it starts, and "
                "how many backward ones after it ends?",
                "Count in pairs of one forward and one backward pass. It works for m pairs, and idles for p − "
                "1. Give the idle share of the whole.",
            ],
            explanation="The share is (p − 1) / (m + p − 1), whatever the passes take. Papers often divide by "
            "the useful time instead, which gives (p − 1) / m. Either way, a pipeline wants many more "
            "micro-batches than stages.",
        ),
        "one_f_one_b": PipelineExercise(
            title="One forward, one backward",
            solution=one_f_one_b,
            cases=CASES,
            bubble=bubble,
            in_flight=lambda stage, stages, micro_batches: stages - stage,
            hints=[
                "The last stage can run B0 straight after F0. The one before it has time for one more forward "
                "pass while it waits.",
                "There are three phases: `stages - stage` forward passes, then a backward and a forward in "
                "turn, and then the backward passes that are left.",
                "With few micro-batches, the first phase may already use them all. Take `min(stages - stage, "
                "micro_batches)`.",
            ],
            explanation="The step takes exactly as long as GPipe's. But memory now depends on the number of "
            "stages alone, so you may shrink the bubble's share with as many micro-batches as you have.",
        ),
        "no_bubble": PipelineExercise(
            title="No bubble",
            challenge=True,
            solution=no_bubble,
            cases=[(4, 8), (2, 4), (3, 7), (4, 13), (5, 11)],
            bubble=lambda stages, micro_batches: (stages - 1) / (6 * micro_batches + stages - 1),
            in_flight=lambda stage, stages, micro_batches: stages,
            chunks_each=2,
            split=True,
            hints=[
                "Warm up with one chunk a stage: take 1F1B, and let stage r put off each W by r "
                "micro-batches. That leaves twice the target's idle time.",
                "A chunk's activations stay until its micro-batch has come back. So early chunks hold them "
                "long, and late ones briefly. Give each stage one of each: stage r has chunks r and 2p − 1 − "
                "r, like a V.",
                "Do not look for a formula. All passes are equally long, so simulate every stage tick by tick. "
                "Let each run the most urgent pass whose input has come, and W only when nothing else can run.",
                "Prefer the later chunk's F, then the earlier chunk's F, then its B, and then the later "
                "chunk's B. Run no F when memory is full.",
            ],
            explanation="This is the V-shaped zero-bubble schedule of Qi and others. The last stage never "
            "pauses once it has begun, and W passes fill the gaps on the others, all in the memory that "
            "1F1B's first stage needs anyway. The price is twice as many sends, which this model does "
            "not charge for.",
        ),
    },
)
