"""The checks of a sharded step and of a pipeline's schedule, with the answers that learners give."""

import random

import pytest

import collviz as cv
from collviz.course import train_sharded
from tests.course.test_shortcuts import refusal, rewritten
from tests.support.course import EXERCISES

GATHER = "worker.forward(i, worker.allgather(shard), x)"
AGAIN = "worker.backward(i, worker.allgather(shards[i]),"
SCATTER = "worker.reduce_scatter(gradient)"
KEPT = ("    inputs = []", "    inputs, kept = [], {}")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            [KEPT, (GATHER, "worker.forward(i, kept.setdefault(i, worker.allgather(shard)), x)")],
            "weights of 8",
        ),
        (
            [
                KEPT,
                (
                    GATHER,
                    "worker.forward(i, kept.setdefault(i, worker.allgather(shard).tolist()) and new(i), x)",
                ),
                ("kept = [], {}", "kept = [], {}; import numpy; new = lambda i: numpy.array(kept[i])"),
                (AGAIN, "worker.backward(i, new(i),"),
            ],
            "weights of 8",
        ),
        ([(SCATTER, "worker.block(worker.allreduce(gradient))")], "allreduces whole gradients"),
        ([(SCATTER, f"worker.block(worker.allgather({SCATTER}))")], "sends 192 KiB"),
        (
            [
                (SCATTER, "2 * gradient"),
                ("n gradients", "n [worker.reduce_scatter(g) / 2 for g in gradients]"),
            ],
            "gradients of 8",
        ),
        ([(SCATTER, "worker.allreduce(gradient)")], "only that block"),
        ([(SCATTER, "worker.block(gradient)")], "nothing adds"),
        ([(SCATTER, f"{SCATTER} / worker.size")], "4 times too small"),
        ([(SCATTER, "worker.reduce_scatter(worker.allreduce(gradient))")], "4 times too large"),
        ([(SCATTER, "worker.allreduce(gradient)[:256]")], "not its own block of their sum"),
        ([("reversed(range(len(shards)))", "range(len(shards))")], "from the last to the first"),
        ([("return gradients", "return gradients[::-1]")], "back to front"),
        ([("inputs[i]", "x")], "the input that this layer had"),
        ([("x = worker.forward", "y = worker.forward")], "Does forward run every layer"),
        ([(GATHER, "worker.forward(i, shard, x)")], "cannot compute with a part"),
        ([("shards[i]", "shard")], "of layer 6 was given layer 7's weights"),
        ([("return gradients", "pass")], "`return` missing"),
    ],
)
def test_a_step_is_refused_with_the_reason(changes, words):
    assert words in refusal("14/zero3", rewritten("14/zero3", *changes))


def test_a_misused_call_is_quoted():
    def unfinished(worker, shards, x):
        worker.allgather(shards)

    assert refusal("14/zero3", unfinished).endswith("was given a list of 8. (At `worker.allgather(shards)`.)")


def test_a_step_may_prefetch_and_may_keep_the_last_layer():
    def prefetching(worker, shards, x):
        inputs, gradients, whole = [], {}, {0: worker.allgather(shards[0])}
        for i in range(8):
            if i < 7:
                whole[i + 1] = worker.allgather(shards[i + 1])
            inputs.append(x)
            x = worker.forward(i, whole.pop(i) if i < 7 else whole[i], x)
        slope = worker.loss(x)
        for i in reversed(range(8)):
            if i:
                whole[i - 1] = worker.allgather(shards[i - 1])
            gradient, slope = worker.backward(i, whole.pop(i), inputs[i], slope)
            gradients[i] = worker.reduce_scatter(gradient)
        return [gradients[i] for i in range(8)]

    assert EXERCISES["14/zero3"].check(prefetching)


def test_each_stage_needs_its_own_step_and_ours_does_not_count():
    assert "sends 144 KiB" in refusal("14/zero2", rewritten("14/zero3"))
    assert "weights of 8" in refusal("14/zero3", rewritten("14/zero2"))
    ours = EXERCISES["14/zero3"].solution
    assert "our solution" in refusal("14/zero3", lambda *given: ours(*given))


def test_the_picture_of_a_step_has_one_gathered_layer_at_a_time(shared_world):
    timeline = train_sharded(rewritten("14/zero3"), shared_world(4), steps=1).timeline.checked()
    gathered = sorted((held.start, held.layer) for held in timeline.memory if held.kind == "gathered")
    assert [layer for _, layer in gathered[::2]] == [*range(8), *reversed(range(8))]
    with pytest.raises(cv.InputError, match="not 3"):
        train_sharded(rewritten("14/zero3"), shared_world(3))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("stages - stage,", "stage + 1,", "It deadlocks"),
        ("stages - stage,", "stages,", "stage 1 has 4 micro-batches in flight at once, and the target is 3"),
        ("stages - stage,", "1,", "the bubble is 75.0% of the step, and the target is 27.3%"),
        (
            "min(stages - stage, micro_batches)",
            "stages - stage",
            "the 2 micro-batches are numbered from 0 to 1",
        ),
        ('("F", i + ahead)', '("F", i)', "Stage 0 runs F0, F1, F2 and F3 more than once"),
        ("return order", "return order[:-1]", "Stage 0 never runs B7."),
        ('("B", i)', 'f"B{i}"', "'B0', which is not a pass"),
        ('("B", i)', '("B", i, 0)', "both run chunk 0"),
        ("return order", "return order + [('W', i) for i in range(micro_batches)]", 'only "F" and "B"'),
        ("return order", "return []", "runs no passes"),
        ("return order", "pass", "`return` missing"),
    ],
)
def test_a_schedule_is_refused_with_the_reason(old, new, words):
    assert words in refusal("15/one_f_one_b", rewritten("15/one_f_one_b", (old, new)))


def test_a_deadlock_is_drawn_as_far_as_it_gets():
    ordinary = rewritten("15/one_f_one_b")
    score = cv.check_pipeline(lambda stage, p, m: ordinary(p - 1 - stage, p, m))
    assert not score and score.seconds is score.bubble is None
    assert (
        "Stage 1 cannot start F1 until stage 0 has run F1" in score.problem and "Stage 2" not in score.problem
    )
    assert "Stage 0 cannot start B0 until stage 1 has run B0, which comes after F1" in str(score)
    spans = score.timeline.checked().spans
    assert [(span.kind, span.rank) for span in spans] == [
        (k, r) for k in ("forward", "waiting") for r in range(4)
    ]


def test_an_outcome_plays_as_its_picture_says(tmp_path):
    outcome = EXERCISES["15/one_f_one_b"].check(rewritten("15/gpipe"))
    cv.export(outcome, tmp_path / "step.html")
    assert "gpipe, 4 stages and 8 micro-batches" in (tmp_path / "step.html").read_text()


def test_any_shuffled_schedule_is_scored_or_has_a_cycle_and_can_be_drawn():
    rng, verdicts = random.Random(0), set()

    def shuffled(stage, stages, m):
        return sorted(
            ((w, i) for w in "FB" for i in range(m)), key=lambda one: (one[0] == "B") + rng.gauss(0, 0.6)
        )

    for _ in range(100):
        score = cv.check_pipeline(shuffled, 3, 2)
        score.timeline.checked()
        verdicts.add(score.correct)
        assert score.bubble >= 0.5 - 1e-9 if score else "cannot start" in score.problem
    assert verdicts == {True, False}


def test_the_challenges_refuse_the_easy_answers():
    ordinary = rewritten("15/one_f_one_b")

    def late_weights(stage, p, m):
        order = []
        for way, i in ordinary(stage, p, m):
            order += [(way, i)] + [("W", i - stage)] * (way == "B" and i >= stage)
        return order + [("W", i) for i in range(m - stage, m)]

    assert cv.check_pipeline(late_weights, 4, 8).seconds == pytest.approx(0.027)
    for answer in (ordinary, late_weights):
        assert "the bubble is" in refusal("15/no_bubble", answer)
    halving = rewritten(
        "14/rewind", ("k = best(length, room)[1]", "k = length // 2 if room > 1 else length - 1")
    )
    assert "the target is" in refusal("14/rewind", halving)
    hoarding = rewritten("14/rewind", ("undo(0, layers, room)", "undo(0, layers, layers)"))
    assert "there is room for 1" in refusal("14/rewind", hoarding)


def modelled(model, **options):
    job = {"network": "dgx-h100", "ranks": 64, "global_batch": 64, "sequence": 4096}
    return cv.estimate_training(model, **job | options)


def test_the_model_bears_out_the_predictions_of_lesson_14():
    usual, slow = modelled("llama-3-8b", zero=3), {"zero": 3, "bandwidth": "100Gb/s"}
    assert usual.memory.peak == pytest.approx(40 * 2**30, rel=0.15)
    assert 6 * 8.03e9 * 4096 / usual.parts["compute"] == pytest.approx(4e14, rel=0.15)
    less = modelled("llama-3-8b", zero=1)
    assert less.memory.fits and 0.8 < less.seconds / usual.seconds < 1
    short = modelled("llama-3-8b", sequence=1024, **slow)
    assert 0.85 < short.seconds / modelled("llama-3-8b", **slow).seconds < 1
    hybrid = modelled("llama-3-8b", sequence=1024, shard=8, **slow)
    assert hybrid.seconds < short.seconds and hybrid.memory.peak > short.memory.peak


def test_the_model_bears_out_the_predictions_of_lesson_15():
    def step(tensor, **options):
        return modelled("llama-3-70b", tensor=tensor, sequence_parallel=True, **options)

    assert min((4, 8, 16), key=lambda tensor: step(tensor, pipeline=64 // tensor).seconds) == 8
    one, two = (step(8, pipeline=4, ranks=32, global_batch=8, virtual_stages=v) for v in (1, 2))
    assert two.parts["bubble"] == pytest.approx(one.parts["bubble"] / 2, rel=0.1)
